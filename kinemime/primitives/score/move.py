"""A span of a score that a person would name."""

from dataclasses import dataclass

LONGEST_MOVE_NAME = 200


@dataclass(frozen=True)
class Move:
    """Moves are what people cut, repeat and reorder. Playing ignores them."""

    start: float  # seconds, on the score's clock
    end: float
    name: str  # the same when the move returns
    mirrored: bool = False  # it is the mirror image of the move of this name

    @property
    def duration(self) -> float:
        return self.end - self.start
