"""A simulated robot repeats a movement, and does it better each time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.practice.trajectory_learning import TrajectoryLearner
from kinemime.primitives.cue import Cue
from kinemime.primitives.score.score import Score
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.cerebellum import Practice
from kinemime.robots.practice.memory import Memory, Routine
from kinemime.robots.retarget import retarget
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import simulate

_RATE = 50.0  # Hz, of a learned trajectory
_MAX_SECONDS = 20 * 60


def practise(
    robot: Robot,
    target: Target,
    memory: Memory,
    repetitions: int,
    *,
    cues: Sequence[Cue] = (),
    driver: str | None = None,
    conditions: Conditions = NO_DISTURBANCE,
    progress: Progress = no_progress,
) -> list[float]:
    """Leaves what it learns in `memory`, and returns each repetition's tracking error in degrees.

    `cues` are those that the Target was played from, with their times on its clock.
    """
    from scipy.interpolate import CubicSpline

    if np.ptp(target.time) > _MAX_SECONDS:
        raise InputError(f"A movement to practise may last {_MAX_SECONDS // 60} minutes. Practise a part of this one.")
    plan = retarget(robot, target)
    mechanism = Mechanism.of(robot)
    practice = Practice.of(memory, target)
    errors = []
    time = np.linspace(plan.time[0], plan.time[-1], round(np.ptp(plan.time) * _RATE) + 1)

    def resampled(motion: RobotMotion) -> Array:
        return CubicSpline(motion.time, motion.joint_pos[:, mechanism.joints])(time)

    learner = None
    for repetition in range(repetitions):
        progress("Practising", repetition, repetitions)
        reseeded = replace(conditions, seed=conditions.seed + 1 + repetition)
        executed = simulate(robot, target, driver=driver, conditions=reseeded, practice=practice)
        errors.append(tracking_error_degrees(plan, executed))
        if len(time) < 3:
            continue
        if learner is None or np.abs(memory.held - learner.loads).max() > 0.05 * (1 + learner.loads.max()):
            learner = TrajectoryLearner(mechanism, time, resampled(plan), memory.held, cues)
        elif executed.fell_at is None:
            learner.update(resampled(executed))
        memory.routines.pop(practice.movement, None)
        goals = learner.next_goals() if repetition < repetitions - 1 else learner.best_goals()
        memory.routines[practice.movement] = Routine(goals, float(np.ptp(time)), learner.loads)
    progress("Practising", repetitions, repetitions)
    return errors


def practise_score(
    robot: Robot,
    score: Score,
    speed: float,
    target: Target,
    score_time: Array | None,
    memory: Memory,
    repetitions: int,
    driver: str | None,
    conditions: Conditions,
    progress: Progress,
) -> list[str]:
    """`target` is the score at that speed, perhaps retimed from `score_time`. Returns a sentence on how it went."""
    if not repetitions:
        return []
    edges = score.start + (np.array([(cue.start, cue.end) for cue in score.cues]) - score.start) / speed
    edges = edges if score_time is None else np.interp(edges, score_time, target.time)
    cues = [replace(cue, start=start, end=end) for cue, (start, end) in zip(score.cues, edges.tolist(), strict=True)]
    first, *later = practise(
        robot, target, memory, repetitions, cues=cues, driver=driver, conditions=conditions, progress=progress
    )
    last = f", {later[-1]:.1f}° in the last" if later else ""
    left, right = memory.held
    return [
        f"Practice: {first:.1f}° off the plan in the first repetition{last}. "
        f"It feels {left:.1f} kg in its left hand and {right:.1f} kg in its right."
    ]


def tracking_error_degrees(plan: RobotMotion, executed: RobotMotion) -> float:
    """The root mean square over all joints and frames."""
    return float(np.degrees(np.sqrt(np.mean((executed.joint_pos - plan.joint_pos) ** 2))))
