"""Whole-body control: from the demands on the pelvis, the CoM and the feet to leg accelerations and ground reactions.

The ground reaction wrench is affine in the base's six accelerations, so six linear constraints fix them. The first
three start as the pelvis's angular acceleration, the fourth as its upward one, and the last two as the desired CMP.
Each contact limit that the solution breaks replaces one of them, and the system is solved again.
"""

from kinemime.common.cholesky import cholesky_factorize, cholesky_solve
from kinemime.common.geometry import (
    ZERO,
    Array,
    Vector,
    X,
    Y,
    Z,
    add,
    clamp,
    cross,
    dot,
    put_vector,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import Balance, Foot, Stance, WholeBodyProblem
from kinemime.robots.balance.planar import limit_length, planar, planar_dot
from kinemime.robots.balance.support_polygon import cop_position, project_onto_support
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.dynamics.rigid_body import BASE, Model
from kinemime.robots.dynamics.spatial import GRAVITY, Spatial, at_point, force_at, plus, power, put_spatial, spatial

_FRICTION = 0.6  # the coefficient that is assumed
_MIN_LOAD = 0.35  # of the weight
# Leg lengths.
_MAX_CMP_OFFSET = 0.4  # from the CoP
_HIP_STRATEGY_OFFSET = 0.01  # the same, at the least, against a fall
_HIP_STRATEGY_THRESHOLD = 0.04  # of the desired CMP beyond the CoP
# rad/s²: how far the pelvis may depart from its desired acceleration.
_MAX_YIELD = 50.0
_MAX_YIELD_IN_SWING = 8.0
_MAX_ROLL_YIELD = 25.0
_ROTATION_WEIGHT = 0.3  # m: a leg that lacks a joint should rather turn its foot than move it
_DERATING = 0.8
_KNEE_RELIEF = 0.6  # m/s² of the hips' upward acceleration, which is what loads a knee


@inner
def solve_whole_body(
    model: Model, balance: Balance, servos: Records[Servo], acceleration: Array, net_bias: Array
) -> bool:
    """Fill in `acceleration` for the base and legs, and `net_bias` with the bias less what the floor will bear.

    Returns whether the feet fall well short of the desired CMP.
    """
    stance = balance.stance
    feet = balance.feet
    pelvis = balance.pelvis
    problem = balance.problem
    hips = vector(stance.hips)
    _linearize(model, feet, problem, acceleration)
    angular_drift, linear_drift = _acceleration_on_still_base(model, stance.pelvis, hips, acceleration)

    for axis in range(3):
        _constrain_base(problem, axis, ((X, Y, Z)[axis], ZERO), pelvis.desired_acceleration[axis] - angular_drift[axis])
    _constrain_base(problem, 3, force_at(hips, Z), pelvis.desired_acceleration[3] - linear_drift[2])
    lean = stance.com - stance.desired_cmp
    _constrain_wrench(problem, 4, (ZERO, (stance.com_height, 0.0, -lean.real)), 0.0)
    _constrain_wrench(problem, 5, (ZERO, (0.0, stance.com_height, -lean.imag)), 0.0)
    wrench = _solve(problem, acceleration)

    # The feet cannot pull, so they stay loaded and the CoP stays on the soles.
    min_load = _MIN_LOAD * GRAVITY * model.frames[0].mass
    if wrench[1][2] < min_load:
        _constrain_wrench(problem, 3, (ZERO, Z), min_load)
        wrench = _solve(problem, acceleration)
    load = wrench[1][2]
    cop = _place_cop(stance, feet, wrench)
    _constrain_wrench(problem, 4, (X, cross(cop, X)), 0.0)
    _constrain_wrench(problem, 5, (Y, cross(cop, Y)), 0.0)
    torque, force = _solve(problem, acceleration)

    # Holding the trunk with the CoP at the feet's edge shoves the whole body. Past a point, the trunk yields instead.
    com = stance.com - stance.origin
    cmp_offset = planar(force) * (stance.com_height / load) - (com - planar(cop))
    allowed = _allowed_cmp_offset(stance, feet, cop, cmp_offset)
    if abs(allowed - cmp_offset) > 1e-6 or force[2] < 0.8 * min_load:
        direction = limit_length((com - planar(cop) + allowed) * (1 / stance.com_height), _FRICTION)
        torque, force = _yield_trunk(balance, direction, load, angular_drift, acceleration)

    # Friction bounds the twist: that of each sole, and that of the couple between the two.
    apart = planar(subtract(cop_position(feet[0]), cop_position(feet[1])))
    sole_lever = 0.5 * feet[0].half_length
    couple_lever = min(feet[0].load_share, feet[1].load_share) * abs(apart)
    lever = sole_lever + couple_lever
    twist = dot(Z, subtract(torque, cross(cop, force)))
    max_twist = _FRICTION * load * lever
    if abs(twist) > max_twist:
        twist = clamp(twist, -max_twist, max_twist)
        _constrain_wrench(problem, 2, (Z, cross(cop, Z)), twist)
        torque, force = _solve(problem, acceleration)

    put_vector(pelvis.last_acceleration, add(vector(acceleration), angular_drift))
    pelvis.last_acceleration[3] = at_point(spatial(acceleration), hips)[2] + linear_drift[2]
    stance.is_slipping = abs(planar(force)) > 1.01 * _FRICTION * force[2]
    stance.cmp = stance.origin + com - planar(force) * (stance.com_height / max(force[2], load / 2))
    stance.cop_offset = stance.origin + planar(cop) - stance.cmp

    for row in range(len(net_bias)):
        net_bias[row] = model.bias[row]
    couple = apart * 1j * (twist * couple_lever / lever / (planar_dot(apart, apart) + 1e-9))
    for side in range(2):
        foot = feet[side]
        sign = 1 - 2 * side
        foot_force = add(scaled(force, foot.load_share), (sign * couple.real, sign * couple.imag, 0.0))
        foot_twist = (0.0, 0.0, foot.load_share * twist * sole_lever / lever)
        _subtract_contact(
            model, foot, plus(force_at(cop_position(foot), foot_force), (foot_twist, ZERO), 1.0), net_bias
        )
        _apply_to_leg(foot, problem.leg_accelerations[side], servos, acceleration)
    return abs(stance.cmp - stance.desired_cmp) > 0.06 * stance.leg_length


@inner
def derate_demands(bodies: Records[Body], balance: Balance, servos: Records[Servo]) -> bool:
    """Ask less of the pelvis and a swing foot if a hip or knee saturates, or the soles slip. Returns whether it did."""
    feet = balance.feet
    is_too_much = balance.stance.is_slipping
    for side in range(2):
        for k in range(feet[side].joint_count):
            body = feet[side].bodies[k]
            if body <= feet[side].knee and abs(servos[body - 1].torque) > 0.998 * bodies[body].effort:
                is_too_much = True
                if body == feet[side].knee and feet[side].in_contact:
                    balance.pelvis.desired_acceleration[3] -= _KNEE_RELIEF
    if is_too_much:
        desired = balance.pelvis.desired_acceleration
        put_vector(desired, scaled(vector(desired), _DERATING))
        for side in range(2):
            if not feet[side].in_contact:
                for axis in range(5):  # all but the upward one
                    feet[side].acceleration[axis] *= _DERATING
    return is_too_much


@inner
def _place_cop(stance: Stance, feet: Records[Foot], wrench: Spatial) -> Vector:
    """Share the load between the feet, as near to this wrench's CoP as they can. Returns their CoP together."""
    torque, force = wrench
    unconstrained = (complex(-torque[1], torque[0]) + stance.floor * planar(force)) * (1 / force[2])
    support = project_onto_support(stance, feet, stance.origin + unconstrained)
    cop = ZERO
    for side in range(2):
        foot = feet[side]
        foot.load_share = 1 - support.left_share if side else support.left_share
        foot.cop = (support.on_right if side else support.on_left) * foot.facing.conjugate()
        cop = add(cop, scaled(cop_position(foot), foot.load_share))
    return cop


@inner
def _allowed_cmp_offset(stance: Stance, feet: Records[Foot], cop: Vector, offset: complex) -> complex:
    """`offset` is the CoP less the CMP."""
    allowed = limit_length(offset, _MAX_CMP_OFFSET * stance.leg_length)
    shortfall = stance.desired_cmp - stance.origin - planar(cop)
    can_use_hips = stance.allows_hip_strategy and feet[0].in_contact and feet[1].in_contact
    if can_use_hips and abs(shortfall) > _HIP_STRATEGY_THRESHOLD * stance.leg_length:
        # The hip strategy: with the feet far short, the trunk swings towards the fall to push the body back.
        direction = shortfall * (1 / abs(shortfall))
        allowed -= direction * max(planar_dot(allowed, direction) + _HIP_STRATEGY_OFFSET * stance.leg_length, 0.0)
    return allowed


@inner
def _yield_trunk(balance: Balance, direction: complex, load: float, drift: Vector, acceleration: Array) -> Spatial:
    """Let the pelvis roll and pitch, within limits, so that the force has this load and slope. Returns the wrench."""
    problem = balance.problem
    facing = balance.stance.facing
    desired = balance.pelvis.desired_acceleration
    _constrain_wrench(problem, 0, (ZERO, X), direction.real * load)
    _constrain_wrench(problem, 1, (ZERO, Y), direction.imag * load)
    _constrain_wrench(problem, 3, (ZERO, Z), load)
    _solve(problem, acceleration)
    limit = _MAX_YIELD if balance.feet[0].in_contact and balance.feet[1].in_contact else _MAX_YIELD_IN_SWING
    departure = complex(acceleration[0] + drift[0] - desired[0], acceleration[1] + drift[1] - desired[1])
    departure = limit_length(departure, limit)
    # Rolling the pelvis lifts a foot, so it yields less that way.
    roll = planar_dot(departure, facing)
    departure += facing * (clamp(roll, -_MAX_ROLL_YIELD, _MAX_ROLL_YIELD) - roll)
    _constrain_base(problem, 0, (X, ZERO), desired[0] - drift[0] + departure.real)
    _constrain_base(problem, 1, (Y, ZERO), desired[1] - drift[1] + departure.imag)
    return _solve(problem, acceleration)


@inner
def _subtract_contact(model: Model, foot: Foot, wrench: Spatial, net_bias: Array) -> None:
    bodies, frames, _, _ = model
    body = foot.body
    while body:
        net_bias[BASE + body] -= power(spatial(frames[body].screw), wrench)
        body = bodies[body].parent


@inner
def _apply_to_leg(foot: Foot, affine: Array, servos: Records[Servo], acceleration: Array) -> None:
    """Set the leg's accelerations from the base's. Its trajectories follow the measured state, so PD adds nothing."""
    for k in range(foot.joint_count):
        total = affine[6, k]
        for column in range(6):
            total += affine[column, k] * acceleration[column]
        acceleration[BASE + foot.bodies[k]] = total
        servo = servos[foot.bodies[k] - 1]
        servo.position = servo.angle
        servo.velocity = servo.rate
        servo.in_stance = foot.in_contact


@inner
def _acceleration_on_still_base(model: Model, body: int, point: Vector, acceleration: Array) -> Spatial:
    """A body's angular acceleration and the linear one of a point on it, from the joints' accelerations alone."""
    bodies, frames, _, _ = model
    total = spatial(frames[body].drift)
    velocity = spatial(frames[body].velocity)
    while body:
        total = plus(total, spatial(frames[body].screw), acceleration[BASE + body])
        body = bodies[body].parent
    return total[0], add(at_point(total, point), cross(velocity[0], at_point(velocity, point)))


@inner
def _linearize(model: Model, feet: Records[Foot], problem: WholeBodyProblem, acceleration: Array) -> None:
    """Express the legs' accelerations and the ground reaction in the base's acceleration, given the upper body's."""
    _, _, inertia, bias = model
    for side in range(2):
        for k in range(feet[side].joint_count):
            acceleration[BASE + feet[side].bodies[k]] = 0.0
    for row in range(6):
        problem.wrench[6, row] = bias[row]
        for column in range(6):
            problem.wrench[column, row] = inertia[row, column]
        for column in range(6, len(acceleration)):
            problem.wrench[6, row] += inertia[row, column] * acceleration[column]
    for side in range(2):
        _add_leg(model, feet[side], problem, side, acceleration)


@inner
def _add_leg(model: Model, foot: Foot, problem: WholeBodyProblem, side: int, acceleration: Array) -> None:
    """Solve by damped least squares for the leg that gives its foot its acceleration, whatever the base does."""
    _, frames, inertia, _ = model
    position = vector(foot.position)
    for k in range(foot.joint_count):
        screw = spatial(frames[foot.bodies[k]].screw)
        column = scaled(screw[0], _ROTATION_WEIGHT), at_point(screw, position)
        put_spatial(problem.jacobian[k], column)
        for other in range(k + 1):
            problem.normal[k, other] = power(column, spatial(problem.jacobian[other]))
        problem.normal[k, k] += 1e-4
    cholesky_factorize(problem.normal, foot.joint_count)
    for term in range(7):
        if term < 6:
            axis = scaled((X, Y, Z)[term % 3], -1.0)
            needed = (axis, cross(axis, position)) if term < 3 else (ZERO, axis)
        else:
            drift = _acceleration_on_still_base(model, foot.body, position, acceleration)
            needed = plus(spatial(foot.acceleration), drift, -1.0)
        joints = problem.leg_accelerations[side, term]
        for k in range(foot.joint_count):
            joints[k] = power(spatial(problem.jacobian[k]), (scaled(needed[0], _ROTATION_WEIGHT), needed[1]))
        cholesky_solve(problem.normal, foot.joint_count, joints)
        wrench = spatial(problem.wrench[term])
        for k in range(foot.joint_count):
            wrench = plus(wrench, spatial(inertia[BASE + foot.bodies[k]]), joints[k])
        put_spatial(problem.wrench[term], wrench)


@inner
def _constrain_base(problem: WholeBodyProblem, row: int, weights: Spatial, value: float) -> None:
    """Require this weighted sum of the base's angular and linear acceleration."""
    put_spatial(problem.constraints[row], weights)
    problem.constraints[row, 6] = value


@inner
def _constrain_wrench(problem: WholeBodyProblem, row: int, weights: Spatial, value: float) -> None:
    """Require this weighted sum of the ground reaction's torque and force."""
    for column in range(7):
        problem.constraints[row, column] = power(weights, spatial(problem.wrench[column]))
    problem.constraints[row, 6] = value - problem.constraints[row, 6]


@inner
def _solve(problem: WholeBodyProblem, acceleration: Array) -> Spatial:
    """Solve for the base's accelerations by Gauss-Jordan elimination. Returns the ground reaction wrench."""
    rows = problem.eliminated
    for row in range(6):
        for column in range(7):
            rows[row, column] = problem.constraints[row, column]
    for pivot in range(6):
        best = pivot
        for row in range(pivot + 1, 6):
            best = row if abs(rows[row, pivot]) > abs(rows[best, pivot]) else best
        for column in range(pivot, 7):
            rows[pivot, column], rows[best, column] = rows[best, column], rows[pivot, column]
        for row in range(6):
            factor = 0.0 if row == pivot else rows[row, pivot] / rows[pivot, pivot]
            for column in range(pivot, 7):
                rows[row, column] -= factor * rows[pivot, column]
    wrench = spatial(problem.wrench[6])
    for row in range(6):
        acceleration[row] = rows[row, 6] / rows[row, row]
        wrench = plus(wrench, spatial(problem.wrench[row]), acceleration[row])
    return wrench
