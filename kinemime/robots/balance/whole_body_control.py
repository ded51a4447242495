"""From what the modules ask of the pelvis, the centre of mass and the feet, to leg accelerations and floor forces.

The floor's force and torque on the robot are linear in the base's six accelerations, so six conditions fix them.
"""

import numpy as np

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
from kinemime.robots.balance.stance_estimator import MOST_JOINTS, along, at_most, flat, on_support, pressure_point
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import (
    GRAVITY,
    Record,
    Records,
    Spatial,
    at_point,
    force_at,
    plus,
    power,
    put_spatial,
    spatial,
)

_GRIP = 0.6  # the friction that the robot counts on
_HIP_SHOVE = 0.01
_EMERGENCY = 0.04
_MOST_GIVE = 50.0  # rad/s²
_STEPPING_GIVE = 8.0  # rad/s²
_MOST_ROLL = 25.0  # rad/s²
_LEAST_LOAD = 0.35  # of the weight
_MOST_SHOVE = 0.4  # leg lengths
_RELENTING = 0.8

WORK = np.dtype(
    [
        ("normal", "f8", (MOST_JOINTS, MOST_JOINTS)),
        ("jacobian", "f8", (MOST_JOINTS, 6)),
        # For each leg: its joints' accelerations for a unit of each of the base's, then with none.
        ("legs", "f8", (14, MOST_JOINTS)),
        ("wrench", "f8", (7, 6)),  # the floor's, likewise
        ("conditions", "f8", (6, 7)),
        ("reduced", "f8", (6, 7)),
    ]
)


@inner
def stand(
    bodies: Records,
    frames: Records,
    inertia: Array,
    bias: Array,
    balance: Record,
    servos: Records,
    angles: Array,
    rates: Array,
    wanted: Array,
    borne: Array,
) -> bool:
    """Fill in `wanted` for the base and legs, and `borne` with `bias` less what the floor will bear.

    Returns whether the feet are short of what it takes.
    """
    stance = balance.stance
    feet = balance.feet
    pelvis = balance.pelvis.asked
    work = balance.work
    for side in range(2):
        for k in range(feet[side].count):
            wanted[BASE + feet[side].bodies[k]] = 0.0
    for row in range(len(bias)):
        borne[row] = bias[row]
    for row in range(6):
        work.wrench[6, row] = bias[row]
        for column in range(6):
            work.wrench[column, row] = inertia[row, column]
        for column in range(6, len(wanted)):
            work.wrench[6, row] += inertia[row, column] * wanted[column]
    for side in range(2):
        _add_leg(bodies, frames, inertia, feet[side], work, 7 * side, wanted)

    hips = vector(stance.hips)
    com = stance.com - stance.origin
    turning, rising = _acceleration(bodies, frames, stance.pelvis, hips, wanted)
    for axis in range(3):
        put_spatial(work.conditions[axis], ((X, Y, Z)[axis], ZERO))
        work.conditions[axis, 6] = pelvis[axis] - turning[axis]
    put_spatial(work.conditions[3], force_at(hips, Z))
    work.conditions[3, 6] = pelvis[3] - rising[2]
    lean = stance.com - stance.pivot
    _require(work, 4, (ZERO, (stance.com_height, 0.0, -lean.real)), 0.0)
    _require(work, 5, (ZERO, (0.0, stance.com_height, -lean.imag)), 0.0)
    torque, force = _settle(work, wanted)

    least = _LEAST_LOAD * GRAVITY * frames[0].mass
    if force[2] < least:
        _require(work, 3, (ZERO, Z), least)
        torque, force = _settle(work, wanted)

    # The feet cannot pull, and can only twist so hard. What they cannot give, the body goes without.
    load = force[2]
    pressure = (complex(-torque[1], torque[0]) + stance.floor * flat(force)) * (1 / load)
    _, share, on_left, on_right = on_support(stance, feet, stance.origin + pressure)
    point = ZERO
    for side in range(2):
        foot = feet[side]
        foot.share = 1 - share if side else share
        foot.pressure = (on_right if side else on_left) * foot.facing.conjugate()
        point = add(point, scaled(pressure_point(foot), foot.share))
    _require(work, 4, (X, cross(point, X)), 0.0)
    _require(work, 5, (Y, cross(point, Y)), 0.0)
    torque, force = _settle(work, wanted)
    # Holding the trunk with the feet at their edge shoves the whole body. Past a point, the trunk gives way instead.
    shove = flat(force) * (stance.com_height / load) - (com - flat(point))
    allowed = at_most(shove, _MOST_SHOVE * stance.leg)
    lacking = stance.pivot - stance.origin - flat(point)
    if stance.may_reel and feet[0].planted and feet[1].planted and abs(lacking) > _EMERGENCY * stance.leg:
        # The hip strategy: with the feet far short, the trunk swings towards the fall to push the body back.
        lacking *= 1 / abs(lacking)
        allowed -= lacking * max(along(allowed, lacking) + _HIP_SHOVE * stance.leg, 0.0)
    if abs(allowed - shove) > 1e-6 or force[2] < 0.8 * least:
        aim = at_most((com - flat(point) + allowed) * (1 / stance.com_height), _GRIP)
        _require(work, 0, (ZERO, X), aim.real * load)
        _require(work, 1, (ZERO, Y), aim.imag * load)
        _require(work, 3, (ZERO, Z), load)
        _settle(work, wanted)
        most = _MOST_GIVE if feet[0].planted and feet[1].planted else _STEPPING_GIVE
        gives = at_most(complex(wanted[0] + turning[0] - pelvis[0], wanted[1] + turning[1] - pelvis[1]), most)
        # Rolling the pelvis lifts a foot, so it gives less that way.
        rolls = along(gives, stance.facing)
        gives += stance.facing * (clamp(rolls, -_MOST_ROLL, _MOST_ROLL) - rolls)
        for axis in range(2):
            put_spatial(work.conditions[axis], ((X, Y)[axis], ZERO))
            work.conditions[axis, 6] = pelvis[axis] - turning[axis] + (gives.real, gives.imag)[axis]
        torque, force = _settle(work, wanted)
    apart = flat(subtract(pressure_point(feet[0]), pressure_point(feet[1])))
    by_soles = 0.5 * feet[0].half_length
    by_pair = min(share, 1 - share) * abs(apart)
    twist = dot(Z, subtract(torque, cross(point, force)))
    most = _GRIP * load * (by_soles + by_pair)
    if abs(twist) > most:
        twist = clamp(twist, -most, most)
        _require(work, 2, (Z, cross(point, Z)), twist)
        torque, force = _settle(work, wanted)
    put_vector(balance.pelvis.given, add(vector(wanted), turning))
    balance.pelvis.given[3] = at_point(spatial(wanted), hips)[2] + rising[2]
    stance.slipping = abs(flat(force)) > 1.01 * _GRIP * force[2]
    stance.true_pivot = stance.origin + com - flat(force) * (stance.com_height / max(force[2], load / 2))
    stance.bearing = stance.origin + flat(point) - stance.true_pivot

    sideways = apart * 1j * (twist * by_pair / (by_soles + by_pair) / (along(apart, apart) + 1e-9))
    for side in range(2):
        foot = feet[side]
        sign = 1 - 2 * side
        own = add(scaled(force, foot.share), (sign * sideways.real, sign * sideways.imag, 0.0))
        spin = (0.0, 0.0, foot.share * twist * by_soles / (by_soles + by_pair))
        wrench = plus(force_at(pressure_point(foot), own), (spin, ZERO), 1.0)
        body = foot.body
        while body:
            borne[BASE + body] -= power(spatial(frames[body].screw), wrench)
            body = bodies[body].parent
        for k in range(foot.count):
            total = work.legs[7 * side + 6, k]
            for column in range(6):
                total += work.legs[7 * side + column, k] * wanted[column]
            joint = foot.bodies[k] - 1
            wanted[BASE + 1 + joint] = total
            servos[joint].position = angles[joint]
            servos[joint].velocity = rates[joint]
            servos[joint].bears = foot.planted
    return abs(stance.true_pivot - stance.pivot) > 0.06 * stance.leg


@inner
def relent(bodies: Records, balance: Record, torque: Array) -> bool:
    """Ask less of the pelvis and a swinging foot if the legs lack the strength, or the soles the grip. Says if so."""
    feet = balance.feet
    too_much = balance.stance.slipping > 0
    for side in range(2):
        for k in range(feet[side].count):
            body = feet[side].bodies[k]
            too_much |= body <= feet[side].knee and abs(torque[body - 1]) > 0.998 * bodies[body].effort
    if too_much:
        put_vector(balance.pelvis.asked, scaled(vector(balance.pelvis.asked), _RELENTING))
        for side in range(2):
            for k in range(0 if feet[side].planted else 5):
                feet[side].acceleration[k] *= _RELENTING
    return too_much


@inner
def _acceleration(bodies: Records, frames: Records, body: int, point: Vector, wanted: Array) -> Spatial:
    """A body's turning acceleration and that of a point on it, from the joints' accelerations alone."""
    total = spatial(frames[body].drift)
    velocity = spatial(frames[body].velocity)
    while body:
        total = plus(total, spatial(frames[body].screw), wanted[BASE + body])
        body = bodies[body].parent
    return total[0], add(at_point(total, point), cross(velocity[0], at_point(velocity, point)))


@inner
def _add_leg(
    bodies: Records, frames: Records, inertia: Array, foot: Record, work: Record, first: int, wanted: Array
) -> None:
    """Solve for the leg that gives its foot the wanted acceleration, whatever the base does."""
    point = vector(foot.point)
    for k in range(foot.count):
        screw = spatial(frames[foot.bodies[k]].screw)
        # A leg that lacks a joint should rather turn its foot than move it.
        column = scaled(screw[0], 0.3), at_point(screw, point)
        put_spatial(work.jacobian[k], column)
        for other in range(k + 1):
            work.normal[k, other] = power(column, spatial(work.jacobian[other]))
        work.normal[k, k] += 1e-4
    cholesky_factorize(work.normal, foot.count)
    for case in range(7):
        if case < 6:
            axis = scaled((X, Y, Z)[case % 3], -1.0)
            missing = (axis, cross(axis, point)) if case < 3 else (ZERO, axis)
        else:
            missing = plus(spatial(foot.acceleration), _acceleration(bodies, frames, foot.body, point, wanted), -1.0)
        joints = work.legs[first + case]
        for k in range(foot.count):
            joints[k] = power(spatial(work.jacobian[k]), (scaled(missing[0], 0.3), missing[1]))
        cholesky_solve(work.normal, foot.count, joints)
        wrench = spatial(work.wrench[case])
        for k in range(foot.count):
            wrench = plus(wrench, spatial(inertia[BASE + foot.bodies[k]]), joints[k])
        put_spatial(work.wrench[case], wrench)


@inner
def _require(work: Record, row: int, weights: Spatial, value: float) -> None:
    """Make a condition of this weighted sum of the floor's torque and force."""
    for column in range(7):
        work.conditions[row, column] = power(weights, spatial(work.wrench[column]))
    work.conditions[row, 6] = value - work.conditions[row, 6]


@inner
def _settle(work: Record, wanted: Array) -> Spatial:
    """Solve the conditions for the base's accelerations, by Gauss-Jordan. Returns the floor's torque and force."""
    rows = work.reduced
    for row in range(6):
        for column in range(7):
            rows[row, column] = work.conditions[row, column]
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
    wrench = spatial(work.wrench[6])
    for row in range(6):
        wanted[row] = rows[row, 6] / rows[row, row]
        wrench = plus(wrench, spatial(work.wrench[row]), wanted[row])
    return wrench
