"""One frame of retargeting: Gauss-Newton steps on all tasks together, inside the limits and clear of collisions."""

import math

from kinemime.motion.compiled import inner, kernel
from kinemime.motion.geometry import Array, add, compose, rotate
from kinemime.robots.solver.avoidance import add_avoidance, add_floor
from kinemime.robots.solver.detours import LOOKS_PER_SECOND, steer
from kinemime.robots.solver.goals import set_goals
from kinemime.robots.solver.placing import place_bodies, place_of
from kinemime.robots.solver.problem import add_spring, clear_tasks, solve
from kinemime.robots.solver.records import HIPS, STANCE_SIZE, Record, clamp, put, put_quaternion, quaternion, vector
from kinemime.robots.solver.stance import copy_stance, crouch, stand
from kinemime.robots.solver.tasks import add_aim, add_hand, add_orientation, add_position

# The drag on every joint, in seconds of lag for a task of weight 1. It calms the directions that no task holds.
_DRAG = 4e-4
_LANDING = 0.02  # a joint nears a limit no faster than would take it there in this many seconds
_SMALL_STEP = 0.015  # radians: after one so small, the linear model is as good as another look
_ROUNDS, _FIRST_ROUNDS = 8, 80
_ALLOWED = 0.0015  # metres inside a pair's clearance


@kernel
def step_frames(holder: Array, time: Array, values: Array, presence: Array, stances: Array, out: Array) -> None:
    """Fill each row of `out` with the root's position and `wxyz`, the joints' positions, and their rates.

    `holder` is `Retargeter.state`. With no rows in `stances`, hips and feet are placed from each frame alone.
    """
    solver = holder[0]
    joints = solver.joint_count
    for frame in range(len(time)):
        seconds = max(time[frame] - solver.time, 1e-6) if solver.started else math.inf
        look = not solver.started or math.floor(time[frame] * LOOKS_PER_SECOND + 1e-3) > math.floor(
            solver.time * LOOKS_PER_SECOND + 1e-3
        )
        solver.started, solver.time = 1, time[frame]
        if len(stances):
            for column in range(STANCE_SIZE):
                solver.stance[column] = stances[frame, column]
        elif solver.has_legs:
            copy_stance(solver, values[frame], presence[frame], solver.stance)
            stand(solver, solver.stance)
            solver.stance[HIPS + 2] -= crouch(solver, values[frame], solver.stance)
        set_goals(solver, values[frame], presence[frame])
        if math.isinf(seconds):
            place_bodies(solver.mechanism, 1, solver.mechanism.body_count)
        for side in range(2):
            if solver.limbs[side].present:
                steer(solver, solver.limbs[side], seconds, look)

        _predict(solver, seconds)
        rounds, done, safe = _FIRST_ROUNDS if math.isinf(seconds) else _ROUNDS, 0, False
        # Once out of rounds, we go back towards the last frame until nothing overlaps.
        while not safe and done < rounds + 6:
            place_bodies(solver.mechanism, 1, solver.mechanism.body_count)
            clear_tasks(solver.problem, 0, solver.variable_count)
            # A first frame finds its pose as if its parts could pass through each other, then parts them.
            overlap = add_avoidance(solver) if done >= rounds - _FIRST_ROUNDS // 2 else 0.0
            if done < rounds:
                if solver.floating and done >= rounds - _FIRST_ROUNDS // 2:
                    add_floor(solver)
                _add_tasks(solver, seconds, 0.0 if done < rounds - 6 else 3.0 ** float(done - rounds + 4))
                safe = _take_step(solver) and not math.isinf(seconds)
            elif overlap > _ALLOWED and overlap > solver.overlap + 1e-4:
                _retreat(solver, 0.5 if done < rounds + 5 else 1.0, math.isinf(seconds))
            else:
                safe, solver.overlap = True, overlap if solver.overlap > _ALLOWED else 0.0
            done += 1
        solver.overlap = 0.0 if done <= rounds else solver.overlap
        solver.rounds += done
        _finish(solver, seconds)
        for axis in range(3):
            out[frame, axis] = solver.root_pos[axis]
        for axis in range(4):
            out[frame, 3 + axis] = solver.root_wxyz[axis]
        for joint in range(joints):
            body = solver.mechanism.bodies[solver.joint_body[joint]]
            variable = solver.variables[body.variable]
            out[frame, 7 + joint] = body.multiplier * variable.previous + body.shift
            out[frame, 7 + joints + joint] = body.multiplier * variable.rate


@inner
def _predict(solver: Record, seconds: float) -> None:
    """Bound this frame's angles, and start from where the last rates lead. A joint outside its range comes back."""
    landing, ahead = 1 - math.exp(-seconds / _LANDING), 0.0 if math.isinf(seconds) else min(seconds, 0.04)
    for index in range(solver.variable_count):
        variable, angle = solver.variables[index], solver.mechanism.angles[index]
        behind, before = angle - variable.speed * seconds, angle + variable.speed * seconds
        least = angle + (variable.lower - angle) * landing if angle > variable.lower else variable.lower
        most = angle + (variable.upper - angle) * landing if angle < variable.upper else variable.upper
        variable.previous, variable.least, variable.most = (
            angle,
            clamp(least, behind, before),
            clamp(most, behind, before),
        )
        solver.mechanism.angles[index] = clamp(angle + variable.rate * ahead, variable.least, variable.most)


@inner
def _add_tasks(solver: Record, seconds: float, caution: float) -> None:
    problem, angles = solver.problem, solver.mechanism.angles
    if solver.torso > 0:
        add_orientation(solver, solver.torso, 0, quaternion(solver.goal_torso), solver.torso_weight, 0.2)
    if solver.head != solver.torso:
        add_orientation(solver, solver.head, solver.torso, quaternion(solver.goal_head), solver.head_weight, 0.2)
    for number in range(4):
        limb = solver.limbs[number]
        if not limb.present:
            continue
        # Far from its goal the linear model overshoots, the more so the further.
        damping = 0.3 * math.sqrt(add_aim(solver, limb))
        for place in range(limb.aiming_count):
            add_spring(problem, limb.aiming[place], 0.0, damping)
        if number >= 2:
            firmness = math.exp(8.0 * limb.planted * limb.planted) if solver.floating else 1 + 3 * limb.planted
            add_position(solver, limb.tip, vector(limb.goal_sole), 20 * firmness / solver.leg_length**2, 0.02)
            add_orientation(solver, limb.tip.body, 0, quaternion(limb.goal_foot), 0.7 * firmness, 0.1)
        elif limb.tip.body != limb.hinge_body:
            add_hand(solver, limb)
    for index in range(solver.variable_count):
        variable, angle = solver.variables[index], angles[index]
        add_spring(problem, index, variable.goal - angle, variable.spring)
        add_spring(problem, index, variable.previous - angle, _DRAG / seconds)
        add_spring(problem, index, 0.0, 1e-3 + caution)
        problem.least[index], problem.most[index] = max(variable.least - angle, -0.5), min(variable.most - angle, 0.5)


@inner
def _take_step(solver: Record) -> bool:
    """Returns whether the result needs no further look."""
    settled = solve(solver.problem, 0 * solver.variable_count, solver.variable_count)
    for index in range(solver.variable_count):
        solver.mechanism.angles[index] += solver.problem.step[index]
        settled = settled and abs(solver.problem.step[index]) < _SMALL_STEP
    return settled


@inner
def _retreat(solver: Record, share: float, to_rest: bool) -> None:
    for index in range(solver.variable_count):
        variable, angles = solver.variables[index], solver.mechanism.angles
        back = clamp(variable.rest if to_rest else variable.previous, variable.least, variable.most)
        angles[index] += share * (back - angles[index])


@inner
def _finish(solver: Record, seconds: float) -> None:
    mechanism = solver.mechanism
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        variable.rate = (mechanism.angles[index] - variable.previous) / seconds
        variable.previous = mechanism.angles[index]
    place_bodies(mechanism, 1, solver.base.body + 1)
    stage, base = quaternion(solver.stage_rotation), quaternion(mechanism.bodies[solver.base.body].rotation)
    put(solver.root_pos, add(vector(solver.stage_position), rotate(stage, place_of(mechanism, solver.base))))
    put_quaternion(solver.root_wxyz, compose(compose(stage, base), quaternion(solver.base_rotation)))
