"""The balance controller, which keeps a floating-base robot up while the rest of it imitates."""

import math
from dataclasses import asdict

import numpy as np

from kinemime.common.geometry import Array, put_vector, vector
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Records
from kinemime.robots.balance.ankles import estimate_capture_point, regulate_ankles
from kinemime.robots.balance.balance_records import STANDING, Balance, Foot, Pelvis, Stance, SwaySample
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.balance.dec import Support
from kinemime.robots.balance.delay_observer import DelayObserver
from kinemime.robots.balance.leg_reference import update_leg_reference
from kinemime.robots.balance.pelvis import control_pelvis, derate_lean, describe_hips
from kinemime.robots.balance.stance_estimator import describe_stance, estimate_stance
from kinemime.robots.balance.stepping import plan_steps
from kinemime.robots.balance.sway_predictor import new_predictor
from kinemime.robots.balance.whole_body_control import derate_demands, solve_whole_body
from kinemime.robots.dynamics.actuators import (
    URGENT_SPEED_SHARE,
    Servo,
    any_saturated,
    inverse_dynamics,
    limit_accelerations,
)
from kinemime.robots.dynamics.interface import State
from kinemime.robots.dynamics.measured import FALLEN, FALLING, SCALED_BACK, STEADY
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.reference import LeanLimit, Reference, Setpoint, TargetArrays, TargetTables
from kinemime.robots.dynamics.rigid_body import BASE, Dynamics, Model, ModelArrays
from kinemime.robots.dynamics.spatial import GRAVITY

_SAFE_WAIST_LOAD = 0.6  # of its torque limit
_DERATING_PASSES = 8


class Balancer:
    """Each period: `plan`, and then `solve_torques` once the upper body's accelerations are known.

    `stance`, `gait`, `oscillator`, `predictor` and `hips` are views of its state.
    """

    def __init__(self, mechanism: Mechanism, period: float, settings: BalanceSettings, motor_gains: Array) -> None:
        balance = Balance.zeros()
        balance["stance"], balance["feet"] = describe_stance(mechanism, period)
        balance["predictor"] = new_predictor(settings)
        balance["hips"] = describe_hips()
        self._balance = balance
        self.stance = balance["stance"]
        self.gait = balance["gait"]
        self.oscillator = balance["oscillator"]
        self.predictor = balance["predictor"]
        self.hips = balance["hips"][0]
        self.status = STEADY
        self.lean_limit = LeanLimit()
        self.motor_gains = motor_gains  # (2, joints): the stiffness and damping of the motors' own PD loops
        delay_periods = round(settings.delay / period)
        self.observer = DelayObserver(mechanism, balance, delay_periods) if delay_periods else None
        self._mechanism = mechanism
        self._settings = settings
        self._history = SwaySample.zeros(delay_periods + 3)
        self._net_bias = np.zeros(BASE + len(mechanism.bodies))
        self._has_started = False

    def plan(
        self, reference: Reference, state: State, dynamics: Dynamics, servos: Records[Servo], support: Records[Support]
    ) -> None:
        """Find the desired CMP and the accelerations of the pelvis and the feet. Fills the one `support` record."""
        inputs = (reference.preview, reference.time, reference.setpoint, dynamics.model, servos, state.accelerometer)
        if not self._has_started:
            _plan(self._balance, self._history, *inputs, support)  # which only senses
            self._start(dynamics)
        _plan(self._balance, self._history, *inputs, support)
        self._min_status = SCALED_BACK if reference.is_tilt_limited else STEADY

    def solve_torques(self, dynamics: Dynamics, servos: Records[Servo], acceleration: Array) -> bool:
        """Add the base and the legs to `acceleration`, and set the servos' torques. Returns whether it is saturated."""
        is_saturated, status, self.lean_limit.scale = _solve_torques(
            self._balance, dynamics.model, servos, acceleration, self._net_bias
        )
        self.status = max(status, self._min_status)
        if self.observer:
            self.observer.advance(acceleration)
            self.motor_gains = self._standing_gains if self.gait["phase"][0] == STANDING else self._stepping_gains
        return is_saturated

    def _start(self, dynamics: Dynamics) -> None:
        """Tune the ankles for the measured posture, and start every reference from it."""
        balance = self._balance
        stance = self.stance[0]
        tuning = asdict(self._settings.ankle_tuning(stance["omega"]))
        passive = tuning.pop("passive")
        if self.observer:
            self._standing_gains, self._stepping_gains = self.observer.motor_gains(dynamics, self.motor_gains, passive)
        ankles = balance["ankles"][0]
        for name, value in tuning.items():
            ankles[name] = value
        ankles["translation"] /= (1.0, GRAVITY)
        ankles["damping"] /= stance["omega"]
        self.gait["reference"] = stance["com"]
        self.gait["may_step"] = self._settings.may_step
        balance["legs"]["request_age"] = -1.0
        balance["legs"]["step_interval"] = 1.0
        balance["legs"]["yaw"] = stance["yaw"]
        balance["pelvis"]["reference"] = 0, 0, stance["yaw"], stance["hips"][2] - stance["floor"]
        balance["pelvis"]["lean_scale"] = 1.0
        balance["pelvis"]["posture_scale"] = 1.0
        self.lean_limit.max_tilt = _max_trunk_tilt(self._mechanism, dynamics)
        balance["has_started"] = True
        self._has_started = True


def _max_trunk_tilt(mechanism: Mechanism, dynamics: Dynamics) -> float:
    """In radians, for a robot that is now upright. A waist that gave way beyond it could not lift the trunk again."""
    anatomy = mechanism.robot.anatomy
    waist = mechanism.bodies_of(anatomy.trunk_joints)
    frames = dynamics.frames[waist]
    effort = dynamics.bodies["effort"][waist]
    # In a bow the arms hang, so their weight acts at the shoulders.
    arms = dynamics.frames[mechanism.bodies_of(tuple(arm.joints[0] for arm in anatomy.arms if arm))]
    raised = arms["mass"] @ arms["position"] - arms["moment"].sum(axis=0)
    moment = frames["moment"] + raised - frames["mass"][:, None] * frames["position"]
    load = (GRAVITY * np.linalg.norm(np.cross(frames["screw"][:, :3], moment), axis=1) / effort).max(initial=0.0)
    return math.asin(_SAFE_WAIST_LOAD / load) if load > 0.95 else math.inf


@kernel
def _plan(
    holder: Records[Balance],
    history: Records[SwaySample],
    target: TargetArrays,
    now: float,
    setpoint: Records[Setpoint],
    model_arrays: ModelArrays,
    servos: Records[Servo],
    accelerometer: Array,
    support: Records[Support],
) -> None:
    model = Model(*model_arrays)
    balance = holder[0]
    stance = balance.stance
    estimate_stance(model.frames, stance, balance.feet, accelerometer)
    if not balance.has_started:
        return
    # The observer does not model the floor, so that comes from the delayed readings.
    sensed = balance.delayed_stance if stance.is_delayed else stance
    stance.slope = sensed.slope
    stance.support_tilt_rate = sensed.support_tilt_rate
    put_vector(stance.support_acceleration, vector(sensed.support_acceleration))

    update_leg_reference(TargetTables(*target), now, balance)
    estimate_capture_point(balance, sensed, history)
    plan_steps(balance)
    regulate_ankles(stance, balance.ankles, balance.gait)
    control_pelvis(model, servos, balance, setpoint[0], support[0])
    balance.status = _status(stance, balance.feet, balance.pelvis)
    balance.tick += 1


@kernel
def _solve_torques(
    holder: Records[Balance], model_arrays: ModelArrays, servos: Records[Servo], acceleration: Array, net_bias: Array
) -> tuple[bool, int, float]:
    """Returns whether it is saturated, the balance status, and the share of the performer's lean to follow."""
    model = Model(*model_arrays)
    balance = holder[0]
    is_saturated = False
    # If a motor falls short, the others must not push against torque that is not there.
    for _ in range(_DERATING_PASSES):
        is_saturated |= solve_whole_body(model, balance, servos, acceleration, net_bias)
        limit_accelerations(model, servos, URGENT_SPEED_SHARE, acceleration)
        hit_torque_limit = inverse_dynamics(model, net_bias, servos, acceleration)
        derated = derate_demands(model.bodies, balance, servos)
        is_saturated |= derated or any_saturated(servos)
        if not (derated or hit_torque_limit):
            break
    # With the body nearly level, no force at the feet meets the demands, and the solution diverges.
    for joint in range(len(servos)):
        if not math.isfinite(servos[joint].torque):
            balance.status = FALLEN
    derate_lean(model.bodies, servos, net_bias, balance)
    return is_saturated, balance.status, balance.pelvis.lean_scale


@inner
def _status(stance: Stance, feet: Records[Foot], pelvis: Pelvis) -> int:
    hip_height = stance.hips[2] - min(feet[0].position[2], feet[1].position[2])
    if hip_height < 0.3 * stance.leg_length or _distance_to_feet(feet, stance.com) > 0.75 * stance.leg_length:
        return FALLEN
    if _distance_to_feet(feet, stance.capture_point) > 0.9 * stance.leg_length:
        return FALLING
    return SCALED_BACK if pelvis.is_scaled_back else STEADY


@inner
def _distance_to_feet(feet: Records[Foot], point: complex) -> float:
    return min(abs(point - feet[0].xy), abs(point - feet[1].xy))
