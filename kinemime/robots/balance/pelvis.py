"""The hip modules, which hold the pelvis's orientation in space, and the knee module, which holds its height."""

import math

from kinemime.common.geometry import (
    IDENTITY,
    ZERO,
    Array,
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
    length,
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
from kinemime.common.records import Records
from kinemime.motion.segment_rotations import heading_rotation
from kinemime.robots.balance.balance_records import STANDING, SWINGING, Balance, Foot, Gait, Pelvis, Stance
from kinemime.robots.balance.dec import DecModule, LinkState, Support, lever_about, modules_above_ankles, regulate_link
from kinemime.robots.balance.hip_strategy import forbid_hip_strategy, plan_hip_strategy
from kinemime.robots.balance.planar import planar, planar_dot
from kinemime.robots.balance.stepping import MAX_STEPPING_SQUAT
from kinemime.robots.balance.support_polygon import distance_outside_support
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.dynamics.reference import Setpoint
from kinemime.robots.dynamics.rigid_body import BASE, BodyState, Model, child_pose
from kinemime.robots.dynamics.spatial import GRAVITY, at_point, spatial

_BANDWIDTH = 18.0  # rad/s
_FILTER_RATE = 16.0  # rad/s
# From hip to ankle, as shares of the leg's length.
_MAX_EXTENSION = 0.975
_STEPPING_EXTENSION = 0.955
_MIN_EXTENSION = 0.5
_MAX_ROLL = 0.15  # rad
_MAX_PITCH = 0.9  # rad
_MAX_TWIST = 0.5  # rad of yaw from the feet
_MAX_ACCELERATION = (5.0, 6.0, 8.0, 2.5)  # of the reference's roll, pitch, yaw and height
_MAX_FEEDBACK = 3.5  # in g over a leg's length: more would only make the feet slip
_RIGHTING_RATE = 1.5  # rad/s at which the pelvis comes upright
_SLOW_RIGHTING_RATE = 0.4  # the same while the feet have no torque to spare
# Of a joint's torque limit. A step needs the rest, to swing the leg and to brake the trunk.
_MAX_STANDING_LOAD = 0.7
_MAX_STEPPING_LOAD = 0.5
_NEAR_LIMIT = 0.08  # rad
_LIMIT_PREVIEW = 0.25  # s


def describe_hips() -> Records[DecModule]:
    """The hips' modules for roll, pitch and yaw, and the knees'. The two legs' joints share one."""
    modules = modules_above_ankles(4, contact_threshold=0.05, contact_seconds=0.2)
    modules["stiffness"] = _BANDWIDTH**2
    modules["damping"] = 2 * _BANDWIDTH
    modules["contact"][2] = 0.0  # soles that slip round would wind it up
    return modules


@inner
def control_pelvis(
    model: Model, servos: Records[Servo], balance: Balance, setpoint: Setpoint, support: Support
) -> None:
    """Set the pelvis's desired acceleration, and fill `support` for the waist."""
    bodies, frames, _, _ = model
    stance = balance.stance
    pelvis = balance.pelvis
    orientation = compose(quaternion(frames[stance.pelvis].wxyz), quaternion(stance.pelvis_wxyz))
    _derate_near_limits(bodies, servos, balance.feet, pelvis, stance.period)
    requested = _requested_rotation(bodies, servos, stance, setpoint)
    max_height = _max_hip_height(stance, balance.feet, balance.gait, orientation) - stance.floor
    _advance_reference(balance, requested, max_height)

    heading = from_rotation_vector((0.0, 0.0, pelvis.reference[2]))
    goal = compose(heading, from_rotation_vector((pelvis.reference[0], pelvis.reference[1], 0.0)))
    to_goal = unrotate(heading, rotation_vector(compose(goal, inverse(orientation))))
    pelvis.error = length(to_goal)
    _add_feedback(model, servos, balance, heading, to_goal, max_height)
    put_vector(pelvis.desired_acceleration, rotate(heading, vector(pelvis.desired_acceleration)))
    tilt_error = (pelvis.reference[0] - requested[0], pelvis.reference[1] - requested[1], 0.0)
    put_vector(support.rotation_error, rotate(heading, tilt_error))
    put_vector(support.acceleration, vector(stance.external_acceleration))


@inner
def _requested_rotation(bodies: Records[Body], servos: Records[Servo], stance: Stance, setpoint: Setpoint) -> Vector:
    """The pelvis's roll, pitch and twist in the inverse-kinematics solution, from the performer's heading."""
    in_base = quaternion(stance.pelvis_wxyz)
    body = stance.pelvis
    while body:
        in_base = compose(child_pose(bodies[body], ZERO, IDENTITY, servos[body - 1].goal)[1], in_base)
        body = bodies[body].parent
    in_world = compose(quaternion(setpoint.root_wxyz), in_base)
    return rotation_vector(compose(inverse(heading_rotation(setpoint.features)), in_world))


@inner
def _advance_reference(balance: Balance, requested: Vector, max_height: float) -> None:
    """Filter the reference towards as much of the request as the legs allow. Sets the feedforward acceleration."""
    stance = balance.stance
    legs = balance.legs
    pelvis = balance.pelvis
    is_standing = balance.gait.phase == STANDING
    scale = pelvis.posture_scale
    roll, pitch, twist = requested
    twist = clamp(legs.yaw + twist - stance.yaw, -_MAX_TWIST, _MAX_TWIST) * (scale if is_standing else 0.3)
    upright = stance.leg_length * _MAX_EXTENSION + balance.feet[0].ankle[2]
    max_squat = 1 - _MIN_EXTENSION if is_standing else MAX_STEPPING_SQUAT
    squat = min(upright - legs.height, max_squat * stance.leg_length) * scale
    if not is_standing or balance.gait.time < 0.3:
        max_height -= (_MAX_EXTENSION - _STEPPING_EXTENSION) * stance.leg_length
    goals = (
        clamp(roll, -_MAX_ROLL, _MAX_ROLL) * scale,
        clamp(pitch, -_MAX_PITCH / 3, _MAX_PITCH) * scale,
        stance.yaw + twist,
        min(upright - squat, max_height),
    )
    lost_squat = max(upright - legs.height, 0.0) - max(squat, 0.0)
    lost_tilt = math.hypot(goals[0] - roll, goals[1] - pitch)
    pelvis.is_scaled_back = pelvis.lean_scale < 0.8 or lost_squat > 0.06 * stance.leg_length or lost_tilt > 0.15
    for axis in range(4):
        limit = _MAX_ACCELERATION[axis]
        error = goals[axis] - pelvis.reference[axis]
        rate = math.copysign(min(abs(error) * _FILTER_RATE / 2, math.sqrt(limit * abs(error))), error)
        acceleration = clamp(2 * _FILTER_RATE * (rate - pelvis.reference_rate[axis]), -limit, limit)
        pelvis.desired_acceleration[axis] = acceleration
        pelvis.reference_rate[axis] += acceleration * stance.period
        pelvis.reference[axis] += pelvis.reference_rate[axis] * stance.period


@inner
def _add_feedback(
    model: Model, servos: Records[Servo], balance: Balance, heading: Quaternion, to_goal: Vector, max_height: float
) -> None:
    """Add the modules' accelerations, in the heading's frame. `to_goal` is the rotation to the pelvis's reference."""
    bodies, frames, _, _ = model
    stance = balance.stance
    feet = balance.feet
    gait = balance.gait
    pelvis = balance.pelvis
    velocity = spatial(frames[stance.pelvis].velocity)
    moment, inertia = _upper_body_inertia(frames, stance, feet)
    if gait.is_recovering and (gait.phase != STANDING or gait.time < 0.5):
        forbid_hip_strategy(frames[0], stance)
    else:
        roll_rate, pitch_rate, _ = unrotate(heading, velocity[0])
        tilt = complex(pelvis.reference[1] - to_goal[1], to_goal[0] - pelvis.reference[0])
        rate_error = complex(pitch_rate - pelvis.reference_rate[1], pelvis.reference_rate[0] - roll_rate)
        plan_hip_strategy(bodies, servos, balance, tilt, rate_error, inertia / frames[0].mass)

    # Coming upright again throws the body on, so it waits for the feet.
    are_feet_busy = (
        gait.phase == SWINGING or distance_outside_support(stance, feet, stance.desired_cmp) > 0.01 * stance.leg_length
    )
    max_error = 2 * (_SLOW_RIGHTING_RATE if are_feet_busy else _RIGHTING_RATE) / _BANDWIDTH
    max_feedback = _MAX_FEEDBACK * GRAVITY / stance.leg_length
    height = stance.hips[2] - stance.floor
    height_rate = stance.velocity[2] + at_point(velocity, vector(stance.hips))[2]
    for axis in range(4):
        if axis < 3:
            about = rotate(heading, (X, Y, Z)[axis])
            thigh_rate = 0.0
            for side in range(2):
                thigh = frames[bodies[feet[side].knee].parent]
                thigh_rate += feet[side].load_share * dot(about, vector(thigh.velocity))
            link = LinkState(
                error=clamp(-to_goal[axis], -max_error, max_error),
                rate=dot(about, velocity[0]),
                reference_rate=pelvis.reference_rate[axis],
                support_rate=thigh_rate,
                lever=lever_about(about, moment, inertia),
                last_acceleration=dot(about, vector(pelvis.last_acceleration)),
            )
        else:
            link = LinkState(
                error=height - pelvis.reference[3],
                rate=height_rate,
                reference_rate=pelvis.reference_rate[3],
                support_rate=-planar_dot(stance.support_tilt_rate, stance.com - stance.middle),
                lever=Z,
                last_acceleration=pelvis.last_acceleration[3],
            )
        feedback = regulate_link(balance.hips[axis], link, vector(stance.external_acceleration), stance.period)
        pelvis.desired_acceleration[axis] += clamp(feedback, -max_feedback, max_feedback)
    # Whatever else, the knees stay bent and the feet stay loaded.
    max_upward = _BANDWIDTH * (_BANDWIDTH * (max_height + 0.015 * stance.leg_length - height) - 2 * height_rate)
    pelvis.desired_acceleration[3] = clamp(min(pelvis.desired_acceleration[3], max_upward), -4.0, 8.0)


@inner
def _upper_body_inertia(frames: Records[BodyState], stance: Stance, feet: Records[Foot]) -> tuple[Vector, float]:
    """The first moment of all that is above the legs, and its mean inertia in roll and pitch, about the hips."""
    mass = frames[0].mass
    moment = vector(frames[0].moment)
    inertia = frames[0].inertia[0] + frames[0].inertia[1]
    for side in range(2):
        leg = frames[feet[side].bodies[0]]
        mass -= leg.mass
        moment = subtract(moment, vector(leg.moment))
        inertia -= leg.inertia[0] + leg.inertia[1]
    hips = vector(stance.hips)
    return subtract(moment, scaled(hips, mass)), inertia / 2 + hips[2] * (mass * hips[2] - 2 * moment[2])


@inner
def derate_lean(bodies: Records[Body], servos: Records[Servo], net_bias: Array, balance: Balance) -> None:
    """Lean less while just holding the pose takes most of a hip's or the waist's torque."""
    load = 0.0
    for joint in range(len(servos)):
        if servos[joint].carries_trunk:
            load = max(load, abs(net_bias[BASE + 1 + joint]) / bodies[joint + 1].effort)
    max_load = _MAX_STANDING_LOAD if balance.gait.phase == STANDING else _MAX_STEPPING_LOAD
    rate = clamp((max_load - load) * 15, -3.0, 1.0)
    balance.pelvis.lean_scale = clamp(balance.pelvis.lean_scale + rate * balance.stance.period, 0.0, 1.0)


@inner
def _derate_near_limits(
    bodies: Records[Body], servos: Records[Servo], feet: Records[Foot], pelvis: Pelvis, period: float
) -> None:
    """Follow the performer less while a stance leg is near the end of a joint's range."""
    room = math.inf
    for side in range(2):
        foot = feet[side]
        if not foot.in_contact:
            continue
        for k in range(foot.joint_count):
            body = foot.bodies[k]
            servo = servos[body - 1]
            if body != foot.knee or abs(servo.angle - foot.knee_rest) > 0.8:
                predicted = servo.angle + _LIMIT_PREVIEW * servo.rate
                room = min(room, bodies[body].upper - predicted, predicted - bodies[body].lower)
    rate = clamp((room - _NEAR_LIMIT) * 20, -5.0, 1.0)
    pelvis.posture_scale = clamp(pelvis.posture_scale + rate * period, 0.0, 1.0)


@inner
def _max_hip_height(stance: Stance, feet: Records[Foot], gait: Gait, pelvis_orientation: Quaternion) -> float:
    """The highest that the hips can be, from the base link, with both feet on the floor where they are going."""
    highest = math.inf
    for side in range(2):
        foot = feet[side]
        hip = rotate(pelvis_orientation, vector(foot.hip))
        ankle = subtract(add(vector(foot.position), rotate(quaternion(foot.wxyz), vector(foot.ankle))), hip)
        on_floor = stance.floor + planar_dot(stance.slope, foot.xy - stance.com) + foot.ankle[2] - hip[2]
        ankle_height = min(ankle[2], on_floor)
        offset = planar(ankle) - planar(vector(stance.hips))
        if gait.phase == SWINGING and not foot.in_contact:
            ankle_height = stance.floor + foot.ankle[2] - hip[2]
            offset += gait.landing - foot.xy - stance.com_velocity * max(gait.duration - gait.time, 0.0)
        distance = abs(offset)
        if foot.in_contact:
            # Look a moment ahead, since a leg that is left behind straightens fast.
            distance = max(distance, abs(offset - stance.com_velocity * 0.12))
        reach = _MAX_EXTENSION * (foot.thigh_length + foot.shin_length)
        highest = min(highest, ankle_height + math.sqrt(max(reach**2 - distance**2, 0.5 * reach**2)))
    return highest
