"""What the commanded pose means in space: how fast the hands move, which gaps are closing, and what gravity takes."""

from kinemime.common.geometry import Array, Vector, add, cross, dot, length, put_vector, scaled, subtract, vector
from kinemime.common.jit import inner
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot.forward_kinematics import (
    linear_jacobian_column,
    point_position,
    transform_point,
    update_poses,
)
from kinemime.robots.robot.gjk import pair_distance, update_travel
from kinemime.robots.safety.governor_records import MAX_GAP_ROWS, Record

# A gap closes no faster than would use up its room in this many braking times. Braking takes half of one.
_RESERVE = 1.2
_CANCELLING = 0.03


@inner
def place(governor: Record, measured: Array, is_fresh: bool) -> None:
    """Joints that are not commanded stand where they were measured."""
    chain = governor.chain
    for index in range(governor.sensed_count if is_fresh else 0):
        chain.angles[governor.sensed[index, 1]] = measured[governor.sensed[index, 0]]
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        if joint.variable >= 0:
            chain.angles[joint.variable] = joint.position
    update_poses(chain, 1, chain.body_count)
    for index in range(governor.hand_count):
        hand = governor.hands[index]
        point = governor.hand_points[index]
        hand.count = 0
        _add_terms(governor, hand, point.body, 0, point_position(chain, point), (0.0, 0.0, 0.0))
        for term in range(hand.count):
            hand.terms[term].rate = length(vector(hand.terms[term].sweep))


@inner
def _add_terms(governor: Record, row: Record, index: int, top: int, at: Vector, normal: Vector) -> None:
    while index != top:
        body = governor.chain.bodies[index]
        if governor.loads[index].joint >= 0:
            term = row.terms[row.count]
            moves = linear_jacobian_column(body, at)
            term.joint = governor.loads[index].joint
            term.rate = dot(moves, normal)
            put_vector(term.sweep, moves)
            row.count += 1
        index = body.parent


@inner
def find_gaps(governor: Record) -> None:
    """Makes a row for each gap that may need braking."""
    chain = governor.chain
    seconds = _RESERVE * governor.braking_seconds
    update_travel(chain)
    governor.row_count = 0
    governor.is_crowded = 0
    ahead = seconds / (governor.period * governor.look_every)
    for index in range(chain.pair_count):
        first = chain.pair_hulls[index, 0]
        second = chain.pair_hulls[index, 1]
        travel = chain.travel[first] + chain.travel[second]
        chain.slack[index] -= travel
        watch = governor.watch + ahead * travel
        if chain.slack[index] > watch:
            continue
        pair = chain.pairs[index]
        room = chain.slack[index] = pair_distance(chain, index, pair.clearance + watch) - pair.clearance
        if room > watch:
            continue
        if governor.row_count == MAX_GAP_ROWS:
            governor.is_crowded = 1
            continue
        one = chain.hulls[first].body
        other = chain.hulls[second].body
        shared = one
        below = other
        while shared != below:
            shared, below = chain.bodies[max(shared, below)].parent, min(shared, below)
        row = governor.rows[governor.row_count]
        normal = vector(pair.normal)
        row.count = 0
        row.bound = -room / seconds
        row.is_own = index < governor.own_pairs
        _add_terms(governor, row, one, shared, vector(pair.witness), normal)
        _add_terms(governor, row, other, shared, vector(pair.witness), scaled(normal, -1.0))
        if room < governor.watch - 2 * seconds * min(opening(governor, row, 0.0, 0.0), 0.0):
            governor.row_count += 1


@inner
def carry_gaps(governor: Record) -> None:
    """Between two looks, each gap changes as its row says."""
    for index in range(governor.row_count):
        row = governor.rows[index]
        row.bound -= opening(governor, row, 0.0, 0.0) * governor.period / (_RESERVE * governor.braking_seconds)


@inner
def _rate(joint: Record, wished: float, following: float) -> float:
    return joint.velocity + wished * (joint.wish - joint.velocity) + following * (joint.next - joint.velocity)


@inner
def opening(governor: Record, row: Record, wished: float, following: float) -> float:
    """How fast a gap opens: at the joints' last velocities, or with a 1 at their `wish` or their `next`."""
    total = 0.0
    for index in range(row.count):
        total += row.terms[index].rate * _rate(governor.joints[row.terms[index].joint], wished, following)
    return total


@inner
def hand_speed(governor: Record, hand: Record, wished: float, following: float) -> float:
    """With a little for the joints' parts in it one by one: those that cancel now may not by the end of a braking."""
    total = (0.0, 0.0, 0.0)
    parts = 0.0
    for index in range(hand.count):
        term = hand.terms[index]
        rate = _rate(governor.joints[term.joint], wished, following)
        total = add(total, scaled(vector(term.sweep), rate))
        parts = parts + abs(rate) * term.rate
    return length(total) + _CANCELLING * parts


@inner
def weigh(governor: Record, gravity: Array) -> None:
    """The torques that hold the pose, with the hips upright and fixed."""
    chain = governor.chain
    for index in range(chain.body_count):
        load = governor.loads[index]
        load.carried = load.mass
        put_vector(load.moment, scaled(transform_point(chain.bodies[index], vector(load.centre)), load.mass))
    for index in range(chain.body_count - 1, 0, -1):
        load = governor.loads[index]
        parent = governor.loads[chain.bodies[index].parent]
        parent.carried += load.carried
        put_vector(parent.moment, add(vector(parent.moment), vector(load.moment)))
    for index in range(governor.joint_count):
        body = chain.bodies[governor.joints[index].body]
        load = governor.loads[governor.joints[index].body]
        axis = vector(body.current_axis)
        lever = subtract(vector(load.moment), scaled(vector(body.position), load.carried))
        gravity[index] = GRAVITY * (axis[2] * load.carried if body.is_prismatic else cross(axis, lever)[2])
