"""Keeps a free-standing robot up while the rest of it imitates."""

import math
from dataclasses import asdict

import numpy as np

from kinemime.motion.compiled import kernel
from kinemime.motion.geometry import Array
from kinemime.motion.target import Target
from kinemime.robots.balance.ankles import SENSED, estimate, hold_centre
from kinemime.robots.balance.dec import MODULE
from kinemime.robots.balance.pelvis import PELVIS, describe_hips, hold_pelvis, mind_strength
from kinemime.robots.balance.predictor import new_predictor
from kinemime.robots.balance.rhythm import RHYTHM
from kinemime.robots.balance.schema import BodySchema
from kinemime.robots.balance.settings import BalanceSettings
from kinemime.robots.balance.stance import describe_stance, sense
from kinemime.robots.balance.stepping import GAIT, STANDING, plan_steps
from kinemime.robots.balance.whole_body import WORK, restrain, stand
from kinemime.robots.balance.wishes import WISH, read_wishes
from kinemime.robots.control.dynamics import BASE, Dynamics
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.planner import Planner
from kinemime.robots.control.servo import URGENT_SPEED_SHARE, drive, keep_limits
from kinemime.robots.control.spatial import GRAVITY, Records
from kinemime.robots.measured import FALLEN, FALLING, HELD_BACK, STEADY

_NO_GAIT = np.zeros(0)


class Balancer:
    """Each period: `decide`, then `restrain` and `drive` once the upper body's accelerations are known."""

    def __init__(self, mechanism: Mechanism, period: float, settings: BalanceSettings, gains: Array) -> None:
        self.stance, self.feet = describe_stance(mechanism, period)
        self.wish, self.gait, self.pelvis, self.rhythm, self._work = (
            np.zeros(1, kind) for kind in (WISH, GAIT, PELVIS, RHYTHM, WORK)
        )
        self.predictor = new_predictor(settings)
        self.footing, self._restrained, self.gains = STEADY, False, gains
        self.ankles, self.hips = np.zeros(2, MODULE), describe_hips()
        self._bodies, self._settings, self._ticks = mechanism.bodies, settings, 0
        periods = round(settings.delay / period)
        self.schema = BodySchema(mechanism, self.stance, self.feet, periods) if periods else None
        self._ring, self._pelvis_acceleration = np.zeros(periods + 3, SENSED), np.zeros(8)
        anatomy = mechanism.robot.anatomy
        self._carrying = mechanism.bodies_of(
            (*anatomy.trunk_joints, *(j for leg in anatomy.legs for j in leg.root_joints))
        )
        self._borne, self.lean = np.zeros(BASE + len(self._bodies)), 1.0

    @property
    def fallen(self) -> bool:
        return self.footing == FALLEN

    def decide(
        self,
        target: Target,
        now: float,
        dynamics: Dynamics,
        angles: Array,
        rates: Array,
        felt: Array,
        planner: Planner,
        goal: Array,
        support: Records,
    ) -> None:
        """What the modules and the swinging foot ask for. `felt` is the accelerometer's reading."""
        stance, feet, wish, gait = self.stance, self.feet, self.wish, self.gait
        sense(dynamics.frames, stance, feet, felt)
        if self.schema:
            self.schema.tell()
        if not self._ticks:
            self._engage(dynamics)
        gate = _NO_GAIT if target.gait is None else target.gait
        read_wishes(target.time, target.values, target.rates, target.presence, gate, now, stance, feet, wish)
        estimate(
            stance, self.schema.told if self.schema else stance, self._ring, self._ticks, self.ankles, self.predictor
        )
        plan_steps(stance, feet, wish, gait, self.rhythm)
        hold_centre(stance, self.ankles, gait)
        body, plan = (self._bodies, dynamics.frames, angles, rates), (planner.values, planner.root_wxyz, goal)
        hold_pelvis(*body, stance, feet, wish, gait, *plan, self.pelvis, self.hips, self._pelvis_acceleration, support)
        self.footing, self._ticks = _footing(stance, feet, self.pelvis), self._ticks + 1

    def restrain(self, dynamics: Dynamics, servos: Records, wanted: Array) -> None:
        self._restrained = restrain(dynamics.frames, dynamics.inertia, self.stance, self.feet, servos, wanted)

    def drive(
        self, dynamics: Dynamics, servos: Records, angles: Array, rates: Array, wanted: Array, torque: Array
    ) -> bool:
        """Add the legs to the upper body's accelerations, and find the torques. Returns whether it is struggling."""
        bodies, inertia, borne = self._bodies, dynamics.inertia, self._borne
        model, demands = (
            (bodies, dynamics.frames, inertia, dynamics.bias),
            (self.stance, self.feet, self._pelvis_acceleration),
        )
        struggling = self._restrained
        # If a motor above falls short, the legs must not push against torque that is not there.
        for _ in range(8):
            struggling |= stand(*model, *demands, self._work, servos, angles, rates, wanted, borne)
            keep_limits(bodies, servos, inertia, angles, rates, URGENT_SPEED_SHARE, wanted)
            if not drive(bodies, servos, inertia, borne, wanted, torque):
                break
            struggling = True
        # With the body nearly level, no force at the feet meets the demands, and the solution runs away.
        if not math.isfinite(torque.sum()):
            self.footing = FALLEN
        self.lean = mind_strength(bodies, self._carrying, borne, self.stance, self.pelvis)
        if self.schema:
            self.schema.move(self._work["legs"][0], wanted)
            self.gains = self._servo_gains[int(self.gait["phase"][0] != STANDING)]
        return struggling

    def _engage(self, dynamics: Dynamics) -> None:
        """Take up the posture that is measured."""
        stance = self.stance[0]
        tuning = asdict(self._settings.ankle_tuning(stance["rate"]))
        passive = tuning.pop("passive")
        if self.schema:
            self._servo_gains = self.schema.servo_gains(dynamics, self.gains, passive)
        for name, value in tuning.items():
            self.ankles[name] = value
        self.ankles["translation"] /= (1.0, GRAVITY)
        self.ankles["damping"] /= stance["rate"]
        self.pelvis["lean"] = 1.0
        self.gait["reference"], self.gait["may_step"] = stance["com"], self._settings.may_step
        self.wish["asked"], self.wish["yaw"] = -1.0, stance["yaw"]
        self.pelvis["reference"], self.pelvis["freedom"] = (
            (0, 0, stance["yaw"], stance["hips"][2] - stance["floor"]),
            1.0,
        )


@kernel
def _footing(stances: Records, feet: Records, pelvises: Records) -> int:
    stance = stances[0]
    height = stance.hips[2] - min(feet[0].point[2], feet[1].point[2])
    if (
        height < 0.3 * stance.leg
        or min(abs(stance.com - feet[0].place), abs(stance.com - feet[1].place)) > 0.75 * stance.leg
    ):
        return FALLEN
    if min(abs(stance.capture_point - feet[0].place), abs(stance.capture_point - feet[1].place)) > 0.9 * stance.leg:
        return FALLING
    return HELD_BACK if pelvises[0].held_back else STEADY
