"""The pre-flight check: a whole movement on a real robot's ideal twin, through the same controller and safety layer."""

import math
from dataclasses import replace

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.target import Target
from kinemime.robots.dynamics.interface import Command, Driver, State
from kinemime.robots.real.real_robot import RealRobot, as_driven
from kinemime.robots.retarget import retarget, retimed
from kinemime.robots.robot import Robot
from kinemime.robots.safety.governor import Governor
from kinemime.robots.safety.joint_limits import JointLimits

_PERIOD = 0.01
_MAX_LAG = 0.35  # rad from the pose that a robot with no speed limits would have
_MAX_LAGGING_SHARE = 0.05  # of the time, before the user is told
_RETIMING_PASSES = 3


class Twin(Driver):
    """A robot that is always where it was last told to be."""

    def __init__(self, robot: Robot, commanded: tuple[str, ...], period: float) -> None:
        self.joint_names = robot.joint_names
        self.commanded = commanded
        self.period = period
        self.stiffness = np.zeros(len(commanded))
        self.damping = np.zeros(len(commanded))
        self.position = robot.rest.copy()
        self.velocity = np.zeros(len(robot.rest))
        self.columns = np.array([robot.joint_index(name) for name in commanded])
        self._inertial = robot.rest_root[1], np.zeros(3), np.zeros(3)

    def connect(self) -> None:
        pass

    def read(self) -> State:
        torque = np.zeros_like(self.velocity)
        return State(self.joint_names, self.position.copy(), self.velocity.copy(), torque, *self._inertial)

    def send(self, command: Command) -> Command:
        self.position[self.columns] = command.position
        self.velocity[self.columns] = command.velocity
        return command

    def stop(self) -> None:
        pass


def retime_for_safety(robot: Robot, commanded: tuple[str, ...], target: Target) -> Target:
    """The Target, slowed where it is too fast for the safety limits of joints or hands."""
    driven = as_driven(robot, commanded, robot.rest)
    limit = JointLimits.of(robot).settings.hand_speed
    for _ in range(_RETIMING_PASSES):
        slowed = retimed(driven, target)[0]
        poses = robot.link_poses(retarget(driven, slowed).joint_pos)
        steps = [np.diff(arm.tip.place(poses), axis=0) for arm in robot.anatomy.arms if arm]
        fastest = (np.linalg.norm(steps, axis=2) / np.diff(slowed.time)).max(initial=0.0)
        if fastest < limit:
            break
        driven = replace(driven, velocity=driven.velocity * 0.85 * limit / fastest)
    return slowed


def preflight_check(
    robot: Robot, commanded: tuple[str, ...], target: Target, progress: Progress = no_progress
) -> list[str]:
    """Refuses a Target that reaches into a keep-out box or is too heavy to hold. Returns notes for the user."""
    twin = Twin(robot, commanded, _PERIOD)
    limits = JointLimits.of(robot)
    unlimited = replace(as_driven(robot, commanded, robot.rest), velocity=np.full(len(robot.rest), 1e3))
    ideal = retarget(unlimited, target).joint_pos
    if limits.settings.keep_out:
        _check_boxes(Governor(robot, limits, commanded, robot.joint_names, _PERIOD), target, ideal, twin)

    twin.position = ideal[0].copy()
    real = RealRobot(robot, twin, dry_run=True)
    start = float(target.time[0])
    end = float(target.time[-1])
    real.start(target)
    safety = real.safety
    is_lagging = []
    safety.interlock.seen_at = math.inf
    safety.interlock.arm(start - 1, 1.0)
    for now in (start - 1, start):
        real.step(target, now)
    safety.governor.allow_full_speed()
    for step, now in enumerate(np.arange(start, end + _PERIOD, _PERIOD).tolist()):
        sent = real.step(target, now)
        if not sent or safety.faults:
            raise InputError(f"In simulation the robot was stopped at {now:.1f} s. {safety.interlock.reason}")
        load = np.abs(safety.governor.gravity) / limits.torque[twin.columns]
        if load.max() > 1:
            raise InputError(
                f"At {now:.1f} s, holding the pose takes {load.max():.0%} of what {commanded[load.argmax()]} may give, "
                "so nothing was sent. Change the score, or check the URDF's masses and safety.torque_share."
            )
        frame = min(int(target.time.searchsorted(now)), len(ideal) - 1)
        is_lagging.append(np.abs(sent.position - ideal[frame, twin.columns]).max() > _MAX_LAG)
        if step % 100 == 0:
            progress("Checking in simulation", now - start, end - start)
    share = float(np.mean(is_lagging))
    if share > _MAX_LAGGING_SHARE:
        advice = "`retime=True` slows those passages."
        return [f"The safety limits hold the robot back for {share:.0%} of the score. {advice}"]
    return []


def _check_boxes(governor: Governor, target: Target, poses: np.ndarray, twin: Twin) -> None:
    for time, pose in zip(target.time.tolist(), poses, strict=True):
        governor.reset(pose[twin.columns])
        governor.limit_positions(pose[twin.columns], pose)
        if found := governor.intrusion():
            raise InputError(
                f"At {time:.1f} s, {found[0]} would reach into the keep-out box {found[1]!r}, so nothing was sent. "
                "Change the score, or the box in the profile."
            )
