"""Switching an arm to another branch of its inverse kinematics.

Local IK can wind a shoulder up against a limit, although another set of angles would reach the pose. Several times a
second the solver searches for such a set. If one is clearly better, the arm blends over to it in joint space.
In a whole take it searches only within the corridors of `shoulder_planning`.
"""

import math

from kinemime.common.geometry import clamp_nan_to_low
from kinemime.common.jit import inner
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.qp import add_joint_task, clear_qp, solve_qp
from kinemime.robots.retarget.shoulder_planning import POSTURE_WEIGHT
from kinemime.robots.retarget.solver_records import MAX_SEEDS, LimbState, Solver
from kinemime.robots.retarget.tasks import add_aim_tasks
from kinemime.robots.robot.forward_kinematics import update_poses

SEARCHES_PER_SECOND = 20.0
_MIN_GAIN = 0.025  # the fall in cost that pays for the shortest switch
_MIN_SWITCH_SECONDS = 0.35


@inner
def update_branch(solver: Solver, arm: LimbState, seconds: float, may_search: bool) -> None:
    """Start or continue a switch. With `seconds` infinite, the arm is put straight into its best branch."""
    angles = solver.chain.angles
    is_first_frame = math.isinf(seconds)
    if not (arm.switch_seconds_left > 0 or may_search):
        return
    if is_first_frame:
        update_poses(solver.chain, 1, arm.first_body)
    for slot in range(arm.aim_count):
        solver.saved_angles[slot] = angles[arm.aim_variables[slot]]
    if arm.switch_seconds_left > 0:
        for slot in range(arm.aim_count):
            angles[arm.aim_variables[slot]] = solver.variables[arm.aim_variables[slot]].branch_angle
        _refine(solver, arm, 3, math.inf)
        arm.switch_seconds_left -= seconds
    else:
        _search_by_what_it_can_aim(solver, arm, is_first_frame)
    for slot in range(arm.aim_count):
        variable = solver.variables[arm.aim_variables[slot]]
        angles[arm.aim_variables[slot]] = variable.branch_angle if is_first_frame else solver.saved_angles[slot]
        if arm.switch_seconds_left > 0:
            remaining = smoothstep(arm.switch_seconds_left, 0, arm.switch_seconds)
            variable.posture_goal = variable.branch_angle + variable.branch_offset * remaining
            variable.posture_weight = 1.0
    if arm.switch_seconds_left > 0:
        arm.upper_weight = 0.0
        arm.fore_weight = 0.0
        arm.hinge_weight = 0.0


@inner
def _search_by_what_it_can_aim(solver: Solver, arm: LimbState, is_first_frame: bool) -> None:
    """A shoulder of two joints cannot twist, so its forearm is off in every branch, and only the upper arm counts."""
    fore_weight = arm.fore_weight
    hinge_weight = arm.hinge_weight
    if arm.aim_count < 4:
        arm.fore_weight = 0.0
        arm.hinge_weight = 0.0
    _search(solver, arm, is_first_frame)
    arm.fore_weight = fore_weight
    arm.hinge_weight = hinge_weight


@inner
def _search(solver: Solver, arm: LimbState, is_first_frame: bool) -> None:
    """Try seeds from other branches, and start a switch to one that gains enough for the time that it takes."""
    angles = solver.chain.angles
    best_cost = _refine(solver, arm, 30 if is_first_frame else 4, math.inf)
    for _ in range(4 if is_first_frame else 1):
        if best_cost < _MIN_GAIN and not is_first_frame:
            return
        seed = _best_distant_seed(solver, arm)
        for slot in range(arm.aim_count):
            angles[arm.aim_variables[slot]] = arm.seed_angles[seed, slot]
        duration = 0.0 if is_first_frame else _switch_duration(solver, arm)
        to_beat = best_cost - _MIN_GAIN * duration / _MIN_SWITCH_SECONDS
        cost = _refine(solver, arm, 30 if is_first_frame else 8, to_beat) if to_beat > 0 else math.inf
        if not cost < to_beat:
            return
        best_cost = cost
        if not is_first_frame:
            arm.switch_seconds = _switch_duration(solver, arm)
            arm.switch_seconds_left = arm.switch_seconds
            for slot in range(arm.aim_count):
                variable = solver.variables[arm.aim_variables[slot]]
                variable.branch_offset = solver.saved_angles[slot] - variable.branch_angle


@inner
def _switch_duration(solver: Solver, arm: LimbState) -> float:
    duration = _MIN_SWITCH_SECONDS
    for slot in range(arm.aim_count):
        index = arm.aim_variables[slot]
        travel = abs(solver.chain.angles[index] - solver.saved_angles[slot])
        duration = max(duration, 1.5 * travel / solver.variables[index].max_speed)
    return duration


@inner
def _best_distant_seed(solver: Solver, arm: LimbState) -> int:
    """The seed that aims best, of those far from the best branch so far."""
    best = 0
    best_cost = math.inf
    for seed in range(MAX_SEEDS):
        cost = 0.0
        for axis in range(3):
            cost += arm.upper_weight * (arm.seed_directions[seed, axis] - arm.goal_upper[axis]) ** 2
            cost += arm.fore_weight * (arm.seed_directions[seed, 3 + axis] - arm.goal_fore[axis]) ** 2
        if cost < best_cost:
            squared_distance = 0.0
            for slot in range(arm.aim_count):
                variable = solver.variables[arm.aim_variables[slot]]
                angle = arm.seed_angles[seed, slot]
                squared_distance += (angle - variable.branch_angle) ** 2
                cost += 4 * POSTURE_WEIGHT * (angle - variable.rest) ** 2
            if cost < best_cost and squared_distance > 2.0:
                best = seed
                best_cost = cost
    return best


@inner
def _refine(solver: Solver, arm: LimbState, iterations: int, to_beat: float) -> float:
    """Solve the IK of the arm alone, within its range. Returns the cost; one below `to_beat` sets `branch_angle`."""
    chain = solver.chain
    qp = solver.qp
    start = arm.aim_variables[arm.aim_count - 1]
    stop = arm.aim_variables[0] + 1
    cost = 0.0
    for _ in range(iterations):
        update_poses(chain, arm.first_body, arm.tip.body + 1)
        clear_qp(qp, 0, solver.variable_count)
        cost = add_aim_tasks(solver, arm)
        damping = 0.005 + 0.3 * cost
        for index in range(start, stop):
            variable = solver.variables[index]
            angle = chain.angles[index]
            posture_error = variable.posture_goal - angle
            add_joint_task(qp, index, posture_error, variable.posture_weight)
            add_joint_task(qp, index, 0.0, damping)
            qp.min_step[index] = variable.lower - angle
            qp.max_step[index] = variable.upper - angle
            cost += POSTURE_WEIGHT * (angle - variable.rest) ** 2 + variable.posture_weight * posture_error**2
        solve_qp(qp, start, stop)
        largest_step = 0.0
        for slot in range(arm.aim_count):
            index = arm.aim_variables[slot]
            chain.angles[index] += clamp_nan_to_low(qp.step[index], -0.7, 0.7)
            largest_step = max(largest_step, abs(qp.step[index]))
        if largest_step < 0.02:
            break
    if cost < to_beat:
        for slot in range(arm.aim_count):
            solver.variables[arm.aim_variables[slot]].branch_angle = chain.angles[arm.aim_variables[slot]]
    return cost
