"""A stretch of a score that was joined on to what comes before it."""

from dataclasses import dataclass

Place = tuple[float, float, float]  # x and y in leg lengths, and a heading in radians
ORIGIN: Place = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Section:
    """It holds the cues that start before the next one does, and plays as it would alone.

    The player turns and shifts it to carry on from the section before, and blends the two. Its cues keep their
    numbers, so cutting the score there gives both pieces back.
    """

    start: float  # seconds, on the score's clock
    pause: float = 0.0  # the seconds before its start that were put in for the transition
    bridge: bool = False  # it repeats part of a cycle, to bring a rhythm into phase with the next section
    place: Place = ORIGIN  # of a section at the score's very start: where its own origin lies
