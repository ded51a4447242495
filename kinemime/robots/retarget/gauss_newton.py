"""Damped Gauss-Newton iterations on all of a frame's tasks together, inside the limits and clear of collisions."""

import math

import numpy as np

from kinemime.common.geometry import ZERO, X, clamp_nan_to_low, quaternion, rotate, vector
from kinemime.common.jit import inner
from kinemime.robots.retarget.collision_constraints import add_collision_constraints, add_floor_constraints
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.qp import add_joint_task, clear_qp, solve_qp
from kinemime.robots.retarget.solver_records import FIRST_LEG, LimbState, Solver
from kinemime.robots.retarget.tasks import add_aim_tasks, add_hand_tasks, add_orientation_task, add_position_task
from kinemime.robots.robot.forward_kinematics import update_poses

# The viscous damping of every joint, in seconds of lag for a task of weight 1. It steadies the null space.
_DAMPING = 4e-4
_ERROR_DAMPING = 0.02  # more of it for each radian that a limb is held off its goal
_MAX_STEP = 0.5  # radians
_ITERATIONS = 8
_FIRST_FRAME_ITERATIONS = 50
_BACKTRACKS = 5
_WOUND_UP_ERROR = (1.3, 2.0)  # radians, between which a live leg is drawn ever more to its rest
_PENETRATION_TOLERANCE = 0.0015  # metres inside a pair's clearance


@inner
def solve_frame(solver: Solver, seconds: float) -> None:
    """Move the chain's angles to the goals, `seconds` after the last frame. Backtrack if they end in collision."""
    iterations = _ITERATIONS if solver.has_started else _FIRST_FRAME_ITERATIONS
    last = iterations + _BACKTRACKS
    for iteration in range(last + 1):
        update_poses(solver.chain, 1, solver.chain.body_count)
        clear_qp(solver.qp, 0, solver.variable_count)
        penetration = 0.0
        # A first frame finds its pose as if its parts could pass through each other, then parts them.
        if solver.is_projecting or iteration >= iterations - _FIRST_FRAME_ITERATIONS // 2:
            penetration = add_collision_constraints(solver)
            if solver.is_projecting or not solver.leaves_floor_to_take:
                add_floor_constraints(solver)
        if iteration < iterations:
            # The last iterations take ever shorter steps, until they only restore the constraints.
            marquardt = 0.0 if iteration < iterations - 5 else 6.0 ** float(iteration - iterations + 3)
            _add_tasks(solver, seconds, marquardt)
            has_converged = _take_step(solver)
            if has_converged and (solver.has_started or solver.is_projecting):
                solver.initial_penetration = 0.0
                return
        elif penetration <= max(_PENETRATION_TOLERANCE, solver.initial_penetration + 1e-4) or iteration == last:
            solver.initial_penetration = penetration if solver.initial_penetration > _PENETRATION_TOLERANCE else 0.0
            return
        else:
            _backtrack(solver, 0.5 if iteration < last - 1 else 1.0)


@inner
def _add_tasks(solver: Solver, seconds: float, marquardt: float) -> None:
    """`marquardt` is the Levenberg-Marquardt damping, as a multiple of the Hessian's diagonal."""
    qp = solver.qp
    if solver.has_legs and not solver.is_projecting:
        for side in range(2):
            _add_foot_tasks(solver, solver.limbs[FIRST_LEG + side])
    if not solver.is_projecting:
        _add_imitation_tasks(solver, seconds)
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        angle = solver.chain.angles[index]
        add_joint_task(qp, index, variable.posture_goal - angle, variable.posture_weight)
        add_joint_task(qp, index, variable.previous - angle, 0.0 if solver.is_projecting else _DAMPING / seconds)
        add_joint_task(qp, index, 0.0, 1e-3 + marquardt * qp.hessian[index, index])
        qp.min_step[index] = max(variable.frame_lower - angle, -_MAX_STEP)
        qp.max_step[index] = min(variable.frame_upper - angle, _MAX_STEP)


@inner
def _add_foot_tasks(solver: Solver, leg: LimbState) -> None:
    weight = solver.foot_weight
    if not solver.leaves_floor_to_take:
        # Any firmer, and a foot that its leg cannot lay flat or reach would throw the pelvis about.
        weight = 0.1 + (1.9 if solver.is_floating else 0.3) * leg.planted
        # A planted sole pulls no harder, but within less of its goal. If it sank, it would rock on the floor's rows.
        stiffness = 1.0 + 7.0 * leg.planted if solver.is_floating else 1.0
        # A lifted leg of a free body follows its directions alone, which keeps a kick from flipping the hip.
        sole_weight = 60 * stiffness * (2 * leg.planted if solver.is_floating else weight) / solver.leg_length**2
        add_position_task(solver, leg.tip, vector(leg.goal_sole), sole_weight, 0.02 / stiffness)
    goal = quaternion(leg.goal_foot)
    # An ankle that cannot roll would lean the whole robot to lay its foot flat.
    free_axis = rotate(goal, X) if leg.end_joint_count < 2 else ZERO
    add_orientation_task(solver, leg.tip.body, 0, goal, weight if leg.end_joint_count else 0.0, free_axis)


@inner
def _add_imitation_tasks(solver: Solver, seconds: float) -> None:
    """Follow the performer's torso, head, limbs and hands."""
    if solver.torso > 0:
        add_orientation_task(solver, solver.torso, 0, quaternion(solver.goal_torso), solver.torso_weight, ZERO)
    if solver.head != solver.torso:
        add_orientation_task(solver, solver.head, solver.torso, quaternion(solver.goal_head), solver.head_weight, ZERO)
    for number in range(4):
        limb = solver.limbs[number]
        if limb.is_present:
            # Far from its goal the linear model overshoots, so the damping grows with the error.
            error = math.sqrt(add_aim_tasks(solver, limb))
            for slot in range(limb.aim_count):
                index = limb.aim_variables[slot]
                add_joint_task(solver.qp, index, 0.0, 0.15 * error)
                to_previous = solver.variables[index].previous - solver.chain.angles[index]
                add_joint_task(solver.qp, index, to_previous, _ERROR_DAMPING * min(error, 0.5) / seconds)
                if number >= FIRST_LEG and solver.is_floating and not solver.leaves_floor_to_take:
                    # After a kick past the hip's range, the leg may be far from its goal the wrong way round.
                    to_rest = solver.variables[index].rest - solver.chain.angles[index]
                    add_joint_task(solver.qp, index, to_rest, smoothstep(error, *_WOUND_UP_ERROR))
            if number < FIRST_LEG and limb.tip.body != limb.hinge_body:
                add_hand_tasks(solver, limb)


@inner
def _take_step(solver: Solver) -> bool:
    """Solve the QP and apply its step. Returns whether the step was feasible, and small enough to stop."""
    first_variable = int(np.int64(0))  # for a literal 0, numba would compile `solve_qp` a second time
    is_feasible = solve_qp(solver.qp, first_variable, solver.variable_count)
    squared_step = 0.0
    for index in range(solver.variable_count):
        solver.chain.angles[index] += solver.qp.step[index]
        squared_step += solver.qp.step[index] ** 2
    return is_feasible and squared_step < solver.step_tolerance**2


@inner
def _backtrack(solver: Solver, share: float) -> None:
    """Take the joints between overlapping parts back towards the last collision-free pose; with a share of 1, all."""
    angles = solver.chain.angles
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        if variable.in_collision or share == 1:
            safe = variable.previous if solver.has_started else variable.rest
            safe = clamp_nan_to_low(safe, variable.frame_lower, variable.frame_upper)
            angles[index] += share * (safe - angles[index])
