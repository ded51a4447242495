"""Retargeting a whole take in three passes: track the features, filter the angles, and project onto the constraints."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.records import Records
from kinemime.motion.body import frame_rate
from kinemime.motion.channels import HEADING, SLICES
from kinemime.motion.metrics import resampled
from kinemime.motion.target import Target
from kinemime.robots.retarget.foot_planning import plan_stances
from kinemime.robots.retarget.frame_ik import solve_frames
from kinemime.robots.retarget.retiming import TimeMap, monotone_resampled, slowed_time_map
from kinemime.robots.retarget.solver_records import STANCE_SIZE, Frames, Solver
from kinemime.robots.retarget.zero_phase_filters import low_pass, moving_max, smoothed

NO_STANCES = np.empty((0, STANCE_SIZE))
# The first pass is low-passed far below this rate, so it need not be denser, nor as exact as the result.
_TRACKING_RATE = 30.0  # Hz
_TRACKING_TOLERANCE = 0.15  # radians
# The filter overshoots a little, so the first pass keeps inside the limits.
_TRACKING_MARGIN = 0.01  # radians
_TRACKING_SPEED_SHARE = 0.96
_HUMAN_SPEED = 20.0  # rad/s


def solve_take(holder: Records[Solver], target: Target, retime: bool, overwrite: bool = False) -> tuple[TimeMap, Array]:
    """The robot's times, and a row of `Frames.out` for each. `holder` is a new solver, and is used up."""
    solver = holder[0]
    time, values, presence = _prepared(target, overwrite)
    speeds = solver["variables"]["max_speed"][: solver["variable_count"]]
    speed_limits = speeds.copy()
    if retime:
        # Solve as if the robot were as quick as a person, then slow that very motion down.
        speeds[:] = np.maximum(speed_limits, _HUMAN_SPEED)
    stances = plan_stances(holder, time, values, presence) if solver["has_legs"] else NO_STANCES
    angles = low_pass(time, _track(holder, time, values, presence, stances))
    out = _project(holder, time, values, stances, angles)
    time_map = slowed_time_map(time, angles, speed_limits) if retime else TimeMap(time, time)
    if time_map.is_slowed:
        del out  # before the longer one is made
        speeds[:] = speed_limits
        values = monotone_resampled(time, values, time_map.score_time)
        angles = monotone_resampled(time, angles, time_map.score_time)
        if len(stances):
            stances = monotone_resampled(time, stances, time_map.score_time)
        out = _project(holder, time_map.time, values, stances, angles)
    return time_map, out


def _prepared(target: Target, overwrite: bool) -> tuple[Array, Array, Array]:
    time = np.array(target.time, np.float64)
    values = np.require(target.values if overwrite else np.array(target.values), np.float64, ["C", "W"])
    values[:, HEADING] = np.unwrap(values[:, HEADING])
    values[:, SLICES["root"]] = low_pass(time, values[:, SLICES["root"]])
    # Hands set out to meet a little early, so that they touch when the performer's do.
    for contact in values[:, SLICES["hand_contacts"]].T:
        if contact.any():
            contact[:] = smoothed(time, moving_max(time, contact, 0.05), 0.08)
    return time, values, np.require(target.presence, np.float64, ["C", "W"])


def _track(holder: Records[Solver], time: Array, values: Array, presence: Array, stances: Array) -> Array:
    """(frames, variables) angles from IK at about `_TRACKING_RATE`."""
    stride = max(1, int(frame_rate(time) / _TRACKING_RATE + 0.01))
    # Frames are counted from the end, so that they do not depend on where the take starts. A slice copies no table.
    rows = slice(None) if stride == 1 else np.union1d(np.arange(len(time) - 1, 0, -stride), 0)
    solver = holder[0]
    count = len(time[rows])
    angles = np.empty((count, solver["variable_count"]))
    stances = stances[rows] if len(stances) else stances
    with _tracking_settings(solver):
        solve_frames(holder, Frames(time[rows], values[rows], presence[rows], stances, angles, _new_out(solver, count)))
    return angles if stride == 1 else resampled(time[rows], angles, time)


@contextmanager
def _tracking_settings(solver: Solver) -> Iterator[None]:
    variables = solver["variables"][: solver["variable_count"]]
    limits = variables[["lower", "upper", "max_speed"]].copy()
    step_tolerance = solver["step_tolerance"]
    margin = np.minimum(_TRACKING_MARGIN, (variables["upper"] - variables["lower"]) / 50)
    variables["lower"] += margin
    variables["upper"] -= margin
    variables["max_speed"] *= _TRACKING_SPEED_SHARE
    solver["step_tolerance"] = _TRACKING_TOLERANCE
    yield
    variables[["lower", "upper", "max_speed"]] = limits
    solver["step_tolerance"] = step_tolerance


def _project(holder: Records[Solver], time: Array, values: Array, stances: Array, angles: Array) -> Array:
    """Move `angles` as little as the constraints and the feet's tasks need. Returns `Frames.out`."""
    solver = holder[0]
    solver["is_projecting"] = 1
    solver["has_started"] = 0
    solver["contact_level"] = 0.0
    solver["chain"]["angles"][: angles.shape[1]] = angles[0]
    out = _new_out(solver, len(time))
    unread_presence = values
    solve_frames(holder, Frames(time, values, unread_presence, stances, angles, out))
    return out


def _new_out(solver: Solver, frames: int) -> Array:
    return np.empty((frames, 7 + 2 * solver["joint_count"]))
