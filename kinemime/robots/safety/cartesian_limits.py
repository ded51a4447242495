"""The commanded pose in Cartesian space: the hands' speeds, the gaps between shapes, and the gravity torques."""

import math

from kinemime.common.geometry import ZERO, Array, Vector, add, cross, dot, length, put_vector, scaled, subtract, vector
from kinemime.common.jit import inner
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot.forward_kinematics import (
    linear_jacobian_column,
    point_position,
    transform_point,
    update_poses,
)
from kinemime.robots.robot.gjk import pair_distance, update_travel
from kinemime.robots.safety.governor_records import MAX_GAP_ROWS, GovernedJoint, GovernorState, SparseJacobian

# Which of the joints' velocities a rate is taken at.
CURRENT = 0
DESIRED = 1
NEXT = 2

# A velocity damper: a gap closes no faster than would use up its room in this many braking times.
_DAMPER_HORIZON = 1.2
_CANCELLATION_MARGIN = 0.03
# A reading that leaps is probably false. It is believed a step at a time, and meanwhile the command brakes.
_LEAP = 0.5  # rad
_DOUBTED_STEP = 0.1  # rad


@inner
def update_kinematics(governor: GovernorState, measured: Array, is_fresh: bool) -> None:
    """Forward kinematics and the hands' Jacobians. Joints that are not commanded stand where they were measured."""
    chain = governor.chain
    if is_fresh:
        for index in range(governor.sensed_count):
            variable = governor.sensed[index, 1]
            change = measured[governor.sensed[index, 0]] - chain.angles[variable]
            has_leapt = abs(change) > _LEAP
            governor.must_brake |= has_leapt
            chain.angles[variable] += math.copysign(_DOUBTED_STEP, change) if has_leapt else change
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        if joint.variable >= 0:
            chain.angles[joint.variable] = joint.position
    update_poses(chain, 1, chain.body_count)
    for index in range(governor.hand_count):
        hand = governor.hands[index]
        point = governor.hand_points[index]
        hand.count = 0
        _add_entries(governor, hand, point.body, 0, point_position(chain, point), ZERO)
        for entry in range(hand.count):
            hand.entries[entry].rate = length(vector(hand.entries[entry].column))


@inner
def _add_entries(
    governor: GovernorState, jacobian: SparseJacobian, index: int, ancestor: int, point: Vector, normal: Vector
) -> None:
    """One for each driven joint from the body `index` up to its `ancestor`."""
    while index != ancestor:
        body = governor.chain.bodies[index]
        if governor.masses[index].joint >= 0:
            entry = jacobian.entries[jacobian.count]
            column = linear_jacobian_column(body, point)
            entry.joint = governor.masses[index].joint
            entry.rate = dot(column, normal)
            put_vector(entry.column, column)
            jacobian.count += 1
        index = body.parent


@inner
def find_gaps(governor: GovernorState) -> None:
    """Make a velocity constraint for each collision pair that may need braking."""
    chain = governor.chain
    horizon = _DAMPER_HORIZON * governor.braking_seconds
    update_travel(chain)
    governor.gap_count = 0
    updates_ahead = horizon / (governor.period * governor.geometry_interval)
    for index in range(chain.pair_count):
        first = chain.pair_hulls[index, 0]
        second = chain.pair_hulls[index, 1]
        travel = chain.travel[first] + chain.travel[second]
        chain.slack[index] -= travel
        cutoff = governor.activation_distance + updates_ahead * travel
        if chain.slack[index] > cutoff:
            continue
        pair = chain.pairs[index]
        room = pair_distance(chain, index, pair.clearance + cutoff) - pair.clearance
        chain.slack[index] = room
        if room > cutoff:
            continue
        if governor.gap_count == MAX_GAP_ROWS:
            governor.must_brake = True
            continue
        first_body = chain.hulls[first].body
        second_body = chain.hulls[second].body
        ancestor = _common_ancestor(governor, first_body, second_body)
        gap = governor.gaps[governor.gap_count]
        normal = vector(pair.normal)
        gap.count = 0
        gap.min_rate = -room / horizon
        gap.is_self_collision = index < governor.self_pair_count
        _add_entries(governor, gap, first_body, ancestor, vector(pair.witness), normal)
        _add_entries(governor, gap, second_body, ancestor, vector(pair.witness), scaled(normal, -1.0))
        if room < governor.activation_distance - 2 * horizon * min(gap_rate(governor, gap, CURRENT), 0.0):
            governor.gap_count += 1


@inner
def _common_ancestor(governor: GovernorState, first: int, second: int) -> int:
    """A body's index is greater than its parent's."""
    while first != second:
        if first > second:
            first = governor.chain.bodies[first].parent
        else:
            second = governor.chain.bodies[second].parent
    return first


@inner
def extrapolate_gaps(governor: GovernorState) -> None:
    """Between two updates of the geometry, each gap changes as its Jacobian says."""
    horizon = _DAMPER_HORIZON * governor.braking_seconds
    for index in range(governor.gap_count):
        gap = governor.gaps[index]
        gap.min_rate -= gap_rate(governor, gap, CURRENT) * governor.period / horizon


@inner
def _velocity(joint: GovernedJoint, which: int) -> float:
    if which == CURRENT:
        return joint.velocity
    return joint.desired_velocity if which == DESIRED else joint.next_velocity


@inner
def gap_rate(governor: GovernorState, gap: SparseJacobian, which: int) -> float:
    """How fast a gap opens, in m/s, at the joints' CURRENT, DESIRED or NEXT velocities."""
    total = 0.0
    for index in range(gap.count):
        entry = gap.entries[index]
        total += entry.rate * _velocity(governor.joints[entry.joint], which)
    return total


@inner
def hand_speed(governor: GovernorState, hand: SparseJacobian, which: int) -> float:
    """In m/s, with a margin for joints whose effects cancel now, but may not by the end of a braking."""
    total = ZERO
    uncancelled = 0.0
    for index in range(hand.count):
        entry = hand.entries[index]
        velocity = _velocity(governor.joints[entry.joint], which)
        total = add(total, scaled(vector(entry.column), velocity))
        uncancelled += abs(velocity) * entry.rate
    return length(total) + _CANCELLATION_MARGIN * uncancelled


@inner
def update_gravity(governor: GovernorState) -> None:
    """The gravity compensation torques, with the hips upright and fixed."""
    chain = governor.chain
    for index in range(chain.body_count):
        own = governor.masses[index]
        own.subtree_mass = own.mass
        put_vector(own.subtree_moment, scaled(transform_point(chain.bodies[index], vector(own.centre)), own.mass))
    for index in range(chain.body_count - 1, 0, -1):
        own = governor.masses[index]
        parent = governor.masses[chain.bodies[index].parent]
        parent.subtree_mass += own.subtree_mass
        put_vector(parent.subtree_moment, add(vector(parent.subtree_moment), vector(own.subtree_moment)))
    for index in range(governor.joint_count):
        body = chain.bodies[governor.joints[index].body]
        own = governor.masses[governor.joints[index].body]
        axis = vector(body.current_axis)
        lever = subtract(vector(own.subtree_moment), scaled(vector(body.position), own.subtree_mass))
        governor.gravity[index] = GRAVITY * (axis[2] * own.subtree_mass if body.is_prismatic else cross(axis, lever)[2])
