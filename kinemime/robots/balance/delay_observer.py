"""The body schema: where a robot believes its legs and spine to be, while their sensors reach it late.

It moves as the commands should move the body, sways as the ankles' predictor says, and is drawn slowly towards what
is sensed. The motors' own servos hold the body to its shape, but are too soft to stop a sway.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import (
    Array,
    add,
    compose,
    from_rotation_vector,
    inverse,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    unrotate,
    vector,
)
from kinemime.common.jit import kernel
from kinemime.robots.balance.stance_estimator import sense
from kinemime.robots.dynamics.interface import State
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, Dynamics
from kinemime.robots.dynamics.spatial import GRAVITY, Records

_HEED = 0.3  # of an error is taken up within one delay; much more would ring
_SWAY_RATE = 15.0  # 1/s
_FIRMEST = 0.1  # in a joint's own inertia and the period
_MOST_DAMPED = 0.4  # a servo with more goes unstable
# How the passive stiffness is shared out. Rolling hips resist a sideways sway as the ankles do, so they count too.
_ANKLE_PITCH = 0.3
_ANKLE_ROLL = 0.2
_HIP_ROLL = 0.3
_PASSIVE_SECONDS = 0.02


class DelayObserver:
    """Each period: `believe`, then `move` with what was commanded."""

    def __init__(self, mechanism: Mechanism, balance: Records, periods: int) -> None:
        self._mechanism = mechanism
        self._balance = balance
        self._dynamics = Dynamics(mechanism)
        self._stance = balance["stance"]
        self._feet = balance["feet"]
        self._stance["anchored"] = 1
        balance["told"] = self._stance
        self._past: deque[tuple[State, State, Records]] = deque(maxlen=periods + 1)
        self._period = float(self._stance["period"][0])
        self._heed = _HEED / periods
        anatomy = mechanism.robot.anatomy
        late = (*anatomy.trunk_joints, *anatomy.neck_joints, *(joint for leg in anatomy.legs for joint in leg.joints))
        self._late = mechanism.bodies_of(late) - 1
        self._joints = np.zeros((2, len(mechanism.joints)))
        self._inertial = np.zeros(10)

    def believe(self, state: State) -> State:
        """This state with all but the arms' readings put aside until the delay is over."""
        joints = np.array([state.position, state.velocity])
        inertial = self._inertial
        if self._past:
            joints[:, self._late] = self._joints[:, self._late]
        else:
            inertial[:] = *state.base_wxyz, *state.gyroscope, *state.accelerometer
        self._joints = joints.copy()
        (wxyz, gyroscope, felt) = np.split(inertial.copy(), (4, 7))
        belief = replace(
            state, position=joints[0], velocity=joints[1], base_wxyz=wxyz, gyroscope=gyroscope, accelerometer=felt
        )
        self._past.append((state, belief, self._feet.copy()))
        # The readings that are due are taken over the feet where they were then believed to be.
        late, _, self._balance["told_feet"] = self._past[0]
        self._dynamics.update(late.position, late.velocity, late.base_wxyz, late.gyroscope)
        _tell(self._dynamics.frames, self._balance, late.accelerometer)
        return belief

    def move(self, wanted: Array) -> None:
        self._past[-1][2]["place"] = self._feet["place"]
        late, believed, _ = self._past[0]
        self._joints += self._heed * np.array([late.position - believed.position, late.velocity - believed.velocity])
        seen = late.base_wxyz, late.gyroscope, believed.base_wxyz, believed.gyroscope
        _move(self._balance, wanted, *seen, self._heed, self._joints, self._inertial)

    def servo_gains(self, dynamics: Dynamics, gains: Array, passive: float) -> tuple[Array, Array]:
        """The motors' stiffness and damping while standing, and while stepping. `passive` is the ankles', in mgh."""
        inertia = 1 / np.diag(np.linalg.inv(dynamics.inertia))[BASE + 1 :]
        stepping = gains.copy()
        stepping[:, self._late] = np.outer(
            (_FIRMEST / self._period**2, _MOST_DAMPED / self._period), inertia[self._late]
        )
        mgh = dynamics.frames["mass"][0] * GRAVITY * self._stance["com_height"][0]
        budget = np.array([1.0, _PASSIVE_SECONDS]) * passive * mgh
        forward = self._stance["facing"][0]
        hips = []
        rolls = np.abs(dynamics.frames["screw"][1:, :3] @ (forward.real, forward.imag, 0.0))
        for leg in self._mechanism.robot.anatomy.legs:
            for joint in self._mechanism.bodies_of(leg.end_joints) - 1:
                share = _ANKLE_ROLL if rolls[joint] > 0.7 else _ANKLE_PITCH
                stepping[:, joint] = np.minimum(stepping[:, joint], budget * share * min(2 / len(leg.end_joints), 1))
            hips += [joint for joint in self._mechanism.bodies_of(leg.root_joints) - 1 if rolls[joint] > 0.7]
        standing = stepping.copy()
        standing[:, hips] = np.minimum(stepping[:, hips], budget[:, None] * _HIP_ROLL)
        return standing, stepping


@kernel
def _tell(frames: Records, holder: Records, accelerometer: Array) -> None:
    sense(frames, holder[0].told, holder[0].told_feet, accelerometer)


@kernel
def _move(
    holder: Records,
    wanted: Array,
    late_wxyz: Array,
    late_gyroscope: Array,
    believed_wxyz: Array,
    believed_gyroscope: Array,
    heed: float,
    joints: Array,
    inertial: Array,
) -> None:
    stance = holder[0].stance
    feet = holder[0].feet
    legs = holder[0].work.legs
    period = stance.period
    capture_point = stance.com + stance.com_rate * (1 / stance.rate)
    sway = (stance.capture_point - stance.contact - stance.owed - capture_point) * (_SWAY_RATE * stance.rate)
    sway += stance.contact * stance.rate**2
    for side in range(2):
        for k in range(feet[side].count):
            swayed = legs[7 * side + 3, k] * sway.real + legs[7 * side + 4, k] * sway.imag
            joints[1, feet[side].bodies[k] - 1] += swayed * period
    for joint in range(joints.shape[1]):
        joints[1, joint] += wanted[BASE + 1 + joint] * period
        joints[0, joint] += joints[1, joint] * period
    turn = quaternion(inertial)
    late = quaternion(late_wxyz)
    believed = quaternion(believed_wxyz)
    faster = subtract(rotate(late, vector(late_gyroscope)), rotate(believed, vector(believed_gyroscope)))
    spin = add(rotate(turn, vector(inertial[4:])), add(scaled(vector(wanted), period), scaled(faster, heed)))
    further = scaled(rotation_vector(compose(late, inverse(believed))), heed)
    turn = compose(from_rotation_vector(add(scaled(spin, period), further)), turn)
    put_quaternion(inertial, turn)
    put_vector(inertial[4:], unrotate(turn, spin))
    put_vector(inertial[7:], unrotate(turn, add(vector(wanted[3:]), (sway.real, sway.imag, GRAVITY))))
