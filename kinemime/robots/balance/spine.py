"""The waist and neck modules, which hold the trunk and the head in space when what carries them tilts or is pushed.

Each hears from below how far its support is off and how it accelerates, and from above what mass it carries.
"""

import math

from kinemime.common.geometry import (
    Array,
    Indices,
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
from kinemime.robots.balance.dec import hold_link, lever_about, modules_above_ankles
from kinemime.robots.control.joint_servo import HIGHEST_RATE, LEAD, USUAL_RATE
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records


def describe_spine(mechanism: Mechanism) -> tuple[Indices, Records]:
    """The bodies from the waist up, and a module for each."""
    anatomy = mechanism.robot.anatomy
    bodies = mechanism.bodies_of((*anatomy.trunk_joints, *anatomy.neck_joints))
    return bodies, modules_above_ankles(len(bodies), 0.2, 0.08)


@kernel
def sense_base(wxyz: Array, gyroscope: Array, accelerometer: Array, upright: Array, holds: Records) -> None:
    """How a fixed base is off upright, and accelerates."""
    turn = quaternion(wxyz)
    now = rotation_vector(compose(turn, inverse(quaternion(upright))))
    # A real sensor's heading drifts, so only its tilt is used.
    roll, pitch, _ = add(now, scaled(rotate(turn, vector(gyroscope)), LEAD))
    put_vector(holds[0].off, (roll, pitch, 0.0))
    put_vector(holds[0].shaken, subtract(rotate(turn, vector(accelerometer)), (0.0, 0.0, GRAVITY)))


@inner
def level(frames: Records, spine: Indices, servos: Records, angles: Array, hold: Record, goal: Array) -> None:
    """Turn each goal against the rotation by which the link below is off."""
    off = vector(hold.off)
    for body in spine:
        axis = vector(frames[body].screw)
        correction = -dot(axis, off)
        goal[body - 1] += correction
        off = add(off, scaled(axis, correction + angles[body - 1] - servos[body - 1].position))


@inner
def hold_spine(
    bodies: Records,
    frames: Records,
    inertia: Array,
    spine: Indices,
    modules: Records,
    servos: Records,
    hold: Record,
    stiffness: Array,
    angles: Array,
    rates: Array,
    wanted: Array,
) -> None:
    """Put the modules' accelerations in the place of plain PD's."""
    for index in range(len(spine)):
        body = spine[index]
        module = modules[index]
        frame = frames[body]
        servo = servos[body - 1]
        carried = inertia[BASE + body, BASE + body]
        rate = min(USUAL_RATE * math.sqrt(stiffness[servo.part]), HIGHEST_RATE)
        module.stiffness = rate**2
        module.damping = 2 * rate
        axis = vector(frame.screw)
        moment = subtract(vector(frame.moment), scaled(vector(frame.position), frame.mass))
        held = hold_link(
            module,
            angles[body - 1] - servo.position,
            rates[body - 1],
            servo.velocity,
            dot(axis, vector(frames[bodies[body].parent].velocity)),
            lever_about(axis, moment, carried),
            vector(hold.shaken),
            servo.given,
            hold.period,
        )
        strongest = 1.5 * bodies[body].effort / carried
        wanted[BASE + body] = servo.acceleration + clamp(held, -strongest, strongest)
