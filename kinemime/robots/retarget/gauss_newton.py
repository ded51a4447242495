"""Gauss-Newton rounds on all of a frame's tasks together, inside the limits and clear of collisions."""

import math

from kinemime.common.geometry import X, clamp_nan_to_low, quaternion, rotate, scaled, vector
from kinemime.common.jit import inner
from kinemime.robots.retarget.collision_constraints import add_avoidance, add_floor
from kinemime.robots.retarget.qp import add_spring, clear_tasks, solve
from kinemime.robots.retarget.solver_records import Record
from kinemime.robots.retarget.tasks import add_aim, add_hand, add_orientation, add_position
from kinemime.robots.robot.forward_kinematics import update_poses

# The drag on every joint, in seconds of lag for a task of weight 1. It calms the directions that no task holds.
_DRAG = 4e-4
_STRAIN_DRAG = 0.02  # more of it for each radian that a limb is held off its goal
_ROUNDS = 8
_FIRST_ROUNDS = 50
_RETREATS = 5
_NO_AXIS = (0.0, 0.0, 0.0)
_ALLOWED = 0.0015  # metres inside a pair's clearance


@inner
def converge(solver: Record, seconds: float) -> None:
    rounds = _ROUNDS if solver.started else _FIRST_ROUNDS
    for done in range(rounds + _RETREATS + 1):
        update_poses(solver.chain, 1, solver.chain.body_count)
        clear_tasks(solver.problem, 0, solver.variable_count)
        overlap = 0.0
        # A first frame finds its pose as if its parts could pass through each other, then parts them.
        if solver.polishing or done >= rounds - _FIRST_ROUNDS // 2:
            overlap = add_avoidance(solver)
            add_floor(solver)
        if done < rounds:
            # The last rounds take ever shorter steps, until they only mend what is broken.
            _add_tasks(solver, seconds, 0.0 if done < rounds - 5 else 6.0 ** float(done - rounds + 3))
            if _take_step(solver) and (solver.started or solver.polishing):
                solver.overlap = 0.0
                return
        elif overlap <= max(_ALLOWED, solver.overlap + 1e-4) or done == rounds + _RETREATS:
            solver.overlap = overlap if solver.overlap > _ALLOWED else 0.0
            return
        else:
            _retreat(solver, 0.5 if done < rounds + _RETREATS - 1 else 1.0)


@inner
def _add_tasks(solver: Record, seconds: float, caution: float) -> None:
    problem = solver.problem
    angles = solver.chain.angles
    for number in range(2, 2 + 2 * solver.has_legs):
        limb = solver.limbs[number]
        firmness = math.exp(6.0 * limb.planted) if solver.floating else 0.1 + 0.3 * limb.planted
        if solver.floating or not solver.polishing:
            add_position(solver, limb.tip, vector(limb.goal_sole), 60 * firmness / solver.leg_length**2, 0.02)
            # An ankle that cannot roll would lean the whole robot to lay its foot flat.
            free = scaled(rotate(quaternion(limb.goal_foot), X), 1.0 if limb.end_count < 2 else 0.0)
            add_orientation(
                solver, limb.tip.body, 0, quaternion(limb.goal_foot), firmness * min(limb.end_count, 1), free
            )
    if not solver.polishing:
        _add_likeness(solver, seconds)
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        angle = angles[index]
        add_spring(problem, index, variable.goal - angle, variable.spring)
        add_spring(problem, index, variable.previous - angle, 0.0 if solver.polishing else _DRAG / seconds)
        add_spring(problem, index, 0.0, 1e-3 + caution * problem.hessian[index, index])
        problem.least[index] = max(variable.least - angle, -0.5)
        problem.most[index] = min(variable.most - angle, 0.5)


@inner
def _add_likeness(solver: Record, seconds: float) -> None:
    if solver.torso > 0:
        add_orientation(solver, solver.torso, 0, quaternion(solver.goal_torso), solver.torso_weight, _NO_AXIS)
    if solver.head != solver.torso:
        add_orientation(solver, solver.head, solver.torso, quaternion(solver.goal_head), solver.head_weight, _NO_AXIS)
    for number in range(4):
        limb = solver.limbs[number]
        if limb.present:
            # Far from its goal the linear model overshoots, the more so the further.
            error = math.sqrt(add_aim(solver, limb))
            for place in range(limb.aiming_count):
                index = limb.aiming[place]
                add_spring(solver.problem, index, 0.0, 0.15 * error)
                behind = solver.variables[index].previous - solver.chain.angles[index]
                add_spring(solver.problem, index, behind, _STRAIN_DRAG * min(error, 0.5) / seconds)
            if number < 2 and limb.tip.body != limb.hinge_body:
                add_hand(solver, limb)


@inner
def _take_step(solver: Record) -> bool:
    """Returns whether the result needs no further look."""
    # A literal 0 would compile `solve` a second time.
    held = solve(solver.problem, 0 * solver.variable_count, solver.variable_count)
    squares = 0.0
    for index in range(solver.variable_count):
        solver.chain.angles[index] += solver.problem.step[index]
        squares += solver.problem.step[index] ** 2
    return held and squares < solver.small_step**2


@inner
def _retreat(solver: Record, share: float) -> None:
    """Take the joints between overlapping parts back towards the last pose known to be clear."""
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        angles = solver.chain.angles
        back = clamp_nan_to_low(variable.previous if solver.started else variable.rest, variable.least, variable.most)
        angles[index] += share * (back - angles[index]) if variable.blamed or share == 1 else 0.0
