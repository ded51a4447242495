"""The DEC modules of the waist and neck, which hold the trunk and head in space when their support tilts or is pushed.

Each is told from below how far its support is off and how it accelerates, and from above what mass it carries.
"""

from kinemime.common.geometry import (
    Array,
    add,
    clamp,
    compose,
    dot,
    inverse,
    put_vector,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Record, Records
from kinemime.robots.balance.dec import DecModule, LinkState, Support, lever_about, modules_above_ankles, regulate_link
from kinemime.robots.control.joint_servo import LEAD, bandwidth
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.reference import Setpoint
from kinemime.robots.dynamics.rigid_body import BASE, BodyState, Model
from kinemime.robots.dynamics.spatial import GRAVITY


class SpineJoint(Record):
    body: int
    module: DecModule


def describe_spine(mechanism: Mechanism) -> Records[SpineJoint]:
    """The joints from the waist up."""
    anatomy = mechanism.robot.anatomy
    bodies = mechanism.bodies_of((*anatomy.trunk_joints, *anatomy.neck_joints))
    spine = SpineJoint.zeros(len(bodies))
    spine["body"] = bodies
    spine["module"] = modules_above_ankles(len(bodies), contact_threshold=0.2, contact_seconds=0.08)
    return spine


@kernel
def sense_fixed_base(
    wxyz: Array, gyroscope: Array, accelerometer: Array, upright_wxyz: Array, support: Records[Support]
) -> None:
    """Fill the one `support` record from the IMU of a fixed base."""
    orientation = quaternion(wxyz)
    error = rotation_vector(compose(orientation, inverse(quaternion(upright_wxyz))))
    # A real sensor's heading drifts, so only its tilt is used.
    roll, pitch, _ = add(error, scaled(rotate(orientation, vector(gyroscope)), LEAD))
    put_vector(support[0].rotation_error, (roll, pitch, 0.0))
    put_vector(support[0].acceleration, subtract(rotate(orientation, vector(accelerometer)), (0.0, 0.0, GRAVITY)))


@inner
def counter_rotate_goals(
    frames: Records[BodyState], spine: Records[SpineJoint], servos: Records[Servo], support: Support
) -> None:
    """Turn each goal against the rotation by which the link below is off."""
    error = vector(support.rotation_error)
    for index in range(len(spine)):
        body = spine[index].body
        servo = servos[body - 1]
        axis = vector(frames[body].screw)
        correction = -dot(axis, error)
        servo.goal += correction
        error = add(error, scaled(axis, correction + servo.angle - servo.position))


@inner
def regulate_spine(
    model: Model,
    spine: Records[SpineJoint],
    servos: Records[Servo],
    setpoint: Setpoint,
    support: Support,
    period: float,
    acceleration: Array,
) -> None:
    """Replace the PD accelerations of these joints by their modules'."""
    bodies, frames, inertia, _ = model
    for index in range(len(spine)):
        body = spine[index].body
        module = spine[index].module
        frame = frames[body]
        servo = servos[body - 1]
        carried_inertia = inertia[BASE + body, BASE + body]
        omega = bandwidth(setpoint.stiffness[servo.part])
        module.stiffness = omega**2
        module.damping = 2 * omega
        axis = vector(frame.screw)
        moment = subtract(vector(frame.moment), scaled(vector(frame.position), frame.mass))
        link = LinkState(
            error=servo.angle - servo.position,
            rate=servo.rate,
            reference_rate=servo.velocity,
            support_rate=dot(axis, vector(frames[bodies[body].parent].velocity)),
            lever=lever_about(axis, moment, carried_inertia),
            last_acceleration=servo.last_acceleration,
        )
        feedback = regulate_link(module, link, vector(support.acceleration), period)
        largest = 1.5 * bodies[body].effort / carried_inertia
        acceleration[BASE + body] = servo.acceleration + clamp(feedback, -largest, largest)
