"""Joint by joint: a smooth reference, the PD law around it, and the limits of position, speed and torque."""

import math

import numpy as np

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner, kernel
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import Record, Records

# The reference follows its goal through a second-order filter, which trails by LEAD; so goals are taken that early.
_FILTER_RATE = 70.0
_FILTER_DAMPING = 0.8
LEAD = 2 * _FILTER_DAMPING / _FILTER_RATE
USUAL_RATE, HIGHEST_RATE = 25.0, 50.0  # rad/s: the natural frequency of a held joint
BARRIER_RATE = 60.0  # rad/s: how late a joint brakes before a limit, or an arm before the body
SPEED_SHARE = 0.85
URGENT_SPEED_SHARE = 0.95
LIMIT_MARGIN = 0.01
BRAKING_SHARE = 0.3

SERVO = np.dtype(
    [
        ("part", "i8"),  # whose stiffness in a Target this joint takes
        ("budget", "f8"),  # the torque that its reference may count on
        ("whirl", "f8"),  # the same for its speed: the torque that whirling the limb round may take
        ("strained", "i8"),  # whether moving took more than its strength in this period
        ("in_spine", "i8"),
        ("in_leg", "i8"),  # whether it is part of a leg that the balance moves
        ("least_vigour", "f8"),  # the share of both that it keeps while the body struggles
        ("bears", "i8"),  # whether it is part of a leg that stands on the floor
        ("position", "f8"),  # the reference
        ("velocity", "f8"),
        ("acceleration", "f8"),
        ("feedback", "f8"),  # the acceleration that the PD law adds to the reference's
        ("asked", "f8"),  # its acceleration, before its strength is counted
        ("last_rate", "f8"),
        ("shoved", "f8"),  # the acceleration that it has lately had and was not given
        ("given", "f8"),  # the acceleration that the last period's torques were meant to make
        ("field_stiffness", "f8"),  # the sum of the force fields: torque = field_torque - field_stiffness * angle
        ("field_torque", "f8"),
        ("learned", "f8"),  # the torque that practice has found the rigid-body model to lack
    ]
)


@kernel
def recall(servos: Records, bias: Array) -> None:
    """Add what practice has taught to the model."""
    for joint in range(len(servos)):
        bias[BASE + 1 + joint] += servos[joint].learned


@inner
def follow(
    bodies: Records,
    servos: Records,
    inertia: Array,
    goal: Array,
    vigour: float,
    stiffness: Array,
    angles: Array,
    rates: Array,
    period: float,
    out: Array,
) -> None:
    """Move each reference one period towards its goal, and fill `out` with the accelerations that hold joints to it."""
    for joint in range(len(servos)):
        body = bodies[joint + 1]
        servo = servos[joint]
        servo.given = out[BASE + 1 + joint]
        servo.shoved += ((rates[joint] - servo.last_rate) / period - servo.given - servo.shoved) / 2
        servo.last_rate = rates[joint]
        servo.strained = 0
        servo.velocity += servo.acceleration * period
        servo.position += servo.velocity * period
        wanted = clamp(goal[joint], body.lower + LIMIT_MARGIN, body.upper - LIMIT_MARGIN)
        if not math.isfinite(wanted):
            wanted = servo.position
        # A reference that the motor could not follow would leave none of its torque for braking.
        share = max(vigour, servo.least_vigour) / inertia[BASE + 1 + joint, BASE + 1 + joint]
        most = share * servo.budget
        whirling = share * servo.whirl
        top = min(SPEED_SHARE * body.speed, math.sqrt(min(whirling, 2 * most * abs(wanted - servo.position))))
        velocity = clamp((wanted - servo.position) / LEAD, -top, top)
        servo.acceleration = clamp(
            2 * _FILTER_DAMPING * _FILTER_RATE * (velocity - servo.velocity), -1.5 * most, 1.5 * most
        )
        rate = min(USUAL_RATE * math.sqrt(stiffness[servo.part]), HIGHEST_RATE)
        servo.feedback = rate * (rate * (servo.position - angles[joint]) + 2 * (servo.velocity - rates[joint]))
        strongest = body.effort / inertia[BASE + 1 + joint, BASE + 1 + joint]
        servo.feedback = clamp(servo.feedback, -strongest, strongest)
        out[BASE + 1 + joint] = servo.acceleration + servo.feedback


@inner
def _approach_speed(body: Record, room: float, inertia: float, top: float) -> float:
    """The fastest that a joint may move towards a limit and still stop. It is negative beyond the limit."""
    room -= LIMIT_MARGIN
    braking = math.sqrt(2 * BRAKING_SHARE * body.effort / inertia * abs(room))
    return math.copysign(min(abs(room) * BARRIER_RATE / 2, braking, top), room)


@inner
def keep_limits(
    bodies: Records, servos: Records, inertia: Array, angles: Array, rates: Array, speed_share: float, wanted: Array
) -> None:
    """Cut each acceleration to what keeps its joint inside its range and under this share of its top speed."""
    for joint in range(len(angles)):
        body = bodies[joint + 1]
        row = BASE + 1 + joint
        fastest = _approach_speed(body, body.upper - angles[joint], inertia[row, row], speed_share * body.speed)
        slowest = -_approach_speed(body, angles[joint] - body.lower, inertia[row, row], speed_share * body.speed)
        gain = 2 * BARRIER_RATE
        most = 3 * body.effort / inertia[row, row]
        shoved = 0.0 if servos[joint].bears else servos[joint].shoved
        least = gain * (slowest - rates[joint]) - min(shoved, 0.0)
        wanted[row] = clamp(wanted[row], least, gain * (fastest - rates[joint]) - max(shoved, 0.0))
        wanted[row] = clamp(wanted[row], -most, most)


@inner
def drive(bodies: Records, servos: Records, inertia: Array, bias: Array, wanted: Array, torque: Array) -> bool:
    """The torques for these accelerations. A joint that lacks the strength accelerates less; the rest allow for it.

    Returns whether there was such a joint.
    """
    first = BASE + 1
    for joint in range(len(torque)):
        total = bias[first + joint]
        for column in range(len(wanted)):
            total += inertia[first + joint, column] * wanted[column]
        torque[joint] = total
        servos[joint].asked = wanted[first + joint]
    for sweep in range(8):
        settled = True
        for joint in range(len(torque)):
            effort = bodies[joint + 1].effort
            row = first + joint
            # What a joint gave up in an earlier sweep, it gets back if the others have since made room.
            needed = torque[joint] + inertia[row, row] * (servos[joint].asked - wanted[row])
            short = clamp(needed, -effort, effort) - torque[joint]
            if abs(short) > 0.001 * effort and not servos[joint].bears:
                # An arm that can barely lift itself sags, and moving everything more gently would not help it.
                servos[joint].strained |= servos[joint].in_spine or bias[row] / math.copysign(effort, -short) < 0.5
                change = short / inertia[row, row]
                wanted[row] += change
                for other in range(len(torque)):
                    torque[other] += inertia[row, first + other] * change
                settled = False
        if settled:
            return sweep > 0
    return True


@inner
def is_strained(servos: Records) -> bool:
    strained = 0
    for joint in range(len(servos)):
        strained |= servos[joint].strained
    return strained > 0


@kernel
def drive_fixed(bodies: Records, servos: Records, inertia: Array, bias: Array, wanted: Array, torque: Array) -> bool:
    """The same for a robot on a fixed base. Returns whether a joint is strained."""
    drive(bodies, servos, inertia, bias, wanted, torque)
    return is_strained(servos)


@kernel
def fill_command(servos: Records, gains: Array, angles: Array, rates: Array, torque: Array, command: Array) -> None:
    """Hand part of each torque to the motor's own servo, which goes on working between commands."""
    for joint in range(len(servos)):
        servo = servos[joint]
        local = gains[0, joint] * (servo.position - angles[joint]) + gains[1, joint] * (servo.velocity - rates[joint])
        command[0, joint], command[1, joint], command[2, joint] = servo.position, servo.velocity, torque[joint] - local
