"""What a score file may hold. The published JSON Schema is made from these models."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from kinemime.motion.channels import CHANNELS, UNBOUNDED
from kinemime.primitives.cue import PAIRS, channels_of, parts_of
from kinemime.primitives.innate.gait import FASTEST, FASTEST_TURN, FREQUENCIES, GAIT_PART, USUAL_FREQUENCY
from kinemime.primitives.innate.registry import INNATE

MAX_SECONDS = 24 * 3600
MAX_CYCLES = 100_000
_WIDEST_ANGLE = 10.0

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Numbers = Annotated[list[Number | None], Field(description="One for each channel of the part; null leaves one free.")]
Seconds = Annotated[float, Field(ge=-1e10, le=1e10)]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Parameters(_Model):
    stiffness: float = Field(1.0, ge=0.05, le=4, description="As a multiple of the robot's usual stiffness.")
    stiffness_profile: list[Annotated[float, Field(ge=0.05, le=4)]] = Field(
        [1, 1], min_length=2, description="Multiples of `stiffness`, spread evenly over the cue."
    )
    ease: float = Field(0.25, ge=0.01, le=60, description="Seconds to take over from the last cue.")

    def rows(self) -> dict[str, list[Any]]:
        """Each list that needs a number for every channel, by the name that a message gives it."""
        return {}


class Posture(_Parameters):
    pose: Numbers = Field([], description="Without a pose, the part goes to the robot's own rest.")

    def rows(self) -> dict[str, list[Any]]:
        return {"pose": self.pose} if "pose" in self.model_fields_set else {}


class Reach(_Parameters):
    to: Numbers
    via: list[Numbers] = Field([], description="Each is a fraction of the cue's time, then a point to pass through.")
    ending: Literal["stop", "through"] = Field("stop", description="`through` flows into the next cue on the part.")
    origin: Numbers = Field([], alias="from", description="Where it starts; by default, where the part is.")
    from_rate: Numbers = []
    to_rate: Numbers = []
    shape: Literal["line", "arc", "circle"] = Field("line", description="What it was seen as. Playing ignores it.")

    @model_validator(mode="after")
    def _via_points_are_in_order(self) -> Self:
        fractions = [0.0, *((point[0] or 0.0) if point else 0.0 for point in self.via), 1.0]
        if any(after - before < 1e-7 for before, after in pairwise(fractions)):
            raise ValueError("each via point starts with a fraction of the cue's time, and these rise between 0 and 1")
        return self

    def rows(self) -> dict[str, list[Any]]:
        given = self.model_dump(by_alias=True, exclude_unset=True, include={"to", "origin", "from_rate", "to_rate"})
        return given | {f"via point {index + 1}, after its fraction,": row[1:] for index, row in enumerate(self.via)}


class Tone(_Model):
    amplitude: Numbers
    phase: Numbers = Field([], description="Radians of a sine at the cue's start.")

    def tone_rows(self, prefix: str) -> dict[str, list[Any]]:
        return {prefix + name: getattr(self, name) for name in ("amplitude", "phase") if name in self.model_fields_set}


class Oscillation(_Parameters, Tone):
    frequency: float = Field(gt=0, le=30, description="Hertz.")
    center: Numbers = Field([], description="By default, where the part is.")
    overtones: list[Tone] = Field([], max_length=16, description="At twice the frequency, three times, and so on.")
    drift: list[Numbers] = Field(
        [], min_length=2, description="Rows spread evenly over the cue: cycles ahead, size, then the centre's offset."
    )

    @model_validator(mode="after")
    def _drift_has_timing_and_size(self) -> Self:
        if any(None in row[:2] or len(row) != len(self.drift[0]) for row in self.drift):
            raise ValueError("drift rows are equally long, and each starts with two numbers: cycles ahead and size")
        return self

    def rows(self) -> dict[str, list[Any]]:
        rows = self.tone_rows("") | ({"center": self.center} if "center" in self.model_fields_set else {})
        for index, tone in enumerate(self.overtones):
            rows |= tone.tone_rows(f"overtone {index + 1}'s ")
        return rows | ({"each drift row, after its first two,": self.drift[0][2:]} if self.drift else {})


class Gait(_Parameters):
    speed: float = Field(0.0, ge=-FASTEST, le=FASTEST, description="Leg lengths a second; 0 marches on the spot.")
    turn: float = Field(0.0, ge=-FASTEST_TURN, le=FASTEST_TURN, description="Radians a second, to the left.")
    frequency: float = Field(USUAL_FREQUENCY, ge=FREQUENCIES[0], le=FREQUENCIES[1], description="Steps a second.")
    direction: Number = Field(0.0, description="Radians from x in which an added gait sets off; by default, ahead.")


class Learned(_Parameters):
    size: float = Field(1.0, ge=0, le=10, description="A multiple, about its start or a rhythm's centre.")
    mirror: bool = Field(False, description="The primitive's mirror image. `part` names the side that moves.")
    goal: Numbers = Field([], description="The pose that it ends in or turns at, or a rhythm's centre.")
    offset: Numbers = []
    weights: list[Annotated[float, Field(ge=-1e3, le=1e3)]] = Field([], description="Standard deviations of its modes.")
    frequency: float = Field(1.0, gt=0, le=30, description="Hertz, for a rhythm with no `phase`; by default its own.")
    phase: list[Annotated[float, Field(ge=-MAX_CYCLES, le=MAX_CYCLES)]] = Field(
        [0, 1], min_length=2, max_length=2, description="At the cue's start and end: 0 to 1, or a rhythm's cycles."
    )
    timing: list[float] = Field([], description="The fractions of the cue's time at which evenly spread phases come.")

    @model_validator(mode="after")
    def _timing_is_in_order(self) -> Self:
        if any(after - before < 1e-6 for before, after in pairwise([0.0, *self.timing, 1.0])):
            raise ValueError("timing holds fractions of the cue's time, and these rise between 0 and 1")
        return self

    def rows(self) -> dict[str, list[Any]]:
        return {name: getattr(self, name) for name in ("goal", "offset") if name in self.model_fields_set}


class CarriedPrimitive(_Model):
    """A learned primitive, as `kinemime convert --library` writes it."""

    rhythmic: bool = False
    duration: float = Field(ge=0.01, le=1000, description="Seconds, of the movement or of one cycle.")
    part: str
    mean: list[Numbers] = Field(min_length=4, max_length=2000, description="At evenly spread phases, with both ends.")
    modes: list[list[Numbers]] = Field([], max_length=64, description="Each like the mean, a standard deviation long.")

    @model_validator(mode="after")
    def _rows_fit_its_part(self) -> Self:
        width = len(channels_of(self.part))
        curves = [self.mean, *self.modes]
        if any(len(rows) != len(self.mean) or any(len(row) != width for row in rows) for rows in curves):
            raise ValueError(f"a carried primitive's mean and modes have equally many rows, each of {width} numbers")
        return self


class _Cue(_Model):
    start: Seconds
    end: Seconds
    part: str = Field(description="A part, a pair such as `arms`, or several joined by `+`.")
    add: bool = Field(False, description="Adds to whatever else the part does, instead of replacing it.")
    confidence: float = Field(1.0, ge=0, le=1)
    parameters: _Parameters

    @model_validator(mode="after")
    def _fits_its_span_and_part(self) -> Self:
        if not 1e-5 <= self.end - self.start <= MAX_SECONDS:
            raise ValueError(f"it starts at {self.start:g} and ends at {self.end:g}, but must end later, within a day")
        if getattr(self.parameters, "frequency", 0) * (self.end - self.start) > MAX_CYCLES:
            raise ValueError(f"it has more than {MAX_CYCLES:,} cycles; split it")
        channels = [CHANNELS[index] for index in channels_of(self.part)]
        counts = {len(channels), len(channels) // 2} if self.part in PAIRS else {len(channels)}
        for name, row in self.parameters.rows().items():
            if len(row) not in counts:
                raise ValueError(f"{name} has {len(row)} numbers, but needs {len(channels)}: {', '.join(channels)}")
            for channel, number in zip(channels, row, strict=False):
                if (
                    abs(number or 0) > _WIDEST_ANGLE
                    and channel not in UNBOUNDED
                    and not name.endswith(("rate", "phase"))
                ):
                    raise ValueError(f"{name} has {number:g} for {channel}, but angles are radians, not degrees")
        return self


class ReachCue(_Cue):
    primitive: Literal["reach"]
    parameters: Reach


class OscillationCue(_Cue):
    primitive: Literal["oscillation"]
    parameters: Oscillation


class PostureCue(_Cue):
    primitive: Literal["posture"]
    parameters: Posture = Field(default_factory=Posture.model_construct)


class GaitCue(_Cue):
    primitive: Literal["gait"]
    parameters: Gait = Field(default_factory=Gait.model_construct)

    @model_validator(mode="after")
    def _moves_the_lower_body(self) -> Self:
        if not (self.part == "root" if self.add else set(parts_of(GAIT_PART)) <= set(parts_of(self.part))):
            raise ValueError(f"a gait's part is {GAIT_PART!r}, or 'root' if it is added")
        if "direction" in self.parameters.model_fields_set and not self.add:
            raise ValueError("only an added gait has a direction; any other sets off the way that the body faces")
        return self


class LearnedCue(_Cue):
    primitive: str = Field(
        description="The name of one of the score's `primitives`.", json_schema_extra={"not": {"enum": list(INNATE)}}
    )
    parameters: Learned = Field(default_factory=Learned.model_construct)


def _kind_of(cue: Any) -> str | None:
    name = cue.get("primitive") if isinstance(cue, dict) else None
    return name if name is None or name in list(INNATE) else "learned"


AnyCue = Annotated[
    Annotated[ReachCue, Tag("reach")]
    | Annotated[OscillationCue, Tag("oscillation")]
    | Annotated[PostureCue, Tag("posture")]
    | Annotated[GaitCue, Tag("gait")]
    | Annotated[LearnedCue, Tag("learned")],
    Discriminator(_kind_of),
]


class ScoreFile(_Model):
    """A kinemime score: a movement as a list of cues."""

    schema_url: str = Field("", alias="$schema")
    format: Literal["kinemime-score"]
    version: Literal[1]
    start: Seconds = 0.0
    duration: float = Field(ge=0, le=MAX_SECONDS)
    fps: float = Field(30.0, gt=0, le=2000)
    cues: list[AnyCue]
    primitives: dict[str, CarriedPrimitive] = {}
