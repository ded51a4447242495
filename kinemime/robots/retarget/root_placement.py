"""Where a robot's hips and feet go for the performer's pose, in the world."""

import math

from kinemime.common.geometry import (
    IDENTITY,
    Array,
    Quaternion,
    Vector,
    Y,
    add,
    compose,
    from_rotation_vector,
    from_y_and_z,
    inverse,
    put_vector_at,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    unrotate,
    vector,
    vector_at,
)
from kinemime.common.jit import inner
from kinemime.motion.channels import FOOT, FOOT_CONTACTS, HEADING, LEG, ROOT
from kinemime.motion.segment_rotations import foot_rotation, heading_rotation, leg_directions, pelvis_rotation
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.hinge_axes import knee_axis
from kinemime.robots.retarget.solver_records import FEET, HIPS, PITCH, PLANTED, ROLL, YAW, Record

# A standing leg stretches this far at most, which leaves the knee about 15 degrees: a straight one snaps.
_STRETCH = 0.992


@inner
def copy_stance(solver: Record, values: Array, presence: Array, stance: Array) -> float:
    """The performer's legs with the robot's lengths. Returns the hips' height at which the lower foot would stand."""
    heading = heading_rotation(values) if solver.floating else IDENTITY
    pelvis = compose(heading, pelvis_rotation(values))
    grounded = -math.inf
    for side in range(2):
        limb = solver.limbs[2 + side]
        foot = FEET[side]
        thigh, shin = leg_directions(values, side)
        ankle = rotate(pelvis, add(scaled(thigh, limb.lengths[0]), scaled(shin, limb.lengths[1])))
        ankle = add(ankle, rotate(pelvis, vector(limb.hip)) if solver.floating else vector(limb.hip))
        rotation = _foot(values, side, shin, presence[FOOT[side] + 1])
        left = rotate(rotation, Y)
        yaw = math.atan2(-left[0], left[1] + 0.5 * left[2] ** 4)
        roll, pitch, _ = rotation_vector(compose(inverse(from_rotation_vector((0.0, 0.0, yaw))), rotation))
        stance[foot + YAW] = yaw + (values[HEADING] if solver.floating else 0.0)
        stance[foot + ROLL], stance[foot + PITCH] = roll, pitch
        put_vector_at(stance, foot, add(ankle, rotate(foot_frame(stance, foot), vector(limb.sole))))
        stance[foot + PLANTED] = -ankle[2] - limb.sole[2]
        grounded = max(grounded, stance[foot + PLANTED])

    _widen(solver, stance)

    x, y, z = scaled(vector_at(values, ROOT), solver.leg_length)
    height = grounded + presence[ROOT + 2] * (z - solver.limbs[2].sole[2] - grounded)
    hips = (x, y, height) if solver.floating else vector(solver.rest_stage)
    put_vector_at(stance, HIPS, hips)
    for side in range(2):
        foot = FEET[side]
        told = presence[FOOT_CONTACTS + side] * presence[LEG[side]]
        put_vector_at(stance, foot, add(vector_at(stance, foot), hips))
        lift = ((grounded if solver.floating else hips[2]) - stance[foot + PLANTED]) / solver.leg_length
        low = 1 - smoothstep(lift, 0.03, 0.12)
        contact = smoothstep(values[FOOT_CONTACTS + side], 0.0, 1.0)
        # Hips that are anchored cannot come down, so in a squat the feet come up.
        stance[foot + PLANTED] = told * contact * (1.0 if solver.floating else low) + (1 - told) * low
    return grounded


@inner
def _widen(solver: Record, stance: Array) -> None:
    """A robot's feet are often wider than a person's: part them where they would stand on each other."""
    left, right = FEET
    facing = from_rotation_vector((0.0, 0.0, (stance[left + YAW] + stance[right + YAW]) / 2))
    ahead, apart, above = unrotate(facing, subtract(vector_at(stance, left), vector_at(stance, right)))
    sole_length, width, _ = vector(solver.limbs[2].sole_size)
    splay = (stance[left + YAW] - stance[right + YAW]) / 2
    width = width * math.cos(splay) + sole_length * _soft_size(math.sin(splay)) + 0.04 * solver.leg_length
    beside = 1 - smoothstep(abs(ahead) + abs(above), 0.7 * sole_length, 2 * sole_length + 1e-3)
    push = _soft_positive(width - apart, 0.1 * width) * beside * smoothstep(apart / width, -1.2, 0.0) / 2
    shift = rotate(facing, (0.0, push, 0.0))
    put_vector_at(stance, left, add(vector_at(stance, left), shift))
    put_vector_at(stance, right, subtract(vector_at(stance, right), shift))


@inner
def _foot(values: Array, side: int, shin: Vector, seen: float) -> Quaternion:
    """The foot in the heading's frame. Where it is unseen, or turned as no ankle turns, it is square to the shin."""
    square = compose(pelvis_rotation(values), from_y_and_z(knee_axis(values, side)[0], scaled(shin, -1.0)))
    roll, pitch, yaw = rotation_vector(compose(inverse(square), foot_rotation(values, side)))
    seen *= 1 - smoothstep(math.hypot(roll, yaw), 0.9, 2.0)
    return compose(square, from_rotation_vector((roll * seen, pitch * seen, yaw * seen)))


@inner
def stand(solver: Record, stance: Array) -> None:
    """Lay planted feet flat on the floor, keep the others above it, and lower the hips until the legs reach."""
    for side in range(2):
        limb = solver.limbs[2 + side]
        foot = FEET[side]
        loose = 1 - stance[foot + PLANTED]
        stance[foot + ROLL] *= loose
        stance[foot + PITCH] *= loose
        corner = _soft_size(math.sin(stance[foot + PITCH])) * limb.sole_size[0] / 2
        corner += _soft_size(math.sin(stance[foot + ROLL])) * limb.sole_size[1] / 2
        stance[foot + 2] = corner + loose * _soft_positive(stance[foot + 2] - corner, 0.03 * solver.leg_length)


@inner
def crouch(solver: Record, values: Array, stance: Array) -> float:
    """How far the hips must come down for both legs to reach their feet."""
    pelvis = compose(heading_rotation(values), pelvis_rotation(values))
    drop = 0.0
    for side in range(2):
        limb = solver.limbs[2 + side]
        foot = FEET[side]
        ankle = subtract(vector_at(stance, foot), rotate(foot_frame(stance, foot), vector(limb.sole)))
        x, y, z = subtract(add(vector_at(stance, HIPS), rotate(pelvis, vector(limb.hip))), ankle)
        reach = _STRETCH * (limb.lengths[0] + limb.lengths[1])
        needed = z - math.sqrt(max(reach * reach - x * x - y * y, 0.4 * reach * reach))
        drop += _soft_positive(needed * stance[foot + PLANTED] - drop, 0.003 * reach)
    return drop


@inner
def foot_frame(stance: Array, foot: int) -> Quaternion:
    tilt: Vector = (stance[foot + ROLL], stance[foot + PITCH], 0.0)
    return compose(from_rotation_vector((0.0, 0.0, stance[foot + YAW])), from_rotation_vector(tilt))


@inner
def _soft_size(value: float) -> float:
    return value * value / math.sqrt(value * value + 0.03**2)


@inner
def _soft_positive(value: float, softness: float) -> float:
    return (value + math.sqrt(value * value + softness * softness)) / 2
