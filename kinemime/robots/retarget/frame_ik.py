"""Inverse kinematics frame after frame: set the goals, bound the angles, solve, and write the result."""

import math

from kinemime.common.geometry import (
    Array,
    add,
    clamp_nan_to_low,
    compose,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    vector,
)
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Records
from kinemime.robots.retarget.branch_switching import SEARCHES_PER_SECOND, update_branch
from kinemime.robots.retarget.gauss_newton import solve_frame
from kinemime.robots.retarget.goals import set_chain_frame, set_goals
from kinemime.robots.retarget.root_placement import copy_stance, ground_feet, hip_drop, root_rotation
from kinemime.robots.retarget.solver_records import HIPS, Frames, LimbState, Solver
from kinemime.robots.robot.forward_kinematics import point_position, update_poses

_LIMIT_SECONDS = 0.02  # a joint nears a limit no faster than would take it there in this time
_MAX_EXTRAPOLATION = 0.04  # seconds
_SETTLING_FRAMES = 40
_SETTLING_STEP = 1 / 30  # seconds
_STILL_SECONDS = 0.6
_STILL_RATE = 1.0  # rad/s


@kernel
def solve_frames(holder: Records[Solver], frames: Frames) -> None:
    """Solve each frame in turn from the solver's state, and fill `frames.angles` and `frames.out`."""
    solver = holder[0]
    time, values, presence, corridors, roots, angles, out = frames
    for frame in range(len(time)):
        seconds = max(time[frame] - solver.time, 1e-6) if solver.has_started else math.inf
        if solver.is_projecting:
            if solver.is_floating:
                put_vector(solver.chain_position, vector(roots[frame]))
                put_quaternion(solver.chain_rotation, root_rotation(roots[frame]))
            _set_projection_goals(solver, angles[frame], seconds)
        else:
            _place_root(solver, values[frame], presence[frame], roots, frame)
            set_goals(solver, values[frame], presence[frame])
            is_search_due = _search_tick(time[frame]) > _search_tick(solver.time) or not solver.has_started
            for side in range(2):
                arm = solver.limbs[side]
                if arm.is_present:
                    if len(corridors):
                        _confine_shoulder(solver, arm, corridors[frame, side])
                    update_branch(solver, arm, seconds, is_search_due)
        # A first frame is solved many times, so that parts that press on each other have settled.
        repeats = 1 if solver.has_started or solver.is_projecting else _SETTLING_FRAMES
        if not solver.is_projecting:
            _update_stillness(solver, values[frame], presence[frame], seconds)
            if solver.has_started and solver.still_seconds > _STILL_SECONDS:
                repeats = 0  # solving on would only make it rock on its contacts
        for repeat in range(repeats):
            _bound_and_warm_start(solver, _SETTLING_STEP if repeat else seconds)
            solve_frame(solver, _SETTLING_STEP if repeat else seconds)
            solver.has_started = 1
        _write_result(solver, seconds, angles[frame], out[frame])
        solver.time = time[frame]


@inner
def _place_root(solver: Solver, values: Array, presence: Array, roots: Array, frame: int) -> None:
    stance = solver.stance
    if solver.has_legs:
        copy_stance(solver, values, presence, stance)
    if solver.has_legs and not solver.leaves_floor_to_take:
        ground_feet(solver, stance)
        stance[HIPS + 2] -= hip_drop(solver, values, stance)
    set_chain_frame(solver, values)
    if solver.leaves_floor_to_take:
        put_vector(roots[frame], vector(solver.chain_position))
        put_quaternion(roots[frame, 3:], quaternion(solver.chain_rotation))


@inner
def _confine_shoulder(solver: Solver, arm: LimbState, corridors: Array) -> None:
    elbow = arm.aim_count - 1
    first = max(elbow - len(corridors), 0)  # the joints before it move the shoulder itself
    for slot in range(first, elbow):
        variable = solver.variables[arm.aim_variables[slot]]
        variable.lower = corridors[slot - first, 0]
        variable.upper = corridors[slot - first, 1]


@inner
def _search_tick(time: float) -> int:
    return math.floor(time * SEARCHES_PER_SECOND + 1e-3)


@inner
def _set_projection_goals(solver: Solver, angles: Array, seconds: float) -> None:
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        variable.rate = (angles[index] - variable.posture_goal) / seconds
        variable.posture_goal = angles[index]
        variable.posture_weight = max(variable.base_posture_weight, 1.0)


@inner
def _update_stillness(solver: Solver, values: Array, presence: Array, seconds: float) -> None:
    """Count the seconds for which the features have not changed and little has moved."""
    checksum = solver.chain_position[2]
    is_moving = solver.limbs[0].switch_seconds_left > 0 or solver.limbs[1].switch_seconds_left > 0
    for channel in range(len(values)):
        checksum += (values[channel] + math.pi * presence[channel]) / (1 + 0.1 * math.e * channel)
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        is_moving = is_moving or abs(variable.rate) > min(_STILL_RATE, variable.max_speed / 2)
        variable.previous = solver.chain.angles[index]
    has_changed = solver.has_started and (is_moving or abs(checksum - solver.input_checksum) > 1e-9)
    solver.input_checksum = checksum
    solver.still_seconds = 0.0 if has_changed else solver.still_seconds + seconds


@inner
def _bound_and_warm_start(solver: Solver, seconds: float) -> None:
    """Bound this frame's angles, and start from where the last rates lead. A joint outside its range comes back."""
    approach = 1 - math.exp(-seconds / _LIMIT_SECONDS)
    extrapolation = 0.0 if math.isinf(seconds) else min(seconds, _MAX_EXTRAPOLATION)
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        angle = solver.chain.angles[index]
        lowest_reachable = angle - variable.max_speed * seconds
        highest_reachable = angle + variable.max_speed * seconds
        lower = angle + (variable.lower - angle) * approach if angle > variable.lower else variable.lower
        upper = angle + (variable.upper - angle) * approach if angle < variable.upper else variable.upper
        variable.in_collision = 0
        variable.previous = angle
        variable.frame_lower = clamp_nan_to_low(lower, lowest_reachable, highest_reachable)
        variable.frame_upper = clamp_nan_to_low(upper, lowest_reachable, highest_reachable)
        guess = angle + variable.rate * extrapolation
        solver.chain.angles[index] = clamp_nan_to_low(guess, variable.frame_lower, variable.frame_upper)


@inner
def _write_result(solver: Solver, seconds: float, angles: Array, out: Array) -> None:
    chain = solver.chain
    joints = solver.joint_count
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        angles[index] = chain.angles[index]
        variable.rate = (chain.angles[index] - variable.previous) / seconds
    for joint in range(joints):
        body = chain.bodies[solver.joint_body[joint]]
        out[7 + joint] = body.multiplier * angles[body.variable] + body.mimic_offset
        out[7 + joints + joint] = body.multiplier * solver.variables[body.variable].rate
    update_poses(chain, 1, solver.base.body + 1)
    to_world = quaternion(solver.chain_rotation)
    base = quaternion(chain.bodies[solver.base.body].rotation)
    out[0], out[1], out[2] = add(vector(solver.chain_position), rotate(to_world, point_position(chain, solver.base)))
    out[3], out[4], out[5], out[6] = compose(compose(to_world, base), quaternion(solver.base_rotation))
