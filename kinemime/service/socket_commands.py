"""The text messages that a client sends on the socket."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from kinemime.service.request_models import Asked, Id, Imitation, Name
from kinemime.service.storage.library_versions import USUAL

Seconds = Annotated[float, Field(gt=-1e11, lt=1e11, description="On the client's clock, rising.")]
# NaN, which Python writes for a joint that is not seen, means the same as null.
Point = Annotated[list[Annotated[float, Field(allow_inf_nan=True)] | None], Field(min_length=3, max_length=4)]


class Open(Imitation):
    type: Literal["open"] = "open"
    source: Literal["frames", "poses", "camera", "upload"] = "frames"
    upload: Id | None = None
    input: str | None = Field(default=None, max_length=200)
    library: Id | None = "starter"
    control: bool = Field(
        default=False, description="Take the server's robot, simulated or real. Else joints are only planned."
    )
    view: bool = Field(default=False, description="Send the page's binary packets instead of JSON.")
    on_demand: bool = Field(default=False, description="A frame or pose gets a status only if `next` came before it.")
    camera_delay_ms: float = Field(default=0.0, ge=0, le=500, description="How much further ahead to play.")


class Frame(Asked):
    """Gives the next binary message its time."""

    type: Literal["frame"]
    time: Seconds


class Pose(Asked):
    type: Literal["pose"]
    time: Seconds | None = None
    joints: dict[str, Point | None] = Field(description="x, y and z in metres with z up, and perhaps a confidence.")


class Word(Asked):
    type: Literal["next", "arm", "stop", "finish", "cancel", "close"]


class Nudge(Asked):
    type: Literal["nudge"]
    name: Literal["push", "push sideways", "tilt", "level"]


class Teach(Asked):
    type: Literal["teach"]
    name: Name
    library: Id = USUAL
    repetitions: int = Field(default=3, ge=1, le=20)


class Record(Asked):
    type: Literal["record"]
    on: bool = True


Command = Open | Frame | Pose | Word | Nudge | Teach | Record
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])
