"""Performs a score on a robot offline, by retargeting alone or in closed-loop simulation."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.primitives.player import play
from kinemime.primitives.score.score import MAX_FRAMES, Score
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import simulator_name
from kinemime.robots.feasibility.mending import mend_balance
from kinemime.robots.retarget import at_times, retarget, retimed
from kinemime.robots.retarget.trajectory_ik import TRACKING_RATE
from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.primitives.learned.gesture import Gesture
    from kinemime.robots.practice.memory import Memory

MAX_REPETITIONS = 1000
_MAX_RETARGETED_FRAMES = 500_000  # a simulation keeps more for each frame, and has MAX_FRAMES
_MIN_POLICY_PLAN_FPS = 24  # a policy gets its plan at this rate or more, however few frames are written
_TYPICAL_JOINTS = 32  # a robot with more than these may perform fewer frames
_OVERHEAD_IN_JOINTS = 48  # a frame's other tables take as much memory as this many joints do
_PERFORMANCE_BYTES = 1.5e9  # what the longest performance takes
_SPARE_BYTES = 0.25e9  # what else fits in 2 GB, beside that and the libraries


def perform(
    score: "Score | Gesture | Path | str",
    robot: Robot | Path | str = "adonis",
    *,
    fps: float | None = None,
    speed: float = 1.0,
    simulate: bool = False,
    policy: Path | str | None = None,
    driver: str | None = None,
    retime: bool = False,
    mend: bool = True,
    conditions: Conditions = NO_DISTURBANCE,
    practice: int = 0,
    memory: "Memory | None" = None,
    progress: Progress = no_progress,
) -> RobotMotion:
    """The motion that the robot plans by inverse kinematics or, with `simulate`, the one that it makes under physics.

    `score` is a `Score`, a score's file, or a learned primitive such as `library["wave"]`. `fps` defaults to the
    score's rate, and `speed` multiplies its tempo. `retime` slows the passages that are too fast for the robot.
    `mend` moves the hips and trunk by a few centimetres where the plan would lose its balance, and says so in a note.

    The rest need `simulate`. `driver` names the simulator, and `conditions` are its pushes, tilt and payload.
    The robot first repeats the score `practice` times to learn from. A `memory` holds what it learned before, and is
    added to.

    `policy` is the file of a tracking policy, which then follows the plan under physics. It implies `simulate`.
    """
    if policy:
        check_policy_options(driver, conditions, bool(practice or memory))
        return _under_policy(as_score(score), Robot.load(robot), policy, fps, speed, retime, mend, conditions, progress)
    check_practice(practice, simulate)
    if not simulate and (driver or conditions != NO_DISTURBANCE or memory):
        raise InputError("A driver, conditions and a memory are for a simulated robot. Add `simulate=True`.")
    score = as_score(score)
    robot = Robot.load(robot)
    if simulate:
        from kinemime.robots.simulation import simulate as simulate_target

        target = score_target(score, fps, speed, most_frames(robot, simulate=True))
        target, score_time = retimed(robot, target) if retime else (target, None)
        learning = None
        notes = list[str]()
        if practice or memory:
            from kinemime.pipeline.practice.repetitions import practise_score
            from kinemime.robots.practice.cerebellum import Practice
            from kinemime.robots.practice.memory import Memory

            learning = Practice.of(memory or Memory(), target)
            trial = (driver, conditions, progress)
            notes = practise_score(robot, score, speed, target, score_time, learning.memory, practice, *trial)
        motion = simulate_target(
            robot, target, driver=driver, conditions=conditions, practice=learning, progress=progress
        )
        motion = replace(motion, score_time=score_time, notes=(*notes, *motion.notes))
    else:
        progress("Retargeting", 0, None)
        motion = _planned(score, robot, fps, speed, retime, mend)
        progress("Retargeting", 1, 1)
    if speed == 1:
        return motion
    played_time = motion.time if motion.score_time is None else motion.score_time
    return replace(motion, score_time=score.start + (played_time - score.start) * speed)


def _under_policy(
    score: Score,
    robot: Robot,
    path: Path | str,
    fps: float | None,
    speed: float,
    retime: bool,
    mend: bool,
    conditions: Conditions,
    progress: Progress,
) -> RobotMotion:
    from kinemime.robots.policies.policy import Policy
    from kinemime.robots.policies.rollout import track

    policy = Policy.load(path)
    policy.check_robot(robot)
    score.times(fps)  # refuses a bad rate
    fps = fps or score.fps
    stride = math.ceil(_MIN_POLICY_PLAN_FPS / fps)
    plan = perform(score, robot, fps=fps * stride, speed=speed, retime=retime, mend=mend, progress=progress)
    motion = track(robot, plan, policy, conditions=conditions, progress=progress).motion
    kept: dict = {name: rows[::stride] for name, rows in vars(motion).items() if isinstance(rows, np.ndarray)}
    return replace(motion, **kept)


def as_score(source: "Score | Gesture | Path | str") -> Score:
    if isinstance(source, Score):
        return source
    if isinstance(source, Path | str):
        return Score.load(source)
    from kinemime.primitives.learned.performing import score_of

    return score_of(source)


def score_target(score: Score, fps: float | None = None, speed: float = 1.0, most: int = MAX_FRAMES) -> Target:
    """The score sampled at `fps` and played `speed` times as fast. More frames than `most` are refused."""
    return _played(score, _frame_times(score, fps, speed, most), speed)


def _frame_times(score: Score, fps: float | None, speed: float, most: int) -> Array:
    check_speed(speed)
    return replace(score, duration=score.duration / speed).times(fps, most)


def _played(score: Score, time: Array, speed: float) -> Target:
    if speed == 1:
        return play(score, time)
    target = play(score, score.start + (time - score.start) * speed)
    return replace(target, time=time, rates=target.rates * speed)


def most_frames(robot: Robot, held_bytes: int = 0, *, simulate: bool = False) -> int:
    """The frames of the longest performance that fits in 2 GB, while a recording of `held_bytes` is in memory."""
    joints = max(len(robot.joint_names), _TYPICAL_JOINTS)
    typical_frames = MAX_FRAMES if simulate else _MAX_RETARGETED_FRAMES
    frames = typical_frames * (_OVERHEAD_IN_JOINTS + _TYPICAL_JOINTS) // (_OVERHEAD_IN_JOINTS + joints)
    excess = max(held_bytes - _SPARE_BYTES, 0)
    return max(int(frames * (1 - excess / _PERFORMANCE_BYTES)), 0)


def _planned(score: Score, robot: Robot, fps: float | None, speed: float, retime: bool, mend: bool) -> RobotMotion:
    most = most_frames(robot)
    time = at = _frame_times(score, fps, speed, most)
    if robot.anatomy.floating:
        # It is solved and mended at one rate, so that the motion does not depend on `fps`.
        seconds = score.duration / speed
        time = score.start + np.linspace(0, seconds, min(math.ceil(seconds * TRACKING_RATE - 0.05) + 1, most))
    motion = retarget(robot, _for_retargeting(_played(score, time, speed)), retime=retime, overwrite=True)
    if not robot.anatomy.floating:
        return motion
    if motion.score_time is not None:  # it was slowed
        rate = fps or score.fps
        at = score.start + np.arange(math.ceil(np.ptp(motion.time) * rate - 1e-3) + 1) / rate
    return at_times(robot, mend_balance(robot, motion) if mend else motion, at)


def _for_retargeting(target: Target) -> Target:
    """Frees the tables that only a controller reads, to save memory."""
    blank = {name: np.broadcast_to(np.nan, getattr(target, name).shape) for name in ("rates", "impedance", "stiffness")}
    return replace(target, **blank)


def check_practice(repetitions: int, simulate: bool) -> None:
    if not 0 <= repetitions <= MAX_REPETITIONS:
        raise InputError(f"Practice takes from 0 to {MAX_REPETITIONS} repetitions, not {repetitions}.")
    if repetitions and not simulate:
        raise InputError("Only a simulated robot can practise. Add `simulate=True`.")


def check_policy_options(driver: str | None, conditions: Conditions, practises: bool) -> None:
    """Refuses what only our own controller can use."""
    if driver not in (None, "mujoco"):
        raise InputError("A policy runs only in simulation, on MuJoCo. Leave out `driver=`.")
    if conditions.balance != NO_DISTURBANCE.balance:
        raise InputError('A policy keeps its own balance. Leave out `delay=`, `predictor="none"` and `balance=`.')
    if practises:
        raise InputError("A policy does not learn by practice. Leave out `practice=`.")
    simulator_name("mujoco")


def check_speed(speed: float) -> None:
    if not 0.01 <= speed <= 100:
        raise InputError(f"The speed must be from 0.01 to 100 times the score's own, not {speed:g}.")
