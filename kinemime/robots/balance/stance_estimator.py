"""State estimation from the encoders and the IMU: the feet, the floor, and the centre of mass above them."""

import math

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
    X,
    Z,
    add,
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
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import MAX_LEG_JOINTS, Foot, Stance
from kinemime.robots.balance.planar import limit_length, planar, planar_direction, planar_dot
from kinemime.robots.balance.support_polygon import cop_position
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BodyState, centre_of_mass
from kinemime.robots.dynamics.spatial import GRAVITY, at_point, put_spatial, spatial

_USABLE_SOLE = 0.975
# 1/s: the complementary filter reads slower changes of velocity from the legs, and faster ones from the accelerometer.
_CROSSOVER = 15.0
_FLOOR_SECONDS = 0.1  # the time constant of the floor's slope and acceleration


def describe_stance(mechanism: Mechanism, period: float) -> tuple[Records[Stance], Records[Foot]]:
    """One Stance and the two feet, with what never changes filled in."""
    robot = mechanism.robot
    anatomy = robot.anatomy
    feet = Foot.zeros(2)
    poses = robot.link_poses(robot.rest, *robot.rest_root)
    for foot, leg, sole in zip(feet, anatomy.legs, mechanism.soles, strict=True):
        chain = mechanism.bodies_of(leg.joints)[-MAX_LEG_JOINTS:]
        foot["body"] = sole.body
        foot["joint_count"] = len(chain)
        foot["bodies"][: len(chain)] = chain
        foot["sole_offset"] = sole.centre
        foot["sole_wxyz"] = sole.wxyz
        foot["half_length"], foot["half_width"] = sole.size / 2 * _USABLE_SOLE
        foot["ankle"] = leg.end.place(poses) - leg.tip.place(poses)
        # A weak ankle cannot put the whole weight on the toes.
        ankle_effort = mechanism.bodies["effort"][mechanism.bodies_of(leg.end_joints)].min(initial=np.inf)
        foot["max_lever"] = 0.9 * ankle_effort / GRAVITY / mechanism.bodies["mass"].sum()
        foot["hip"] = leg.root.place(poses) - anatomy.pelvis.place(poses)
        foot["thigh_length"], foot["shin_length"] = leg.lengths
        foot["knee"] = mechanism.bodies_of((leg.hinge,))[0]
        foot["knee_rest"] = robot.rest[leg.hinge]
    feet["yaw"] = np.nan
    feet["in_contact"] = True
    feet["load_share"] = 0.5
    stance = Stance.zeros()
    stance["pelvis"], stance["pelvis_offset"], stance["pelvis_wxyz"] = mechanism.frame(anatomy.pelvis)
    stance["period"] = period
    stance["leg_length"] = sum(anatomy.legs[0].lengths)
    return stance, feet


@inner
def estimate_stance(frames: Records[BodyState], stance: Stance, feet: Records[Foot], accelerometer: Array) -> None:
    """Update all that is sensed in `stance` and `feet` by one period."""
    for side in range(2):
        _update_sole_pose(frames[feet[side].body], feet[side], feet[0].yaw)
    _estimate_base_motion(frames, stance, feet, accelerometer)

    base = frames[0]
    velocity = vector(stance.velocity)
    com = centre_of_mass(base)
    pelvis = frames[stance.pelvis]
    stance.com = stance.origin + planar(com)
    stance.com_velocity = planar(velocity) + planar(spatial(base.momentum)[1]) * (1 / base.mass)
    put_vector(stance.hips, add(vector(pelvis.position), rotate(quaternion(pelvis.wxyz), vector(stance.pelvis_offset))))
    stance.floor = 0.0
    for side in range(2):
        foot = feet[side]
        relative = spatial(frames[foot.body].velocity)
        position = vector(foot.position)
        foot.xy = stance.origin + planar(position)
        put_spatial(foot.velocity, (relative[0], add(velocity, at_point(relative, position))))
        if feet[0].in_contact and feet[1].in_contact:
            slope = limit_length(-planar(rotate(quaternion(foot.wxyz), Z)), 0.5)
            stance.slope += (slope - stance.slope) * (foot.load_share * stance.period / _FLOOR_SECONDS)
        stance.floor += foot.load_share * (position[2] + planar_dot(stance.slope, stance.com - foot.xy))
    stance.middle = (feet[0].xy + feet[1].xy) * 0.5
    stance.yaw = (feet[0].yaw + feet[1].yaw) / 2
    stance.facing = planar_direction(stance.yaw)
    stance.com_height = max(com[2] - stance.floor, 0.2 * stance.leg_length)
    stance.omega = math.sqrt(GRAVITY / stance.com_height)


@inner
def _update_sole_pose(frame: BodyState, foot: Foot, left_yaw: float) -> None:
    """Yaw is unwrapped from its last value. The right foot's first is unwrapped from the left's."""
    orientation = quaternion(frame.wxyz)
    put_vector(foot.position, add(vector(frame.position), rotate(orientation, vector(foot.sole_offset))))
    put_quaternion(foot.wxyz, compose(orientation, quaternion(foot.sole_wxyz)))
    x, y, _ = rotate(quaternion(foot.wxyz), X)
    yaw = math.atan2(y, x)
    near = foot.yaw if math.isfinite(foot.yaw) else left_yaw
    foot.yaw = unwrap_angle(yaw, near) if math.isfinite(near) else yaw
    foot.facing = planar_direction(foot.yaw)


@inner
def _estimate_base_motion(
    frames: Records[BodyState], stance: Stance, feet: Records[Foot], accelerometer: Array
) -> None:
    """Fuse leg odometry with the accelerometer. What the legs do not explain is the floor's own acceleration."""
    period = stance.period
    by_legs = ZERO
    support_rate = ZERO
    for side in range(2):
        foot = feet[side]
        frame = frames[foot.body]
        by_legs = subtract(by_legs, scaled(at_point(spatial(frame.velocity), cop_position(foot)), foot.load_share))
        support_rate = add(support_rate, scaled(vector(frame.velocity), foot.load_share))
    stance.support_tilt_rate = planar(cross(support_rate, Z))

    acceleration = subtract(rotate(quaternion(frames[0].wxyz), vector(accelerometer)), (0.0, 0.0, GRAVITY))
    stance.acceleration = planar(acceleration)
    velocity = add(vector(stance.velocity), scaled(acceleration, period))
    residual = scaled(subtract(velocity, by_legs), _CROSSOVER)
    velocity = subtract(velocity, scaled(residual, period))
    put_vector(stance.velocity, velocity)
    for k in range(3):
        stance.support_acceleration[k] += (residual[k] - stance.support_acceleration[k]) * (period / _FLOOR_SECONDS)
    if stance.is_delayed:
        stance.origin = 0j
        for side in range(2):
            stance.origin += (feet[side].xy - planar(vector(feet[side].position))) * feet[side].load_share
    else:
        stance.origin += planar(velocity) * period


@inner
def height_above(stance: Stance, foot: Foot, other: Foot) -> float:
    """Metres by which a sole is above the sloping floor that the other stands on."""
    return foot.position[2] - other.position[2] - planar_dot(stance.slope, foot.xy - other.xy)
