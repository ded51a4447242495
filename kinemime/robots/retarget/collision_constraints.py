"""The QP's inequalities: self-collision avoidance, its repulsive field, hand contacts and the floor."""

import math

from kinemime.common.geometry import Vector, Z, dot, quaternion, scaled, unrotate, vector
from kinemime.common.jit import inner
from kinemime.robots.retarget.qp import HARD, add_row
from kinemime.robots.retarget.solver_records import FIRST_LEG, HAND_CONTACT_COUNT, Solver
from kinemime.robots.robot.forward_kinematics import common_ancestor, linear_jacobian_column, point_position
from kinemime.robots.robot.gjk import find_near_pairs, measure_pair, support_point

_FLOOR_MARGIN = 0.02  # in leg lengths: a hull this near the floor gets a row
_FIELD_RESERVE = 0.2  # the share of its field that a pair never enters, which leaves room for smoothing
# The most that each pushes or pulls, as the radians by which that would turn a straight arm.
_FIELD_FORCE = 0.7
_CONTACT_FORCE = 0.6
_APART = 1.0
_TOGETHER = -1.0


@inner
def add_collision_constraints(solver: Solver) -> float:
    """Add rows for the pairs of hulls that are near. Returns how far the worst is inside its clearance, in metres."""
    chain = solver.chain
    count = find_near_pairs(chain, chain.pair_count)
    wants_contact = False
    worst = 0.0
    for contact in range(HAND_CONTACT_COUNT):
        solver.contact_distance[contact] = math.inf
        wants_contact = wants_contact or solver.contact_level[contact] > 0
    for index in range(chain.pair_count if wants_contact else 0):
        contact = chain.pairs[index].contact
        if chain.slack[index] > 0 and contact >= 0 and solver.contact_level[contact] > 0:
            chain.near_pairs[count] = index
            count += 1
    for slot in range(count):
        index = chain.near_pairs[slot]
        pair = chain.pairs[index]
        level = solver.contact_level[pair.contact] if pair.contact >= 0 else 0.0
        # The angles that a projection is given have felt the field already.
        field_depth = 0.0 if solver.is_projecting else pair.influence_distance - pair.clearance
        activation = pair.clearance + field_depth + pair.activation_margin
        nearest = max(solver.contact_distance[pair.contact], 0.0) if level > 0 else 0.0
        distance = measure_pair(chain, index, activation, activation + nearest)
        if level > 0 and distance < solver.contact_distance[pair.contact]:
            solver.contact_distance[pair.contact] = distance
            solver.contact_pair[pair.contact] = index
        if distance < activation:
            worst = max(worst, pair.clearance - distance)
            min_distance = pair.clearance + _FIELD_RESERVE * max(field_depth, 0.0)
            _add_pair_row(solver, index, _APART, min_distance - distance, HARD)
            # The field's force grows as the square of the intrusion, so that it sets in gently.
            intrusion = min(pair.clearance + field_depth * (1 - level) - distance, field_depth)
            if intrusion > 0 and field_depth > 0:
                compliance = solver.arm_length * field_depth**2 / (2 * _FIELD_FORCE * intrusion)
                _add_pair_row(solver, index, _APART, intrusion / 2, compliance)
    _add_contact_rows(solver)
    return worst


@inner
def _add_contact_rows(solver: Solver) -> None:
    """Draw together the nearest pair of each hand contact, with a bounded force."""
    for contact in range(HAND_CONTACT_COUNT):
        if solver.contact_distance[contact] < math.inf:
            index = solver.contact_pair[contact]
            level = solver.contact_level[contact]
            excess = solver.contact_distance[contact] - solver.chain.pairs[index].clearance - 1e-3
            softness = solver.arm_length * (1.008 - level) + max(excess, 0.0) / _CONTACT_FORCE
            _add_pair_row(solver, index, _TOGETHER, excess, solver.arm_length * softness / level)


@inner
def add_floor_constraints(solver: Solver) -> None:
    """Add a row for each hull that is near the floor. A robot that is fixed or anchored has no floor."""
    if not solver.is_floating:
        return
    chain = solver.chain
    up = unrotate(quaternion(solver.chain_rotation), Z)
    margin = _FLOOR_MARGIN * solver.leg_length
    for index in range(chain.hull_count):
        hull = chain.hulls[index]
        height = solver.chain_position[2] - hull.radius
        for side in range(2):
            leg = solver.limbs[FIRST_LEG + side]
            # A planted foot that cannot roll stands on its sole's middle, whatever its edges do.
            if hull.body == leg.tip.body and leg.end_joint_count < 2:
                height += leg.planted * margin
        if height + dot(vector(hull.last_centre), up) - hull.bounding_radius < margin:
            lowest = support_point(chain, index, scaled(up, -1.0))
            if height + dot(lowest, up) < margin:
                row = add_row(solver.qp, solver.variable_count, -1e-3 - height - dot(lowest, up), 2 * HARD)
                _add_point_jacobian(solver, row, hull.body, 0, lowest, up)


@inner
def _add_pair_row(solver: Solver, index: int, sign: float, bound: float, compliance: float) -> None:
    """Ask a pair to move `_APART` or `_TOGETHER` by at least `bound` metres."""
    chain = solver.chain
    qp = solver.qp
    pair = chain.pairs[index]
    row = add_row(qp, solver.variable_count, bound, compliance)
    first = chain.hulls[chain.pair_hulls[index, 0]]
    second = chain.hulls[chain.pair_hulls[index, 1]]
    ancestor = common_ancestor(chain, first.body, second.body)
    for end in range(2):
        hull = second if end else first
        body = hull.body
        point = vector(pair.witness)
        if compliance > HARD and hull.hand >= 0 and ancestor < solver.limbs[hull.hand].first_body:
            # A soft row carries a hand by its wrist. Otherwise the wrist, whose task is weak, would bend instead.
            body = solver.limbs[hull.hand].hinge_body
            point = point_position(chain, solver.limbs[hull.hand].end)
        _add_point_jacobian(solver, row, body, ancestor, point, scaled(vector(pair.normal), -sign if end else sign))
    if compliance == HARD and bound > 0:
        for variable in range(solver.variable_count):
            solver.variables[variable].in_collision |= qp.normal[row, variable] != 0


@inner
def _add_point_jacobian(solver: Solver, row: int, index: int, ancestor: int, point: Vector, normal: Vector) -> None:
    """Add to a row how the joints below `ancestor` move a point of the body `index` along a normal."""
    while index != ancestor:
        body = solver.chain.bodies[index]
        solver.qp.normal[row, body.variable] += dot(linear_jacobian_column(body, point), normal)
        index = body.parent
