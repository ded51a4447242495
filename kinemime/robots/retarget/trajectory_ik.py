"""Retargeting a whole take: track the features, filter, put the body on the floor, and project onto the constraints."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Records
from kinemime.motion.body import SIDES, frame_rate
from kinemime.motion.channels import HEADING, LEG, SLICES
from kinemime.motion.metrics import resampled
from kinemime.motion.target import Target
from kinemime.robots.retarget.contact_optimization import put_on_floor
from kinemime.robots.retarget.frame_ik import solve_frames
from kinemime.robots.retarget.retiming import (
    TimeMap,
    cubic_resampled,
    monotone_resampled,
    slowed_time_map,
    without_sign_jumps,
)
from kinemime.robots.retarget.shoulder_corridors import NO_CORRIDORS, shoulder_corridors
from kinemime.robots.retarget.solver_records import ROOT_SIZE, Frames, Solver
from kinemime.robots.retarget.solver_setup import new_solver
from kinemime.robots.retarget.zero_phase_filters import low_pass, moving_max, smoothed
from kinemime.robots.robot import Robot

NO_ROOTS = np.empty((0, ROOT_SIZE))
_UNREAD = np.empty((0, 0))  # a projection takes no features
# The first pass is low-passed far below this rate, so it need not be denser, nor as exact as the result.
TRACKING_RATE = 30.0  # Hz
_TRACKING_TOLERANCE = 0.15  # radians
# The filter overshoots a little, so the first pass keeps inside the limits.
_TRACKING_MARGIN = 0.01  # radians
_TRACKING_SPEED_SHARE = 0.96
_HUMAN_SPEED = 20.0  # rad/s
_UPSIDE_DOWN = 2.3  # radians of tilt
_ROOT_SECONDS = 0.13  # of the low-pass filter on the hips' path
_STANCE_STIFFNESS = 15.0  # against an arm's joint
_ROOT_STIFFNESS = 3.0  # as a multiple. With more, a straight arm would stay in the floor rather than lift the body.
_FLOOR_ALLOWANCE = 0.003  # leg lengths by which a projection lets a part sink. Lifting it at once would jolt the root.
_STANDING_LEG = (0.12, 0.0, -0.24, 0.0)  # with the knee a little bent


def solve_take(robot: Robot, target: Target, retime: bool, overwrite: bool = False) -> tuple[TimeMap, Array]:
    """The robot's times, and a row of `Frames.out` for each."""
    holder = new_solver(robot)
    solver = holder[0]
    time, values, presence = _prepared(target, overwrite)
    speeds = solver["variables"]["max_speed"][: solver["variable_count"]]
    speed_limits = speeds.copy()
    if retime:
        # Solve as if the robot were as quick as a person, then slow that very motion down.
        speeds[:] = np.maximum(speed_limits, _HUMAN_SPEED)
    rows = _tracked_rows(time)
    tracked_time = time[rows]
    if robot.anatomy.floating:
        if len(tracked_time) < len(time):
            # A contact takes in the solved frames on both sides of it, so that it holds in between.
            for contact in values[:, SLICES["foot_contacts"]].T:
                contact[:] = moving_max(time, contact, 1 / frame_rate(tracked_time))
        tables = _track_on_floor(robot, holder, tracked_time, values[rows], presence[rows])
        roots, angles = (cubic_resampled(tracked_time, table, time) for table in tables)
        del tables
        _stiffen_stance(robot, solver)
    else:
        roots = NO_ROOTS
        angles = _track(robot, holder, tracked_time, values[rows], presence[rows], roots)
        angles = low_pass(time, angles if len(angles) == len(time) else resampled(tracked_time, angles, time))
    out = _project(holder, time, roots, angles)
    time_map = slowed_time_map(time, angles, speed_limits) if retime else TimeMap(time, time)
    if time_map.is_slowed:
        del out  # before the longer one is made
        speeds[:] = speed_limits
        angles = monotone_resampled(time, angles, time_map.score_time)
        if len(roots):
            roots = monotone_resampled(time, roots, time_map.score_time)
        out = _project(holder, time_map.time, roots, angles)
    return time_map, out


def resampled_joints(robot: Robot, time: Array, joint_pos: Array, at: Array) -> Array:
    """(frames, joints) radians at other times, kept within the limits and clear of the robot itself.

    The floor is left out. The given frames clear it, and lifting a foot between them would make the other one slide.
    """
    holder = new_solver(robot)
    holder[0]["is_floating"] = 0
    _stiffen_stance(robot, holder[0])
    angles = cubic_resampled(time, robot.numbering.angles(joint_pos), at)
    return _project(holder, at, NO_ROOTS, angles)[:, 7 : 7 + joint_pos.shape[1]].copy()


def _prepared(target: Target, overwrite: bool) -> tuple[Array, Array, Array]:
    time = np.array(target.time, np.float64)
    values = np.require(target.values if overwrite else np.array(target.values), np.float64, ["C", "W"])
    values[:, HEADING] = np.unwrap(values[:, HEADING])
    root = values[:, SLICES["root"]]
    # Upside down, the heading and the tilt jump although the pelvis does not, so they cannot be filtered there.
    tilt = moving_max(time, np.hypot(root[:, 4], root[:, 5]), 0.2)
    smoothing = low_pass(time, root) - root
    smoothing[tilt > _UPSIDE_DOWN, 3:] = 0.0
    root += smoothing
    # Hands set out to meet a little early, so that they touch when the performer's do.
    for contact in values[:, SLICES["hand_contacts"]].T:
        if contact.any():
            contact[:] = smoothed(time, moving_max(time, contact, 0.05), 0.08)
    return time, values, np.require(target.presence, np.float64, ["C", "W"])


def _tracked_rows(time: Array) -> slice | Indices:
    """The frames that are solved, at about `TRACKING_RATE`."""
    stride = max(1, int(frame_rate(time) / TRACKING_RATE + 0.01))
    # Frames are counted from the end, so that they do not depend on where the take starts. A slice copies no table.
    return slice(None) if stride == 1 else np.union1d(np.arange(len(time) - 1, 0, -stride), 0)


def _track_on_floor(
    robot: Robot, holder: Records[Solver], time: Array, values: Array, presence: Array
) -> tuple[Array, Array]:
    """`Frames.roots` and the angles of a robot with a floating base: imitated with no floor, then put on it."""
    holder[0]["leaves_floor_to_take"] = 1
    roots = np.empty((len(time), ROOT_SIZE))
    angles = low_pass(time, _track(robot, holder, time, *_standing_where_unseen(values, presence), roots))
    roots[:, :3] = low_pass(time, roots[:, :3], _ROOT_SECONDS)
    roots[:, 3:] = without_sign_jumps(roots[:, 3:])
    put_on_floor(robot, holder, time, values, presence, roots, angles)
    return roots, angles


def _standing_where_unseen(values: Array, presence: Array) -> tuple[Array, Array]:
    """The features, with unseen legs standing evenly on flat feet under a level pelvis."""
    legs_seen = presence[:, LEG]
    if legs_seen.min() < 1:
        values = values.copy()
        presence = presence.copy()
        values[:, HEADING + 1 : HEADING + 3] *= legs_seen.max(axis=1, keepdims=True)
        for side, seen in zip(SIDES, legs_seen.T[:, :, None], strict=True):
            for part, standing in ((f"{side}_leg", _STANDING_LEG), (f"{side}_foot", (0.0, 0.0, 0.0))):
                values[:, SLICES[part]] += (1 - seen) * (standing - values[:, SLICES[part]])
                presence[:, SLICES[part]] += (1 - seen) * (1 - presence[:, SLICES[part]])
    return values, presence


def _track(robot: Robot, holder: Records[Solver], time: Array, values: Array, presence: Array, roots: Array) -> Array:
    """(frames, variables) angles from IK, frame after frame."""
    solver = holder[0]
    angles = np.empty((len(time), solver["variable_count"]))
    with _tracking_settings(solver):
        corridors = shoulder_corridors(robot, solver, time, values, presence)
        solve_frames(holder, Frames(time, values, presence, corridors, roots, angles, _new_out(solver, len(time))))
    return angles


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


def _stiffen_stance(robot: Robot, solver: Solver) -> None:
    """In the projection, an arm that meets a leg gives way. If the leg did, its foot would slide."""
    weights = solver["variables"]["base_posture_weight"][: solver["variable_count"]]
    weights[-6:] *= _ROOT_STIFFNESS
    for leg in robot.anatomy.legs:
        weights[robot.numbering.joint_variable[list(leg.joints)]] = _STANCE_STIFFNESS


def _project(holder: Records[Solver], time: Array, roots: Array, angles: Array) -> Array:
    """Move `angles` as little as the constraints need. Returns `Frames.out`."""
    solver = holder[0]
    solver["is_projecting"] = 1
    solver["has_started"] = 0
    solver["contact_level"] = 0.0
    solver["chain"]["angles"][: angles.shape[1]] = angles[0]
    out = _new_out(solver, len(time))
    allowance = _FLOOR_ALLOWANCE * solver["leg_length"] if len(roots) else 0.0
    raised = roots + allowance * np.eye(ROOT_SIZE)[2]
    solve_frames(holder, Frames(time, _UNREAD, _UNREAD, NO_CORRIDORS, raised, angles, out))
    out[:, 2] -= allowance
    return out


def _new_out(solver: Solver, frames: int) -> Array:
    return np.empty((frames, 7 + 2 * solver["joint_count"]))
