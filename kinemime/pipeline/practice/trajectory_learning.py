"""Iterative learning of a trajectory: chooses the goals of the next repetition from how the last ones went."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES
from kinemime.pipeline.practice.pattern_generators import PatternGenerator, tuned_goals
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.registry import INNATE
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.trajectory_optimization import optimize_trajectory
from kinemime.robots.retarget.zero_phase_filters import moving_max

_SAME_PATH = 0.004  # rad
_AFTEREFFECT_SECONDS = 0.3  # for which a difference between two paths may go on showing in the error


class TrajectoryLearner:
    """Tries two optimized trajectories and keeps the better in each passage, which the pattern generators then tune.

    The first trajectory avoids the repulsive field, and the second ignores it. Paths are (frames, joints) in rad at
    even times, with NaN for the joints that are left to inverse kinematics. `loads` are the kilograms in each hand.
    """

    def __init__(self, mechanism: Mechanism, time: Array, plan: Array, loads: Array, cues: Sequence[Cue]) -> None:
        self.loads = loads
        self._time = time
        self._plan = plan
        self._errors = list[Array]()
        self._patterns = list(_patterns(cues, mechanism, time))
        self._loaded_model = None if mechanism.stands_free else Mechanism.of(mechanism.robot, payload=loads)
        if self._loaded_model:
            self._path = optimize_trajectory(self._loaded_model, plan, time[1] - time[0])
        else:
            self._path = _arms_only(mechanism, plan)
        self._alternative = self._path

    def best_goals(self) -> Array:
        return tuned_goals(self._time, self._path, self._patterns, is_trial=False)

    def next_goals(self) -> Array:
        if self._loaded_model and self._errors:
            self._alternative = optimize_trajectory(
                self._loaded_model, self._plan, self._time[1] - self._time[0], avoids_collisions=False
            )
            return self._alternative
        return tuned_goals(self._time, self._path, self._patterns, is_trial=True)

    def update(self, executed: Array) -> None:
        """Learn from the path that the robot `executed` when it was given `next_goals`."""
        if self._loaded_model is None:
            for pattern in self._patterns:
                pattern.adjust(self._time, self._path, executed)
            return
        self._errors.append(np.sum((executed - self._plan) ** 2, axis=1))
        if len(self._errors) == 2:
            differs = (
                moving_max(self._time, np.abs(self._alternative - self._path).max(axis=1), _AFTEREFFECT_SECONDS)
                > _SAME_PATH
            )
            for passage in (slice(first, last + 1) for first, last in runs(differs)):
                if self._errors[1][passage].sum() < self._errors[0][passage].sum():
                    self._path[passage] = self._alternative[passage]
            self._loaded_model = None


def _arms_only(mechanism: Mechanism, plan: Array) -> Array:
    """A robot on its feet needs its legs and trunk for balance."""
    path = np.full_like(plan, np.nan)
    for arm in filter(None, mechanism.robot.anatomy.arms):
        joints = mechanism.bodies_of(arm.joints) - 1
        path[:, joints] = plan[:, joints]
    return path


def _patterns(cues: Sequence[Cue], mechanism: Mechanism, time: Array) -> Iterator[PatternGenerator]:
    for side, arm in zip(SIDES, mechanism.robot.anatomy.arms, strict=True):
        for cue in cues:
            if arm and f"{side}_arm" in cue.parts and not cue.add and max(cue.start, time[0]) < min(cue.end, time[-1]):
                joints = mechanism.bodies_of((*arm.root_joints, arm.hinge)) - 1
                is_periodic = cue.primitive in INNATE and INNATE[cue.primitive].is_periodic
                yield PatternGenerator(cue.start, cue.end, joints, is_periodic)
