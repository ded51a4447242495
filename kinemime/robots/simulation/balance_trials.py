"""Experiments on a robot's balance. Each runs simulations and returns what it measured."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import REST
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import OWN_RHYTHM, Target
from kinemime.robots.balance.balance_settings import PASSIVE_STIFFNESS, AnkleTuning, BalanceSettings
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions, Push
from kinemime.robots.dynamics.measured import FALLING, measured_motion
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot
from kinemime.robots.robot.tree import transformed
from kinemime.robots.simulation import Simulation
from kinemime.robots.simulation.stiff_pd_baseline import STIFFNESSES, StiffPdSimulation

STANDING = Target.from_features(np.zeros(1), REST[None].copy())
PUSH_SECONDS = 0.1
_RECORD_EVERY = 5  # periods


def run(
    simulation: Simulation, target: Target, seconds: float, on_period: Callable[[float], None] | None = None
) -> RobotMotion:
    """Start a simulation and record it, up to a fall. `on_period` is called with the time before each period."""
    rows = []
    with simulation:
        simulation.start(target, 0.0)
        for tick in range(round(seconds / simulation.period)):
            now = tick * simulation.period
            if on_period:
                on_period(now)
            simulation.advance(simulation.control_step(target, now), now)
            if tick % _RECORD_EVERY == 0 or simulation.fallen:
                rows.append(simulation.measure(now).numbers)
            if simulation.fallen:
                break
    return measured_motion(np.array(rows), simulation.world.mechanism.robot.joint_names)


def largest_passing(passes: Callable[[float], bool], low: float, high: float, halvings: int) -> float:
    """By bisection, the largest value from `low` to `high` that passes; 0 if not even `low` does."""
    best = 0.0
    for _ in range(halvings):
        middle = (low + high) / 2
        if passes(middle):
            best = middle
            low = middle
        else:
            high = middle
    return low if best or passes(low) else 0.0


@dataclass(frozen=True, eq=False)
class Trials:
    """A robot, and the name of the simulator that runs it."""

    robot: Robot
    driver: str | None = None

    def simulation(self, conditions: Conditions = NO_DISTURBANCE, *, stiff: float = 0.0) -> Simulation:
        """With `stiff`, the stiff PD baseline with that stiffness in mgh."""
        if stiff:
            return StiffPdSimulation(self.robot, self.driver, conditions, stiff)
        return Simulation(self.robot, self.driver, conditions)

    def poses(self, motion: RobotMotion) -> Array:
        """(frames, links, 4, 4), in the world."""
        return self.robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)

    def centre_of_mass(self, poses: Array) -> Array:
        """(..., 3) metres, from (..., links, 4, 4) poses."""
        return self.robot.mass @ transformed(poses, self.robot.centre_of_mass) / self.robot.mass.sum()

    def trunk_pitch(self, motion: RobotMotion) -> Array:
        """Degrees, about the axis that the floor tilts on."""
        up = self.robot.anatomy.torso.rotation(self.poses(motion))[..., 2]
        return np.degrees(np.arctan2(up[:, 0], up[:, 2]))

    def sway(self, target: Target, degrees: float, *, stiff: float = 0.0) -> tuple[RobotMotion, Array]:
        """The run on a rocking floor, and the degrees that its trunk pitches from the same run on a level one."""
        rocking, level = (
            run(self.simulation(Conditions(tilt_degrees=tilt), stiff=stiff), target, target.time[-1])
            for tilt in (degrees, 0.0)
        )
        return rocking, self.trunk_pitch(rocking) - np.interp(rocking.time, level.time, self.trunk_pitch(level))

    def capture_impulse(self, direction: float) -> float:
        """The N·s, pushing this many radians to the left of forward, that take the capture point to the soles' edge."""
        poses = self.poses(run(self.simulation(), STANDING, 0.02))[-1]
        centre = self.centre_of_mass(poses)
        push_direction = cmath.exp(1j * direction)
        corners = np.array(
            [
                leg.tip.place(poses) + leg.tip.rotation(poses) @ (leg.tip_size * (x, y, 0))
                for leg in self.robot.anatomy.legs
                for x in (-0.5, 0.5)
                for y in (-0.5, 0.5)
            ]
        )
        normals = np.exp(1j * (direction + np.radians(np.arange(-85, 86, 5))))
        reach = ((corners - centre)[:, :2] @ np.array([normals.real, normals.imag])).max(axis=0)
        return float(
            self.robot.mass.sum() * math.sqrt(GRAVITY / centre[2]) * (reach / (normals / push_direction).real).min()
        )

    def stands_push(self, impulse: float, direction: float, *, may_step: bool = True, stiff: float = 0.0) -> bool:
        """Whether it survives this many N·s on the torso, `direction` radians to the left of forward."""
        force = cmath.rect(impulse / PUSH_SECONDS, direction)
        conditions = Conditions((Push(0.0, (force.real, force.imag, 0.0), PUSH_SECONDS),))
        simulation = self.simulation(conditions, stiff=stiff)
        run(simulation, STANDING, 3.0)
        return simulation.balance_status < FALLING and (may_step or not simulation.steps)

    def largest_stiff_push(self, direction: float, capture_impulse: float) -> float:
        """The N·s that stiff PD stands with its best tuning, given the `capture_impulse` in that direction."""
        best = 0.3 * capture_impulse
        for stiff in STIFFNESSES:
            stands = partial(self.stands_push, direction=direction, stiff=stiff)
            lowest = best + 0.04 * capture_impulse
            if stands(lowest):
                best = largest_passing(stands, lowest, max(lowest, 1.2 * capture_impulse), 4)
        return best if best > 0.3 * capture_impulse else 0.0

    def stands_delay(self, balance: BalanceSettings) -> bool:
        """Whether a nudge dies away, with no stepping."""
        nudge = 0.3 * self.robot.mass.sum()
        conditions = Conditions(
            (Push(1.0, (nudge, nudge / 2, 0.0), PUSH_SECONDS),), balance=replace(balance, may_step=False)
        )
        motion = run(self.simulation(conditions), STANDING, 7.0)
        return motion.fell_at is None and bool(np.ptp(motion.root_pos[-75:], axis=0).max() < 0.02)

    def longest_delay(self, predictor: str) -> float:
        """The longest that it stands, in seconds. A baseline gets the best of several tunings, and ours its default."""
        tunings = [BalanceSettings(0, predictor)]
        if predictor != "learned":
            ankles = [
                AnkleTuning(*gains, passive=PASSIVE_STIFFNESS)
                for gains in ((0.15, 0.9), (0.05, 0.9), (0.15, 1.15), (0.4, 1.4))
            ]
            decays = (0.5, 4.0) if predictor == "smith" else (0.0,)
            tunings = [BalanceSettings(0, predictor, each, smith_decay=decay) for each in ankles for decay in decays]
        best = 0.1
        for tuning in tunings:

            def stands(delay: float, tuning: BalanceSettings = tuning) -> bool:
                return self.stands_delay(replace(tuning, delay=delay))

            if stands(best + 0.02):
                best = largest_passing(stands, best + 0.02, 0.9, 5)
        return best if best > 0.1 else 0.0

    def payload_lean(self, target: Target, share: float) -> float:
        """Degrees by which this share of its mass in each hand leaves the body or the trunk leaning; NaN for a fall."""
        leans = []
        for payload in (0.0, share * self.robot.mass.sum()):
            motion = run(self.simulation(Conditions(payload=payload)), target, 3.0)
            poses = self.poses(motion)[-1]
            hands = [arm.tip.place(poses) for arm in self.robot.anatomy.arms if arm]
            centre = np.average(
                [self.centre_of_mass(poses), *hands], 0, [self.robot.mass.sum(), *[payload] * len(hands)]
            )
            centre -= np.mean([leg.end.place(poses) for leg in self.robot.anatomy.legs], axis=0)
            leans.append((math.degrees(math.atan2(centre[0], centre[2])), self.trunk_pitch(motion)[-1]))
            if motion.fell_at is not None:
                return math.nan
        return float(np.ptp(leans, axis=0).max())

    def start_and_stop(self, seed: int) -> tuple[bool, RobotMotion]:
        """Whether, in forty seconds, it starts itself, is held, is pushed into stepping again, and stops.

        Mass and friction are drawn within 20% of their nominal values.
        """
        mass_scale, friction = np.random.default_rng(seed).uniform(0.8, 1.2, 2)
        mass = self.robot.mass.sum()
        time = np.arange(0, 40.0, 0.1)
        conditions = Conditions(
            (Push(27.0, (0.0, 1.5 * mass, 0.0), 0.1),), mass_scale=mass_scale, friction=friction, seed=seed
        )
        marching = replace(
            STANDING.rows(np.zeros(len(time), int)), time=time, gait=np.where((time > 2) & (time < 35), OWN_RHYTHM, 0.0)
        )
        simulation = self.simulation(conditions)
        steps = []
        hips = self.robot.link_names[self.robot.anatomy.pelvis.link]

        def hold_and_count_steps(now: float) -> None:
            steps.append(simulation.steps)
            # Two hands on its hips stop the sway, and let go gently.
            grip = min(max((26 - now) / 3, 0.0), 1.0) if now > 19 else 0.0
            x, y = -20 * grip * mass * simulation.world.base[7:9]
            simulation.disturbances.pushes = (
                (Push(now, (x, y, 0.0), simulation.period, hips),) if grip else conditions.pushes
            )

        motion = run(simulation, marching, 40.0, hold_and_count_steps)
        if motion.fell_at is not None:
            return False, motion
        counts = [steps[round(second / simulation.period) - 1] for second in (2, 14, 19, 22, 27, 30, 35, 37, 40)]
        _, marched, _, held, _, restarted, _, stopped = np.diff(counts)
        return bool(counts[0] == held == stopped == 0 and min(marched, restarted) >= 7), motion
