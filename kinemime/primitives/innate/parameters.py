"""The base of every primitive's schema. Importing this loads pydantic."""

from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Numbers = Annotated[list[Number | None], Field(description="One for each channel of the part; null leaves one free.")]


def check_fractions(rows: list[list[float | None]], kind: str = "via point") -> None:
    fractions = [0.0, *((row[0] or 0.0) if row else 0.0 for row in rows), 1.0]
    if any(after - before < 1e-7 for before, after in pairwise(fractions)):
        raise ValueError(f"each {kind} starts with a fraction of the cue's time, and these rise between 0 and 1")


def rows_after_fractions(rows: list[list[float | None]], kind: str = "via point") -> dict[str, list[Any]]:
    """As `Parameters.rows` gives them."""
    return {f"{kind} {index + 1}, after its fraction,": row[1:] for index, row in enumerate(rows)}


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


# The parameters that every cue may have. A docstring would become part of the published schema.
class Parameters(StrictModel):
    stiffness: float = Field(1.0, ge=0.05, le=4, description="As a multiple of the robot's default stiffness.")
    stiffness_profile: list[Annotated[float, Field(ge=0.05, le=4)]] = Field(
        [1, 1], min_length=2, description="Multiples of `stiffness`, spread evenly over the cue."
    )
    ease: float = Field(0.25, ge=0.01, le=60, description="Seconds to take over from the last cue.")
    tempo: float = Field(1.0, ge=0.01, le=100, description="How much it was sped up. Its default blends are as quick.")

    def rows(self) -> dict[str, list[Any]]:
        """Each list that needs a number for every channel, by the name that a message gives it."""
        return {}

    def hertz(self) -> float:
        """Cycles a second, which with `harmonics` bounds the memory that playing takes."""
        return 0.0

    def harmonics(self) -> int:
        return 1

    def check_part(self, part: str, add: bool) -> None:
        """Raise ValueError, with a message for the user, if a cue with these parameters cannot be on this part."""
