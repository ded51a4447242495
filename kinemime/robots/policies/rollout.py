"""Runs a policy on a planned motion, and says where it failed to follow."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.policies.controller import MAX_HEIGHT_ERROR, MAX_TILT_ERROR_DEGREES, PolicyController
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.reference import Reference, motion_at
from kinemime.robots.robot import Robot

_OTHER_CLIP_ERROR = 0.25  # rad RMS: two retargetings of one recording differ by less


@dataclass(frozen=True)
class Failure:
    time: float  # s, on the plan's clock
    reason: str


@dataclass(frozen=True, eq=False)
class Rollout:
    motion: RobotMotion  # what the robot did, at the plan's times
    failures: tuple[Failure, ...]


def track(
    robot: Robot,
    plan: RobotMotion,
    policy: Policy | Path | str,
    *,
    conditions: Conditions = NO_DISTURBANCE,
    restart: bool = False,
    progress: Progress = no_progress,
) -> Rollout:
    """The policy follows the plan under physics, from the plan's first pose and velocity.

    It fails when the torso is 25 cm off the plan's height or 60° off its tilt. With `restart` the robot is then put
    back on the plan, and every failure is counted. Otherwise it carries on as it can, and only the first one is.
    `conditions.seed` biases each encoder by up to 0.01 rad.
    """
    policy = Policy.load(policy)
    policy.check_robot(robot)
    if plan.joint_names != robot.joint_names:
        raise InputError(f"The motion's joints are not those of {robot.name}. Plan it for that robot.")
    try:
        run = _Run(robot, plan, policy, conditions)
        with run.world:
            states, failures = run.follow(restart, progress)
    except InputError as error:
        raise InputError(f"{policy.path}: {error}") from None
    joint_pos, joint_vel = np.split(states[:, 7:], 2, axis=1)
    time = run.reference.time[: len(states)]
    measured = RobotMotion(time, robot.joint_names, joint_pos, joint_vel, states[:, :3], states[:, 3:7])
    notes = [*plan.notes, *run.other_clip_notes()]
    notes += [f"The policy lost the motion at {failure.time:.2f} s: {failure.reason}." for failure in failures]
    fell_at = failures[0].time if failures else None
    motion = replace(motion_at(measured, plan.time), notes=tuple(notes), score_time=plan.score_time, fell_at=fell_at)
    return Rollout(motion, tuple(failures))


class _Run:
    def __init__(self, robot: Robot, plan: RobotMotion, policy: Policy, conditions: Conditions) -> None:
        layout = policy.layout
        self._policy = policy
        self._controller = PolicyController(robot, policy, conditions)
        self.reference = Reference.of(robot, plan, layout.rate, self._controller.anchor, layout.lookahead)
        self.world = self._controller.world

    def follow(self, restart: bool, progress: Progress) -> tuple[Array, list[Failure]]:
        """A row for each step: the base's position and wxyz, then the joints' angles, then their velocities."""
        world = self.world
        controller = self._controller
        reference = self.reference
        order = np.argsort(world.mechanism.joints)
        states = np.empty((len(reference.time) - self._policy.layout.lookahead, 7 + 2 * len(order)))
        failures: list[Failure] = []
        controller.start(reference, 0)
        for step in range(len(states)):
            if step:
                controller.advance(controller.act(reference, step - 1), reference.time[step - 1])
            if world.has_diverged:
                raise InputError("The simulation diverged. Check its gains and its motors' armature and torque.")
            states[step] = np.concatenate([world.base[:7], world.position[order], world.velocity[order]])
            if (restart or not failures) and (reason := self._failure(step)):
                failures.append(Failure(round(float(reference.time[step]), 3), reason))
                if restart:
                    controller.start(reference, step)
            if step % 50 == 0:
                progress("Simulating", step, len(states))
        return states, failures

    def other_clip_notes(self) -> list[str]:
        steps = range(0, len(self.reference.time), 10)
        clip = self._policy.own_clip(steps)
        if clip is None:
            return []
        error = np.sqrt(np.mean((clip - self.reference.joint_pos[steps][:, self._controller.joints]) ** 2))
        note = (
            f"{self._policy.path.name} was trained on one clip, from which this motion's joints are "
            f"{math.degrees(error):.0f}° off. A failure may be the policy's, and not the motion's."
        )
        return [note] if error > _OTHER_CLIP_ERROR else []

    def _failure(self, step: int) -> str | None:
        height_error, tilt_error = self._controller.torso_errors(self.reference, step)
        if abs(height_error) > MAX_HEIGHT_ERROR:
            side = "above" if height_error > 0 else "below"
            return f"the torso was over {100 * MAX_HEIGHT_ERROR:.0f} cm {side} the plan's"
        if tilt_error > MAX_TILT_ERROR_DEGREES:
            return f"the torso was over {MAX_TILT_ERROR_DEGREES:.0f}° off the plan's tilt"
        return None
