"""Online adaptation of a controller's model: before each step, it learns the payloads and residual torques."""

import math
from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array, quaternion, rotate, vector
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.motion.channels import FLOOR_CONTACTS
from kinemime.motion.target import Target
from kinemime.robots.control.controller import Controller
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.interface import State
from kinemime.robots.dynamics.rigid_body import BASE, Model, ModelArrays
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.practice.cmac import Table
from kinemime.robots.practice.memory import Memory, rounded_bytes
from kinemime.robots.practice.mpfim import MAX_PAIRS, ModelPair, feed_forward, learn, predict
from kinemime.robots.practice.payload_torques import ArmEstimate, arm_estimates, measure_residual, set_payload
from kinemime.robots.practice.trajectory_playback import TrajectoryPlayback
from kinemime.robots.robot.robot_cache import digest


@dataclass(eq=False)
class Practice:
    """Makes a learner for each new controller, and a playback of the `movement` if that has been practised."""

    memory: Memory
    movement: str = ""  # see `movement_key`
    start: float = math.nan  # s: when that begins
    playback: TrajectoryPlayback | None = None

    @classmethod
    def of(cls, memory: Memory, target: Target) -> "Practice":
        return cls(memory, movement_key(target), float(target.time[0]))

    def new_learner(self, controller: Controller) -> "Cerebellum":
        """For a controller that is about to start. Also renews `playback`, if the movement has been practised."""
        cerebellum = Cerebellum(controller, self.memory)
        routine = self.memory.routines.get(self.movement)
        self.playback = TrajectoryPlayback(controller, cerebellum.hands, routine, self.start) if routine else None
        return cerebellum

    def start_at(self, time: float) -> None:
        self.start = time
        if self.playback:
            self.playback.start = time


def movement_key(target: Target) -> str:
    """A digest that names the movement, whenever it starts."""
    # Floor contacts follow from the rest, and stored memories are keyed without them.
    tables = target.time - target.time[0], target.values[:, :FLOOR_CONTACTS], target.presence[:, :FLOOR_CONTACTS]
    # Adding 0.0 turns -0.0 into 0.0, whose bytes differ.
    return digest(*(rounded_bytes(table, 5) for table in tables))


class Cerebellum:
    """The learner of one controller's model. It changes `memory` as it goes, and starts with the hands empty."""

    def __init__(self, controller: Controller, memory: Memory) -> None:
        self.hands = arm_estimates(controller.mechanism)
        self.memory = memory
        self._controller = controller
        memory.pairs["responsibility"] = np.arange(MAX_PAIRS) == 0
        # Of each coordinate of the model. They are NaN until two states have been measured.
        self._last_velocity = np.full(len(controller.dynamics.bias), np.nan)
        self._acceleration = np.full(len(controller.dynamics.bias), np.nan)

    def adapt(self, state: State) -> None:
        """Call before each control step. Updates the payloads in the model, and the servos' learned torques."""
        controller = self._controller
        state = controller.in_own_order(state)
        imu = (state.base_wxyz, state.gyroscope, state.accelerometer)
        _measure_acceleration(state.velocity, *imu, controller.period, self._last_velocity, self._acceleration)
        _adapt(
            self.hands,
            self.memory.pairs,
            self.memory.tables,
            controller.dynamics.model,
            controller.servos,
            state.position,
            state.velocity,
            self._acceleration,
            state.torque,
            controller.period,
        )


@kernel
def _measure_acceleration(
    rates: Array, wxyz: Array, gyroscope: Array, accelerometer: Array, period: float, last_velocity: Array, out: Array
) -> None:
    """The base's linear acceleration is the accelerometer's. The rest are finite differences."""
    angular_velocity = rotate(quaternion(wxyz), vector(gyroscope))
    specific_force = rotate(quaternion(wxyz), vector(accelerometer))
    for row in range(len(out)):
        if 3 <= row <= BASE:
            out[row] = specific_force[row - 3] - (GRAVITY if row == BASE else 0.0)
        else:
            velocity = angular_velocity[row] if row < 3 else rates[row - BASE - 1]
            out[row] = (velocity - last_velocity[row]) / period
            last_velocity[row] = velocity


@kernel
def _adapt(
    hands: Records[ArmEstimate],
    pairs: Records[Records[ModelPair]],
    tables: Table,
    model_arrays: ModelArrays,
    servos: Records[Servo],
    angles: Array,
    rates: Array,
    acceleration: Array,
    torque: Array,
    period: float,
) -> None:
    model = Model(*model_arrays)
    checksum = 0.0
    for row in range(len(acceleration)):
        checksum += acceleration[row] + model.bias[row]
    for joint in range(len(angles)):
        checksum += angles[joint] + torque[joint]
    if not math.isfinite(checksum):  # the first step, or a sensor's fault
        return
    for side in range(2):
        hand = hands[side]
        if not hand.joint_count:
            continue
        measure_residual(hand, model, servos, angles, acceleration, torque, period)
        # The forward models are read at the measured state, and the inverse models on the servos' trajectories.
        for k in range(hand.joint_count):
            hand.angles[k] = angles[hand.bodies[k] - 1]
            hand.rates[k] = rates[hand.bodies[k] - 1]
        predict(hand, pairs[side], tables[side], period)
        learn(hand, pairs[side], tables[side], period)
        for k in range(hand.joint_count):
            hand.angles[k] = servos[hand.bodies[k] - 1].position
            hand.rates[k] = servos[hand.bodies[k] - 1].velocity
        load = feed_forward(hand, pairs[side], tables[side], model.bodies, servos, period)
        set_payload(hand, model.bodies[hand.bodies[hand.joint_count - 1]], load)
