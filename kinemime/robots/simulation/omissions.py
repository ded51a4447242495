"""What the balance controller left out of a Target, in sentences for the user."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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


class Travel(NamedTuple):
    """Where a robot was asked to be on the floor, and where it was."""

    time: Array  # (samples,)
    asked: Array  # (samples, 2) leg lengths; NaN where the Target has no place
    reached: Array  # (samples, 2) metres

    @classmethod
    def of(cls, target: Target, motion: RobotMotion) -> "Travel":
        asked = np.where(target.presence[:, ROOT, None] > 0.5, target.values[:, ROOT : ROOT + 2], np.nan)
        reached = resampled(motion.time, motion.root_pos[:, :2], target.time.clip(motion.time[0], motion.time[-1]))
        return cls(target.time, asked, reached)

    def lengths(self, robot: Robot) -> tuple[float, float]:
        """The metres that the robot went, and that it was asked to, while it was asked for a place."""
        time = self.time
        rows = time.searchsorted(np.linspace(time[0], time[-1], max(round(np.ptp(time) / _CHORD_SECONDS), 1) + 1))
        asked, reached = (np.linalg.norm(np.diff(xy[rows], axis=0), axis=1) for xy in (self.asked, self.reached))
        return float(reached[np.isfinite(asked)].sum()), float(np.nansum(asked)) * _leg_length(robot)


def omission_notes(robot: Robot, target: Target, motion: RobotMotion) -> tuple[str, ...]:
    """For a simulated motion on the Target's clock. What comes after a fall is not counted."""
    end = motion.time[-1] if motion.fell_at is None else motion.fell_at
    target = target.rows((target.time >= motion.time[0]) & (target.time <= end))
    if not robot.anatomy.floating or len(target.time) < 2:
        return ()
    return (*travel_notes(robot, Travel.of(target, motion)), *footwork_notes(target.time, lifted_feet(target)))


def travel_notes(robot: Robot, travel: Travel, cause: str = "it can step only so far and so fast") -> list[str]:
    covered, planned = travel.lengths(robot)
    if covered >= min(_ENOUGH_OF_PATH * planned, planned - _MIN_SHORTFALL * _leg_length(robot)):
        return []
    return [f"The robot covered {covered / planned:.0%} of the path, {covered:.1f} m of {planned:.1f} m: {cause}."]


def lifted_feet(target: Target) -> NDArray[np.bool_]:
    """(samples, 2): whether the Target says that each foot is off the floor."""
    feet = slice(FOOT_CONTACTS, FOOT_CONTACTS + 2)
    return (target.values[:, feet] < 0.5) & (target.presence[:, feet] > 0.5)


def footwork_notes(time: Array, is_lifted: NDArray[np.bool_]) -> list[str]:
    notes = []
    left, right = is_lifted.T
    if spans := listed_spans(time, left & right, 0.0, _MIN_FLIGHT_SECONDS):
        notes.append(f"The robot kept a foot on the floor where the performer has neither there, at {spans}.")
    for side, is_held_up in (("left", left & ~right), ("right", right & ~left)):
        if spans := listed_spans(time, is_held_up, 0.0, _MIN_HELD_LEG_SECONDS):
            notes.append(f"The robot did not hold its {side} leg up at {spans}.")
    return notes


def _leg_length(robot: Robot) -> float:
    return float(sum(robot.anatomy.legs[0].lengths))
