"""The rows that keep a robot's parts out of each other and off the floor, and draw together those that should meet."""

import math

from kinemime.common.geometry import Vector, Z, dot, quaternion, scaled, unrotate, vector
from kinemime.common.jit import inner
from kinemime.robots.retarget.qp import RIGID, add_row
from kinemime.robots.retarget.solver_records import Record
from kinemime.robots.robot.forward_kinematics import linear_jacobian_column, point_position
from kinemime.robots.robot.gjk import bounding_sphere_distance, pair_distance, support_point, update_travel

_FLOOR_WATCH = 0.02  # in leg lengths
_SPARE = 0.2  # the share of its field that a pair never enters, which leaves room for smoothing
# The most that each pushes or pulls, as the radians by which that would turn a straight arm.
_FIELD_FORCE = 0.7
_MEETING_FORCE = 0.6


@inner
def add_avoidance(solver: Record) -> float:
    """Returns how far the worst pair is inside its clearance, in metres."""
    chain = solver.chain
    update_travel(chain)
    meeting_now = False
    worst = 0.0
    for meeting in range(5):
        solver.meeting_gap[meeting] = math.inf
        meeting_now = meeting_now or solver.meetings[meeting] > 0
    for index in range(chain.pair_count):
        first = chain.pair_hulls[index, 0]
        second = chain.pair_hulls[index, 1]
        chain.slack[index] -= chain.travel[first] + chain.travel[second]
        if chain.slack[index] > 0 and not meeting_now:
            continue
        pair = chain.pairs[index]
        closeness = solver.meetings[pair.contact] if pair.contact >= 0 else 0.0
        if chain.slack[index] > 0 and not closeness > 0:
            continue
        # A draft has felt the field already.
        depth = 0.0 if solver.polishing else pair.influence_distance - pair.clearance
        watch = pair.clearance + depth + pair.activation_margin
        enough = solver.meeting_gap[pair.contact] + watch if closeness > 0 else watch
        gap = bounding_sphere_distance(chain.hulls[first], chain.hulls[second])
        if gap < 2 * enough:
            gap = pair_distance(chain, index, enough if enough > watch else watch)
        chain.slack[index] = gap - watch
        if closeness > 0 and gap < solver.meeting_gap[pair.contact]:
            solver.meeting_gap[pair.contact] = gap
            solver.meeting_pair[pair.contact] = index
        if gap < watch:
            worst = max(worst, pair.clearance - gap)
            _part(solver, index, 1.0, pair.clearance + _SPARE * max(depth, 0.0) - gap, RIGID)
            # The field's force grows as the square of the intrusion, so that it sets in gently.
            intrusion = min(pair.clearance + depth * (1 - closeness) - gap, depth)
            if intrusion > 0 and depth > 0:
                _part(solver, index, 1.0, intrusion / 2, solver.arm_length * depth**2 / (2 * _FIELD_FORCE * intrusion))
    for meeting in range(5):
        if solver.meeting_gap[meeting] < math.inf:
            index = solver.meeting_pair[meeting]
            level = solver.meetings[meeting]
            excess = solver.meeting_gap[meeting] - chain.pairs[index].clearance - 1e-3
            give = solver.arm_length * (solver.arm_length * (1.008 - level) + max(excess, 0.0) / _MEETING_FORCE) / level
            _part(solver, index, -1.0, excess, give)
    return worst


@inner
def add_floor(solver: Record) -> None:
    chain = solver.chain
    up = unrotate(quaternion(solver.stage_rotation), Z)
    watch = _FLOOR_WATCH * solver.leg_length
    for index in range(chain.hull_count if solver.floating else 0):
        hull = chain.hulls[index]
        level = solver.stage_position[2] - hull.radius
        for number in range(2, 4):
            # A planted foot that cannot roll stands on its sole's middle, whatever its edges do.
            if hull.body == solver.limbs[number].tip.body and solver.limbs[number].end_count < 2:
                level += solver.limbs[number].planted * watch
        if level + dot(vector(hull.last_centre), up) - hull.bounding_radius < watch:
            lowest = support_point(chain, index, scaled(up, -1.0))
            if level + dot(lowest, up) < watch:
                row = add_row(solver.problem, solver.variable_count, -1e-3 - level - dot(lowest, up), 2 * RIGID)
                _add_push(solver, row, hull.body, 0, lowest, up)


@inner
def _part(solver: Record, index: int, sign: float, by: float, give: float) -> None:
    """Ask a pair to part by at least so much; with a negative sign, to close."""
    chain = solver.chain
    problem = solver.problem
    pair = chain.pairs[index]
    row = add_row(problem, solver.variable_count, by, give)
    first = chain.hulls[chain.pair_hulls[index, 0]]
    second = chain.hulls[chain.pair_hulls[index, 1]]
    shared = first.body
    other = second.body
    while shared != other:
        shared, other = (chain.bodies[shared].parent, other) if shared > other else (shared, chain.bodies[other].parent)
    for end in range(2):
        hull = second if end else first
        body = hull.body
        at = vector(pair.witness)
        if give > RIGID and hull.hand >= 0 and shared < solver.limbs[hull.hand].first_body:
            # A field carries a hand by its wrist. Otherwise the wrist, being weak, would bend instead.
            body = solver.limbs[hull.hand].hinge_body
            at = point_position(chain, solver.limbs[hull.hand].end)
        _add_push(solver, row, body, shared, at, scaled(vector(pair.normal), -sign if end else sign))
    for variable in range(solver.variable_count if give == RIGID and by > 0 else 0):
        solver.variables[variable].blamed |= problem.normal[row, variable] != 0


@inner
def _add_push(solver: Record, row: int, index: int, top: int, at: Vector, normal: Vector) -> None:
    """Add to a row how a point of a body moves along a normal, with the joints below `top`."""
    while index != top:
        body = solver.chain.bodies[index]
        solver.problem.normal[row, body.variable] += dot(linear_jacobian_column(body, at), normal)
        index = body.parent
