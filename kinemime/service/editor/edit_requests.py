"""The edits that a client can ask of a score. Each is one call of a method of `Score`, or of `drag`."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from kinemime.pipeline.posing import Handle, drag
from kinemime.primitives.cue import Cue
from kinemime.primitives.editing.joining import MOST_PIECES
from kinemime.primitives.score.score import Score
from kinemime.service.request_models import Name, RequestModel

ScoreJson = Annotated[dict[str, Any], Field(description="A `Score`, as in its file.")]
Seconds = Annotated[float, Field(ge=-1e10, le=1e10, description="Seconds on the score's clock.")]
CueIndex = Annotated[int, Field(ge=0, description="Its index in the score's `cues`, from 0.")]
MoveNumber = Annotated[int, Field(ge=1, description="Its place in the score's `moves`, from 1.")]
Point = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=3, max_length=3)]


class _Edit(RequestModel):
    @abstractmethod
    def apply(self, score: Score, robot: str) -> Score: ...


class TrimEdit(_Edit):
    """Keeps a span, which then starts at 0."""

    kind: Literal["trim"]
    start: Seconds | None = None
    end: Seconds | None = None

    def apply(self, score: Score, robot: str) -> Score:
        return score.trim(self.start, self.end)


class JoinEdit(_Edit):
    """Puts other scores after this one."""

    kind: Literal["join"]
    others: list[ScoreJson] = Field(min_length=1, max_length=MOST_PIECES)

    def apply(self, score: Score, robot: str) -> Score:
        return score.join(*map(Score.from_json, self.others))


class LoopEdit(_Edit):
    """Plays it so many times in all."""

    kind: Literal["loop"]
    times: int

    def apply(self, score: Score, robot: str) -> Score:
        return score.loop(self.times)


class PlaceEdit(_Edit):
    """Puts another score's cues over this one's, such as a library's gesture."""

    kind: Literal["place"]
    other: ScoreJson
    at: Seconds

    def apply(self, score: Score, robot: str) -> Score:
        return score.place(Score.from_json(self.other), self.at)


class ArrangeEdit(_Edit):
    """Cuts, repeats and reorders moves."""

    kind: Literal["arrange"]
    moves: list[MoveNumber] = Field(max_length=MOST_PIECES)

    def apply(self, score: Score, robot: str) -> Score:
        return score.arrange(self.moves)


class MirrorEdit(_Edit):
    """Swaps left and right."""

    kind: Literal["mirror"]

    def apply(self, score: Score, robot: str) -> Score:
        return score.mirror()


class RetimeEdit(_Edit):
    """Makes it so many times as fast."""

    kind: Literal["retime"]
    speed: float

    def apply(self, score: Score, robot: str) -> Score:
        return score.retime(self.speed)


class DurationEdit(_Edit):
    """A longer score holds its last pose, and a shorter one is trimmed."""

    kind: Literal["set_duration"]
    seconds: float

    def apply(self, score: Score, robot: str) -> Score:
        return score.with_duration(self.seconds)


class RenameMoveEdit(_Edit):
    """Names a move."""

    kind: Literal["rename_move"]
    move: MoveNumber
    name: Name
    everywhere: bool = Field(default=True, description="Its returns are renamed too.")

    def apply(self, score: Score, robot: str) -> Score:
        return score.rename_move(self.move, self.name, everywhere=self.everywhere)


class DeleteMoveEdit(_Edit):
    """Cuts a move out, and joins what was before and after it."""

    kind: Literal["delete_move"]
    move: MoveNumber

    def apply(self, score: Score, robot: str) -> Score:
        return score.delete_move(self.move)


class AddCueEdit(_Edit):
    """Adds a cue, over any that are in its way."""

    kind: Literal["add_cue"]
    start: Seconds
    end: Seconds
    part: Name
    primitive: Name
    parameters: dict[str, Any] = {}
    add: bool = False

    def apply(self, score: Score, robot: str) -> Score:
        return score.add_cue(Cue(self.start, self.end, self.part, self.primitive, self.parameters, add=self.add))


class CueEdit(_Edit):
    cue: CueIndex


class MoveCueEdit(CueEdit):
    """Puts a cue at another time. It lies over the neighbours that it runs into."""

    kind: Literal["move_cue"]
    start: Seconds

    def apply(self, score: Score, robot: str) -> Score:
        return score.move_cue(self.cue, self.start)


class TrimCueEdit(CueEdit):
    """`trim_cue` shows less or more of a cue at its own pace, and `stretch_cue` fits all of it to the span."""

    kind: Literal["trim_cue", "stretch_cue"]
    start: Seconds | None = None
    end: Seconds | None = None

    def apply(self, score: Score, robot: str) -> Score:
        return (score.trim_cue if self.kind == "trim_cue" else score.stretch_cue)(self.cue, self.start, self.end)


class ParametersEdit(CueEdit):
    """Replaces all of a cue's parameters."""

    kind: Literal["set_parameters"]
    parameters: dict[str, Any]

    def apply(self, score: Score, robot: str) -> Score:
        return score.set_parameters(self.cue, self.parameters)


class StiffnessEdit(CueEdit):
    """Sets a cue's stiffness, as a multiple of the robot's default."""

    kind: Literal["set_stiffness"]
    stiffness: float

    def apply(self, score: Score, robot: str) -> Score:
        return score.set_stiffness(self.cue, self.stiffness)


class DeleteCueEdit(CueEdit):
    """Removes a cue."""

    kind: Literal["delete_cue"]

    def apply(self, score: Score, robot: str) -> Score:
        return score.delete_cue(self.cue)


class DragEdit(_Edit):
    """Sets a key pose. Points are in metres, in the world in which the robot performs the score."""

    kind: Literal["drag"]
    time: Seconds
    handle: Handle
    to: Point
    grabbed: Point | None = Field(default=None, description="If given, the handle moves by as much as this point did.")

    def apply(self, score: Score, robot: str) -> Score:
        return drag(score, self.time, self.handle, self.to, robot, grabbed=self.grabbed)


Edit = (
    TrimEdit
    | JoinEdit
    | LoopEdit
    | PlaceEdit
    | ArrangeEdit
    | MirrorEdit
    | RetimeEdit
    | DurationEdit
    | RenameMoveEdit
    | DeleteMoveEdit
    | AddCueEdit
    | MoveCueEdit
    | TrimCueEdit
    | ParametersEdit
    | StiffnessEdit
    | DeleteCueEdit
    | DragEdit
)


class EditRequest(RequestModel):
    score: ScoreJson
    edit: Edit = Field(discriminator="kind")


class EditedScore(BaseModel):
    score: ScoreJson
    cues: list[int] = Field(description="The indices in it of the cues that the edit added, or of the one it changed.")


def edited_cues(edit: Edit, before: Score, after: Score) -> list[int]:
    if isinstance(edit, CueEdit):
        return [] if isinstance(edit, DeleteCueEdit) else [edit.cue]
    if not isinstance(edit, AddCueEdit | PlaceEdit | DragEdit):
        return []
    # A cue that was there keeps its very parameters, whatever else the edit does to it.
    old = {id(cue.parameters) for cue in before.cues}
    return [index for index, cue in enumerate(after.cues) if id(cue.parameters) not in old]
