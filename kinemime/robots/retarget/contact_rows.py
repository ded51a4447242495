"""The least-squares rows of one frame's contacts with the floor, and of its self-collisions.

Everything is in the world frame. The pelvis's three virtual sliders move it along the world's axes here.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import (
    ZERO,
    Array,
    Indices,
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
from kinemime.common.jit import inlined, inner
from kinemime.common.records import Record, Records
from kinemime.robots.retarget.contact_surface import CONTACT_PARTS, MAX_PATCH_POINTS, Patch
from kinemime.robots.retarget.root_placement import root_rotation
from kinemime.robots.retarget.solver_records import Solver
from kinemime.robots.robot.chain_records import MAX_BODIES, QuaternionField, VectorField
from kinemime.robots.robot.forward_kinematics import common_ancestor, update_poses
from kinemime.robots.robot.gjk import find_near_pairs, measure_pair

PARTS = len(CONTACT_PARTS)
_SLIDERS = 3
_SATURATION = 0.03  # leg lengths: a larger error pulls no harder
_FLOOR_WEIGHT = 2000.0  # of a squared leg length under the floor
_RELEASE = 0.02  # leg lengths
_COLLISION_WEIGHT = 300.0  # of a squared radian
_COLLISION_SATURATION = 0.1  # radians
_COLLISION_MARGIN = 0.0005  # metres
_SHORTEST_LEVER = 0.01  # leg lengths
_BEARING_BAND = 0.005  # leg lengths: points that are so nearly the lowest share the weight
# A Jacobian's column holds the motion along the floor (x, y and yaw), and then that across it (z, roll and pitch).
_ALONG = 0
_ACROSS = 3


class ContactGoals(Record):
    """What the contacts ask of one frame. Weights are of squared leg lengths and radians."""

    height_weight: Annotated[Array, PARTS]  # the part's lowest point is on the floor
    grip_weight: Annotated[Array, PARTS]  # the point that it bears on has not moved since the last frame
    # For each foot.
    up: Annotated[Array, 2, 3]  # the direction in its frame that is up
    up_weight: Annotated[Array, 2]
    turn: Annotated[Array, 2]  # about the vertical, since the last frame
    turn_weight: Annotated[Array, 2]


class BodyPose(Record):
    rotation: QuaternionField
    position: VectorField
    axis: VectorField  # of its joint, times the joint's multiplier


class PosedFrame(Record):
    """A frame's bodies in the world, and the place of each variable among the unknowns, or -1 if it is held."""

    is_whole: int  # or else only the lower body is posed
    unknowns: Annotated[Indices, MAX_BODIES]
    bodies: Annotated[Records[BodyPose], MAX_BODIES]


class Workspace(Record):
    frames: Annotated[Records[PosedFrame], 2]  # an even frame's, and an odd one's
    is_lower_body: Annotated[Indices, MAX_BODIES]
    lower_pair_count: int
    max_load: float  # the most that a row's pull counts as a load on the joints, in a weight times metres
    # The Jacobian of the rows that are being added.
    column_count: int
    column_unknown: Annotated[Indices, 2 * MAX_BODIES]
    columns: Annotated[Array, 2 * MAX_BODIES, 6]
    curvatures: Annotated[Array, 2 * MAX_BODIES]  # the second derivative of the point's height, by column
    # By part.
    lowest_height: Annotated[Array, PARTS]
    lowest_point: Annotated[Array, PARTS, 3]
    lowest_patch: Annotated[Indices, PARTS]
    # The points of a patch that may be its best.
    candidates: Annotated[Indices, MAX_PATCH_POINTS]
    candidate_costs: Annotated[Array, MAX_PATCH_POINTS]


@inner
def pose_frame(solver: Solver, work: Workspace, posed: PosedFrame, root: Array, angles: Array) -> None:
    """Forward kinematics, for a row of `Frames.roots` and the (variables,) angles."""
    chain = solver.chain
    count = solver.variable_count
    for variable in range(count):
        chain.angles[variable] = angles[variable] if variable < count - _SLIDERS else 0.0
    origin = add(vector(root), (angles[count - 1], angles[count - 2], angles[count - 3]))
    to_world = root_rotation(root)
    put_quaternion(posed.bodies[0].rotation, to_world)
    put_vector(posed.bodies[0].position, origin)
    for index in range(1, chain.body_count):
        if posed.is_whole or work.is_lower_body[index]:
            update_poses(chain, index, index + 1)
            body = chain.bodies[index]
            pose = posed.bodies[index]
            put_quaternion(pose.rotation, compose(to_world, quaternion(body.rotation)))
            put_vector(pose.position, add(origin, rotate(to_world, vector(body.position))))
            axis = vector(body.axis) if index <= _SLIDERS else rotate(to_world, vector(body.current_axis))
            put_vector(pose.axis, scaled(axis, body.multiplier))


@inlined
def add_floor_rows(
    solver: Solver,
    work: Workspace,
    patches: Records[Patch],
    now: PosedFrame,
    goals: ContactGoals,
    was_pressed: NDArray[np.bool_],
    band: Array,
    rhs: Array,
) -> None:
    """Lift the patches that are under the floor, and find the lowest point of each part that bears on it.

    `was_pressed` tells which of the feet's patches the last step lifted. If it has lifted one a little too far, this
    step still holds it, or the foot would sink back and never settle.
    """
    for part in range(PARTS):
        work.lowest_height[part] = math.inf
    for index in range(len(patches)):
        patch = patches[index]
        if not (now.is_whole or work.is_lower_body[patch.body]):
            continue
        release = _RELEASE * solver.leg_length if was_pressed[index] else 0.0
        ceiling = max(work.lowest_height[patch.part], release) if _bears(goals, patch.part) else release
        point, height = lowest_point(solver, work, patch, now.bodies[patch.body], ceiling)
        if height < min(ceiling, work.lowest_height[patch.part]):
            put_vector(work.lowest_point[patch.part], point)
            work.lowest_height[patch.part] = height
            work.lowest_patch[patch.part] = index
        was_pressed[index] = height < 0 and patch.part < 2
        if height < release:
            _add_columns(solver, work, now, patch.body, _unliteral(0), placed(now.bodies[patch.body], point), 1.0)
            weights = (_saturated(solver, _FLOOR_WEIGHT, height), 0.0, 0.0)
            _add_rows(work, _unliteral(_ACROSS), (-height, 0.0, 0.0), weights, band, rhs)


@inlined
def add_contact_rows(
    solver: Solver,
    work: Workspace,
    patches: Records[Patch],
    before: PosedFrame,
    now: PosedFrame,
    goals: ContactGoals,
    band: Array,
    rhs: Array,
) -> None:
    """Bring each part that bears down to the floor, and keep it from slipping. Call `add_floor_rows` first."""
    top = _unliteral(0)
    for part in range(PARTS):
        height = work.lowest_height[part]
        if not (_bears(goals, part) and height < math.inf):
            continue
        patch = patches[work.lowest_patch[part]]
        pose = now.bodies[patch.body]
        is_foot = part < 2
        _add_columns(solver, work, now, patch.body, top, placed(pose, vector(work.lowest_point[part])), 1.0)
        roll, pitch, _ = cross(rotate(quaternion(pose.rotation), vector(goals.up[part])), Z) if is_foot else ZERO
        up_weight = goals.up_weight[part] if is_foot else 0.0
        weights = (_saturated(solver, goals.height_weight[part], height), up_weight, up_weight)
        _add_rows(work, _unliteral(_ACROSS), (-height, roll, pitch), weights, band, rhs)
        if goals.grip_weight[part] > 0 and (before.is_whole or work.is_lower_body[patch.body]):
            last = before.bodies[patch.body]
            point = _pivot(solver, work, patch, last, pose)
            _add_columns(solver, work, before, patch.body, top, placed(last, point), -1.0)
            _add_columns(solver, work, now, patch.body, top, placed(pose, point), 1.0)
            x, y, _ = subtract(placed(last, point), placed(pose, point))
            turn = rotation_vector(compose(quaternion(pose.rotation), inverse(quaternion(last.rotation))))[2]
            weight = goals.grip_weight[part] / solver.leg_length**2
            errors = (x, y, goals.turn[part] - turn if is_foot else 0.0)
            weights = (weight, weight, goals.turn_weight[part] if is_foot else 0.0)
            _add_rows(work, _unliteral(_ALONG), errors, weights, band, rhs)


@inlined
def add_collision_rows(solver: Solver, work: Workspace, now: PosedFrame, band: Array, rhs: Array) -> None:
    """Part the hulls that overlap, where all the joints between them are solved for."""
    chain = solver.chain
    for slot in range(find_near_pairs(chain, chain.pair_count if now.is_whole else work.lower_pair_count)):
        index = chain.near_pairs[slot]
        pair = chain.pairs[index]
        wanted = pair.clearance + _COLLISION_MARGIN
        depth = wanted - measure_pair(chain, index, wanted, wanted)
        if not depth > 0:
            continue
        first = chain.hulls[chain.pair_hulls[index, 0]].body
        second = chain.hulls[chain.pair_hulls[index, 1]].body
        ancestor = common_ancestor(chain, first, second)
        point = placed(now.bodies[0], vector(pair.witness))
        held = _add_columns(solver, work, now, first, ancestor, point, 1.0)
        held += _add_columns(solver, work, now, second, ancestor, point, -1.0)
        if held:
            work.column_count = 0
            continue
        normal = rotate(quaternion(now.bodies[0].rotation), vector(pair.normal))
        squared_lever = (_SHORTEST_LEVER * solver.leg_length) ** 2
        for column in range(work.column_count):
            motion = (work.columns[column, _ALONG], work.columns[column, _ALONG + 1], work.columns[column, _ACROSS])
            work.columns[column, _ALONG] = dot(motion, normal)
            squared_lever += dot(motion, normal) ** 2
        # The overlap counts as an angle, since hulls that graze each other take a wide turn to part.
        weight = _COLLISION_WEIGHT / math.sqrt(squared_lever * (squared_lever + (depth / _COLLISION_SATURATION) ** 2))
        _add_rows(work, _unliteral(_ALONG), (depth, 0.0, 0.0), (weight, 0.0, 0.0), band, rhs)


@inner
def placed(pose: BodyPose, point: Vector) -> Vector:
    """A point of a body, in the world."""
    return add(vector(pose.position), rotate(quaternion(pose.rotation), point))


@inner
def lowest_point(solver: Solver, work: Workspace, patch: Patch, pose: BodyPose, ceiling: float) -> tuple[Vector, float]:
    """The point that a patch would bear on, in its body's frame, and its height: only a bound, if over `ceiling`."""
    up = unrotate(quaternion(pose.rotation), Z)
    extent = min(dot((abs(up[0]), abs(up[1]), abs(up[2])), vector(patch.half_size)), patch.bounding_radius)
    bound = pose.position[2] + dot(up, vector(patch.centre)) - extent
    if bound >= ceiling:
        return ZERO, bound
    point = _best_point(solver, work, patch, up, ZERO, ZERO, ZERO)
    return point, pose.position[2] + dot(up, point)


@inner
def _unliteral(value: int) -> int:
    """For each literal that a function is given, numba would compile it again."""
    return int(np.int64(value))


@inner
def _bears(goals: ContactGoals, part: int) -> bool:
    return goals.height_weight[part] > 0 or goals.grip_weight[part] > 0


@inner
def _saturated(solver: Solver, weight: float, error: float) -> float:
    """The weight of a squared metre, for a pseudo-Huber loss with this weight of a squared leg length."""
    return weight / solver.leg_length**2 / math.sqrt(1 + (error / (_SATURATION * solver.leg_length)) ** 2)


@inner
def _pivot(solver: Solver, work: Workspace, patch: Patch, before: BodyPose, pose: BodyPose) -> Vector:
    """The low point that slips least between two poses: the one that the patch rolls or turns about."""
    last = quaternion(before.rotation)
    now = quaternion(pose.rotation)
    slip_x = subtract(unrotate(now, X), unrotate(last, X))
    slip_y = subtract(unrotate(now, Y), unrotate(last, Y))
    shift = subtract(vector(pose.position), vector(before.position))
    return _best_point(solver, work, patch, unrotate(now, Z), slip_x, slip_y, shift)


@inner
def _best_point(
    solver: Solver, work: Workspace, patch: Patch, up: Vector, slip_x: Vector, slip_y: Vector, shift: Vector
) -> Vector:
    """A mean of the points whose height plus slip is nearly the least, so that it moves without jumps.

    A point's slip along x is `dot(slip_x, point) + shift[0]`.
    """
    points = patch.points
    costs = work.candidate_costs
    for index in range(patch.point_count):
        point = (points[0, index], points[1, index], points[2, index])
        slip = math.sqrt((dot(slip_x, point) + shift[0]) ** 2 + (dot(slip_y, point) + shift[1]) ** 2)
        costs[index] = dot(up, point) - points[3, index] + slip
    least = math.inf
    for index in range(patch.point_count):
        least = least if least < costs[index] else costs[index]
    most = least + _BEARING_BAND * solver.leg_length
    count = 0
    for index in range(patch.point_count):  # with no branch, which the processor could not predict
        work.candidates[count] = index
        count += costs[index] < most
    total = 0.0
    mean = ZERO
    for slot in range(count):
        index = work.candidates[slot]
        weight = (most - costs[index]) ** 2
        point = subtract((points[0, index], points[1, index], points[2, index]), scaled(up, points[3, index]))
        mean = add(mean, scaled(point, weight))
        total += weight
    return scaled(mean, 1 / total)


@inner
def _add_columns(
    solver: Solver, work: Workspace, posed: PosedFrame, index: int, ancestor: int, position: Vector, sign: float
) -> int:
    """Append how the joints below `ancestor` move a point of the body `index`. Returns how many of them are held."""
    held = 0
    while index != ancestor:
        body = solver.chain.bodies[index]
        unknown = posed.unknowns[body.variable]
        held += unknown < 0
        if unknown >= 0:
            axis = scaled(vector(posed.bodies[index].axis), sign)
            lever = subtract(position, vector(posed.bodies[index].position))
            x, y, z = axis if body.is_prismatic else cross(axis, lever)
            roll, pitch, yaw = ZERO if body.is_prismatic else axis
            work.column_unknown[work.column_count] = unknown
            work.curvatures[work.column_count] = roll * y - pitch * x
            put_vector(work.columns[work.column_count], (x, y, yaw))
            put_vector_at(work.columns[work.column_count], _ACROSS, (z, roll, pitch))
            work.column_count += 1
        index = body.parent
    return held


@inner
def _add_rows(work: Workspace, half: int, errors: Vector, weights: Vector, band: Array, rhs: Array) -> None:
    """Ask three components of the Jacobian's motion to be `errors`, and clear the Jacobian."""
    # A leg that stands nearly straight under a load is stiffer than its Jacobian tells, so a step would overshoot.
    load = min(abs(weights[0] * errors[0]), work.max_load) if half == _ACROSS else 0.0
    for a in range(work.column_count):
        x, y, z = vector_at(work.columns[a], half)
        weighted = (x * weights[0], y * weights[1], z * weights[2])
        i = work.column_unknown[a]
        rhs[i] += dot(weighted, errors)
        band[i, 0] += dot(weighted, (x, y, z)) + load * abs(work.curvatures[a])
        for b in range(a):
            j = work.column_unknown[b]
            entry = dot(weighted, vector_at(work.columns[b], half))
            band[np.uint64(min(i, j)), np.uint64(abs(i - j))] += entry + entry if i == j else entry
    work.column_count = 0
