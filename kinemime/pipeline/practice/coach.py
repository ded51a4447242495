"""Chooses the goals for a movement's next repetition, from how the last ones went."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES
from kinemime.pipeline.practice.pattern_generators import Pattern, tuned
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.registry import INNATE
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.trajectory_optimization import optimize_trajectory
from kinemime.robots.retarget.zero_phase_filters import moving_max

_ALIKE = 0.004  # rad, s
_AFTERMATH = 0.3  # rad, s


class Coach:
    """It tries two rehearsals and keeps the better in each passage. Then each cue's pattern generator tunes that.

    Paths are (frames, joints) at even times, with NaN for the joints that are left to the planner.
    """

    def __init__(self, mechanism: Mechanism, time: Array, plan: Array, loads: Array, cues: Sequence[Cue]) -> None:
        self.loads = loads
        self._time = time
        self._plan = plan
        self._errors = list[Array]()
        self._patterns = list(_patterns(cues, mechanism, time))
        self._loaded = None if mechanism.stands_free else Mechanism.of(mechanism.robot, payload=loads)
        self._path = self._rival = (
            optimize_trajectory(self._loaded, plan, time[1] - time[0]) if self._loaded else _arms_only(mechanism, plan)
        )

    def best(self) -> Array:
        return tuned(self._time, self._path, self._patterns, trying=False)

    def to_try(self) -> Array:
        if self._loaded and self._errors:
            self._rival = optimize_trajectory(self._loaded, self._plan, self._time[1] - self._time[0], gaps=False)
            return self._rival
        return tuned(self._time, self._path, self._patterns, trying=True)

    def review(self, done: Array) -> None:
        """`done` came of the last goals `to_try`."""
        if self._loaded is None:
            for pattern in self._patterns:
                pattern.adjust(self._time, self._path, done)
            return
        self._errors.append(np.sum((done - self._plan) ** 2, axis=1))
        if len(self._errors) == 2:
            differs = moving_max(self._time, np.abs(self._rival - self._path).max(axis=1), _AFTERMATH) > _ALIKE
            for passage in (slice(first, last + 1) for first, last in runs(differs)):
                if self._errors[1][passage].sum() < self._errors[0][passage].sum():
                    self._path[passage] = self._rival[passage]
            self._loaded = None


def _arms_only(mechanism: Mechanism, plan: Array) -> Array:
    """A robot on its feet needs its legs and trunk for balance."""
    path = np.full_like(plan, np.nan)
    for arm in filter(None, mechanism.robot.anatomy.arms):
        joints = mechanism.bodies_of(arm.joints) - 1
        path[:, joints] = plan[:, joints]
    return path


def _patterns(cues: Sequence[Cue], mechanism: Mechanism, time: Array) -> Iterator[Pattern]:
    for side, arm in zip(SIDES, mechanism.robot.anatomy.arms, strict=True):
        for cue in cues:
            if arm and f"{side}_arm" in cue.parts and not cue.add and max(cue.start, time[0]) < min(cue.end, time[-1]):
                joints = mechanism.bodies_of((*arm.root_joints, arm.hinge)) - 1
                is_periodic = cue.primitive in INNATE and INNATE[cue.primitive].is_periodic
                yield Pattern(cue.start, cue.end, joints, is_periodic)
