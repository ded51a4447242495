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
from kinemime.robots.policies.observer import Observer
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.reference import Reference, motion_at
from kinemime.robots.policies.terms import Situation
from kinemime.robots.policies.world import PolicyWorld
from kinemime.robots.robot import Robot
from kinemime.robots.simulation.disturbances import Disturbances

MAX_HEIGHT_ERROR = 0.25  # m, of the torso
MAX_TILT_ERROR_DEGREES = 60.0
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
        self._layout = layout
        self._anchor = robot.link_index(layout.anchor) if layout.anchor else 0
        self._torso = robot.anatomy.torso.link
        self._joints = np.array([robot.joint_index(name) for name in layout.joints])
        self._default_pose = layout.per_joint("default_pose", layout.default_pose)
        self._action_scale = layout.per_joint("action_scale", layout.action_scale)
        self.reference = Reference.of(robot, plan, layout.rate, self._anchor, layout.lookahead)
        self.world = PolicyWorld(robot, layout, conditions)
        self._disturbances = Disturbances(robot, conditions, self.world.period)

    def follow(self, restart: bool, progress: Progress) -> tuple[Array, list[Failure]]:
        """A row for each step: the base's position and wxyz, then the joints' angles, then their velocities."""
        world = self.world
        order = np.argsort(world.mechanism.joints)
        states = np.empty((len(self.reference.time) - self._layout.lookahead, 7 + 2 * len(order)))
        failures: list[Failure] = []
        self._start(0)
        for step in range(len(states)):
            if step:
                self._advance(step - 1)
            states[step] = np.concatenate([world.base[:7], world.position[order], world.velocity[order]])
            if (restart or not failures) and (reason := self._failure(step)):
                failures.append(Failure(round(float(self.reference.time[step]), 3), reason))
                if restart:
                    self._start(step)
            if step % 50 == 0:
                progress("Simulating", step, len(states))
        return states, failures

    def other_clip_notes(self) -> list[str]:
        steps = range(0, len(self.reference.time), 10)
        clip = self._policy.own_clip(steps)
        if clip is None:
            return []
        error = np.sqrt(np.mean((clip - self.reference.joint_pos[steps][:, self._joints]) ** 2))
        note = (
            f"{self._policy.path.name} was trained on one clip, from which this motion's joints are "
            f"{math.degrees(error):.0f}° off. A failure may be the policy's, and not the motion's."
        )
        return [note] if error > _OTHER_CLIP_ERROR else []

    def _start(self, step: int) -> None:
        self.world.place(self.reference, step)
        self._action = np.zeros(len(self._joints))
        self._observer = Observer(self._layout, self._situation(step))

    def _advance(self, step: int) -> None:
        """One step of the policy, and the physics up to its next."""
        world = self.world
        layout = self._layout
        situation = self._situation(step)
        self._action = self._policy.act(self._observer.observe(situation), step)
        if not np.isfinite(self._action).all():
            raise InputError(f"Its action at {self.reference.time[step]:.2f} s is not finite. Check its layout.")
        offset = situation.ref_joint_pos if layout.action_offset == "reference" else self._default_pose
        target = self.reference.joint_pos[step, world.mechanism.joints]
        target[world.moved] = offset + self._action_scale * self._action.clip(-layout.action_clip, layout.action_clip)
        for substep in range(world.substeps):
            self._disturbances.apply(world, self.reference.time[step] + substep * world.period)
            world.drive(target)
        world.update_poses()

    def _situation(self, step: int) -> Situation:
        world = self.world
        return Situation(
            self.reference,
            step + self._layout.lookahead,
            self._joints,
            (world.position + world.encoder_bias)[world.moved] - self._default_pose,
            world.velocity[world.moved],
            self._action,
            world.link_pose(0)[1],
            world.base[7:10],
            world.base[10:],
            *world.link_pose(self._anchor),
        )

    def _failure(self, step: int) -> str | None:
        position, rotation = self.world.link_pose(self._torso)
        planned = self.reference.torso
        height_error = position[2] - planned.position[step, 2]
        if abs(height_error) > MAX_HEIGHT_ERROR:
            side = "above" if height_error > 0 else "below"
            return f"the torso was over {100 * MAX_HEIGHT_ERROR:.0f} cm {side} the plan's"
        if rotation[2] @ planned.rotation[step, 2] < math.cos(math.radians(MAX_TILT_ERROR_DEGREES)):
            return f"the torso was over {MAX_TILT_ERROR_DEGREES:.0f}° off the plan's tilt"
        return None
