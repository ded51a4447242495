"""Retargeting a whole take: draft the motion, smooth it both ways in time, then polish it into the constraints."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate
from kinemime.motion.channels import HEADING, SLICES
from kinemime.motion.metrics import resampled
from kinemime.motion.target import Target
from kinemime.robots.retarget.foot_planning import plan_stances
from kinemime.robots.retarget.frame_ik import step_frames
from kinemime.robots.retarget.retiming import Clock, curved, slowed_clock
from kinemime.robots.retarget.solver_records import STANCE_SIZE
from kinemime.robots.retarget.zero_phase_filters import calmed, smoothed, widened

NO_STANCES = np.empty((0, STANCE_SIZE))
# The draft is smoothed far below this rate, so it need not be denser, nor as exact as the result.
_DRAFT_RATE = 30.0
_DRAFT_STEP = 0.15
# Smoothing overshoots a little, so the draft keeps this far inside the limits: radians, and a share of the speed.
_DRAFT_MARGIN = 0.01
_DRAFT_SPEED = 0.96
_QUICK = 20.0  # rad/s


def solve_take(holder: Array, target: Target, retime: bool) -> tuple[Clock, Array]:
    """The robot's clock, and `step_frames`' row for each of its frames. `holder` is a new solver, and is used up."""
    solver = holder[0]
    (time, values, presence) = _prepared(target)
    speeds = solver["variables"]["speed"][: solver["variable_count"]]
    limits = speeds.copy()
    clock = Clock(time, time)
    # To retime, we solve as if the robot were as quick as a person, then slow that very motion down.
    speeds[:] = np.maximum(limits, _QUICK if retime else 0.0)
    stances = plan_stances(holder, time, values, presence) if solver["has_legs"] else NO_STANCES
    angles = calmed(time, _draft(holder, time, values, presence, stances))
    out = _polish(holder, time, values, stances, angles)
    if retime and (clock := slowed_clock(time, angles, limits)).time is not time:
        speeds[:] = limits
        values, angles = (curved(time, rows, clock.score_time) for rows in (values, angles))
        stances = curved(time, stances, clock.score_time) if len(stances) else stances
        out = _polish(holder, clock.time, values, stances, angles)
    return clock, out


def _polish(holder: Array, time: Array, values: Array, stances: Array, angles: Array) -> Array:
    solver = holder[0]
    solver["polishing"] = 1
    solver["started"] = 0
    solver["meetings"] = 0.0
    solver["chain"]["angles"][: angles.shape[1]] = angles[0]
    out = np.empty((len(time), 7 + 2 * solver["joint_count"]))
    step_frames(holder, time, values, values, stances, angles, out)
    return out


def _prepared(target: Target) -> tuple[Array, Array, Array]:
    time = np.array(target.time, np.float64)
    values = np.array(target.values, np.float64, order="C")
    values[:, HEADING] = np.unwrap(values[:, HEADING])
    values[:, SLICES["root"]] = calmed(time, values[:, SLICES["root"]])
    # Hands set out to meet a little early, so that they touch when the performer's do.
    for contact in values[:, SLICES["hand_contacts"]].T:
        if contact.any():
            contact[:] = smoothed(time, widened(time, contact, 0.05), 0.08)
    return time, values, np.require(target.presence, np.float64, ["C", "W"])


def _draft(holder: Array, time: Array, values: Array, presence: Array, stances: Array) -> Array:
    solver = holder[0]
    variables = solver["variables"][: solver["variable_count"]]
    limits = variables[["lower", "upper", "speed"]].copy()
    small_step = solver["small_step"]
    margin = np.minimum(_DRAFT_MARGIN, (variables["upper"] - variables["lower"]) / 50)
    variables["lower"] += margin
    variables["upper"] -= margin
    variables["speed"] *= _DRAFT_SPEED
    solver["small_step"] = _DRAFT_STEP

    stride = max(1, int(frame_rate(time) / _DRAFT_RATE + 0.01))
    # The draft's frames are counted from the end, so that they do not depend on where the take starts.
    frames = np.union1d(np.arange(len(time) - 1, 0, -stride), 0)
    angles = np.empty((len(frames), len(variables)))
    out = np.empty((len(frames), 7 + 2 * solver["joint_count"]))
    stances = stances[frames] if len(stances) else stances
    step_frames(holder, time[frames], values[frames], presence[frames], stances, angles, out)
    variables[["lower", "upper", "speed"]] = limits
    solver["small_step"] = small_step
    return resampled(time[frames], angles, time)
