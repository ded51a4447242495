"""What a client can ask of a job, and what it is told."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Discriminator, Field, Tag, TypeAdapter

from kinemime.pipeline.convert.output_formats import WRITERS
from kinemime.service.request_models import DEFAULT_LIBRARY, Id, ImitationOptions, Name, RequestModel

_FORMAT = Field(json_schema_extra={"examples": list(WRITERS)}, max_length=20)
Formats = Annotated[list[Annotated[str, _FORMAT]], Field(max_length=50, description="Endings, such as .joints.csv")]
_INPUT = Field(default=None, max_length=200, description="Which of the upload's inputs; by default the first.")


class Convert(ImitationOptions):
    """Converts one input of an upload, or a stored score. A score is always among the outputs.

    An `export` is for a client that waits to download. It goes first, stores no score, and does not outlast a restart.
    """

    kind: Literal["convert", "export"] = "convert"
    upload: Id | None = None
    input: str | None = _INPUT
    score: Id | None = None
    formats: Formats = [".joints.csv"]
    library: Id | None = None
    stiffness: Id | None = Field(default=None, description="An arm stiffness calibration.")
    take: Name | None = Field(default=None, description="Which of a file's animations or people.")
    input_fps: float | None = Field(
        default=None, gt=0.01, lt=1e5, description="If the input states none, or a wrong one."
    )
    start: float | None = Field(default=None, description="Seconds on the input's clock. The outputs then start at 0.")
    end: float | None = None
    stance: bool = Field(default=False, description="Begin and end in the robot's rest stance.")
    split: bool = Field(default=False, description="Each output but the score is a ZIP with a clip for each move.")
    fps: float | None = Field(default=None, gt=0, le=2000)
    speed: float = Field(default=1.0, ge=0.01, le=100)
    retime: bool = False
    simulate: bool = False


class Learn(RequestModel):
    """Learns from all of an upload's inputs, into a library."""

    kind: Literal["learn"]
    upload: Id
    gesture: Name | None = Field(
        default=None, description="What they show. Left out, primitives are discovered in them."
    )
    library: Id = DEFAULT_LIBRARY


class Recognize(RequestModel):
    """Says what one input shows, and when."""

    kind: Literal["recognize"]
    upload: Id
    input: str | None = _INPUT
    library: Id | None = "starter"
    closed_set: bool = False


class MoreFormats(RequestModel):
    formats: Formats


JobRequest = Annotated[
    Annotated[Convert, Tag("convert")]
    | Annotated[Convert, Tag("export")]
    | Annotated[Learn, Tag("learn")]
    | Annotated[Recognize, Tag("recognize")],
    Discriminator(
        lambda request: (
            str(request.get("kind", "convert")) if isinstance(request, dict) else getattr(request, "kind", None)
        )
    ),
]
JOB_REQUEST: TypeAdapter[JobRequest] = TypeAdapter(JobRequest)


class Stage(BaseModel):
    stage: str
    done: float
    total: float | None


class Output(BaseModel):
    format: str
    name: str
    bytes: int
    url: str


class Job(BaseModel):
    id: str
    name: str
    created: str
    kind: Literal["convert", "export", "learn", "recognize"]
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: Stage | None = None
    error: str | None = Field(default=None, description="If it is done, why its last added format was not written.")
    robot: str | None = None
    formats: list[str] = Field(default=[], description="Those that were asked for.")
    outputs: list[Output] = []
    score: str | None = Field(default=None, description="The id of the score that it made.")
    result: dict[str, Any] | None = None
