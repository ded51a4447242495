"""The signed distance between convex hulls, by the Gilbert-Johnson-Keerthi (GJK) algorithm, and its broad phase."""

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
from kinemime.common.records import Records
from kinemime.robots.robot.chain_records import HullPair, KinematicChain
from kinemime.robots.robot.forward_kinematics import transform_point, update_poses

_PRECISION = 2e-5  # metres
_MAX_ITERATIONS = 24
_SHALLOW = 0.004  # metres: a penetration that the last normal still describes


@inner
def support_point(chain: KinematicChain, index: int, direction: Vector) -> Vector:
    """The point of a hull, before it is inflated by its radius, that lies furthest in a direction."""
    hull = chain.hulls[index]
    points = chain.points
    body = chain.bodies[hull.body]
    local = scaled(unrotate(quaternion(body.rotation), direction), 8e6 / (hull.bounding_radius + 1e-6))
    x = np.float32(local[0])
    y = np.float32(local[1])
    z = np.float32(local[2])
    best = np.int32(-(2**31))
    # Each point's projection and index are packed into one integer, whose maximum compiles to vector instructions.
    for point in range(hull.point_count):
        projection = np.int32(points[index, 0, point] * x + points[index, 1, point] * y + points[index, 2, point] * z)
        key = np.int32(projection << 7 | point)
        best = key if key > best else best
    point = int(best & 127)
    from_centre = (points[index, 0, point], points[index, 1, point], points[index, 2, point])
    return transform_point(body, add(vector(hull.centre), from_centre))


@inner
def pair_distance(chain: KinematicChain, index: int, cutoff: float) -> float:
    """A pair's distance in metres, negative if its hulls overlap. Updates the pair's normal and witness point.

    A result above `cutoff` is only a lower bound.
    """
    pair = chain.pairs[index]
    simplex = chain.simplex
    first = int(chain.pair_hulls[index, 0])
    second = int(chain.pair_hulls[index, 1])
    radii = chain.hulls[first].radius + chain.hulls[second].radius
    normal = vector(pair.normal)
    distance = math.inf
    vertex_count = 0
    for _ in range(_MAX_ITERATIONS):
        on_first = support_point(chain, first, scaled(normal, -1.0))
        difference = subtract(on_first, support_point(chain, second, normal))
        lower_bound = dot(difference, normal)
        if lower_bound - radii > cutoff:
            put_vector(pair.normal, normal)
            return lower_bound - radii
        if distance - lower_bound < _PRECISION:
            break
        for axis in range(3):
            simplex[vertex_count, axis] = difference[axis]
            simplex[vertex_count, 3 + axis] = on_first[axis]
        vertex_count, nearest = _reduce_simplex(simplex, vertex_count)
        distance = length(nearest)
        if distance < 1e-7:
            return _penetration(chain, pair, first, second) - radii
        normal = scaled(nearest, 1 / distance)
    witness = scaled(normal, -chain.hulls[first].radius)
    for vertex in range(vertex_count):
        witness = add(witness, scaled((simplex[vertex, 3], simplex[vertex, 4], simplex[vertex, 5]), simplex[vertex, 6]))
    put_vector(pair.normal, normal)
    put_vector(pair.witness, witness)
    return distance - radii


@inner
def _vertex(simplex: Array, index: int) -> Vector:
    return simplex[index, 0], simplex[index, 1], simplex[index, 2]


@inner
def _reduce_simplex(simplex: Array, newest: int) -> tuple[int, Vector]:
    """Keep only the face nearest the origin, which holds the newest vertex, and store its barycentric weights.

    Returns the number of vertices kept, and the nearest point.
    """
    apex = _vertex(simplex, newest)
    if newest == 3:
        a = subtract(_vertex(simplex, 0), apex)
        b = subtract(_vertex(simplex, 1), apex)
        c = subtract(_vertex(simplex, 2), apex)
        volume = dot(a, cross(b, c))
        shares = dot(apex, cross(b, c)) / volume, dot(apex, cross(c, a)) / volume, dot(apex, cross(a, b)) / volume
        if abs(volume) > 1e-15 and shares[0] <= 0 and shares[1] <= 0 and shares[2] <= 0:
            return 4, (0.0, 0.0, 0.0)
    nearest = apex
    one = -1
    other = -1
    one_weight = 0.0
    other_weight = 0.0
    # Try each edge (j == i) and each triangle (j < i) that holds the apex.
    for i in range(newest):
        u = subtract(_vertex(simplex, i), apex)
        uu = dot(u, u)
        towards_u = -dot(apex, u)
        for j in range(i + 1):
            v = subtract(_vertex(simplex, j), apex)
            uv = dot(u, v)
            vv = dot(v, v)
            towards_v = -dot(apex, v)
            s = towards_u / uu
            t = 0.0
            if j < i:
                determinant = uu * vv - uv * uv
                s = (towards_u * vv - towards_v * uv) / determinant
                t = (towards_v * uu - towards_u * uv) / determinant
            point = add(apex, add(scaled(u, s), scaled(v, t)))
            if s > 0 and t >= 0 and s + t <= 1 and dot(point, point) < dot(nearest, nearest):
                nearest = point
                one = i
                other = j if j < i else -1
                one_weight = s
                other_weight = t
    kept = 0
    for vertex, weight in ((other, other_weight), (one, one_weight), (newest, 1 - one_weight - other_weight)):
        if vertex >= 0:
            for column in range(6):
                simplex[kept, column] = simplex[vertex, column]
            simplex[kept, 6] = weight
            kept += 1
    return kept, nearest


@inner
def _penetration(chain: KinematicChain, pair: HullPair, first: int, second: int) -> float:
    """The negative distance of overlapping hulls, by a pattern search for the separating direction.

    The search starts from the last normal. It never understates the depth.
    """
    best = vector(pair.normal)
    distance = -math.inf
    witness = vector(pair.witness)
    first_is_smaller = chain.hulls[first].bounding_radius < chain.hulls[second].bounding_radius
    # The last normal itself, then 14 ever shorter steps in each of the six directions of the axes.
    for trial in range(1 + 6 * 14):
        direction = (trial - 1) % 6
        axis = direction % 3
        step = 3.0 * 0.65 ** float((trial - 1) // 6) if trial else 0.0
        step = -step if direction >= 3 else step
        normal = add(best, (step * (axis == 0), step * (axis == 1), step * (axis == 2)))
        normal = scaled(normal, 1 / length(normal))
        on_first = support_point(chain, first, scaled(normal, -1.0))
        on_second = support_point(chain, second, normal)
        separation = dot(subtract(on_first, on_second), normal)
        if separation > distance:
            best = normal
            distance = separation
            witness = on_first if first_is_smaller else on_second
        if distance > -_SHALLOW:
            break
    put_vector(pair.normal, best)
    put_vector(pair.witness, witness)
    return distance


@inner
def find_near_pairs(chain: KinematicChain, pair_count: int) -> int:
    """The broad phase: list in `near_pairs` those of the first pairs that may be within their cutoffs.

    Returns how many. Give each to `measure_pair`. The loops have no branches for the processor to mispredict.
    """
    update_travel(chain)
    due = 0
    for index in range(pair_count):
        slack = chain.slack[index] - chain.travel[chain.pair_hulls[index, 0]] - chain.travel[chain.pair_hulls[index, 1]]
        chain.slack[index] = slack
        chain.near_pairs[np.uint64(due)] = index  # an unsigned index needs no test for being negative
        due += not slack > 0
    count = 0
    for slot in range(due):
        pair = np.uint64(chain.near_pairs[slot])
        first = chain.hulls[chain.pair_hulls[pair, 0]]
        second = chain.hulls[chain.pair_hulls[pair, 1]]
        apart = length(subtract(vector(first.last_centre), vector(second.last_centre)))
        slack = apart - first.bounding_radius - first.radius - second.bounding_radius - second.radius
        slack -= chain.cutoffs[pair]
        chain.slack[pair] = slack
        chain.near_pairs[np.uint64(count)] = pair
        count += not slack > 0
    return count


@inner
def measure_pair(chain: KinematicChain, index: int, cutoff: float, exact_under: float) -> float:
    """`pair_distance`, which also has the broad phase pass over the pair until it may be within `cutoff` metres."""
    distance = pair_distance(chain, index, exact_under)
    chain.cutoffs[index] = cutoff
    chain.slack[index] = distance - cutoff
    return distance


@inner
def update_travel(chain: KinematicChain) -> None:
    """Bound how far each hull has moved since the last call, so that distant pairs need not be measured again."""
    for index in range(chain.hull_count):
        hull = chain.hulls[index]
        body = chain.bodies[hull.body]
        centre = transform_point(body, vector(hull.centre))
        squared_turn = 0.0
        for axis in range(4):
            squared_turn += (body.rotation[axis] - hull.last_rotation[axis]) ** 2
            hull.last_rotation[axis] = body.rotation[axis]
        shift = length(subtract(centre, vector(hull.last_centre)))
        chain.travel[index] = shift + 2 * math.sqrt(squared_turn) * hull.bounding_radius
        put_vector(hull.last_centre, centre)


@kernel
def accumulate_min_distances(
    holder: Records[KinematicChain], angles: Array, cutoff: float, by_pair: Array, by_pose: Array
) -> None:
    """Lower `by_pair` and `by_pose` to the least distances over (poses, variables) angles; exact under `cutoff`."""
    chain = holder[0]
    for pose in range(len(angles)):
        for variable in range(angles.shape[1]):
            chain.angles[variable] = angles[pose, variable]
        update_poses(chain, 1, chain.body_count)
        for slot in range(find_near_pairs(chain, chain.pair_count)):
            index = chain.near_pairs[slot]
            distance = measure_pair(chain, index, cutoff, cutoff)
            by_pair[index] = min(by_pair[index], distance)
            by_pose[pose] = min(by_pose[pose], distance)
