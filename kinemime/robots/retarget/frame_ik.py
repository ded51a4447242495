"""Retargeting frame after frame: set the goals, bound the angles, solve, and write the result."""

import math

from kinemime.common.geometry import Array, add, clamp_nan_to_low, compose, quaternion, rotate, vector
from kinemime.common.jit import inner, kernel
from kinemime.robots.retarget.branch_switching import LOOKS_PER_SECOND, best_start, rewind, steer
from kinemime.robots.retarget.gauss_newton import converge
from kinemime.robots.retarget.goals import set_goals, set_stage
from kinemime.robots.retarget.root_placement import copy_stance, crouch, stand
from kinemime.robots.retarget.solver_records import HIPS, STANCE_SIZE, Record
from kinemime.robots.robot.forward_kinematics import point_position, update_poses

_LANDING = 0.02  # a joint nears a limit no faster than would take it there in this many seconds
_SETTLING_FRAMES = 40
_SETTLING_STEP = 1 / 30
_STILL_SECONDS = 0.6
_STILL_RATE = 1.0


@kernel
def step_frames(
    holder: Array, time: Array, values: Array, presence: Array, stances: Array, angles: Array, out: Array
) -> None:
    """Fill each row of `out` with the root's position and `wxyz`, the joints' positions, and their rates.

    With no rows in `stances`, hips and feet are placed from each frame alone. `angles` receives the solver's variables.
    While polishing, it also brings the ones to keep near, and only the feet have a task.
    """
    solver = holder[0]
    frame = furthest = earliest = 0
    while frame < len(time):
        seconds = max(time[frame] - solver.time, 1e-6) if solver.started else math.inf
        look = math.floor(time[frame] * LOOKS_PER_SECOND + 1e-3) > math.floor(solver.time * LOOKS_PER_SECOND + 1e-3)
        if len(stances):
            for column in range(STANCE_SIZE):
                solver.stance[column] = stances[frame, column]
        elif solver.has_legs:
            copy_stance(solver, values[frame], presence[frame], solver.stance)
            stand(solver, solver.stance)
            solver.stance[HIPS + 2] -= crouch(solver, values[frame], solver.stance)
        set_stage(solver, values[frame])
        if solver.polishing:
            for index in range(solver.variable_count):
                variable = solver.variables[index]
                variable.rate = (angles[frame, index] - variable.goal) / seconds
                variable.goal = angles[frame, index]
                variable.spring = max(variable.stiffness, 1.0)
        else:
            set_goals(solver, values[frame], presence[frame])
            start = frame
            for side in range(2):
                limb = solver.limbs[side]
                was_away = limb.detour_left > 0
                if limb.present:
                    steer(solver, limb, seconds, (look and frame >= furthest) or not solver.started)
                if limb.detour_left > 0 and not was_away:
                    start = min(start, best_start(limb, side, time, values, earliest, frame))
                earliest = frame if was_away and not limb.detour_left > 0 else earliest
            if start < frame:
                # With the frames behind us at hand, a detour is taken again from where it costs least.
                rewind(solver, time, values, presence, angles, start, frame)
                frame, furthest = start + 1, frame + 1
                continue
        # A first frame is held for a while unseen, so that parts that press on each other have settled.
        repeats = 1 if solver.started or solver.polishing else _SETTLING_FRAMES
        held = not solver.polishing and _is_held(solver, values[frame], presence[frame], seconds) and solver.started
        for repeat in range(0 if held else repeats):
            _predict(solver, _SETTLING_STEP if repeat else seconds)
            converge(solver, _SETTLING_STEP if repeat else seconds)
            solver.started = 1
        _finish(solver, seconds, angles[frame], out[frame])
        solver.time = time[frame]
        frame += 1


@inner
def _is_held(solver: Record, values: Array, presence: Array, seconds: float) -> bool:
    """Whether nothing new has been asked, and little has moved, for a while. Solving on would only rock on contacts."""
    asked = solver.stage_position[2]
    moving = solver.limbs[0].detour_left > 0 or solver.limbs[1].detour_left > 0
    for channel in range(len(values)):
        asked += (values[channel] + math.pi * presence[channel]) / (1 + 0.1 * math.e * channel)
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        moving = moving or abs(variable.rate) > min(_STILL_RATE, variable.speed / 2)
        variable.previous = solver.chain.angles[index]
    changed = solver.started and (moving or abs(asked - solver.asked) > 1e-9)
    solver.asked = asked
    solver.still_seconds = 0.0 if changed else solver.still_seconds + seconds
    return solver.still_seconds > _STILL_SECONDS


@inner
def _predict(solver: Record, seconds: float) -> None:
    """Bound this frame's angles, and start from where the last rates lead. A joint outside its range comes back."""
    landing = 1 - math.exp(-seconds / _LANDING)
    ahead = 0.0 if math.isinf(seconds) else min(seconds, 0.04)
    for index in range(solver.variable_count):
        variable = solver.variables[index]
        angle = solver.chain.angles[index]
        behind = angle - variable.speed * seconds
        before = angle + variable.speed * seconds
        least = angle + (variable.lower - angle) * landing if angle > variable.lower else variable.lower
        most = angle + (variable.upper - angle) * landing if angle < variable.upper else variable.upper
        variable.blamed = 0
        variable.previous = angle
        variable.least = clamp_nan_to_low(least, behind, before)
        variable.most = clamp_nan_to_low(most, behind, before)
        solver.chain.angles[index] = clamp_nan_to_low(angle + variable.rate * ahead, variable.least, variable.most)


@inner
def _finish(solver: Record, seconds: float, angles: Array, out: Array) -> None:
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
    stage = quaternion(solver.stage_rotation)
    base = quaternion(chain.bodies[solver.base.body].rotation)
    out[0], out[1], out[2] = add(vector(solver.stage_position), rotate(stage, point_position(chain, solver.base)))
    out[3], out[4], out[5], out[6] = compose(compose(stage, base), quaternion(solver.base_rotation))
