"""Each joint's control state, and inverse dynamics within the joints' limits of position, speed and torque.

`acceleration` is always the (coordinates,) array of `rigid_body`, in which joint `j` is at `BASE + 1 + j`.
"""

import math

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner
from kinemime.common.records import Record, Records
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.dynamics.rigid_body import BASE, Model

BARRIER_RATE = 60.0  # rad/s: how late a joint brakes before a limit, or an arm before the body
LIMIT_MARGIN = 0.01  # rad
SPEED_SHARE = 0.85  # of a joint's speed limit
URGENT_SPEED_SHARE = 0.95  # the same while balancing or avoiding a collision
BRAKING_SHARE = 0.3  # of a joint's torque limit
_SATURATION_PASSES = 8


class Servo(Record):
    """One joint, in radians, seconds and N·m."""

    # Set once.
    part: int  # whose stiffness in a Target this joint takes
    in_spine: bool
    in_leg: bool  # whether the balance controller moves it
    carries_trunk: bool  # whether it is a hip or waist joint of a floating base
    acceleration_budget: float  # the torque that accelerating along the trajectory may take
    centrifugal_budget: float  # the torque that the trajectory's speed may take
    min_effort_scale: float  # the share of both budgets that it keeps while the body is saturated
    field_stiffness: float  # the sum of the force fields: torque = field_torque - field_stiffness * angle
    field_torque: float
    # Inputs of this period.
    angle: float  # measured
    rate: float
    goal: float  # from the reference
    learned_torque: float  # what practice has found the rigid-body model to lack
    # The trajectory: the goal after smoothing.
    position: float
    velocity: float
    acceleration: float
    feedback: float  # the acceleration that the PD law adds to the trajectory's
    # The disturbance estimate.
    last_rate: float
    last_acceleration: float  # what the last period's torques were meant to produce
    disturbance: float  # the measured acceleration less that, smoothed
    # Outputs of this period.
    in_stance: bool  # whether it is part of a leg that stands on the floor
    is_saturated: bool  # whether its movement took more torque than it has
    unsaturated_acceleration: float
    torque: float


@inner
def limit_accelerations(model: Model, servos: Records[Servo], speed_share: float, acceleration: Array) -> None:
    """Clip each acceleration so that its joint stays inside its range and under this share of its speed limit."""
    bodies, _, inertia, _ = model
    for joint in range(len(servos)):
        body = bodies[joint + 1]
        servo = servos[joint]
        row = BASE + 1 + joint
        max_rate = _approach_speed(body, body.upper - servo.angle, inertia[row, row], speed_share * body.speed)
        min_rate = -_approach_speed(body, servo.angle - body.lower, inertia[row, row], speed_share * body.speed)
        disturbance = 0.0 if servo.in_stance else servo.disturbance
        lowest = 2 * BARRIER_RATE * (min_rate - servo.rate) - min(disturbance, 0.0)
        highest = 2 * BARRIER_RATE * (max_rate - servo.rate) - max(disturbance, 0.0)
        largest = 3 * body.effort / inertia[row, row]
        acceleration[row] = clamp(clamp(acceleration[row], lowest, highest), -largest, largest)


@inner
def _approach_speed(body: Body, distance: float, inertia: float, max_speed: float) -> float:
    """The fastest that a joint may move towards a limit and still stop. It is negative beyond the limit."""
    distance -= LIMIT_MARGIN
    braking = math.sqrt(2 * BRAKING_SHARE * body.effort / inertia * abs(distance))
    return math.copysign(min(abs(distance) * BARRIER_RATE / 2, braking, max_speed), distance)


@inner
def inverse_dynamics(model: Model, bias: Array, servos: Records[Servo], acceleration: Array) -> bool:
    """Set each servo's torque. Returns whether any reached its limit.

    Such a joint accelerates less, and the other torques allow for that, by projected Gauss-Seidel.
    """
    bodies, _, inertia, _ = model
    first = BASE + 1
    for joint in range(len(servos)):
        total = bias[first + joint]
        for column in range(len(acceleration)):
            total += inertia[first + joint, column] * acceleration[column]
        servos[joint].torque = total
        servos[joint].unsaturated_acceleration = acceleration[first + joint]
    for iteration in range(_SATURATION_PASSES):
        converged = True
        for joint in range(len(servos)):
            servo = servos[joint]
            effort = bodies[joint + 1].effort
            row = first + joint
            # What a joint gave up in an earlier pass, it gets back if the others have since made room.
            needed = servo.torque + inertia[row, row] * (servo.unsaturated_acceleration - acceleration[row])
            correction = clamp(needed, -effort, effort) - servo.torque
            if abs(correction) > 0.001 * effort and not servo.in_stance:
                # An arm that can barely lift itself sags, and moving everything more gently would not help it.
                if servo.in_spine or bias[row] / math.copysign(effort, -correction) < 0.5:
                    servo.is_saturated = True
                change = correction / inertia[row, row]
                acceleration[row] += change
                for other in range(len(servos)):
                    servos[other].torque += inertia[row, first + other] * change
                converged = False
        if converged:
            return iteration > 0
    return True


@inner
def any_saturated(servos: Records[Servo]) -> bool:
    saturated = False
    for joint in range(len(servos)):
        saturated |= servos[joint].is_saturated
    return saturated
