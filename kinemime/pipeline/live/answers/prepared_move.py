"""A gesture or a score, made ready for the robot to answer with."""

from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.errors import InputError
from kinemime.motion.target import Target
from kinemime.primitives.online.imitator import mirrored_target
from kinemime.primitives.playback.sequence import COAST_SECONDS
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

LONGEST_SECONDS = 600.0

_RATE = 30.0  # hertz
_RUN_UP_SECONDS = 0.2  # the tempo rises from nothing in this time, since a score may open on the move


@dataclass(frozen=True, eq=False)
class PreparedMove:
    name: str
    duration: float  # seconds
    target: Target  # from time 0. It starts still, and coasts to a halt after the duration.

    @classmethod
    def of(cls, name: str, score: Score, speed: float = 1.0) -> "PreparedMove":
        duration = score.duration / speed + _RUN_UP_SECONDS / 2
        if duration > LONGEST_SECONDS:
            raise InputError(f"{name} lasts {duration:.0f} s, and an answer may last {LONGEST_SECONDS:.0f}. Trim it.")
        time = np.arange(0, duration + COAST_SECONDS + 2 / _RATE, 1 / _RATE)
        run_up = np.minimum(time / _RUN_UP_SECONDS, 1.0)
        elapsed = time - _RUN_UP_SECONDS * (run_up - run_up**2 / 2)
        target = play(score, score.start + speed * elapsed)
        return cls(name, duration, replace(target, time=time, rates=target.rates * speed * run_up[:, None]))

    def mirrored(self) -> "PreparedMove":
        return replace(self, target=mirrored_target(self.target))
