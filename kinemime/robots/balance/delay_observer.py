"""A delay-compensating observer: the present state of the legs, spine and IMU, while their readings arrive late.

The estimate moves as the commands should move the body, sways as the sway predictor says, and is corrected slowly by
the delayed readings. The motors' own PD loops hold the body to its shape, but are too soft to stop a sway.
"""

from collections import deque
from dataclasses import replace
from typing import Annotated, NamedTuple, cast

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
from kinemime.common.records import Record, Records
from kinemime.robots.balance.balance_records import Balance, Foot
from kinemime.robots.balance.stance_estimator import estimate_stance
from kinemime.robots.dynamics.interface import State
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, BodyState, Dynamics
from kinemime.robots.dynamics.spatial import GRAVITY, spatial

_CORRECTION = 0.3  # of an error is taken up within one delay; much more would ring
_SWAY_RATE = 15.0  # 1/s
# The motors' gains, in units of a joint's own inertia and the period. With more, their PD loops go unstable.
_MAX_STIFFNESS = 0.1
_MAX_DAMPING = 0.4
# How the passive stiffness is shared out. Rolling hips resist a sideways sway as the ankles do, so they count too.
_ANKLE_PITCH_SHARE = 0.3
_ANKLE_ROLL_SHARE = 0.2
_HIP_ROLL_SHARE = 0.3
_PASSIVE_SECONDS = 0.02  # its damping over its stiffness


class Imu(Record):
    wxyz: Annotated[Array, 4]
    gyroscope: Annotated[Array, 3]
    accelerometer: Annotated[Array, 3]


class _Period(NamedTuple):
    measured: State
    estimated: State
    estimated_imu: Records[Imu]
    feet: Records[Foot]


class DelayObserver:
    """Each period: `estimate`, and then `advance` with what was commanded. The delay is `periods` long."""

    def __init__(self, mechanism: Mechanism, balance: Records[Balance], periods: int) -> None:
        self._mechanism = mechanism
        self._balance = balance
        self._dynamics = Dynamics(mechanism)
        self._stance = balance["stance"]
        self._feet = cast(Records[Foot], balance["feet"][0])
        self._stance["is_delayed"] = True
        balance["delayed_stance"] = self._stance
        self._past: deque[_Period] = deque(maxlen=periods + 1)
        self._period = float(self._stance["period"][0])
        self._gain = _CORRECTION / periods
        anatomy = mechanism.robot.anatomy
        leg_joints = (joint for leg in anatomy.legs for joint in leg.joints)
        self._delayed_joints = mechanism.bodies_of((*anatomy.trunk_joints, *anatomy.neck_joints, *leg_joints)) - 1
        self._joints = np.zeros((2, len(mechanism.joints)))  # estimated positions and velocities
        self._imu = Imu.zeros()

    def estimate(self, state: State) -> State:
        """This state, with the estimate in place of all but the arms' readings. Those wait out the delay."""
        joints = np.array([state.position, state.velocity])
        if self._past:
            joints[:, self._delayed_joints] = self._joints[:, self._delayed_joints]
        else:
            self._imu[0] = state.base_wxyz, state.gyroscope, state.accelerometer
        self._joints = joints.copy()
        imu = self._imu.copy()
        estimated = replace(
            state,
            position=joints[0],
            velocity=joints[1],
            base_wxyz=imu["wxyz"][0],
            gyroscope=imu["gyroscope"][0],
            accelerometer=imu["accelerometer"][0],
        )
        self._past.append(_Period(state, estimated, imu, self._feet.copy()))
        # The readings that are due are taken over the feet where they were then estimated to be.
        due = self._past[0].measured
        self._balance["delayed_feet"] = self._past[0].feet
        self._dynamics.update(due.position, due.velocity, due.base_wxyz, due.gyroscope)
        _estimate_delayed_stance(self._dynamics.frames, self._balance, due.accelerometer)
        return estimated

    def advance(self, acceleration: Array) -> None:
        """Move the estimate on by one period, under the commanded accelerations of the base and the joints."""
        self._past[-1].feet["xy"] = self._feet["xy"]
        measured, estimated, estimated_imu, _ = self._past[0]
        errors = np.array([measured.position - estimated.position, measured.velocity - estimated.velocity])
        self._joints += self._gain * errors
        _advance(
            self._balance,
            self._joints,
            self._imu,
            acceleration,
            measured.base_wxyz,
            measured.gyroscope,
            estimated_imu,
            self._gain,
        )

    def motor_gains(self, dynamics: Dynamics, default_gains: Array, passive: float) -> tuple[Array, Array]:
        """The motors' (2, joints) stiffness and damping while standing, and while stepping.

        `passive` is the ankles' stiffness in all, in mgh.
        """
        inertia = 1 / np.diag(np.linalg.inv(dynamics.inertia))[BASE + 1 :]
        stepping = default_gains.copy()
        per_inertia = (_MAX_STIFFNESS / self._period**2, _MAX_DAMPING / self._period)
        stepping[:, self._delayed_joints] = np.outer(per_inertia, inertia[self._delayed_joints])
        mgh = dynamics.frames["mass"][0] * GRAVITY * self._stance["com_height"][0]
        budget = np.array([1.0, _PASSIVE_SECONDS]) * passive * mgh
        forward = self._stance["facing"][0]
        is_roll = np.abs(dynamics.frames["screw"][1:, :3] @ (forward.real, forward.imag, 0.0)) > 0.7
        hip_rolls = []
        for leg in self._mechanism.robot.anatomy.legs:
            for joint in self._mechanism.bodies_of(leg.end_joints) - 1:
                share = _ANKLE_ROLL_SHARE if is_roll[joint] else _ANKLE_PITCH_SHARE
                stepping[:, joint] = np.minimum(stepping[:, joint], budget * share * min(2 / len(leg.end_joints), 1))
            hip_rolls += [joint for joint in self._mechanism.bodies_of(leg.root_joints) - 1 if is_roll[joint]]
        standing = stepping.copy()
        standing[:, hip_rolls] = np.minimum(stepping[:, hip_rolls], budget[:, None] * _HIP_ROLL_SHARE)
        return standing, stepping


@kernel
def _estimate_delayed_stance(frames: Records[BodyState], holder: Records[Balance], accelerometer: Array) -> None:
    estimate_stance(frames, holder[0].delayed_stance, holder[0].delayed_feet, accelerometer)


@kernel
def _advance(
    holder: Records[Balance],
    joints: Array,
    imus: Records[Imu],
    acceleration: Array,
    delayed_wxyz: Array,
    delayed_gyroscope: Array,
    past_imus: Records[Imu],
    gain: float,
) -> None:
    """Integrate `joints` and `imus`. The delayed readings correct them by how far off `past_imus` was then."""
    stance = holder[0].stance
    feet = holder[0].feet
    leg_accelerations = holder[0].problem.leg_accelerations
    period = stance.period
    own_capture_point = stance.com + stance.com_velocity * (1 / stance.omega)
    error = stance.capture_point - stance.contact_offset - stance.momentum_offset - own_capture_point
    sway = error * (_SWAY_RATE * stance.omega) + stance.contact_offset * stance.omega**2
    for side in range(2):
        for k in range(feet[side].joint_count):
            swayed = leg_accelerations[side, 3, k] * sway.real + leg_accelerations[side, 4, k] * sway.imag
            joints[1, feet[side].bodies[k] - 1] += swayed * period
    for joint in range(joints.shape[1]):
        joints[1, joint] += acceleration[BASE + 1 + joint] * period
        joints[0, joint] += joints[1, joint] * period

    imu = imus[0]
    angular, linear = spatial(acceleration)
    orientation = quaternion(imu.wxyz)
    measured = quaternion(delayed_wxyz)
    estimated = quaternion(past_imus[0].wxyz)
    rate_error = subtract(
        rotate(measured, vector(delayed_gyroscope)), rotate(estimated, vector(past_imus[0].gyroscope))
    )
    rate = add(rotate(orientation, vector(imu.gyroscope)), add(scaled(angular, period), scaled(rate_error, gain)))
    correction = scaled(rotation_vector(compose(measured, inverse(estimated))), gain)
    orientation = compose(from_rotation_vector(add(scaled(rate, period), correction)), orientation)
    put_quaternion(imu.wxyz, orientation)
    put_vector(imu.gyroscope, unrotate(orientation, rate))
    put_vector(imu.accelerometer, unrotate(orientation, add(linear, (sway.real, sway.imag, GRAVITY))))
