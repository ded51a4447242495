"""The hip modules, which hold the pelvis's orientation in space, and the knee module, which holds its height."""

import math

import numpy as np

from kinemime.common.geometry import (
    IDENTITY,
    ZERO,
    Array,
    Indices,
    Quaternion,
    Vector,
    X,
    Y,
    Z,
    add,
    clamp,
    compose,
    dot,
    from_rotation_vector,
    inverse,
    put_vector,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    unrotate,
    vector,
)
from kinemime.common.jit import inner
from kinemime.motion.segment_rotations import heading_rotation
from kinemime.robots.balance.dec import hold_link, lever_about, modules_above_ankles
from kinemime.robots.balance.hip_strategy import mind_reeling, stop_reeling
from kinemime.robots.balance.stance_estimator import along, flat, on_support
from kinemime.robots.balance.stepping import STANDING, STEPPING_SQUAT, SWINGING
from kinemime.robots.dynamics.rigid_body import BASE, child_pose
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records, at_point, spatial

_RATE = 18.0  # rad/s
_FILTER_RATE = 16.0  # rad/s
_STRAIGHTEST, _STEPPING, _LOWEST = 0.975, 0.955, 0.5  # of a leg's length
_MOST_TILT = (0.15, 0.9)  # rad: roll and pitch
_MOST_TWIST = 0.5  # yaw from the feet
_MOST_ACCELERATION = (5.0, 6.0, 8.0, 2.5)  # roll, pitch, yaw, height
_FIRMEST = 3.5  # in g over a leg's length: asking for more would only make the feet slip
_RIGHTING = (0.4, 1.5)  # rad/s at which it comes upright, while the feet have no room to spare and while they have
_MOST_LOAD = 0.7
_NEAR_LIMIT = 0.08  # rad, s
_FORESIGHT = 0.25  # rad, s

PELVIS = np.dtype(
    [
        # Roll and pitch, yaw, and height over the floor.
        ("reference", "f8", 4),
        ("rate", "f8", 4),
        # Accelerations, turning in the world and upward: what the modules ask for, and what they last got.
        ("asked", "f8", 4),
        ("given", "f8", 4),
        ("freedom", "f8"),  # how much of the performer's squat, tilt and twist is followed, from 0 to 1
        ("lean", "f8"),  # likewise for the trunk's lean, as far as the waist and hips can carry it
        ("held_back", "i8"),
    ]
)


def describe_hips() -> Records:
    """The hips' modules for roll, pitch and yaw, and the knees'. The two legs' joints share one."""
    modules = modules_above_ankles(4, 0.05, 0.2)
    modules["stiffness"] = _RATE**2
    modules["damping"] = 2 * _RATE
    modules["contact"][2] = 0.0  # soles that slip round would wind it up
    return modules


@inner
def hold_pelvis(
    bodies: Records,
    frames: Records,
    angles: Array,
    rates: Array,
    balance: Record,
    values: Array,
    root_wxyz: Array,
    goal: Array,
    hold: Record,
) -> None:
    """Set the pelvis's `asked`. `values`, `root_wxyz` and `goal` are the plan. `hold` gets what is passed up."""
    stance = balance.stance
    feet = balance.feet
    wish = balance.wish
    gait = balance.gait
    pelvis = balance.pelvis
    out = pelvis.asked
    period = stance.period
    frame = frames[stance.pelvis]
    _mind_limits(bodies, angles, rates, feet, pelvis, period)
    planned = quaternion(stance.wxyz)
    body = stance.pelvis
    while body:
        planned = compose(child_pose(bodies[body], ZERO, IDENTITY, goal[body - 1])[1], planned)
        body = bodies[body].parent
    roll, pitch, twist = rotation_vector(
        compose(inverse(heading_rotation(values)), compose(quaternion(root_wxyz), planned))
    )
    freedom = pelvis.freedom
    twist = clamp(wish.yaw + twist - stance.yaw, -_MOST_TWIST, _MOST_TWIST) * (
        freedom if gait.phase == STANDING else 0.3
    )
    highest = _highest(stance, feet, gait, frame) - stance.floor
    upright = stance.leg * _STRAIGHTEST + feet[0].ankle[2]
    deepest = 1 - _LOWEST if gait.phase == STANDING else STEPPING_SQUAT
    squat = min(upright - wish.height, deepest * stance.leg) * freedom
    goals = (
        clamp(roll, -_MOST_TILT[0], _MOST_TILT[0]) * freedom,
        clamp(pitch, -_MOST_TILT[1] / 3, _MOST_TILT[1]) * freedom,
        stance.yaw + twist,
        min(
            upright - squat,
            highest - (_STRAIGHTEST - _STEPPING) * stance.leg * (gait.phase != STANDING or gait.time < 0.3),
        ),
    )
    forgone = max(upright - wish.height, 0.0) - max(squat, 0.0)
    pelvis.held_back = (
        pelvis.lean < 0.8 or forgone > 0.06 * stance.leg or math.hypot(goals[0] - roll, goals[1] - pitch) > 0.15
    )
    for axis in range(4):
        most = _MOST_ACCELERATION[axis]
        short = goals[axis] - pelvis.reference[axis]
        speed = math.copysign(min(abs(short) * _FILTER_RATE / 2, math.sqrt(most * abs(short))), short)
        out[axis] = clamp(2 * _FILTER_RATE * (speed - pelvis.rate[axis]), -most, most)
        pelvis.rate[axis] += out[axis] * period
        pelvis.reference[axis] += pelvis.rate[axis] * period

    heading = from_rotation_vector((0.0, 0.0, pelvis.reference[2]))
    wanted = compose(heading, from_rotation_vector((pelvis.reference[0], pelvis.reference[1], 0.0)))
    askew = unrotate(
        heading, rotation_vector(compose(wanted, inverse(compose(quaternion(frame.wxyz), quaternion(stance.wxyz)))))
    )
    _hold(bodies, frames, angles, rates, balance, heading, askew, highest)
    put_vector(out, rotate(heading, vector(out)))
    put_vector(hold.off, rotate(heading, (pelvis.reference[0] - roll, pelvis.reference[1] - pitch, 0.0)))
    put_vector(hold.shaken, vector(stance.shaken))


@inner
def _hold(
    bodies: Records,
    frames: Records,
    angles: Array,
    rates: Array,
    balance: Record,
    heading: Quaternion,
    askew: Vector,
    highest: float,
) -> None:
    """Add the modules' accelerations, in the heading's frame. `askew` is the turn to the pelvis's reference."""
    stance = balance.stance
    feet = balance.feet
    gait = balance.gait
    pelvis = balance.pelvis
    velocity = spatial(frames[stance.pelvis].velocity)
    (moment, inertia) = _carried(frames, stance, feet)
    if gait.recovering and (gait.phase != STANDING or gait.time < 0.5):
        stop_reeling(frames[0], stance)
    else:
        roll_rate, pitch_rate, _ = unrotate(heading, velocity[0])
        tilt = complex(pelvis.reference[1] - askew[1], askew[0] - pelvis.reference[0])
        spin = complex(pitch_rate - pelvis.rate[1], pelvis.rate[0] - roll_rate)
        mind_reeling(bodies, angles, rates, stance, feet, tilt, spin, inertia / frames[0].mass)
    # Coming upright again throws the body on, so it waits for the feet.
    short = gait.phase == SWINGING or abs(on_support(stance, feet, stance.pivot)[0] - stance.pivot) > 0.01 * stance.leg
    most = 2 * _RIGHTING[0 if short else 1] / _RATE
    firmest = _FIRMEST * GRAVITY / stance.leg
    height = stance.hips[2] - stance.floor
    rising = stance.velocity[2] + at_point(velocity, vector(stance.hips))[2]
    for axis in range(4):
        if axis < 3:
            about = rotate(heading, (X, Y, Z)[axis])
            below = 0.0
            for side in range(2):
                below += feet[side].share * dot(about, vector(frames[bodies[feet[side].knee].parent].velocity))
            error = clamp(-askew[axis], -most, most)
            rate = dot(about, velocity[0])
            lever = lever_about(about, moment, inertia)
            given = dot(about, vector(pelvis.given))
        else:
            below = -along(stance.support_tilting, stance.com - stance.middle)
            error = height - pelvis.reference[3]
            rate = rising
            lever = Z
            given = pelvis.given[3]
        module = balance.hips[axis]
        shaken = vector(stance.shaken)
        held = hold_link(module, error, rate, pelvis.rate[axis], below, lever, shaken, given, stance.period)
        pelvis.asked[axis] += clamp(held, -firmest, firmest)
    # Whatever else, the knees stay bent and the feet stay loaded.
    bending = _RATE * (_RATE * (highest + 0.015 * stance.leg - height) - 2 * rising)
    pelvis.asked[3] = clamp(min(pelvis.asked[3], bending), -4.0, 8.0)


@inner
def _carried(frames: Records, stance: Record, feet: Records) -> tuple[Vector, float]:
    """What the waist passes down: the mass above the legs times its offset from the hips, and its inertia there."""
    mass = frames[0].mass
    moment = vector(frames[0].moment)
    inertia = frames[0].inertia[0] + frames[0].inertia[1]
    for side in range(2):
        leg = frames[feet[side].bodies[0]]
        mass = mass - leg.mass
        moment = subtract(moment, vector(leg.moment))
        inertia -= leg.inertia[0] + leg.inertia[1]
    hips = vector(stance.hips)
    return subtract(moment, scaled(hips, mass)), inertia / 2 + hips[2] * (mass * hips[2] - 2 * moment[2])


@inner
def mind_strength(bodies: Records, carrying: Indices, borne: Array, stance: Record, pelvis: Record) -> float:
    """Lean less while just holding the pose takes most of a joint's strength. Returns the share of the lean to take."""
    load = 0.0
    for body in carrying:
        load = max(load, abs(borne[BASE + body]) / bodies[body].effort)
    pelvis.lean = clamp(pelvis.lean + clamp((_MOST_LOAD - load) * 15, -3.0, 1.0) * stance.period, 0.0, 1.0)
    return pelvis.lean


@inner
def _mind_limits(bodies: Records, angles: Array, rates: Array, feet: Records, pelvis: Record, period: float) -> None:
    """Follow the performer less while a standing leg is near the end of a joint's range."""
    room = math.inf
    for side in range(2):
        for k in range(feet[side].count if feet[side].planted else 0):
            body = feet[side].bodies[k]
            if body != feet[side].knee or abs(angles[body - 1] - feet[side].knee_rest) > 0.8:
                coming = angles[body - 1] + _FORESIGHT * rates[body - 1]
                room = min(room, bodies[body].upper - coming, coming - bodies[body].lower)
    pelvis.freedom = clamp(pelvis.freedom + clamp((room - _NEAR_LIMIT) * 20, -5.0, 1.0) * period, 0.0, 1.0)


@inner
def _highest(stance: Record, feet: Records, gait: Record, frame: Record) -> float:
    """The highest that the hips can be, from the base link, with both feet on the floor where they are going."""
    highest = math.inf
    turn = compose(quaternion(frame.wxyz), quaternion(stance.wxyz))
    for side in range(2):
        foot = feet[side]
        hip = rotate(turn, vector(foot.hip))
        ankle = subtract(add(vector(foot.point), rotate(quaternion(foot.turn), vector(foot.ankle))), hip)
        on_floor = stance.floor + along(stance.slope, foot.place - stance.com) + foot.ankle[2] - hip[2]
        ankle = ankle[0], ankle[1], min(ankle[2], on_floor)
        away = flat(ankle) - flat(vector(stance.hips))
        if gait.phase == SWINGING and not foot.planted:
            ankle = ankle[0], ankle[1], stance.floor + foot.ankle[2] - hip[2]
            away += gait.landing - foot.place - stance.com_rate * max(gait.duration - gait.time, 0.0)
        # Look a moment ahead, since a leg that is left behind straightens fast.
        distance = max(abs(away), abs(away - stance.com_rate * 0.12 * foot.planted))
        reach = _STRAIGHTEST * (foot.thigh + foot.shin)
        highest = min(highest, ankle[2] + math.sqrt(max(reach**2 - distance**2, 0.5 * reach**2)))
    return highest
