"""The rows that keep a robot's parts out of each other and off the floor, and draw together those that should meet."""

import math

from kinemime.motion.compiled import inner
from kinemime.motion.geometry import Vector, Z, dot, scaled, unrotate
from kinemime.robots.solver.gaps import furthest, measure_gap, note_travel, sphere_gap
from kinemime.robots.solver.placing import sweep
from kinemime.robots.solver.problem import RIGID, add_row
from kinemime.robots.solver.records import Record, quaternion, vector

# A pair gets its rows this far outside its field, in arm lengths, so that a small step cannot surprise it.
_WATCH = 0.025
# Stiffnesses against an arm's own, which is about one radian for each arm length that its hand is pushed.
_FIELD_STIFFNESS = 3.0


@inner
def add_avoidance(solver: Record) -> float:
    """Returns how far the worst pair is inside its clearance, in metres."""
    mechanism = solver.mechanism
    note_travel(mechanism)
    meeting_now, worst, arm_give = False, 0.0, solver.arm_length**2
    for meeting in range(5):
        solver.meeting_gap[meeting] = math.inf
        meeting_now = meeting_now or solver.meetings[meeting] > 0
    for index in range(mechanism.pair_count):
        first, second = mechanism.pair_hulls[index, 0], mechanism.pair_hulls[index, 1]
        mechanism.slack[index] -= mechanism.travel[first] + mechanism.travel[second]
        if mechanism.slack[index] > 0 and not meeting_now:
            continue
        pair = mechanism.pairs[index]
        closeness = solver.meetings[pair.meeting] if pair.meeting >= 0 else 0.0
        if mechanism.slack[index] > 0 and not closeness > 0:
            continue
        watch = pair.field + _WATCH * solver.arm_length
        enough = solver.meeting_gap[pair.meeting] + watch if closeness > 0 else watch
        gap = sphere_gap(mechanism.hulls[first], mechanism.hulls[second])
        if gap < 2 * enough:
            gap = measure_gap(mechanism, index, enough if enough > watch else watch)
        mechanism.slack[index] = gap - watch
        if closeness > 0 and gap < solver.meeting_gap[pair.meeting]:
            solver.meeting_gap[pair.meeting], solver.meeting_pair[pair.meeting] = gap, index
        if gap < watch:
            worst = max(worst, pair.clearance - gap)
            _part(solver, index, 1.0, pair.clearance - gap, RIGID)
            if pair.field > pair.clearance:
                _part(solver, index, 1.0, pair.field * (1 - closeness) - gap, arm_give / _FIELD_STIFFNESS)
    for meeting in range(5):
        if solver.meeting_gap[meeting] < math.inf:
            # This closes about the same share of the gap as the contact's level.
            index, level = solver.meeting_pair[meeting], solver.meetings[meeting]
            excess = solver.meeting_gap[meeting] - mechanism.pairs[index].clearance - 1e-3
            _part(solver, index, -1.0, excess, arm_give * (1.01 - level) / level)
    return worst


@inner
def add_floor(solver: Record) -> None:
    mechanism, up = solver.mechanism, unrotate(quaternion(solver.stage_rotation), Z)
    watch = 2 * _WATCH * solver.arm_length
    for index in range(mechanism.hull_count):
        hull = mechanism.hulls[index]
        level = solver.stage_position[2] - hull.radius
        if hull.meets_floor and level + dot(vector(hull.last_centre), up) - hull.reach < watch:
            lowest = furthest(mechanism, index, scaled(up, -1.0))
            if level + dot(lowest, up) < watch:
                _add_parting(solver, hull.body, 0, lowest, up, -1e-3 - level - dot(lowest, up), 2 * RIGID)


@inner
def _part(solver: Record, index: int, sign: float, by: float, give: float) -> None:
    mechanism = solver.mechanism
    pair, hulls = mechanism.pairs[index], mechanism.pair_hulls
    first, second = mechanism.hulls[hulls[index, 0]].body, mechanism.hulls[hulls[index, 1]].body
    _add_parting(solver, first, second, vector(pair.witness), scaled(vector(pair.normal), sign), by, give)


@inner
def _add_parting(solver: Record, first: int, second: int, at: Vector, normal: Vector, by: float, give: float) -> None:
    """Ask the first body to move away from the second, at a point and along a normal, by at least so much."""
    problem = solver.problem
    row = add_row(problem, solver.variable_count, by, give)
    while first != second:
        body = solver.mechanism.bodies[first if first > second else second]
        problem.normal[row, body.variable] += dot(sweep(body, at), normal) * (1.0 if first > second else -1.0)
        first, second = (body.parent, second) if first > second else (first, body.parent)
