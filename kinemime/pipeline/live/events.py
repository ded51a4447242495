"""What happens in a live run, for a program to subscribe to."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from kinemime.pipeline.live.answers.grading import Grade

EventKind = Literal["gesture_start", "gesture_end", "answer_start", "answer_end", "attempt"]
Outcome = Literal["finished", "interrupted"]


@dataclass(frozen=True)
class LiveEvent:
    """Times are in seconds on the source's clock. Each start is followed by its end."""

    event: EventKind
    time: float  # when it became known
    name: str  # of the gesture, or of the move that the robot plays or the performer tried
    start: float | None = None  # when the gesture or the attempt began
    end: float | None = None  # when it ended
    confidence: float | None = None  # of a gesture's name
    outcome: Outcome | None = None  # of an answer
    grade: "Grade | None" = None  # of an attempt

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


OnEvent = Callable[[LiveEvent], None]
