"""The table of primitives that a cue can name."""

from collections.abc import Callable
from typing import NamedTuple

from kinemime.primitives.cue import Cue
from kinemime.primitives.innate import gait, oscillation, posture, reach
from kinemime.primitives.innate.cubic_path import Path, State


class Kind(NamedTuple):
    # The cue's path on its own channels, from its start; NaN in channels that it leaves free. The State is where the
    # body is at that start. The player eases into the path, so it need not begin there.
    play: Callable[[Cue, State], Path]
    impedance: float  # how it holds the part: 1 by hand impedance, 0 by joint PD


# Every learned primitive is played by its own `play`, and holds the part as a reach does.
LEARNED_IMPEDANCE = 1.0

INNATE = {
    "reach": Kind(reach.play, impedance=1.0),
    "oscillation": Kind(oscillation.play, impedance=1.0),
    "posture": Kind(posture.play, impedance=0.0),
    "gait": Kind(gait.play, impedance=0.0),
}


def cue_name(learned: str) -> str:
    """What cues call a learned primitive: its own name, unless an innate one has that."""
    return f"{learned} (learned)" if learned in INNATE else learned
