"""A robot performs a score, offline."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.primitives.player import play
from kinemime.primitives.score.score import MAX_FRAMES, Score
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.retarget import retarget, retimed
from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.robots.practice.memory import Memory

MOST_REPETITIONS = 1000
_USUAL_JOINTS = 32  # up to these, a robot may have MAX_FRAMES
_BODY_AS_JOINTS = 48  # a frame's other tables take as much memory as this many joints do


def perform(
    score: Score,
    robot: Robot | Path | str = "adonis",
    *,
    fps: float | None = None,
    speed: float = 1.0,
    simulate: bool = False,
    driver: str | None = None,
    retime: bool = False,
    conditions: Conditions = NO_DISTURBANCE,
    practice: int = 0,
    memory: "Memory | None" = None,
    progress: Progress = no_progress,
) -> RobotMotion:
    """The motion that the robot plans for the score or, with `simulate`, the one that it makes under physics.

    `fps` is the score's own unless given. `retime` slows the passages that are too fast for the robot.
    `conditions` are the pushes, tilt and so on that a simulated robot is put through. It first repeats the score
    `practice` times to learn from. With a `memory` it uses what it learned before, and adds to that.
    """
    check_practice(practice, simulate)
    if not simulate and (driver or conditions != NO_DISTURBANCE or memory):
        raise InputError("A driver, conditions and a memory are for a robot under physics. Add simulate=True.")
    robot = Robot.load(robot)
    target = score_target(score, fps, speed, most_frames(robot))
    if simulate:
        from kinemime.robots.simulation import simulate as under_physics

        target, score_time = retimed(robot, target) if retime else (target, None)
        prepare = None
        notes = list[str]()
        if practice or memory:
            from kinemime.pipeline.practice.repetitions import practise_score
            from kinemime.robots.practice.cerebellum import Practice
            from kinemime.robots.practice.memory import Memory

            prepare = Practice.of(memory or Memory(), target)
            trial = (driver, conditions, progress)
            notes = practise_score(robot, score, speed, target, score_time, prepare.memory, practice, *trial)
        motion = under_physics(robot, target, driver=driver, conditions=conditions, prepare=prepare, progress=progress)
        motion = replace(motion, score_time=score_time, notes=(*notes, *motion.notes))
    else:
        progress("Retargeting", 0, None)
        target = _for_retargeting(target)
        motion = retarget(robot, target, retime=retime)
        progress("Retargeting", 1, 1)
    if speed == 1:
        return motion
    paced = motion.time if motion.score_time is None else motion.score_time
    return replace(motion, score_time=score.start + (paced - score.start) * speed)


def score_target(score: Score, fps: float | None = None, speed: float = 1.0, most: int = MAX_FRAMES) -> Target:
    """What the score asks for at each frame, when it is played `speed` times as fast."""
    check_speed(speed)
    time = replace(score, duration=score.duration / speed).times(fps, most)
    if speed == 1:
        return play(score, time)
    target = play(score, score.start + (time - score.start) * speed)
    return replace(target, time=time, rates=target.rates * speed)


def most_frames(robot: Robot) -> int:
    """The longest performance that stays within 2 GB."""
    joints = max(len(robot.joint_names), _USUAL_JOINTS)
    return MAX_FRAMES * (_BODY_AS_JOINTS + _USUAL_JOINTS) // (_BODY_AS_JOINTS + joints)


def _for_retargeting(target: Target) -> Target:
    """Without the memory of the tables that only a controller reads."""
    blank = {name: np.broadcast_to(np.nan, getattr(target, name).shape) for name in ("rates", "impedance", "stiffness")}
    return replace(target, **blank)


def check_practice(repetitions: int, simulate: bool) -> None:
    if not 0 <= repetitions <= MOST_REPETITIONS:
        raise InputError(f"Practice takes from 0 to {MOST_REPETITIONS} repetitions, not {repetitions}.")
    if repetitions and not simulate:
        raise InputError("Only a robot under physics can practise. Add --simulate.")


def check_speed(speed: float) -> None:
    if not 0.01 <= speed <= 100:
        raise InputError(f"The speed must be from 0.01 to 100 times the score's own, not {speed:g}.")
