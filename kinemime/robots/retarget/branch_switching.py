"""Getting an arm out of a dead end.

Following the performer step by step can wind a shoulder up against a limit, when another set of angles would reach
the pose. Several times a second we look for such a set, and if it is clearly better the arm takes a smooth detour.
"""

import math

from kinemime.common.geometry import Array, clamp_nan_to_low, dot, vector
from kinemime.common.jit import inner
from kinemime.motion.segment_rotations import arm_directions
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.goals import set_arm
from kinemime.robots.retarget.qp import add_spring, clear_tasks, solve
from kinemime.robots.retarget.solver_records import MAX_SEEDS, Record
from kinemime.robots.retarget.tasks import add_aim
from kinemime.robots.robot.forward_kinematics import update_poses

LOOKS_PER_SECOND = 20.0
_POSTURE = 0.002  # the cost of a squared radian from rest: it picks among poses that aim equally well
_WORTHWHILE = 0.025  # the gain that pays for the shortest detour
_SHORTEST = 0.35  # seconds
_HINDSIGHT = 0.6  # seconds


@inner
def steer(solver: Record, limb: Record, seconds: float, look: bool) -> None:
    """Start or continue a detour. With `seconds` infinite the arm is put straight into its best pose."""
    angles = solver.chain.angles
    fresh = math.isinf(seconds)
    if not (limb.detour_left > 0 or look):
        return
    if fresh:
        update_poses(solver.chain, 1, limb.first_body)
    for place in range(limb.aiming_count):
        solver.kept[place] = angles[limb.aiming[place]]
    if limb.detour_left > 0:
        for place in range(limb.aiming_count):
            angles[limb.aiming[place]] = solver.variables[limb.aiming[place]].detour_to
        _refine(solver, limb, 3, math.inf)
        limb.detour_left -= seconds
    else:
        _look(solver, limb, fresh)
    for place in range(limb.aiming_count):
        variable = solver.variables[limb.aiming[place]]
        angles[limb.aiming[place]] = variable.detour_to if fresh else solver.kept[place]
        if limb.detour_left > 0:
            variable.goal = variable.detour_to + variable.detour_offset * smoothstep(
                limb.detour_left, 0, limb.detour_seconds
            )
            variable.spring = 1.0
    if limb.detour_left > 0:
        limb.upper_weight = limb.fore_weight = limb.hinge_weight = 0.0


@inner
def best_start(limb: Record, side: int, time: Array, values: Array, earliest: int, frame: int) -> int:
    """The frame from which a detour would be half done as the arm passes its lock, where it hardly moves the arm."""
    middle = time[frame]
    nearest = 0.75
    earlier = frame
    while earlier > earliest and time[frame] - time[earlier] < _HINDSIGHT:
        earlier -= 1
        nearness = abs(dot(arm_directions(values[earlier], side)[0], vector(limb.first_axis)))
        middle, nearest = (time[earlier], nearness) if nearness > nearest else (middle, nearest)
    while frame > earliest and time[frame] > middle - limb.detour_seconds / 2:
        frame -= 1
    return frame


@inner
def rewind(solver: Record, time: Array, values: Array, presence: Array, angles: Array, start: int, now: int) -> None:
    """Go back to just after the frame `start`, with the detours that are under way beginning there."""
    for side in range(2):
        limb = solver.limbs[side]
        if limb.detour_left > 0:
            for place in range(limb.aiming_count):
                variable = solver.variables[limb.aiming[place]]
                solver.chain.angles[limb.aiming[place]] = variable.detour_to
                variable.spring = variable.stiffness
            for frame in range(now - 1, start - 1, -1):
                set_arm(limb, side, values[frame], presence[frame])
                _refine(solver, limb, 3, math.inf)
            limb.detour_left = limb.detour_seconds
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        solver.chain.angles[index] = angles[start, index]
        variable.rate = 0.0
        variable.detour_offset = angles[start, index] - variable.detour_to
    solver.time = time[start]


@inner
def _look(solver: Record, limb: Record, fresh: bool) -> None:
    angles = solver.chain.angles
    count = limb.aiming_count
    least = _refine(solver, limb, 30 if fresh else 4, math.inf)
    for _ in range(4 if fresh else 1):
        if least < _WORTHWHILE and not fresh:
            return
        seed = _best_seed_elsewhere(solver, limb)
        for place in range(count):
            angles[limb.aiming[place]] = limb.seed_angles[seed, place]
        duration = 0.0 if fresh else _duration(solver, limb)
        to_beat = least - _WORTHWHILE * duration / _SHORTEST
        cost = _refine(solver, limb, 30 if fresh else 8, to_beat) if to_beat > 0 else math.inf
        if not cost < to_beat:
            return
        least = cost
        if not fresh:
            limb.detour_left = limb.detour_seconds = _duration(solver, limb)
            for place in range(count):
                variable = solver.variables[limb.aiming[place]]
                variable.detour_offset = solver.kept[place] - variable.detour_to


@inner
def _duration(solver: Record, limb: Record) -> float:
    duration = _SHORTEST
    for place in range(limb.aiming_count):
        index = limb.aiming[place]
        duration = max(
            duration, 1.5 * abs(solver.chain.angles[index] - solver.kept[place]) / solver.variables[index].speed
        )
    return duration


@inner
def _best_seed_elsewhere(solver: Record, limb: Record) -> int:
    best = 0
    least = math.inf
    for seed in range(MAX_SEEDS):
        cost = 0.0
        for axis in range(3):
            cost += limb.upper_weight * (limb.seed_directions[seed, axis] - limb.goal_upper[axis]) ** 2
            cost += limb.fore_weight * (limb.seed_directions[seed, 3 + axis] - limb.goal_fore[axis]) ** 2
        if cost < least:
            apart = 0.0
            for place in range(limb.aiming_count):
                variable = solver.variables[limb.aiming[place]]
                angle = limb.seed_angles[seed, place]
                apart += (angle - variable.detour_to) ** 2
                cost += 4 * _POSTURE * (angle - variable.rest) ** 2
            if cost < least and apart > 2.0:
                best = seed
                least = cost
    return best


@inner
def _refine(solver: Record, limb: Record, rounds: int, to_beat: float) -> float:
    """Aim the arm alone, within its range. Returns the cost, and keeps a pose that beats `to_beat` in `detour_to`."""
    chain = solver.chain
    problem = solver.problem
    start = limb.aiming[limb.aiming_count - 1]
    stop = limb.aiming[0] + 1
    cost = 0.0
    for _ in range(rounds):
        update_poses(chain, limb.first_body, limb.tip.body + 1)
        clear_tasks(problem, 0, solver.variable_count)
        cost = add_aim(solver, limb)
        damping = 0.005 + 0.3 * cost
        for index in range(start, stop):
            variable = solver.variables[index]
            angle = chain.angles[index]
            add_spring(problem, index, variable.goal - angle, variable.spring)
            add_spring(problem, index, 0.0, damping)
            problem.least[index] = variable.lower - angle
            problem.most[index] = variable.upper - angle
            cost += _POSTURE * (angle - variable.rest) ** 2 + variable.spring * (angle - variable.goal) ** 2
        solve(problem, start, stop)
        largest = 0.0
        for place in range(limb.aiming_count):
            index = limb.aiming[place]
            chain.angles[index] += clamp_nan_to_low(problem.step[index], -0.7, 0.7)
            largest = max(largest, abs(problem.step[index]))
        if largest < 0.02:
            break
    for place in range(limb.aiming_count if cost < to_beat else 0):
        solver.variables[limb.aiming[place]].detour_to = chain.angles[limb.aiming[place]]
    return cost
