"""Putting a whole take on the floor, by the smallest smooth correction of its root and joints that meets its contacts.

This is spacetime optimization: Gauss-Newton on all frames together, whose normal equations are banded. It moves through
a take in overlapping windows, so that memory stays small and the arms are solved for only near the floor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Records
from kinemime.motion.body import frame_rate
from kinemime.motion.channels import ROOT
from kinemime.robots.retarget.contact_goals import bearing_parts, contact_goals, missing_fall, rise_to_floor
from kinemime.robots.retarget.contact_rows import ContactGoals, NormalEquations, Survey, add_contact_rows, survey_take
from kinemime.robots.retarget.contact_surface import CONTACT_PARTS, Surface, contact_surface
from kinemime.robots.retarget.solver_records import Solver, Variable
from kinemime.robots.robot import Robot

# The cost of a squared radian or leg length of correction, and the seconds under which its changes cost more than that.
_COSTS = {
    "hip": (1.0, 0.04),
    "knee": (0.6, 0.04),
    "ankle": (0.2, 0.04),
    "shoulder": (2.0, 0.05),
    "elbow": (1.0, 0.05),
    "wrist": (3.0, 0.05),
    "spine": (5.0, 0.08),
    "pelvis": (10.0, 0.08),
    "height": (60.0, 0.05),
    "travel": (1.0, 0.2),
}
_UNSEEN_HEIGHT_SHARE = 0.02  # of its cost; also in flight, where gravity decides it
_FLIGHT_WEIGHT = 100.0  # against the smoothness of the height's correction
_LIMIT_WEIGHT = 300.0
_HELD_WEIGHT = 1e12
_WINDOW_SECONDS = 8.0
_LOOK_AHEAD_SECONDS = 1.0
_SEAM = 2  # the frames of a window that the last one has fixed
_NEAR_FLOOR = 0.08  # leg lengths
_SPEED_SHARE = 0.97  # of a joint's limit
_ITERATIONS = 10
_UNDAMPED_ITERATIONS = 4
_UNSETTLED_SECONDS = 0.25  # how far to each side of an unsettled frame is solved again
_MAX_STEP = 0.4  # radians
_STEP_TOLERANCE = 0.02  # radians


class _Take(NamedTuple):
    """The tables of a take or of a window of it, with a row for each frame."""

    roots: Array
    free: Array  # the angles as imitated
    angles: Array  # as corrected so far
    height_share: Array  # of the cost of correcting the hips' height
    missing_fall: Array


def put_on_floor(
    robot: Robot, holder: Records[Solver], time: Array, values: Array, presence: Array, roots: Array, angles: Array
) -> None:
    """Correct `Frames.roots` and the (frames, variables) angles in place, for the contacts among the features."""
    surface = contact_surface(robot)
    holder[0]["is_projecting"] = 1  # the angles have felt the repulsive field already
    holder[0]["contact_level"] = 0.0
    angles[:, -3:] = 0.0
    bearing = bearing_parts(values, presence)
    roots[:, 2] += rise_to_floor(time, presence, bearing, _surveyed(holder, surface, roots, angles).heights)
    survey = _surveyed(holder, surface, roots, angles)
    goals = contact_goals(robot, time, bearing, survey)
    height_share = np.maximum(presence[:, ROOT + 2], _UNSEEN_HEIGHT_SHARE)
    take = _Take(roots, angles.copy(), angles, height_share, missing_fall(time, bearing, survey.mass_height))

    rate = frame_rate(time)
    costs = _correction_costs(robot, holder[0]["leg_length"])
    whole_body = np.flatnonzero(costs[0])
    leg_joints = [joint for leg in robot.anatomy.legs for joint in leg.joints]
    lower_body = np.union1d(robot.numbering.joint_variable[leg_joints], whole_body[-6:])
    is_low = (survey.heights[:, 2:] < _NEAR_FLOOR * holder[0]["leg_length"]) | (goals.height_weights[:, 2:] > 0)
    is_low = is_low[:, [not part.endswith(("knee", "other")) for part in CONTACT_PARTS[2:]]].any(axis=1)
    stride = max(round(_WINDOW_SECONDS * rate), _SEAM)
    length = stride + _SEAM + round(_LOOK_AHEAD_SECONDS * rate)
    for start in range(0, max(len(time) - length, 0) + stride, stride):
        rows = slice(start, start + length)
        window = _Take(*(table[rows] for table in take))
        was_moved = np.flatnonzero(np.abs(window.angles - window.free).max(axis=0) > 1e-4)
        variables = whole_body if is_low[rows].any() else np.union1d(lower_body, was_moved)
        own_goals = ContactGoals(*(table[rows] for table in goals))
        _solve_window(holder, surface, window, own_goals, variables, costs[:, variables], rate, _SEAM if start else 0)
    roots[:, :3] += angles[:, :-4:-1]
    angles[:, -3:] = 0.0


def _surveyed(holder: Records[Solver], surface: Surface, roots: Array, angles: Array) -> Survey:
    frames = len(roots)
    survey = Survey(np.full((frames, len(CONTACT_PARTS)), np.inf), np.empty((frames, 2, 7)), np.empty(frames))
    survey_take(holder, surface, roots, angles, survey)
    return survey


def _correction_costs(robot: Robot, leg_length: float) -> Array:
    """(2, variables) of `_COSTS`, for radians and metres. A variable with none, such as a finger's, is left alone."""
    anatomy = robot.anatomy
    groups = [("spine", (*anatomy.trunk_joints, *anatomy.neck_joints))]
    for limb in anatomy.limbs:
        kinds = ("hip", "knee", "ankle") if limb.is_leg else ("shoulder", "elbow", "wrist")
        groups += zip(kinds, (limb.root_joints, (limb.hinge,), limb.end_joints), strict=True)
    costs = np.zeros((robot.numbering.variable_count, 2))
    for kind, joints in groups:
        costs[robot.numbering.joint_variable[list(joints)]] = _COSTS[kind]
    costs[-6:] = [_COSTS[kind] for kind in ("pelvis", "pelvis", "pelvis", "height", "travel", "travel")]
    costs[-3:, 0] /= leg_length**2
    return costs.T


def _solve_window(
    holder: Records[Solver],
    surface: Surface,
    window: _Take,
    goals: ContactGoals,
    variables: Indices,
    costs: Array,
    rate: float,
    held_frames: int,
) -> None:
    """Iterate on the whole window, and then only round the frames that have not settled."""
    limits = holder[0]["variables"][variables]
    slots = np.full(window.angles.shape[1], -1)
    slots[variables] = np.arange(len(variables))
    smoothness, pull = _correction_terms(window, costs, rate)
    is_solved = np.ones(len(window.angles), bool)
    for iteration in range(_ITERATIONS):
        angles = window.angles[:, variables]
        # Later steps are damped, since the point that a part bears on can change from one to the next.
        diagonals = smoothness * (1 + max(iteration - _UNDAMPED_ITERATIONS, 0) ** 2)
        rhs = pull - _banded_product(smoothness, angles - window.free[:, variables])
        _add_limits(limits, angles, rate, diagonals, rhs)
        is_solved[:held_frames] = False
        diagonals[~is_solved, :, 0] += _HELD_WEIGHT
        rows = np.flatnonzero(_widened(is_solved, _SEAM))
        own_goals = ContactGoals(*(table[rows] for table in goals))
        own = (window.roots[rows], window.angles[rows], own_goals)
        step = np.zeros_like(angles)
        step[rows] = _solve_step(holder, surface, *own, slots, diagonals[rows], rhs[rows])
        size = np.abs(step).max(axis=1)
        window.angles[:, variables] += step * (_MAX_STEP / np.maximum(size, _MAX_STEP))[:, None]
        if iteration:
            is_solved = _widened(size > _STEP_TOLERANCE, round(_UNSETTLED_SECONDS * rate))
            if not is_solved.any():
                break


def _solve_step(
    holder: Records[Solver],
    surface: Surface,
    roots: Array,
    angles: Array,
    goals: ContactGoals,
    slots: Indices,
    diagonals: Array,
    rhs: Array,
) -> Array:
    from scipy.linalg.lapack import dpbsv

    frames, count = rhs.shape
    band = np.zeros((frames * count, 2 * count + 1))
    band[:, ::count] = diagonals.reshape(-1, 3)
    system = NormalEquations(slots, count, band, rhs.ravel())
    add_contact_rows(holder, surface, roots, angles, goals, system)
    _, step, failure = dpbsv(band.T, system.rhs, lower=True, overwrite_ab=True)
    return np.zeros_like(rhs) if failure else step.reshape(frames, count)


def _widened(chosen: NDArray[np.bool_], frames: int) -> NDArray[np.bool_]:
    return np.convolve(chosen, np.ones(2 * frames + 1))[frames : frames + len(chosen)] > 0


def _add_limits(limits: Records[Variable], angles: Array, rate: float, diagonals: Array, rhs: Array) -> None:
    """Penalize the positions and speeds that are past their limits."""
    excess = angles - angles.clip(limits["lower"], limits["upper"])
    diagonals[..., 0] += _LIMIT_WEIGHT * (excess != 0)
    rhs -= _LIMIT_WEIGHT * excess
    moves = np.diff(angles, axis=0)
    longest = _SPEED_SHARE * limits["max_speed"] / rate
    excess = moves - moves.clip(-longest, longest)
    if excess.any():
        weights = _LIMIT_WEIGHT * (excess != 0)
        diagonals[:-1, :, 1] -= weights
        for rows, sign in ((slice(None, -1), 1), (slice(1, None), -1)):
            diagonals[rows, :, 0] += weights
            rhs[rows] += sign * weights * excess


def _correction_terms(window: _Take, costs: Array, rate: float) -> tuple[Array, Array]:
    """The quadratic cost of a correction's size and acceleration.

    Returns its matrix as (frames, slots, 3) diagonals, for a frame with itself and the next two, and its linear term.
    """
    size, seconds = costs
    frames = len(window.angles)
    diagonals = np.zeros((frames, len(size), 3))
    diagonals[..., 0] = size
    diagonals[:, -3, 0] *= np.where(np.isnan(window.missing_fall), window.height_share, _UNSEEN_HEIGHT_SHARE)
    stiffness = np.tile(size * (seconds * rate) ** 4, (max(frames - 2, 0), 1))
    missing = window.missing_fall[1:-1]
    stiffness[:, -3] *= np.where(np.isnan(missing), window.height_share[1:-1], _FLIGHT_WEIGHT)
    pull = np.zeros((frames, len(size)))
    stencil = (1, -2, 1)
    for first, coefficient in enumerate(stencil):
        rows = slice(first, first + len(stiffness))
        pull[rows, -3] += coefficient * stiffness[:, -3] * np.nan_to_num(missing)
        for second in range(first, 3):
            diagonals[rows, :, second - first] += coefficient * stencil[second] * stiffness
    return diagonals, pull


def _banded_product(diagonals: Array, rows: Array) -> Array:
    product = diagonals[..., 0] * rows
    for offset in (1, 2):
        product[:-offset] += diagonals[:-offset, :, offset] * rows[offset:]
        product[offset:] += diagonals[:-offset, :, offset] * rows[:-offset]
    return product
