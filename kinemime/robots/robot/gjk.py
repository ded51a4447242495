"""The gap between two convex hulls, by Gilbert, Johnson and Keerthi's algorithm."""

import math

import numpy as np

from kinemime.common.geometry import (
    Array,
    Vector,
    add,
    cross,
    dot,
    length,
    put_vector,
    quaternion,
    scaled,
    subtract,
    unrotate,
    vector,
)
from kinemime.common.jit import inner, kernel
from kinemime.robots.robot.forward_kinematics import on_body, place_bodies
from kinemime.robots.robot.solver_records import Record

_PRECISION = 2e-5  # metres
_SHALLOW = 0.004  # an overlap that the last normal still describes


@inner
def furthest(mechanism: Record, index: int, direction: Vector) -> Vector:
    """The point of a hull, before it is grown by its radius, that lies furthest in a direction."""
    hull = mechanism.hulls[index]
    points = mechanism.points
    body = mechanism.bodies[hull.body]
    local = scaled(unrotate(quaternion(body.rotation), direction), 8e6 / (hull.reach + 1e-6))
    x = np.float32(local[0])
    y = np.float32(local[1])
    z = np.float32(local[2])
    best = np.int32(-(2**31))
    # Each point's reach and number are packed into one integer, whose maximum compiles to vector instructions.
    for point in range(hull.count):
        reach = np.int32(points[index, 0, point] * x + points[index, 1, point] * y + points[index, 2, point] * z)
        key = np.int32(reach << 7 | point)
        best = key if key > best else best
    point = int(best & 127)
    return on_body(
        body, add(vector(hull.centre), (points[index, 0, point], points[index, 1, point], points[index, 2, point]))
    )


@inner
def measure_gap(mechanism: Record, index: int, enough: float) -> float:
    """A pair's gap, negative if they overlap, with its normal and witness. Above `enough` it is only a lower bound."""
    pair = mechanism.pairs[index]
    simplex = mechanism.simplex
    first = int(mechanism.pair_hulls[index, 0])
    second = int(mechanism.pair_hulls[index, 1])
    radii = mechanism.hulls[first].radius + mechanism.hulls[second].radius
    normal = vector(pair.normal)
    distance = math.inf
    corners = 0
    for _ in range(24):
        on_first = furthest(mechanism, first, scaled(normal, -1.0))
        difference = subtract(on_first, furthest(mechanism, second, normal))
        at_least = dot(difference, normal)
        if at_least - radii > enough:
            put_vector(pair.normal, normal)
            return at_least - radii
        if distance - at_least < _PRECISION:
            break
        for axis in range(3):
            simplex[corners, axis], simplex[corners, 3 + axis] = difference[axis], on_first[axis]
        corners, nearest = _reduce(simplex, corners)
        distance = length(nearest)
        if distance < 1e-7:
            return _overlap(mechanism, pair, first, second) - radii
        normal = scaled(nearest, 1 / distance)
    witness = scaled(normal, -mechanism.hulls[first].radius)
    for corner in range(corners):
        witness = add(witness, scaled((simplex[corner, 3], simplex[corner, 4], simplex[corner, 5]), simplex[corner, 6]))
    put_vector(pair.normal, normal)
    put_vector(pair.witness, witness)
    return distance - radii


@inner
def _corner(simplex: Array, corner: int) -> Vector:
    return simplex[corner, 0], simplex[corner, 1], simplex[corner, 2]


@inner
def _reduce(simplex: Array, newest: int) -> tuple[int, Vector]:
    """Keep the corners of the face nearest the origin, with their weights. That face holds the newest corner."""
    apex = _corner(simplex, newest)
    if newest == 3:
        a, b, c = (
            subtract(_corner(simplex, 0), apex),
            subtract(_corner(simplex, 1), apex),
            subtract(_corner(simplex, 2), apex),
        )
        volume = dot(a, cross(b, c))
        shares = dot(apex, cross(b, c)) / volume, dot(apex, cross(c, a)) / volume, dot(apex, cross(a, b)) / volume
        if abs(volume) > 1e-15 and shares[0] <= 0 and shares[1] <= 0 and shares[2] <= 0:
            return 4, (0.0, 0.0, 0.0)
    nearest = apex
    one = -1
    other = -1
    one_weight = 0.0
    other_weight = 0.0
    for i in range(newest):
        u = subtract(_corner(simplex, i), apex)
        uu = dot(u, u)
        towards_u = -dot(apex, u)
        for j in range(i + 1):
            v = subtract(_corner(simplex, j), apex)
            uv = dot(u, v)
            vv = dot(v, v)
            towards_v = -dot(apex, v)
            s, t = towards_u / uu, 0.0
            if j < i:
                area = uu * vv - uv * uv
                s, t = (towards_u * vv - towards_v * uv) / area, (towards_v * uu - towards_u * uv) / area
            point = add(apex, add(scaled(u, s), scaled(v, t)))
            if s > 0 and t >= 0 and s + t <= 1 and dot(point, point) < dot(nearest, nearest):
                nearest = point
                one = i
                other = j if j < i else -1
                one_weight = s
                other_weight = t
    kept = 0
    for corner, weight in ((other, other_weight), (one, one_weight), (newest, 1 - one_weight - other_weight)):
        if corner >= 0:
            for column in range(6):
                simplex[kept, column] = simplex[corner, column]
            simplex[kept, 6] = weight
            kept += 1
    return kept, nearest


@inner
def _overlap(mechanism: Record, pair: Record, first: int, second: int) -> float:
    """Search from the last normal for the direction that parts the hulls soonest. The depth is never understated."""
    best = vector(pair.normal)
    gap = -math.inf
    witness = vector(pair.witness)
    sizes = mechanism.hulls[first].reach, mechanism.hulls[second].reach
    for trial in range(1 + 6 * 14):
        nudge = (trial - 1) % 6
        stride = 3.0 * 0.65 ** float((trial - 1) // 6) if trial else 0.0
        stride = -stride if nudge >= 3 else stride
        normal = add(best, (stride * (nudge % 3 == 0), stride * (nudge % 3 == 1), stride * (nudge % 3 == 2)))
        normal = scaled(normal, 1 / length(normal))
        on_first = furthest(mechanism, first, scaled(normal, -1.0))
        on_second = furthest(mechanism, second, normal)
        if dot(subtract(on_first, on_second), normal) > gap:
            best = normal
            gap = dot(subtract(on_first, on_second), normal)
            witness = on_first if sizes[0] < sizes[1] else on_second
        if gap > -_SHALLOW:
            break
    put_vector(pair.normal, best)
    put_vector(pair.witness, witness)
    return gap


@kernel
def survey_gaps(holder: Array, angles: Array, enough: float, by_pair: Array, by_pose: Array) -> None:
    """Lower `by_pair` and `by_pose` to the least gaps over (poses, variables) angles; exact under `enough`."""
    mechanism = holder[0]
    for pose in range(len(angles)):
        for variable in range(angles.shape[1]):
            mechanism.angles[variable] = angles[pose, variable]
        place_bodies(mechanism, 1, mechanism.body_count)
        note_travel(mechanism)
        for index in range(mechanism.pair_count):
            first = mechanism.pair_hulls[index, 0]
            second = mechanism.pair_hulls[index, 1]
            gap = sphere_gap(mechanism.hulls[first], mechanism.hulls[second])
            if gap < enough:
                gap = measure_gap(mechanism, index, enough)
            by_pair[index] = min(by_pair[index], gap)
            by_pose[pose] = min(by_pose[pose], gap)


@inner
def sphere_gap(first: Record, second: Record) -> float:
    apart = length(subtract(vector(first.last_centre), vector(second.last_centre)))
    return apart - first.reach - first.radius - second.reach - second.radius


@inner
def note_travel(mechanism: Record) -> None:
    for index in range(mechanism.hull_count):
        hull = mechanism.hulls[index]
        body = mechanism.bodies[hull.body]
        centre = on_body(body, vector(hull.centre))
        turn = 0.0
        for axis in range(4):
            turn += (body.rotation[axis] - hull.last_rotation[axis]) ** 2
            hull.last_rotation[axis] = body.rotation[axis]
        mechanism.travel[index] = length(subtract(centre, vector(hull.last_centre))) + 2 * math.sqrt(turn) * hull.reach
        put_vector(hull.last_centre, centre)
