"""The kernels of the contact optimization: where a take's parts are, and the least-squares rows of its contacts.

Everything is in the world frame. The pelvis's three virtual sliders move it along the world's axes here.
"""

import math
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
    Indices,
    Quaternion,
    Vector,
    X,
    Y,
    Z,
    add,
    compose,
    cross,
    dot,
    inverse,
    put_quaternion,
    put_vector,
    put_vector_at,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    unrotate,
    vector,
    vector_at,
)
from kinemime.common.jit import inlined, inner, kernel
from kinemime.common.records import Records
from kinemime.robots.retarget.collision_constraints import add_collision_constraints
from kinemime.robots.retarget.contact_surface import CONTACT_PARTS, Surface
from kinemime.robots.retarget.root_placement import root_rotation
from kinemime.robots.retarget.solver_records import FIRST_LEG, Solver
from kinemime.robots.robot.chain_records import MAX_BODIES
from kinemime.robots.robot.forward_kinematics import update_poses

_PARTS = len(CONTACT_PARTS)
# A body's pose is a row of its quaternion and then these.
_POSITION = 4
_AXIS = 7
_POSE_SIZE = 10
_SLIDERS = 3
_SATURATION = 0.03  # leg lengths: a larger error pulls no harder
_FLOOR_WEIGHT = 2000.0  # of a squared leg length under the floor
_COLLISION_WEIGHT = 300.0  # of a squared radian
_COLLISION_SATURATION = 0.1  # radians
_COLLISION_MARGIN = 0.0005  # metres
_SHORTEST_LEVER = 0.01  # leg lengths
_FAR = 0.3  # leg lengths
_BEARING_BAND = 0.005  # leg lengths: points that are so nearly the lowest share the weight

_Row = tuple[Indices, Array]  # a Jacobian's unknowns, and its column for each: linear, then angular


class Survey(NamedTuple):
    """Where a take's parts are, with a row for each frame."""

    heights: Array  # (frames, parts), of each part's lowest point
    soles: Array  # (frames, 2, 7): each foot's quaternion, and the position of its sole's middle
    mass_height: Array  # (frames,), of the centre of mass


class ContactGoals(NamedTuple):
    """What the contacts ask of each frame. Weights are of squared leg lengths and radians."""

    height_weights: Array  # (frames, parts): the part's lowest point is on the floor
    grip_weights: Array  # (frames, parts): the point that it bears on has not moved since the last frame
    # (frames, 2, 6), for each foot: the direction in its frame that is up, and the weight of that;
    # its turn about the vertical since the last frame, and the weight of that.
    feet: Array


class NormalEquations(NamedTuple):
    """Banded, with an unknown for each slot of each frame."""

    slots: Indices  # (variables,): each one's place in a frame, or -1 if it is held
    width: int  # the slots in a frame
    band: Array  # `band[i, k]` is the matrix at (i, i + k)
    rhs: Array


@kernel
def survey_take(holder: Records[Solver], surface: Surface, roots: Array, angles: Array, survey: Survey) -> None:
    """Fill the survey. Its heights must be infinite at first."""
    solver = holder[0]
    band = _BEARING_BAND * solver.leg_length
    poses = np.empty((solver.chain.body_count, _POSE_SIZE))
    for frame in range(len(roots)):
        _fill_poses(solver, roots[frame], angles[frame], poses)
        for patch in range(len(surface.bodies)):
            part = surface.parts[patch]
            pose = poses[surface.bodies[patch]]
            # A patch that is far above the floor need not be measured closely.
            height = _height_bound(surface.bounds, patch, poses, surface.bodies[patch])
            if height < min(_FAR * solver.leg_length, survey.heights[frame, part]):
                height = _lowest_point(surface, patch, pose, band)[1]
            survey.heights[frame, part] = min(survey.heights[frame, part], height)
        for side in range(2):
            sole = solver.limbs[FIRST_LEG + side].tip
            put_quaternion(survey.soles[frame, side], quaternion(poses[sole.body]))
            put_vector_at(survey.soles[frame, side], _POSITION, _placed(poses[sole.body], vector(sole.offset)))
        survey.mass_height[frame] = 0.0
        for body in range(len(poses)):
            survey.mass_height[frame] += surface.masses[body, 3] * _placed(poses[body], vector(surface.masses[body]))[2]


@kernel
def add_contact_rows(
    holder: Records[Solver], surface: Surface, roots: Array, angles: Array, goals: ContactGoals, system: NormalEquations
) -> None:
    """Add the contacts, the floor and self-collisions to the equations for a step from these angles."""
    solver = holder[0]
    both = np.empty((2, solver.chain.body_count, _POSE_SIZE))
    row = (np.empty(2 * MAX_BODIES, np.int64), np.empty((2 * MAX_BODIES, 6)))
    lowest = np.empty((_PARTS, 5))  # of each part: the point, its height and its patch
    band = _BEARING_BAND * solver.leg_length
    zero = int(np.int64(0))  # for a literal, numba would compile the functions below again
    for frame in range(len(roots)):
        poses = both[frame % 2]
        before = both[1 - frame % 2]
        _fill_poses(solver, roots[frame], angles[frame], poses)
        _add_collision_rows(solver, system, row, frame)
        for part in range(_PARTS):
            lowest[part, 3] = math.inf
        for patch in range(len(surface.bodies)):
            part = surface.parts[patch]
            body = surface.bodies[patch]
            bound = _height_bound(surface.bounds, patch, poses, body)
            if bound < 0 or (goals.height_weights[frame, part] > 0 and bound < lowest[part, 3]):
                point, height = _lowest_point(surface, patch, poses[body], band)
                if height < lowest[part, 3]:
                    put_vector(lowest[part], point)
                    lowest[part, 3] = height
                    lowest[part, 4] = patch
                if height < 0:
                    count = _add_columns(solver, system, row, zero, frame, poses, body, point, 1.0)
                    _add_row(system, row, count, zero + 2, -height, _saturated(solver, _FLOOR_WEIGHT, height))

        for part in range(_PARTS):
            height = lowest[part, 3]
            if not (goals.height_weights[frame, part] > 0 and height < math.inf):
                continue
            patch = int(lowest[part, 4])
            body = surface.bodies[patch]
            count = _add_columns(solver, system, row, zero, frame, poses, body, vector(lowest[part]), 1.0)
            weight = _saturated(solver, goals.height_weights[frame, part], height)
            _add_row(system, row, count, zero + 2, -height, weight)
            if part < 2:
                foot = goals.feet[frame, part]
                tilt = cross(rotate(quaternion(poses[body]), vector(foot)), Z)
                for axis in range(2):
                    _add_row(system, row, count, 3 + axis, tilt[axis], foot[3])
            if frame and goals.grip_weights[frame, part] > 0:
                point = _pivot(surface, patch, before[body], poses[body], band)
                slip = subtract(_placed(poses[body], point), _placed(before[body], point))
                count = _add_columns(solver, system, row, zero, frame - 1, before, body, point, -1.0)
                count = _add_columns(solver, system, row, count, frame, poses, body, point, 1.0)
                weight = goals.grip_weights[frame, part] / solver.leg_length**2
                for axis in range(2):
                    _add_row(system, row, count, axis, -slip[axis], weight)
                if part < 2:
                    foot = goals.feet[frame, part]
                    turn = rotation_vector(compose(quaternion(poses[body]), inverse(quaternion(before[body]))))[2]
                    _add_row(system, row, count, zero + 5, foot[4] - turn, foot[5])


@inner
def _add_collision_rows(solver: Solver, system: NormalEquations, row: _Row, frame: int) -> None:
    """Part the hulls that overlap, where all the joints between them are solved for."""
    qp = solver.qp
    unknowns, jacobian = row
    zero = int(np.int64(0))
    qp.row_count = 0
    add_collision_constraints(solver)
    for index in range(qp.row_count):
        count = zero
        depth = qp.bound[index] + _COLLISION_MARGIN
        is_movable = depth > 0
        squared_lever = (_SHORTEST_LEVER * solver.leg_length) ** 2
        for variable in range(solver.variable_count if is_movable else 0):
            if qp.normal[index, variable] != 0:
                is_movable = is_movable and system.slots[variable] >= 0
                unknowns[count] = frame * system.width + system.slots[variable]
                jacobian[count, 0] = qp.normal[index, variable]
                squared_lever += jacobian[count, 0] ** 2
                count += 1
        if is_movable:
            # The overlap counts as an angle, since hulls that graze each other take a wide turn to part.
            weight = _COLLISION_WEIGHT / math.sqrt(
                squared_lever * (squared_lever + (depth / _COLLISION_SATURATION) ** 2)
            )
            _add_row(system, row, count, zero, depth, weight)


@inner
def _saturated(solver: Solver, weight: float, error: float) -> float:
    """The weight of a squared metre, for a pseudo-Huber loss with this weight of a squared leg length."""
    return weight / solver.leg_length**2 / math.sqrt(1 + (error / (_SATURATION * solver.leg_length)) ** 2)


@inner
def _fill_poses(solver: Solver, root: Array, angles: Array, poses: Array) -> None:
    chain = solver.chain
    count = solver.variable_count
    for variable in range(count):
        chain.angles[variable] = angles[variable] if variable < count - _SLIDERS else 0.0
    update_poses(chain, 1, chain.body_count)
    origin = add(vector(root), (angles[count - 1], angles[count - 2], angles[count - 3]))
    to_world = root_rotation(root)
    for index in range(chain.body_count):
        body = chain.bodies[index]
        pose = poses[index]
        put_quaternion(pose, compose(to_world, quaternion(body.rotation)))
        put_vector_at(pose, _POSITION, add(origin, rotate(to_world, vector(body.position))))
        put_vector_at(
            pose, _AXIS, vector(body.axis) if index <= _SLIDERS else rotate(to_world, vector(body.current_axis))
        )


@inlined
def _placed(pose: Array, point: Vector) -> Vector:
    return add(vector_at(pose, _POSITION), rotate(quaternion(pose), point))


@inlined
def _height_bound(bounds: Array, patch: int, poses: Array, body: int) -> float:
    """A height that no point of the patch is under."""
    return _placed(poses[body], vector(bounds[patch]))[2] - bounds[patch, 3]


@inner
def _lowest_point(surface: Surface, patch: int, pose: Array, band: float) -> tuple[Vector, float]:
    """The point that a patch would bear on, in its body's frame, and its height."""
    point = _best_point(surface, patch, unrotate(quaternion(pose), Z), band, ZERO, ZERO, ZERO)
    return point, _placed(pose, point)[2]


@inner
def _pivot(surface: Surface, patch: int, before: Array, pose: Array, band: float) -> Vector:
    """The low point that slips least between two poses: the one that the patch rolls or turns about."""
    last = quaternion(before)
    now = quaternion(pose)
    shift = subtract(vector_at(pose, _POSITION), vector_at(before, _POSITION))
    return _best_point(surface, patch, unrotate(now, Z), band, _change(last, now, X), _change(last, now, Y), shift)


@inner
def _best_point(
    surface: Surface, patch: int, up: Vector, band: float, slip_x: Vector, slip_y: Vector, shift: Vector
) -> Vector:
    """A mean of the points whose height plus slip is within `band` of the least, so that it moves without jumps.

    A point's slip along x is `dot(slip_x, point) + shift[0]`.
    """
    points = surface.points
    least = math.inf
    total = 0.0
    mean = ZERO
    for is_averaging in range(2):
        for index in range(surface.starts[patch], surface.starts[patch + 1]):
            point = (points[index, 0], points[index, 1], points[index, 2])
            cost = dot(up, point) - points[index, 3]
            if cost < least + band:
                cost += math.sqrt((dot(slip_x, point) + shift[0]) ** 2 + (dot(slip_y, point) + shift[1]) ** 2)
                least = min(least, cost)
                if is_averaging and cost < least + band:
                    weight = (least + band - cost) ** 2
                    mean = add(mean, scaled(subtract(point, scaled(up, points[index, 3])), weight))
                    total += weight
    return scaled(mean, 1 / total)


@inner
def _change(last: Quaternion, now: Quaternion, axis: Vector) -> Vector:
    return subtract(unrotate(now, axis), unrotate(last, axis))


@inner
def _add_columns(
    solver: Solver,
    system: NormalEquations,
    row: _Row,
    count: int,
    frame: int,
    poses: Array,
    index: int,
    point: Vector,
    sign: float,
) -> int:
    """Append the Jacobian of a point of the body `index` to the `count` columns of `row`. Returns how many it has."""
    unknowns, jacobian = row
    position = _placed(poses[index], point)
    while index > 0:
        body = solver.chain.bodies[index]
        slot = system.slots[body.variable]
        if slot >= 0:
            axis = scaled(vector_at(poses[index], _AXIS), sign * body.multiplier)
            lever = subtract(position, vector_at(poses[index], _POSITION))
            unknowns[count] = frame * system.width + slot
            put_vector(jacobian[count], axis if body.is_prismatic else cross(axis, lever))
            put_vector_at(jacobian[count], 3, ZERO if body.is_prismatic else axis)
            count += 1
        index = body.parent
    return count


@inner
def _add_row(system: NormalEquations, row: _Row, count: int, component: int, error: float, weight: float) -> None:
    """Ask one component of the Jacobian's motion to be `error`."""
    unknowns, jacobian = row
    for a in range(count):
        weighted = weight * jacobian[a, component]
        if weighted != 0:
            i = unknowns[a]
            system.rhs[i] += weighted * error
            for b in range(count):
                if unknowns[b] >= i:
                    system.band[i, unknowns[b] - i] += weighted * jacobian[b, component]
