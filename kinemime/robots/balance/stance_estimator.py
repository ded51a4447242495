"""The feet and the body above them, as the robot's own sensors show them.

Points on the floor are complex numbers, x + iy, so that multiplying by a unit number turns them. They are in the
frame that the robot reckons from its own steps, which has the world's axes.
"""

import math

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
    Quaternion,
    Vector,
    X,
    Z,
    add,
    clamp,
    compose,
    cross,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    scaled,
    subtract,
    unwrap_angle,
    vector,
)
from kinemime.common.jit import inner
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records, at_point, put_spatial, spatial

MOST_JOINTS = 8
_USABLE_SOLE = 0.975
_TRUST_IN_LEGS = 15.0  # 1/s: slower changes of speed are read from the legs, faster ones from the accelerometer
_FLOOR_MEMORY = 0.1  # s

FOOT = np.dtype(
    [
        ("body", "i8"),
        ("count", "i8"),
        ("bodies", "i8", MOST_JOINTS),  # the leg's, from the hip down
        ("centre", "f8", 3),  # the sole's frame in the foot
        ("wxyz", "f8", 4),
        ("half_length", "f8"),
        ("half_width", "f8"),
        ("ankle", "f8", 3),  # from the sole's centre
        ("lever", "f8"),  # the furthest ahead of the ankle that it can bear the whole weight
        ("hip", "f8", 3),  # from the middle of the hips
        ("thigh", "f8"),
        ("shin", "f8"),
        ("knee", "i8"),  # its body
        ("knee_rest", "f8"),
        # Sensed.
        ("point", "f8", 3),  # the sole's centre, from the base link
        ("turn", "f8", 4),
        ("velocity", "f8", 6),  # its turning rate, and its centre's velocity over the floor
        ("place", "c16"),
        ("yaw", "f8"),  # not wrapped
        ("facing", "c16"),
        # Decided.
        ("planted", "i8"),
        ("share", "f8"),  # of the weight
        ("pressure", "c16"),  # where on the sole the weight bears, in the sole's frame
        ("acceleration", "f8", 6),
    ]
)
STANCE = np.dtype(
    [
        ("period", "f8"),
        ("pelvis", "i8"),  # its body, and its frame there
        ("centre", "f8", 3),
        ("wxyz", "f8", 4),
        ("leg", "f8"),  # length
        ("anchored", "i8"),  # whether it is reckoned from where its feet were, and not from its speed
        # Sensed.
        ("origin", "c16"),  # the base link
        ("velocity", "f8", 3),
        ("hips", "f8", 3),  # their middle, from the base link
        ("com", "c16"),  # the centre of mass
        ("com_rate", "c16"),
        ("com_height", "f8"),
        ("rate", "f8"),  # at which a pendulum of that height falls, 1/s
        ("middle", "c16"),  # between the feet
        ("yaw", "f8"),  # of the feet together
        ("facing", "c16"),
        ("floor", "f8"),  # its height under the centre of mass, from the base link
        ("slope", "c16"),  # its gradient
        ("support_tilting", "c16"),  # how fast the support's normal leans, rad/s
        ("support_acceleration", "f8", 3),
        ("shaken", "f8", 3),  # the same, but nothing while its own steps would pass for it
        ("acceleration", "c16"),  # the base link's
        # Estimated by the ankle modules: where the robot would have to stand to come to rest.
        ("capture_point", "c16"),
        ("contact", "c16"),  # how much of that is due to a steady force, such as a load
        ("unexplained", "c16"),  # the same as it is sensed, before the estimators
        ("owed", "c16"),  # and how much to a reeling trunk that has yet to be stopped
        ("may_reel", "i8"),
        ("told_rate", "c16"),  # the centre of mass's, as the modules last heard it
        # Decided: the point on the floor from which the floor's force should aim at the centre of mass, and did.
        ("pivot", "c16"),
        ("true_pivot", "c16"),
        # How far the weight bears from there in the long run, which is what the hips and waist are holding up unseen.
        ("burden", "c16"),
        ("bearing", "c16"),  # the same in this period
        ("slipping", "i8"),  # whether that takes more friction than it counts on
    ]
)


def describe_stance(mechanism: Mechanism, period: float) -> tuple[Records, Records]:
    robot = mechanism.robot
    anatomy = mechanism.robot.anatomy
    feet = np.zeros(2, FOOT)
    stance = np.zeros(1, STANCE)
    poses = robot.link_poses(robot.rest, *robot.rest_root)
    for foot, leg, sole in zip(feet, anatomy.legs, mechanism.soles, strict=True):
        chain = mechanism.bodies_of(leg.joints)[-MOST_JOINTS:]
        foot["body"] = sole.body
        foot["count"] = len(chain)
        foot["bodies"][: len(chain)] = chain
        foot["centre"] = sole.centre
        foot["wxyz"] = sole.wxyz
        foot["half_length"], foot["half_width"] = sole.size / 2 * _USABLE_SOLE
        foot["ankle"] = leg.end.place(poses) - leg.tip.place(poses)
        # A weak ankle cannot put the whole weight on the toes.
        strength = mechanism.bodies["effort"][mechanism.bodies_of(leg.end_joints)].min(initial=np.inf)
        foot["lever"] = 0.9 * strength / GRAVITY / mechanism.bodies["mass"].sum()
        foot["hip"] = leg.root.place(poses) - anatomy.pelvis.place(poses)
        foot["thigh"], foot["shin"] = leg.lengths
        foot["knee"] = mechanism.bodies_of((leg.hinge,))[0]
        foot["knee_rest"] = robot.rest[leg.hinge]
    feet["yaw"] = np.nan
    feet["planted"] = 1
    feet["share"] = 0.5
    stance["pelvis"], stance["centre"], stance["wxyz"] = mechanism.frame(anatomy.pelvis)
    stance["period"] = period
    stance["leg"] = sum(anatomy.legs[0].lengths)
    return stance, feet


@inner
def flat(v: Vector) -> complex:
    return complex(v[0], v[1])


@inner
def towards(yaw: float) -> complex:
    return complex(math.cos(yaw), math.sin(yaw))


@inner
def along(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@inner
def at_most(v: complex, size: float) -> complex:
    return v * min(1.0, size / (abs(v) + 1e-12))


@inner
def yaw_of(turn: Quaternion) -> float:
    x, y, _ = rotate(turn, X)
    return math.atan2(y, x)


@inner
def pressure_point(foot: Record) -> Vector:
    return add(vector(foot.point), rotate(quaternion(foot.turn), (foot.pressure.real, foot.pressure.imag, 0.0)))


@inner
def sense(frames: Records, stance: Record, feet: Records, accelerometer: Array) -> None:
    base = frames[0]
    period = stance.period
    by_legs = ZERO
    spin = ZERO
    for side in range(2):
        foot = feet[side]
        frame = frames[foot.body]
        turn = quaternion(frame.wxyz)
        put_vector(foot.point, add(vector(frame.position), rotate(turn, vector(foot.centre))))
        put_quaternion(foot.turn, compose(turn, quaternion(foot.wxyz)))
        yaw = yaw_of(quaternion(foot.turn))
        near = foot.yaw if math.isfinite(foot.yaw) else feet[0].yaw if side else yaw
        foot.yaw = unwrap_angle(yaw, near)
        foot.facing = towards(foot.yaw)
        by_legs = subtract(by_legs, scaled(at_point(spatial(frame.velocity), pressure_point(foot)), foot.share))
        spin = add(spin, scaled(vector(frame.velocity), foot.share))

    felt = subtract(rotate(quaternion(base.wxyz), vector(accelerometer)), (0.0, 0.0, GRAVITY))
    stance.acceleration = flat(felt)
    velocity = add(vector(stance.velocity), scaled(felt, period))
    # What the accelerometer feels and the legs do not explain is the support's own acceleration.
    unexplained = scaled(subtract(velocity, by_legs), _TRUST_IN_LEGS)
    velocity = subtract(velocity, scaled(unexplained, period))
    put_vector(stance.velocity, velocity)
    stance.origin += flat(velocity) * period
    for k in range(3):
        stance.support_acceleration[k] += (unexplained[k] - stance.support_acceleration[k]) * (period / _FLOOR_MEMORY)
    if stance.anchored:
        stance.origin = 0j
        for side in range(2):
            stance.origin += (feet[side].place - flat(vector(feet[side].point))) * feet[side].share
    stance.support_tilting = flat(cross(spin, Z))

    com = scaled(vector(base.moment), 1 / base.mass)
    pelvis = frames[stance.pelvis]
    stance.com = stance.origin + flat(com)
    stance.com_rate = flat(velocity) + flat(spatial(base.momentum)[1]) * (1 / base.mass)
    put_vector(stance.hips, add(vector(pelvis.position), rotate(quaternion(pelvis.wxyz), vector(stance.centre))))
    stance.floor = 0.0
    for side in range(2):
        foot = feet[side]
        moving = spatial(frames[foot.body].velocity)
        point = vector(foot.point)
        normal = rotate(quaternion(foot.turn), Z)
        foot.place = stance.origin + flat(point)
        put_spatial(foot.velocity, (moving[0], add(velocity, at_point(moving, point))))
        if feet[0].planted and feet[1].planted:
            stance.slope += (at_most(-flat(normal), 0.5) - stance.slope) * (foot.share * period / _FLOOR_MEMORY)
        stance.floor += foot.share * (point[2] + along(stance.slope, stance.com - foot.place))
    stance.middle = (feet[0].place + feet[1].place) * 0.5
    stance.yaw = (feet[0].yaw + feet[1].yaw) / 2
    stance.facing = towards(stance.yaw)
    stance.com_height = max(com[2] - stance.floor, 0.2 * stance.leg)
    stance.rate = math.sqrt(GRAVITY / stance.com_height)


@inner
def on_sole(foot: Record, offset: complex) -> complex:
    """The nearest offset from the sole's centre that is on the sole."""
    local = offset * foot.facing.conjugate()
    toes = min(foot.half_length, foot.ankle[0] + foot.lever / max(foot.share, 0.5))
    x, y = clamp(local.real, -foot.half_length, toes), clamp(local.imag, -foot.half_width, foot.half_width)
    return complex(x, y) * foot.facing


@inner
def on_support(stance: Record, feet: Records, point: complex) -> tuple[complex, float, complex, complex]:
    """The nearest point that the planted feet can bear on; the left foot's share there, and the offset on each sole."""
    left = feet[0]
    right = feet[1]
    line = left.place - right.place
    # Start from the split that uses the least of each sole, then close in on the nearest point.
    local = line * stance.facing.conjugate()
    wanted = (point - right.place) * stance.facing.conjugate()
    weighted = complex(local.real / left.half_length**2, local.imag / left.half_width**2)
    share = along(wanted, weighted) / (along(local, weighted) + 1e-9)
    least, most = (0.03, 0.97) if left.planted and right.planted else (float(left.planted), float(left.planted))
    on_left = on_right = missed = 0j
    for _ in range(6):
        share = clamp(share, least, most)
        missed = point - right.place - on_right - share * (line + on_left - on_right)
        on_left = on_sole(left, on_left + missed)
        on_right = on_sole(right, on_right + missed)
        span = line + on_left - on_right
        missed = point - right.place - on_right - share * span
        if abs(missed) < 1e-5:
            break
        share = clamp(share + along(missed, span) / (along(span, span) + 1e-9), least, most)
        missed = point - right.place - on_right - share * span
    return point - missed, share, on_left, on_right
