"""The base class of the physics engines: motors, noisy sensors, pushes and a floor that tilts."""

from abc import abstractmethod

import numpy as np

from kinemime.common.errors import InputError, KinemimeError, UnknownNameError
from kinemime.common.geometry import (
    Array,
    Vector,
    add,
    clamp,
    compose,
    cross,
    from_rotation_vector,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    scaled,
    subtract,
    unrotate,
    vector_at,
)
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.robots.dynamics.interface import Command, Driver, State
from kinemime.robots.dynamics.mechanism import Body, Mechanism
from kinemime.robots.dynamics.spatial import GRAVITY, put_spatial

PERIOD = 0.004
FLOOR_INERTIA = 1e6  # kg·m²: the floor hangs on a hinge, and is too heavy for a robot to turn
FLOOR_REACH = 200.0  # m
SOLE_THICKNESS = 0.02  # m
# An engine's joint stops give a little, so they stand this far inside the limits.
STOP_MARGIN = 0.004

# Standard deviations, like those of a good encoder and a MEMS inertial sensor.
_POSITION_NOISE = 5e-5
_VELOCITY_NOISE = 3e-3
_TORQUE_NOISE = 0.05
_ORIENTATION_NOISE = 3e-4
_GYROSCOPE_NOISE = 3e-3
_ACCELEROMETER_NOISE = 0.05
_NOISE_ROWS = 4093
# A critically damped PD loop at 60 rad/s tilts the floor.
_FLOOR_STIFFNESS = 3600
_FLOOR_DAMPING = 120


class Simulator(Driver):
    """Each command advances the world by one period. `read` gives what sensors would; the rest is the world's side.

    The attributes `position`, `velocity` and `base` are the true state, for recording. No controller sees them.
    """

    period = PERIOD
    hardware = False
    takes_torque = True
    senses = frozenset({"velocity", "torque", "inertial"})

    def __init__(self, mechanism: Mechanism, *, friction: float = 1.0, seed: int = 0) -> None:
        self.mechanism = mechanism
        self.friction = friction
        self.joint_names = mechanism.joint_names
        self.commanded = mechanism.joint_names
        joints = len(self.joint_names)
        self.stiffness = np.minimum(mechanism.bodies["effort"][1:], 300)
        self.damping = 0.02 * self.stiffness
        self.position = mechanism.rest.copy()
        self.velocity = np.zeros(joints)
        # The base link's position, wxyz, velocity and angular velocity, in the world.
        self.base = np.concatenate([*mechanism.robot.rest_root, np.zeros(6)])
        self.tilt = (0.0, 0.0)  # the floor's target pitch in rad, and its rate
        self.pushes: dict[str, Vector] = {}  # newtons in the world, on the middle of each named link, until removed
        self._floor = (0.0, 0.0)
        self._last_velocity = np.zeros(3)
        self._torque = np.zeros(joints)
        self._last_command = np.zeros((5, joints))
        self._noise = np.random.default_rng(seed).standard_normal((_NOISE_ROWS, 3 * joints + 9))
        self._ticks = 0
        self._connected = False

    def connect(self) -> None:
        """Build the world, with the robot at rest at `position` and `base`."""
        self._mount = self.base[:7].copy()
        self._load()
        self._connected = True

    def read(self) -> State:
        joints = np.empty((3, len(self.position)))
        inertial = np.empty(10)
        noise = self._noise[self._ticks % _NOISE_ROWS]
        _noisy_sensors(
            self.position, self.velocity, self._torque, self.base, self._last_velocity, noise, joints, inertial
        )
        return State(self.joint_names, joints[0], joints[1], joints[2], inertial[:4], inertial[4:7], inertial[7:])

    def send(self, command: Command) -> Command:
        if not self._connected:
            raise KinemimeError("The driver is not connected.")
        # Joints that the command leaves out keep their last one, as motors do.
        columns = slice(None) if command.joint_names == self.joint_names else self._columns(command.joint_names)
        sent = self._last_command.copy()
        sent[:, columns] = command.position, command.velocity, command.torque, command.stiffness, command.damping
        if not _motor_torques(self.mechanism.bodies, self.position, self.velocity, sent, self._torque):
            raise InputError("A command holds a number that is not finite, so it was not sent.")
        self._last_command = sent
        self.apply(self._torque)
        return Command(command.joint_names, *sent[:, columns])

    def apply(self, torque: Array) -> None:
        """Advance the world by one period under these joint torques, in N·m, which no motor limits."""
        self._last_velocity = self.base[7:10].copy()
        angle_error = self.tilt[0] - self._floor[0]
        rate_error = self.tilt[1] - self._floor[1]
        floor_torque = FLOOR_INERTIA * (_FLOOR_STIFFNESS * angle_error + _FLOOR_DAMPING * rate_error)
        self._floor = self._step(torque, floor_torque)
        self._ticks += 1

    def stop(self) -> None:
        if self._connected:
            self._connected = False
            self._unload()

    def _update_fixed_base(self, angle: float, rate: float) -> None:
        """The true state of a base that is fixed to the floor."""
        _base_on_floor(self._mount, angle, rate, self.base)

    def _columns(self, names: tuple[str, ...]) -> list[int]:
        for name in names:
            if name not in self.joint_names:
                raise UnknownNameError("joint", name, self.joint_names)
        return [self.joint_names.index(name) for name in names]

    @abstractmethod
    def _load(self) -> None: ...

    @abstractmethod
    def _step(self, torque: Array, floor_torque: float) -> tuple[float, float]:
        """Apply the torques and pushes for one period and update the true state. Returns the floor's angle and rate."""

    @abstractmethod
    def _unload(self) -> None: ...


@kernel
def _base_on_floor(mount: Array, angle: float, rate: float, base: Array) -> None:
    orientation = from_rotation_vector((0.0, angle, 0.0))
    position = rotate(orientation, vector_at(mount, 0))
    put_vector(base, position)
    put_quaternion(base[3:], compose(orientation, quaternion(mount[3:])))
    put_spatial(base[7:], (cross((0.0, rate, 0.0), position), (0.0, rate, 0.0)))


@kernel
def _motor_torques(bodies: Records[Body], position: Array, velocity: Array, command: Array, torque: Array) -> bool:
    """Fill in the saturated motor torques, and limit the (5, joints) command to match. False if it is not finite."""
    for value in command.flat:
        if not np.isfinite(value):
            return False
    for joint in range(len(torque)):
        body = bodies[joint + 1]
        command[0, joint] = clamp(command[0, joint], body.lower, body.upper)
        command[1, joint] = clamp(command[1, joint], -body.speed, body.speed)
        feedback = command[3, joint] * (command[0, joint] - position[joint])
        feedback += command[4, joint] * (command[1, joint] - velocity[joint])
        # A motor at its top speed has no torque left in that direction.
        min_torque = -body.effort if velocity[joint] > -body.speed else 0.0
        max_torque = body.effort if velocity[joint] < body.speed else 0.0
        torque[joint] = clamp(command[2, joint] + feedback, min_torque, max_torque)
        command[2, joint] = torque[joint] - feedback
    return True


@kernel
def _noisy_sensors(
    position: Array,
    velocity: Array,
    torque: Array,
    base: Array,
    last_velocity: Array,
    noise: Array,
    joints: Array,
    imu: Array,
) -> None:
    for joint in range(len(position)):
        joints[0, joint] = position[joint] + _POSITION_NOISE * noise[9 + 3 * joint]
        joints[1, joint] = velocity[joint] + _VELOCITY_NOISE * noise[10 + 3 * joint]
        joints[2, joint] = torque[joint] + _TORQUE_NOISE * noise[11 + 3 * joint]
    orientation = quaternion(base[3:])
    specific_force = add(
        scaled(subtract(vector_at(base, 7), vector_at(last_velocity, 0)), 1 / PERIOD), (0.0, 0.0, GRAVITY)
    )
    put_quaternion(imu, compose(orientation, from_rotation_vector(scaled(vector_at(noise, 0), _ORIENTATION_NOISE))))
    put_vector(imu[4:], add(unrotate(orientation, vector_at(base, 10)), scaled(vector_at(noise, 3), _GYROSCOPE_NOISE)))
    put_vector(imu[7:], add(unrotate(orientation, specific_force), scaled(vector_at(noise, 6), _ACCELEROMETER_NOISE)))
