"""The kernels of the contact optimization: a survey of where a take's parts are, and one Gauss-Newton step."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Indices, Vector, clamp, dot, put_quaternion, put_vector, quaternion, vector
from kinemime.common.jit import inlined, kernel
from kinemime.common.records import Record, Records
from kinemime.robots.retarget.contact_rows import (
    PARTS,
    ContactGoals,
    Workspace,
    add_collision_rows,
    add_contact_rows,
    add_floor_rows,
    lowest_point,
    placed,
    pose_frame,
)
from kinemime.robots.retarget.contact_surface import Patch
from kinemime.robots.retarget.skyline_cholesky import LANES, factorize_rows, substitute_back
from kinemime.robots.retarget.solver_records import FIRST_LEG, Solver

_FAR = 0.3  # leg lengths above the floor, where a patch need not be measured closely
_LIMIT_WEIGHT = 300.0
_SPEED_WEIGHT = 5000.0  # of a squared radian a frame. What is left over makes a foot slide.
_SPEED_SHARE = 0.97  # of a joint's limit
_MAX_STEP = 0.4  # radians
_PAST = 1e-3  # radians
_SECOND_DIFFERENCE = (1.0, -2.0, 1.0)
_HEIGHT_FROM_END = 3  # the place of the vertical slider among the variables


class Survey(Record):
    """Where one frame's parts are, in metres in the world."""

    heights: Annotated[Array, PARTS]  # of each part's lowest point
    sole_rotations: Annotated[Array, 2, 4]
    sole_positions: Annotated[Array, 2, 3]
    mass_height: float


class Correction(Record):
    """What correcting one variable costs."""

    group: int  # the variables of a group are solved for together; -1 for one that is left alone
    size: float  # the weight of its square
    stiffness: float  # and of its squared second difference


class HeightPrior(Record):
    """How one frame's correction of the hips' height differs from that."""

    size_share: float
    stiffness_share: float
    second_difference: float  # that costs nothing


class Window(NamedTuple):
    """Consecutive frames of a take, with a row for each."""

    roots: Array
    free: Array  # the angles as imitated
    angles: Array  # as corrected so far
    is_whole: NDArray[np.bool_]  # whether the upper body is near the floor
    goals: Records[ContactGoals]
    heights: Records[HeightPrior]
    was_pressed: NDArray[np.bool_]  # (frames, patches), for `add_floor_rows`


class NormalEquations(NamedTuple):
    """Room for a window's equations. The last three are `skyline_cholesky`'s."""

    unknowns: Indices  # (frames + 2, variables): each one's place among the unknowns, or -1 if it is held
    starts: Indices  # (frames + 3,): each frame's first unknown
    band: Array
    ends: Indices
    rhs: Array


def new_equations(frames: int, variables: int, most_solved: int) -> NormalEquations:
    """For up to `most_solved` unknowns in each frame."""
    size = frames * most_solved
    band = np.empty((size, 3 * most_solved + LANES))
    unknowns = np.empty((frames + 2, variables), np.int64)
    return NormalEquations(unknowns, np.empty(frames + 3, np.int64), band, np.empty(size, np.int64), np.empty(size))


@kernel
def survey_take(
    holder: Records[Solver],
    workspace: Records[Workspace],
    patches: Records[Patch],
    masses: Array,
    roots: Array,
    angles: Array,
    surveys: Records[Survey],
) -> None:
    """Fill a survey for each frame. `masses` are as `Surface` has them."""
    solver = holder[0]
    work = workspace[0]
    posed = work.frames[0]
    posed.is_whole = 1
    for frame in range(len(roots)):
        survey = surveys[frame]
        pose_frame(solver, work, posed, roots[frame], angles[frame])
        for part in range(PARTS):
            survey.heights[part] = math.inf
        for index in range(len(patches)):
            patch = patches[index]
            ceiling = min(_FAR * solver.leg_length, survey.heights[patch.part])
            height = lowest_point(solver, work, patch, posed.bodies[patch.body], ceiling)[1]
            survey.heights[patch.part] = min(survey.heights[patch.part], height)
        for side in range(2):
            sole = solver.limbs[FIRST_LEG + side].tip
            put_quaternion(survey.sole_rotations[side], quaternion(posed.bodies[sole.body].rotation))
            put_vector(survey.sole_positions[side], placed(posed.bodies[sole.body], vector(sole.offset)))
        for body in range(len(masses)):
            survey.mass_height += masses[body, 3] * placed(posed.bodies[body], vector(masses[body]))[2]


@kernel
def take_step(
    holder: Records[Solver],
    workspace: Records[Workspace],
    patches: Records[Patch],
    corrections: Records[Correction],
    window: Window,
    is_solved: NDArray[np.bool_],
    rate: float,
    damping: float,
    equations: NormalEquations,
    step_sizes: Array,
) -> None:
    """Move the window's angles in the (frames, groups) that are solved, and raise `step_sizes` to the largest moves.

    `rate` is the frames a second. `damping` multiplies what the step costs as a correction, and is 1 for none.
    """
    solver = holder[0]
    work = workspace[0]
    roots, free, angles, is_whole, goals, heights, was_pressed = window
    unknowns, starts, band, ends, rhs = equations
    frames = len(angles)
    _number_unknowns(corrections, is_solved, unknowns, starts, ends)
    # Each frame's rows are cleared, filled and factorized in quick succession, while they are in the processor's cache.
    cleared = 0
    for frame in range(frames + 1):
        while cleared < starts[min(frame + 3, frames)]:
            rhs[cleared] = 0.0
            for k in range(ends[cleared] - cleared + LANES):
                band[np.uint64(cleared), np.uint64(k)] = 0.0
            cleared += 1
        previous = max(frame - 1, 0)
        if frame < frames:
            _add_correction_rows(solver, corrections, heights, free, angles, frame, rate, damping, unknowns, band, rhs)
        if frame < frames and starts[frame + 2] > starts[previous]:
            now = work.frames[frame % 2]
            before = work.frames[1 - frame % 2]
            now.is_whole = is_whole[frame]
            if now.is_whole and not before.is_whole:  # the upper body's pairs have not been followed
                for pair in range(work.lower_pair_count, solver.chain.pair_count):
                    solver.chain.slack[pair] = 0.0
            for variable in range(solver.variable_count):
                now.unknowns[variable] = unknowns[frame, variable]
            pose_frame(solver, work, now, roots[frame], angles[frame])
            if starts[frame + 1] > starts[previous]:  # which is never so for a held first frame, with none before it
                add_collision_rows(solver, work, now, band, rhs)
                add_floor_rows(solver, work, patches, now, goals[frame], was_pressed[frame], band, rhs)
                add_contact_rows(solver, work, patches, before, now, goals[frame], band, rhs)
        if frame:
            _add_range_rows(solver, angles[previous], unknowns[previous], band, rhs)
            factorize_rows(band, ends, rhs, starts[previous], starts[frame])
    substitute_back(band, ends, rhs, cleared)
    for frame in range(frames):
        _apply_step(solver, corrections, unknowns[frame], rhs, angles[frame], step_sizes[frame])


@inlined
def _number_unknowns(
    corrections: Records[Correction], is_solved: NDArray[np.bool_], unknowns: Indices, starts: Indices, ends: Indices
) -> None:
    frames = len(is_solved)
    size = 0
    for frame in range(frames + 2):
        starts[frame] = size
        for variable in range(len(corrections)):
            group = corrections[variable].group
            unknowns[frame, variable] = -1
            if frame < frames and group >= 0 and is_solved[frame, group]:
                unknowns[frame, variable] = size
                size += 1
            # A contact couples a frame with all of the next one, and smoothness a variable with itself two frames on.
            if frame >= 2 and unknowns[frame - 2, variable] >= 0:
                ends[unknowns[frame - 2, variable]] = size
    starts[frames + 2] = size


@inlined
def _add_correction_rows(
    solver: Solver,
    corrections: Records[Correction],
    heights: Records[HeightPrior],
    free: Array,
    angles: Array,
    frame: int,
    rate: float,
    damping: float,
    unknowns: Indices,
    band: Array,
    rhs: Array,
) -> None:
    """Keep the correction small and smooth from this frame on, and the joints under their speed limits."""
    second = min(frame + 1, len(angles) - 1)
    third = min(frame + 2, len(angles) - 1)
    for index in range(len(corrections)):
        places = (unknowns[frame, index], unknowns[frame + 1, index], unknowns[frame + 2, index])
        if places[0] & places[1] & places[2] < 0:
            continue
        changes = (
            angles[frame, index] - free[frame, index],
            angles[second, index] - free[second, index],
            angles[third, index] - free[third, index],
        )
        size = corrections[index].size
        stiffness = corrections[index].stiffness if third == frame + 2 else 0.0
        error = -dot(changes, _SECOND_DIFFERENCE)
        if index == len(corrections) - _HEIGHT_FROM_END:
            size *= heights[frame].size_share
            stiffness *= heights[second].stiffness_share
            error += heights[second].second_difference
        _add_difference(places, _SECOND_DIFFERENCE, error / damping, stiffness * damping, band, rhs)
        if places[0] >= 0:
            band[places[0], 0] += size * damping
            rhs[places[0]] -= size * changes[0]
        move = angles[second, index] - angles[frame, index]
        longest = _SPEED_SHARE * solver.variables[index].max_speed / rate
        if abs(move) > longest:
            _add_difference(places, (-1.0, 1.0, 0.0), math.copysign(longest, move) - move, _SPEED_WEIGHT, band, rhs)


@inlined
def _add_range_rows(solver: Solver, angles: Array, unknowns: Indices, band: Array, rhs: Array) -> None:
    """Hold the joints that are past their limits."""
    for index in range(solver.variable_count):
        excess = angles[index] - clamp(angles[index], solver.variables[index].lower, solver.variables[index].upper)
        if excess and unknowns[index] >= 0:
            band[unknowns[index], 0] += _LIMIT_WEIGHT
            rhs[unknowns[index]] -= _LIMIT_WEIGHT * excess


@inlined
def _add_difference(
    places: tuple[int, int, int], stencil: Vector, error: float, weight: float, band: Array, rhs: Array
) -> None:
    """Ask a weighted sum of one variable's steps in three frames to be `error`."""
    for a in range(3):
        if places[a] >= 0:
            rhs[places[a]] += weight * stencil[a] * error
            for b in range(a, 3):
                if places[b] >= 0:
                    band[places[a], np.uint64(places[b] - places[a])] += weight * stencil[a] * stencil[b]


@inlined
def _apply_step(
    solver: Solver, corrections: Records[Correction], unknowns: Indices, step: Array, angles: Array, sizes: Array
) -> None:
    """Move one frame's angles. A joint stops just past its limit, where the next step will hold it."""
    largest = _MAX_STEP
    for index in range(len(angles)):
        if unknowns[index] >= 0:
            variable = solver.variables[index]
            move = step[unknowns[index]] if math.isfinite(step[unknowns[index]]) else 0.0
            if variable.lower <= angles[index] <= variable.upper:
                move = clamp(angles[index] + move, variable.lower - _PAST, variable.upper + _PAST) - angles[index]
            step[unknowns[index]] = move
            sizes[corrections[index].group] = max(sizes[corrections[index].group], abs(move))
            largest = max(largest, abs(move))
    for index in range(len(angles)):
        if unknowns[index] >= 0:
            angles[index] += step[unknowns[index]] * _MAX_STEP / largest
