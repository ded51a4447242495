"""Joint by joint: a smooth trajectory towards the goal, and the PD law around it."""

import math

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Records
from kinemime.robots.dynamics.actuators import LIMIT_MARGIN, SPEED_SHARE, Servo
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.dynamics.reference import Setpoint
from kinemime.robots.dynamics.rigid_body import BASE, Model

# A trajectory follows its goal through a second-order filter that trails by LEAD seconds, so goals come that early.
_FILTER_RATE = 70.0  # rad/s
_FILTER_DAMPING = 0.8
LEAD = 2 * _FILTER_DAMPING / _FILTER_RATE
# rad/s: the natural frequency of a joint under PD.
DEFAULT_BANDWIDTH = 25.0
MAX_BANDWIDTH = 50.0


@inner
def bandwidth(stiffness: float) -> float:
    """In rad/s, for this multiple of the default stiffness."""
    return min(DEFAULT_BANDWIDTH * math.sqrt(stiffness), MAX_BANDWIDTH)


@inner
def track_goals(
    model: Model, servos: Records[Servo], setpoint: Setpoint, effort_scale: float, period: float, acceleration: Array
) -> None:
    """Advance each trajectory by one period, and replace the last period's `acceleration` by the one that tracks it."""
    bodies, _, inertia, _ = model
    for joint in range(len(servos)):
        body = bodies[joint + 1]
        servo = servos[joint]
        row = BASE + 1 + joint
        _estimate_disturbance(servo, acceleration[row], period)
        _advance_trajectory(servo, body, max(effort_scale, servo.min_effort_scale) / inertia[row, row], period)
        omega = bandwidth(setpoint.stiffness[servo.part])
        feedback = omega * (omega * (servo.position - servo.angle) + 2 * (servo.velocity - servo.rate))
        largest = body.effort / inertia[row, row]
        servo.feedback = clamp(feedback, -largest, largest)
        servo.is_saturated = False
        acceleration[row] = servo.acceleration + servo.feedback


@inner
def _estimate_disturbance(servo: Servo, last_acceleration: float, period: float) -> None:
    servo.last_acceleration = last_acceleration
    servo.disturbance += ((servo.rate - servo.last_rate) / period - last_acceleration - servo.disturbance) / 2
    servo.last_rate = servo.rate


@inner
def _advance_trajectory(servo: Servo, body: Body, acceleration_per_torque: float, period: float) -> None:
    servo.velocity += servo.acceleration * period
    servo.position += servo.velocity * period
    goal = clamp(servo.goal, body.lower + LIMIT_MARGIN, body.upper - LIMIT_MARGIN)
    if not math.isfinite(goal):
        goal = servo.position
    # A trajectory that the motor could not follow would leave none of its torque for braking.
    max_acceleration = acceleration_per_torque * servo.acceleration_budget
    squared_speed = min(
        acceleration_per_torque * servo.centrifugal_budget, 2 * max_acceleration * abs(goal - servo.position)
    )
    max_speed = min(SPEED_SHARE * body.speed, math.sqrt(squared_speed))
    velocity = clamp((goal - servo.position) / LEAD, -max_speed, max_speed)
    acceleration = 2 * _FILTER_DAMPING * _FILTER_RATE * (velocity - servo.velocity)
    servo.acceleration = clamp(acceleration, -1.5 * max_acceleration, 1.5 * max_acceleration)


@kernel
def fill_command(servos: Records[Servo], gains: Array, command: Array) -> None:
    """Hand part of each torque to the motor's own PD loop, which goes on working between commands.

    `gains` is (2, joints): stiffness and damping. `command` is (3, joints): position, velocity and feedforward torque.
    """
    for joint in range(len(servos)):
        servo = servos[joint]
        by_motor = gains[0, joint] * (servo.position - servo.angle) + gains[1, joint] * (servo.velocity - servo.rate)
        command[0, joint] = servo.position
        command[1, joint] = servo.velocity
        command[2, joint] = servo.torque - by_motor
