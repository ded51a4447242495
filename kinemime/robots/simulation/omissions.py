"""What the balance controller left out of a Target, in sentences for the user."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import FOOT_CONTACTS, ROOT
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.robots.dynamics.measured import listed_spans
from kinemime.robots.robot import Robot

_CHORD_SECONDS = 1.0  # a path is measured over about a stride, so that the sway of stepping adds nothing
_ENOUGH_OF_PATH = 0.9
_MIN_SHORTFALL = 0.5  # leg lengths
_MIN_FLIGHT_SECONDS = 0.15
_MIN_HELD_LEG_SECONDS = 1.0


def omission_notes(robot: Robot, target: Target, motion: RobotMotion) -> tuple[str, ...]:
    """For a simulated motion on the Target's clock. What comes after a fall is not counted."""
    end = motion.time[-1] if motion.fell_at is None else motion.fell_at
    target = target.rows((target.time >= motion.time[0]) & (target.time <= end))
    if not robot.anatomy.floating or len(target.time) < 2:
        return ()
    notes = []
    covered, planned = path_lengths(robot, target, motion)
    if covered < min(_ENOUGH_OF_PATH * planned, planned - _MIN_SHORTFALL * _leg_length(robot)):
        notes.append(
            f"The robot covered {covered / planned:.0%} of the path, {covered:.1f} m of {planned:.1f} m: "
            "it can step only so far and so fast."
        )
    left, right = (
        (target.values[:, foot] < 0.5) & (target.presence[:, foot] > 0.5) for foot in (FOOT_CONTACTS, FOOT_CONTACTS + 1)
    )
    if spans := listed_spans(target.time, left & right, 0.0, _MIN_FLIGHT_SECONDS):
        notes.append(f"The robot kept a foot on the floor where the performer has neither there, at {spans}.")
    for side, is_held_up in (("left", left & ~right), ("right", right & ~left)):
        if spans := listed_spans(target.time, is_held_up, 0.0, _MIN_HELD_LEG_SECONDS):
            notes.append(f"The robot did not hold its {side} leg up at {spans}.")
    return tuple(notes)


def path_lengths(robot: Robot, target: Target, motion: RobotMotion) -> tuple[float, float]:
    """The metres that the robot went over the floor, and that the Target asks, while it has a place."""
    times = np.linspace(target.time[0], target.time[-1], max(round(np.ptp(target.time) / _CHORD_SECONDS), 1) + 1)
    is_seen = np.interp(times, target.time, target.presence[:, ROOT]) > 0.5

    def length(time: Array, xy: Array) -> float:
        chords = np.diff(resampled(time, xy, times.clip(time[0], time[-1])), axis=0)
        return float(np.linalg.norm(chords[is_seen[1:] & is_seen[:-1]], axis=1).sum())

    planned = length(target.time, target.values[:, ROOT : ROOT + 2]) * _leg_length(robot)
    return length(motion.time, motion.root_pos[:, :2]), planned


def _leg_length(robot: Robot) -> float:
    return float(sum(robot.anatomy.legs[0].lengths))
