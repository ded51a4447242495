"""Keeps a free-standing robot up while the rest of it imitates."""

import math
from dataclasses import asdict

import numpy as np

from kinemime.common.geometry import Array, Indices, put_vector, vector_at
from kinemime.common.jit import inner, kernel
from kinemime.motion.target import Target
from kinemime.robots.balance.ankles import SENSED, estimate, hold_centre
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.balance.dec import MODULE
from kinemime.robots.balance.delay_observer import DelayObserver
from kinemime.robots.balance.gait_oscillator import RHYTHM
from kinemime.robots.balance.pelvis import PELVIS, describe_hips, hold_pelvis, mind_strength
from kinemime.robots.balance.references import WISH, read_wishes
from kinemime.robots.balance.stance_estimator import FOOT, STANCE, describe_stance, sense
from kinemime.robots.balance.stepping import GAIT, STANDING, plan_steps
from kinemime.robots.balance.sway_predictor import PREDICTOR, new_predictor
from kinemime.robots.balance.whole_body_control import WORK, relent, stand
from kinemime.robots.control.ik_reference import IkReference
from kinemime.robots.control.joint_servo import URGENT_SPEED_SHARE, drive, is_strained, keep_limits
from kinemime.robots.dynamics.interface import State
from kinemime.robots.dynamics.measured import FALLEN, FALLING, SCALED_BACK, STEADY
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, Dynamics
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records

_NO_GAIT = np.zeros(0)
_SAFE_LOAD = 0.6  # of a waist's strength

# One record, since each array that a kernel is given costs time.
_BALANCE = np.dtype(
    [
        ("stance", STANCE),
        ("feet", FOOT, 2),
        # Under a delay those two are as the body schema has them, and these as the late readings do.
        ("told", STANCE),
        ("told_feet", FOOT, 2),
        ("wish", WISH),
        ("gait", GAIT),
        ("rhythm", RHYTHM),
        ("pelvis", PELVIS),
        ("predictor", PREDICTOR),
        ("ankles", MODULE, 2),
        ("hips", MODULE, 4),
        ("work", WORK),
        ("footing", "i8"),
    ]
)


class Balancer:
    """Each period: `decide`, then `drive` once the upper body's accelerations are known."""

    def __init__(self, mechanism: Mechanism, period: float, settings: BalanceSettings, gains: Array) -> None:
        self._balance = balance = np.zeros(1, _BALANCE)
        balance["stance"], balance["feet"] = describe_stance(mechanism, period)
        balance["predictor"] = new_predictor(settings)
        balance["hips"] = describe_hips()
        self.stance, self.gait, self.rhythm, self.predictor = (
            balance[name] for name in ("stance", "gait", "rhythm", "predictor")
        )
        self.feet, self.ankles, self.hips = (balance[name][0] for name in ("feet", "ankles", "hips"))
        self.footing = STEADY
        self.lean = 1.0
        self.gains = gains
        self._settings = settings
        self._ticks = 0
        periods = round(settings.delay / period)
        self.schema = DelayObserver(mechanism, balance, periods) if periods else None
        self._ring = np.zeros(periods + 3, SENSED)
        self._borne = np.zeros(BASE + len(mechanism.bodies))
        anatomy = mechanism.robot.anatomy
        self._waist = mechanism.bodies_of(anatomy.trunk_joints)
        self._shoulders = mechanism.bodies_of(tuple(arm.joints[0] for arm in anatomy.arms if arm))
        self._carrying = mechanism.bodies_of(
            (*anatomy.trunk_joints, *(j for leg in anatomy.legs for j in leg.root_joints))
        )

    def decide(
        self,
        target: Target,
        now: float,
        dynamics: Dynamics,
        state: State,
        planner: IkReference,
        goal: Array,
        hold: Records,
    ) -> None:
        """What the modules and the swinging foot ask for. `hold` gets what the hips pass up to the waist."""
        gate = _NO_GAIT if target.gait is None else target.gait
        wish = target.time, target.values, target.rates, target.presence, gate, now
        body = dynamics.bodies, dynamics.frames, state.position, state.velocity, state.accelerometer
        plan = planner.values, planner.root_wxyz, goal
        if not self._ticks:
            _decide(self._balance, self._ring, -1, *wish, *body, *plan, hold)
            self._engage(dynamics)
            planner.steepest = _steepest(dynamics, self._waist, self._shoulders)
        _decide(self._balance, self._ring, self._ticks, *wish, *body, *plan, hold)
        self._ticks = self._ticks + 1
        self._least_footing = SCALED_BACK if planner.too_steep else STEADY

    def drive(self, dynamics: Dynamics, servos: Records, state: State, wanted: Array, torque: Array) -> bool:
        """Add the legs to the upper body's accelerations, and find the torques. Returns whether it is struggling."""
        model = dynamics.bodies, dynamics.frames, dynamics.inertia, dynamics.bias, self._borne, self._carrying
        struggling, footing, self.lean = _bear(
            self._balance, *model, servos, state.position, state.velocity, wanted, torque
        )
        self.footing = max(footing, self._least_footing)
        if self.schema:
            self.schema.move(wanted)
            self.gains = self._servo_gains[int(self.gait["phase"][0] != STANDING)]
        return struggling

    def _engage(self, dynamics: Dynamics) -> None:
        """Take up the posture that is measured."""
        stance = self.stance[0]
        wish = self._balance["wish"]
        pelvis = self._balance["pelvis"]
        tuning = asdict(self._settings.ankle_tuning(stance["rate"]))
        passive = tuning.pop("passive")
        if self.schema:
            self._servo_gains = self.schema.servo_gains(dynamics, self.gains, passive)
        for name, value in tuning.items():
            self.ankles[name] = value
        self.ankles["translation"] /= (1.0, GRAVITY)
        self.ankles["damping"] /= stance["rate"]
        self.gait["reference"] = stance["com"]
        self.gait["may_step"] = self._settings.may_step
        wish["asked"] = -1.0
        wish["beat"] = 1.0
        wish["yaw"] = stance["yaw"]
        pelvis["reference"] = 0, 0, stance["yaw"], stance["hips"][2] - stance["floor"]
        pelvis["lean"] = pelvis["freedom"] = 1.0


def _steepest(dynamics: Dynamics, waist: Indices, shoulders: Indices) -> float:
    """The most that an upright robot may tilt its trunk. A waist that gives way there could not lift it again."""
    frames = dynamics.frames[waist]
    effort = dynamics.bodies["effort"][waist]
    # In a bow the arms hang, so their weight acts at the shoulders.
    arms = dynamics.frames[shoulders]
    raised = arms["mass"] @ arms["position"] - arms["moment"].sum(axis=0)
    moment = frames["moment"] + raised - frames["mass"][:, None] * frames["position"]
    load = (GRAVITY * np.linalg.norm(np.cross(frames["screw"][:, :3], moment), axis=1) / effort).max(initial=0.0)
    return math.asin(_SAFE_LOAD / load) if load > 0.95 else math.inf


@kernel
def _decide(
    holder: Records,
    ring: Records,
    tick: int,
    times: Array,
    values: Array,
    value_rates: Array,
    presence: Array,
    gate: Array,
    now: float,
    bodies: Records,
    frames: Records,
    angles: Array,
    rates: Array,
    felt: Array,
    planned: Array,
    root_wxyz: Array,
    goal: Array,
    holds: Records,
) -> None:
    """Before the first tick, it only senses."""
    balance = holder[0]
    stance = balance.stance
    feet = balance.feet
    wish = balance.wish
    gait = balance.gait
    sense(frames, stance, feet, felt)
    if tick < 0:
        return
    told = balance.told if stance.anchored else stance
    stance.slope = told.slope
    stance.support_tilting = told.support_tilting
    put_vector(stance.support_acceleration, vector_at(told.support_acceleration, 0))
    read_wishes(times, values, value_rates, presence, gate, now, stance, feet, wish)
    estimate(stance, told, ring, tick, balance.ankles, balance.predictor)
    plan_steps(stance, feet, wish, gait, balance.rhythm)
    hold_centre(stance, balance.ankles, gait)
    hold_pelvis(bodies, frames, angles, rates, balance, planned, root_wxyz, goal, holds[0])
    balance.footing = _footing(stance, feet, balance.pelvis)


@kernel
def _bear(
    holder: Records,
    bodies: Records,
    frames: Records,
    inertia: Array,
    bias: Array,
    borne: Array,
    carrying: Indices,
    servos: Records,
    angles: Array,
    rates: Array,
    wanted: Array,
    torque: Array,
) -> tuple[bool, int, float]:
    """Returns whether it is struggling, its footing, and the share of the performer's lean to take."""
    balance = holder[0]
    struggling = False
    # If a motor falls short, the others must not push against torque that is not there.
    for _ in range(8):
        struggling |= stand(bodies, frames, inertia, bias, balance, servos, angles, rates, wanted, borne)
        keep_limits(bodies, servos, inertia, angles, rates, URGENT_SPEED_SHARE, wanted)
        weak = drive(bodies, servos, inertia, borne, wanted, torque)
        relented = relent(bodies, balance, torque)
        struggling |= relented or is_strained(servos)
        if not (relented or weak):
            break
    # With the body nearly level, no force at the feet meets the demands, and the solution runs away.
    for joint in range(len(torque)):
        if not math.isfinite(torque[joint]):
            balance.footing = FALLEN
    return struggling, balance.footing, mind_strength(bodies, carrying, borne, balance.stance, balance.pelvis)


@inner
def _footing(stance: Record, feet: Records, pelvis: Record) -> int:
    height = stance.hips[2] - min(feet[0].point[2], feet[1].point[2])
    if (
        height < 0.3 * stance.leg
        or min(abs(stance.com - feet[0].place), abs(stance.com - feet[1].place)) > 0.75 * stance.leg
    ):
        return FALLEN
    if min(abs(stance.capture_point - feet[0].place), abs(stance.capture_point - feet[1].place)) > 0.9 * stance.leg:
        return FALLING
    return SCALED_BACK if pelvis.held_back else STEADY
