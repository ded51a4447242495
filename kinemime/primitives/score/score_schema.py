"""What a score file may hold. The published JSON Schema is made from these models."""

from functools import cache, reduce
from itertools import pairwise
from operator import or_
from types import GenericAlias
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, create_model, model_validator

from kinemime.motion.channels import CHANNELS, UNBOUNDED
from kinemime.primitives.cue import PAIRS, channels_of
from kinemime.primitives.innate.parameters import (
    Number,
    Numbers,
    Parameters,
    StrictModel,
    check_fractions,
    rows_after_fractions,
)
from kinemime.primitives.innate.protocol import InnatePrimitive
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.score.move import LONGEST_MOVE_NAME
from kinemime.primitives.score.score_file import MAX_SECONDS

MAX_CYCLES = 100_000
_WIDEST_ANGLE = 10.0  # radians; a larger number is taken for degrees
_LEARNED_TAG = "learned"

Seconds = Annotated[float, Field(ge=-1e10, le=1e10)]
Place = Annotated[list[Number], Field(min_length=3, max_length=3)]


class Learned(Parameters):
    size: float = Field(1.0, ge=0, le=10, description="A multiple, about its start or a rhythm's centre.")
    mirror: bool = Field(False, description="The primitive's mirror image. `part` names the side that moves.")
    goal: Numbers = Field([], description="The pose that it ends in or turns at, or a rhythm's centre.")
    via: list[Numbers] = Field([], description="Each is a fraction of the cue's time, then a pose to pass through.")
    offset: Numbers = []
    weights: list[Annotated[float, Field(ge=-1e3, le=1e3)]] = Field([], description="Standard deviations of its modes.")
    frequency: float = Field(1.0, gt=0, le=30, description="Hertz, for a rhythm with no `phase`; by default its own.")
    phase: list[Annotated[float, Field(ge=-MAX_CYCLES, le=MAX_CYCLES)]] = Field(
        [0, 1], min_length=2, max_length=2, description="At the cue's start and end: 0 to 1, or a rhythm's cycles."
    )
    timing: list[float] = Field([], description="The fractions of the cue's time at which evenly spread phases come.")

    @model_validator(mode="after")
    def _timing_is_in_order(self) -> Self:
        check_fractions(self.via)
        if any(after - before < 1e-6 for before, after in pairwise([0.0, *self.timing, 1.0])):
            raise ValueError("timing holds fractions of the cue's time, and these rise between 0 and 1")
        return self

    def rows(self) -> dict[str, list[Any]]:
        given = {name: getattr(self, name) for name in ("goal", "offset") if name in self.model_fields_set}
        return given | rows_after_fractions(self.via)

    def hertz(self) -> float:
        return self.frequency


class CarriedPrimitive(StrictModel):
    """A learned primitive, as transcription with a library writes it."""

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


class Cut(StrictModel):
    """What an edit cut from a cue. With it, the rest of the cue plays as it did. Edits write this."""

    head: float = Field(
        0.0, ge=-MAX_SECONDS, le=MAX_SECONDS, description="Seconds cut from the start of the whole cue."
    )
    tail: float = Field(
        0.0, ge=-MAX_SECONDS, le=MAX_SECONDS, description="Seconds cut from its end; if negative, held."
    )
    origin: Numbers = Field([], alias="from", description="Where the part was when the whole cue began.")
    from_rate: Numbers = []
    ease: float = Field(0.25, ge=1e-6, le=6000, description="The seconds that are left of a blend which was cut.")
    ease_from: Numbers = Field([], description="Where that blend had got to.")
    ease_rate: Numbers = []
    presence: list[Annotated[float, Field(ge=0, le=1)]] = Field([], description="Of each channel, at that moment.")
    to_rate: Numbers = Field([], description="The velocity with which it flowed into the next cue.")
    release: float = Field(0.25, ge=1e-4, le=6000, description="It is the end of a fade of this many seconds.")
    travel: Place = Field([0, 0, 0], description="The x, y and heading that gaits before it had added.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if None in (*self.origin, *self.from_rate, *self.ease_from, *self.ease_rate, *self.to_rate):
            raise ValueError("a cut has no null among its numbers")
        if (self.presence or self.ease_from) and "ease" not in self.model_fields_set:
            raise ValueError("a cut that has an ease_from or a presence has an ease too")
        return self


class CueModel(StrictModel):
    start: Seconds
    end: Seconds
    part: str = Field(description="A part, a pair such as `arms`, or several joined by `+`.")
    add: bool = Field(False, description="Adds to whatever else the part does, instead of replacing it.")
    confidence: float = Field(1.0, ge=0, le=1)
    parameters: Parameters
    layer: int = Field(0, ge=0, le=10**6, description="It lies over the cues of lower layers, which go on beneath it.")
    cut: Cut = Field(default_factory=Cut.model_construct)

    @model_validator(mode="after")
    def _fits_its_span_and_part(self) -> Self:
        if not 1e-5 <= self.end - self.start <= MAX_SECONDS:
            raise ValueError(f"it starts at {self.start:g} and ends at {self.end:g}, but must end later, within a day")
        whole = self.end + self.cut.tail - self.start + self.cut.head
        if not 0.9e-5 <= whole <= MAX_SECONDS:
            raise ValueError(f"before its cut it lasted {whole:g} s, but a cue lasts above 0 s and up to a day")
        if self.parameters.hertz() * whole > MAX_CYCLES:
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
        for name, row in self.cut.model_dump(by_alias=True, exclude_unset=True, exclude={"travel"}).items():
            if isinstance(row, list) and len(row) != len(channels):
                raise ValueError(f"its cut's {name} has {len(row)} numbers, but needs {len(channels)}")
        self.parameters.check_part(self.part, self.add)
        return self


class MoveModel(StrictModel):
    """A span that a person would name. Moves are in order and do not overlap. Playing ignores them."""

    start: Seconds
    end: Seconds
    name: str = Field(min_length=1, max_length=LONGEST_MOVE_NAME, description="The same when the move returns.")
    mirrored: bool = Field(False, description="It is the mirror image of the move of this name.")


class SectionModel(StrictModel):
    """The cues from here on were joined to those before, and carry on from the place and heading that those reach."""

    start: Seconds
    pause: float = Field(0.0, ge=0, le=60, description="The seconds before its start that are for the transition.")
    bridge: bool = Field(False, description="It repeats part of a cycle, to bring a rhythm into phase.")
    place: Place = Field([0, 0, 0], description="At the score's very start: the x, y and heading of its origin.")


class ScoreModel(StrictModel):
    """A score file, with cues of any primitive. `score_file_model` narrows them to those that are registered."""

    schema_url: str = Field("", alias="$schema")
    format: Literal["kinemime-score"]
    version: Literal[1]
    start: Seconds = 0.0
    duration: float = Field(ge=0, le=MAX_SECONDS)
    fps: float = Field(30.0, gt=0, le=2000)
    overlay: bool = Field(False, description="A cue that is written across others lies over them for its own span.")
    sections: list[SectionModel] = []
    moves: list[MoveModel] = []
    cues: list[CueModel]
    primitives: dict[str, CarriedPrimitive] = {}


def score_file_model() -> type[ScoreModel]:
    """The model that checks a score file, with each innate primitive's own parameters."""
    return _score_file_model(tuple(INNATE.values()))


@cache
def _score_file_model(innate: tuple[InnatePrimitive, ...]) -> type[ScoreModel]:
    names = [primitive.name for primitive in innate]
    learned_name = Field(
        description="The name of one of the score's `primitives`.", json_schema_extra={"not": {"enum": [*names]}}
    )
    models = {primitive.name: _cue_model(primitive.schema(), (Literal[primitive.name], ...)) for primitive in innate}
    models[_LEARNED_TAG] = _cue_model(Learned, (str, learned_name))

    def tag_of(cue: Any) -> str | None:
        name = cue.get("primitive") if isinstance(cue, dict) else None
        return name if name is None or name in names else _LEARNED_TAG

    union = reduce(or_, (Annotated[model, Tag(tag)] for tag, model in models.items()))
    cues: Any = GenericAlias(list, Annotated[union, Discriminator(tag_of)])
    description = "A kinemime score: a movement as a list of cues."
    return create_model("ScoreFile", __base__=ScoreModel, __doc__=description, cues=(cues, ...))


def _cue_model(schema: type[Parameters], primitive_field: Any) -> type[CueModel]:
    """A cue may leave its parameters out if none of them is required."""
    is_required = any(field.is_required() for field in schema.model_fields.values())
    parameters = Field() if is_required else Field(default_factory=schema.model_construct)
    return create_model(
        f"{schema.__name__}Cue", __base__=CueModel, primitive=primitive_field, parameters=(schema, parameters)
    )
