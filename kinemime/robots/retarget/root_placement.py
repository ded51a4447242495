"""Placing a robot's hips and feet in the world for one frame of the performer's pose. The result is a stance."""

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
from kinemime.motion.contacts import LIFT_HEIGHTS
from kinemime.motion.segment_rotations import foot_rotation, heading_rotation, leg_directions, pelvis_rotation
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.hinge_axes import knee_axis
from kinemime.robots.retarget.solver_records import FEET, FIRST_LEG, HIPS, PITCH, PLANTED, ROLL, YAW, Solver

# A standing leg stretches this far at most, which leaves the knee about 15 degrees: a straight one snaps.
_MAX_EXTENSION = 0.992
_TIPPED = (0.7, 1.1)  # radians from flat
_ROLLING = (0.05, 0.35)  # radians with the heel up


@inner
def copy_stance(solver: Solver, values: Array, presence: Array, stance: Array) -> None:
    """Fill a stance from the performer's legs with the robot's lengths. Unseen hips stand on the lower foot."""
    heading = heading_rotation(values) if solver.is_floating else IDENTITY
    pelvis = compose(heading, pelvis_rotation(values))
    standing_height = -math.inf
    for side in range(2):
        leg = solver.limbs[FIRST_LEG + side]
        foot = FEET[side]
        thigh, shin = leg_directions(values, side)
        ankle = rotate(pelvis, add(scaled(thigh, leg.lengths[0]), scaled(shin, leg.lengths[1])))
        ankle = add(ankle, rotate(pelvis, vector(leg.hip)) if solver.is_floating else vector(leg.hip))
        rotation = _foot_in_heading_frame(values, side, shin, presence[FOOT[side] + 1])
        left = rotate(rotation, Y)
        yaw = math.atan2(-left[0], left[1] + 0.5 * left[2] ** 4)
        roll, pitch, _ = rotation_vector(compose(inverse(from_rotation_vector((0.0, 0.0, yaw))), rotation))
        stance[foot + YAW] = yaw + (values[HEADING] if solver.is_floating else 0.0)
        stance[foot + ROLL] = roll
        stance[foot + PITCH] = pitch
        put_vector_at(stance, foot, add(ankle, rotate(foot_frame(stance, foot), vector(leg.sole))))
        # Until the loop below, this column holds how far the sole is below the hips.
        stance[foot + PLANTED] = -ankle[2] - leg.sole[2]
        standing_height = max(standing_height, stance[foot + PLANTED])

    _separate_feet(solver, stance)

    x, y, z = scaled(vector_at(values, ROOT), solver.leg_length)
    height = standing_height + presence[ROOT + 2] * (z - solver.limbs[FIRST_LEG].sole[2] - standing_height)
    hips = (x, y, height) if solver.is_floating else vector(solver.rest_chain_position)
    put_vector_at(stance, HIPS, hips)
    for side in range(2):
        foot = FEET[side]
        known = presence[FOOT_CONTACTS + side] * presence[LEG[side]]
        put_vector_at(stance, foot, add(vector_at(stance, foot), hips))
        lift = ((standing_height if solver.is_floating else hips[2]) - stance[foot + PLANTED]) / solver.leg_length
        near_floor = 1 - smoothstep(lift, *LIFT_HEIGHTS)
        contact = smoothstep(values[FOOT_CONTACTS + side], 0.0, 1.0)
        # Hips that are anchored cannot come down, so in a squat the feet come up.
        bearing = known * contact * (1.0 if solver.is_floating else near_floor) + (1 - known) * near_floor
        # A foot on its heel, side or instep is not laid flat.
        stance[foot + PLANTED] = bearing * (
            1 - smoothstep(math.hypot(stance[foot + ROLL], stance[foot + PITCH]), *_TIPPED)
        )


@inner
def _separate_feet(solver: Solver, stance: Array) -> None:
    """A robot's feet are often wider than a person's: part them where they would stand on each other."""
    left, right = FEET
    facing = from_rotation_vector((0.0, 0.0, (stance[left + YAW] + stance[right + YAW]) / 2))
    ahead, apart, above = unrotate(facing, subtract(vector_at(stance, left), vector_at(stance, right)))
    sole_length, width, _ = vector(solver.limbs[FIRST_LEG].sole_size)
    splay = (stance[left + YAW] - stance[right + YAW]) / 2
    width = width * math.cos(splay) + sole_length * _smooth_abs(math.sin(splay)) + 0.04 * solver.leg_length
    beside = 1 - smoothstep(abs(ahead) + abs(above), 0.7 * sole_length, 2 * sole_length + 1e-3)
    push = _smooth_positive_part(width - apart, 0.1 * width) * beside * smoothstep(apart / width, -1.2, 0.0) / 2
    shift = rotate(facing, (0.0, push, 0.0))
    put_vector_at(stance, left, add(vector_at(stance, left), shift))
    put_vector_at(stance, right, subtract(vector_at(stance, right), shift))


@inner
def _foot_in_heading_frame(values: Array, side: int, shin: Vector, seen: float) -> Quaternion:
    """The foot in the heading's frame. Where it is unseen, or turned as no ankle turns, it is normal to the shin."""
    neutral = compose(pelvis_rotation(values), from_y_and_z(knee_axis(values, side)[0], scaled(shin, -1.0)))
    roll, pitch, yaw = rotation_vector(compose(inverse(neutral), foot_rotation(values, side)))
    seen *= 1 - smoothstep(math.hypot(roll, yaw), 0.9, 2.0)
    return compose(neutral, from_rotation_vector((roll * seen, pitch * seen, yaw * seen)))


@inner
def ground_feet(solver: Solver, stance: Array) -> None:
    """Lay planted feet flat on the floor, and keep the others above it."""
    for side in range(2):
        leg = solver.limbs[FIRST_LEG + side]
        foot = FEET[side]
        freedom = 1 - stance[foot + PLANTED]
        # A foot that rolls over its toe stays tipped. Laid flat, it would pull free hips down until it lifted.
        rolling = smoothstep(stance[foot + PITCH], *_ROLLING) if solver.is_floating else 0.0
        stance[foot + ROLL] *= freedom
        stance[foot + PITCH] *= max(freedom, rolling)
        min_height = _smooth_abs(math.sin(stance[foot + PITCH])) * leg.sole_size[0] / 2
        min_height += _smooth_abs(math.sin(stance[foot + ROLL])) * leg.sole_size[1] / 2
        stance[foot + 2] = min_height + freedom * _smooth_positive_part(
            stance[foot + 2] - min_height, 0.03 * solver.leg_length
        )


@inner
def hip_drop(solver: Solver, values: Array, stance: Array) -> float:
    """How far, in metres, the hips must come down for both legs to reach their feet."""
    pelvis = compose(heading_rotation(values), pelvis_rotation(values))
    drop = 0.0
    for side in range(2):
        leg = solver.limbs[FIRST_LEG + side]
        foot = FEET[side]
        ankle = subtract(vector_at(stance, foot), rotate(foot_frame(stance, foot), vector(leg.sole)))
        x, y, z = subtract(add(vector_at(stance, HIPS), rotate(pelvis, vector(leg.hip))), ankle)
        reach = _MAX_EXTENSION * (leg.lengths[0] + leg.lengths[1])
        needed = z - math.sqrt(max(reach * reach - x * x - y * y, 0.4 * reach * reach))
        drop += _smooth_positive_part(needed * stance[foot + PLANTED] - drop, 0.003 * reach)
    return drop


@inner
def foot_frame(stance: Array, foot: int) -> Quaternion:
    """The rotation in the world of the foot whose columns begin at `foot`."""
    tilt: Vector = (stance[foot + ROLL], stance[foot + PITCH], 0.0)
    return compose(from_rotation_vector((0.0, 0.0, stance[foot + YAW])), from_rotation_vector(tilt))


@inner
def root_rotation(root: Array) -> Quaternion:
    """The unit quaternion of a row of `Frames.roots`."""
    size = math.sqrt(root[3] ** 2 + root[4] ** 2 + root[5] ** 2 + root[6] ** 2)
    return root[3] / size, root[4] / size, root[5] / size, root[6] / size


@inner
def _smooth_abs(value: float) -> float:
    return value * value / math.sqrt(value * value + 0.03**2)


@inner
def _smooth_positive_part(value: float, softness: float) -> float:
    return (value + math.sqrt(value * value + softness * softness)) / 2
