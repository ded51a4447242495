"""The learner beside a controller: before each step it learns from the last one, and says what the next one needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinemime.common.geometry import Array, quaternion, rotate, vector
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.motion.target import Target
from kinemime.robots.control.controller import Controller
from kinemime.robots.dynamics.interface import State
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.dynamics.rigid_body import BASE, BodyState
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.practice.cmac import Table
from kinemime.robots.practice.memory import Memory
from kinemime.robots.practice.mpfim import MAX_PAIRS, ModelPair, feed_forward, learn, predict
from kinemime.robots.practice.payload_torques import ArmEstimate, arm_estimates, measure_residual, set_payload
from kinemime.robots.practice.trajectory_playback import TrajectoryPlayback
from kinemime.robots.robot.robot_cache import digest


@dataclass(eq=False)
class Practice:
    """Makes a learner for each new controller, and a playback of the `movement` if that has been practised."""

    memory: Memory
    movement: str = ""  # see `movement_key`
    start: float = math.nan  # when that begins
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
    tables = target.time - target.time[0], target.values, target.presence
    return digest(*((table.round(5) + 0.0).tobytes() for table in tables))


class Cerebellum:
    """The learner of one controller's model. It changes `memory` as it goes, and starts with the hands empty."""

    def __init__(self, controller: Controller, memory: Memory) -> None:
        self.hands = arm_estimates(controller.mechanism)
        self.memory = memory
        self._controller = controller
        memory.pairs["responsibility"] = np.arange(MAX_PAIRS) == 0
        self._before, self._accelerations = np.full((2, len(controller.dynamics.bias)), np.nan)

    def adapt(self, state: State) -> None:
        """Call before each control step. Updates the payloads in the model, and the servos' learned torques."""
        controller = self._controller
        memory = self.memory
        state = controller.in_own_order(state)
        joints = (state.position, state.velocity, state.torque)
        dynamics = controller.dynamics
        model = dynamics.bodies, dynamics.frames, dynamics.inertia, dynamics.bias, controller.servos
        sensed = *joints, state.base_wxyz, state.gyroscope, state.accelerometer
        _step(
            self.hands,
            memory.pairs,
            memory.tables,
            *model,
            *sensed,
            self._before,
            self._accelerations,
            controller.period,
        )


@kernel
def _step(
    hands: Records[ArmEstimate],
    pairs: Records[Records[ModelPair]],
    tables: Table,
    bodies: Records[Body],
    frames: Records[BodyState],
    inertia: Array,
    bias: Array,
    servos: Records[Any],
    angles: Array,
    rates: Array,
    torque: Array,
    wxyz: Array,
    gyroscope: Array,
    accelerometer: Array,
    before: Array,
    accelerations: Array,
    period: float,
) -> None:
    spin = rotate(quaternion(wxyz), vector(gyroscope))
    felt = rotate(quaternion(wxyz), vector(accelerometer))
    check = 0.0
    for row in range(len(before)):
        if 3 <= row <= BASE:
            accelerations[row] = felt[row - 3] - (GRAVITY if row == BASE else 0.0)
        else:
            rate = spin[row] if row < 3 else rates[row - BASE - 1]
            accelerations[row] = (rate - before[row]) / period
            before[row] = rate
        check += accelerations[row] + bias[row]
    for joint in range(len(angles)):
        check += angles[joint] + torque[joint]
    if not math.isfinite(check):  # the first step, or a sensor's fault
        return
    for side in range(2):
        hand = hands[side]
        if hand.joint_count:
            measure_residual(hand, bodies, frames, inertia, bias, servos, angles, accelerations, torque, period)
            for k in range(hand.joint_count):
                hand.angles[k], hand.rates[k] = angles[hand.bodies[k] - 1], rates[hand.bodies[k] - 1]
            predict(hand, pairs[side], tables[side], period)
            learn(hand, pairs[side], tables[side], period)
            for k in range(hand.joint_count):
                hand.angles[k], hand.rates[k] = servos[hand.bodies[k] - 1].position, servos[hand.bodies[k] - 1].velocity
            load = feed_forward(hand, pairs[side], tables[side], bodies, servos, period)
            set_payload(hand, bodies[hand.bodies[hand.joint_count - 1]], load)
