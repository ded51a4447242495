"""The text messages that a client sends on the socket, and the dispatcher that `live` and `serve` share."""

from typing import Annotated, Literal, assert_never

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from kinemime.common.errors import InputError
from kinemime.pipeline.live.pose_streams.named_points import Point
from kinemime.service.limits import LIMITS
from kinemime.service.request_models import (
    DEFAULT_LIBRARY,
    Id,
    ImitationOptions,
    Name,
    RequestModel,
    describe_validation_error,
)

MOST_MOVES = 16

Seconds = Annotated[float, Field(gt=-1e11, lt=1e11, description="On the client's clock, rising.")]


class Open(ImitationOptions):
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


class Frame(RequestModel):
    """Gives the next binary message its time."""

    type: Literal["frame"]
    time: Seconds


class Pose(RequestModel):
    type: Literal["pose"]
    time: Seconds | None = None
    joints: dict[str, Point | None] = Field(description="x, y and z in metres with z up, and perhaps a confidence.")


class Action(RequestModel):
    type: Literal["next", "arm", "stop", "finish", "cancel", "close", "subscribe"]


class Nudge(RequestModel):
    type: Literal["nudge"]
    name: Literal["push", "push sideways", "tilt", "level"]


class ChoosePerson(RequestModel):
    """Follows this one of the `people` in a status."""

    type: Literal["person"]
    number: int = Field(ge=1, le=10_000)


class Teach(RequestModel):
    type: Literal["teach"]
    name: Name
    library: Id = DEFAULT_LIBRARY
    repetitions: int = Field(default=3, ge=1, le=20)


class NotThis(RequestModel):
    """The movement that was last given this name was something else. The library keeps it as a counter-example."""

    type: Literal["not_this"]
    name: Name
    library: Id | None = Field(default=None, description="By default, the stream's.")


class Record(RequestModel):
    type: Literal["record"]
    on: bool = True


class StoredScore(RequestModel):
    score: Id


class AnswerRule(RequestModel):
    when: Name
    play: Name | StoredScore
    speed: float = Field(default=1.0, ge=0.1, le=4)
    mirror: bool = False


class Answer(RequestModel):
    """How the robot answers from now on. A name is a gesture's, in the stream's library or else the starter."""

    type: Literal["answer"]
    mode: Literal["imitate", "respond", "take_turns", "coach"]
    rules: list[AnswerRule] | None = Field(default=None, max_length=MOST_MOVES, description="By default, wave back.")
    moves: list[Name | StoredScore] | None = Field(default=None, max_length=MOST_MOVES)


Command = Open | Frame | Pose | Action | Nudge | ChoosePerson | Teach | NotThis | Record | Answer
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])


def parse_command(text: str) -> Command | None:
    """None for a pose, which its stream's worker validates so that the server's loop is spared the work."""
    if len(text) > LIMITS.pose_bytes:
        raise InputError(f"A text message may hold {LIMITS.pose_bytes:,} bytes. Send one pose at a time.")
    try:
        content = from_json(text)
        is_pose = isinstance(content, dict) and content.get("type") == "pose"
        return None if is_pose else COMMAND.validate_python(content)
    except ValidationError as error:
        raise InputError(describe_validation_error(error.errors())) from None
    except ValueError as error:
        raise InputError(f"This is not JSON ({error}).") from None


class CommandHandler:
    """Dispatches each command to its method. A command whose method is not overridden is ignored."""

    def dispatch(self, command: Command) -> None:
        match command:
            case Action():
                self._dispatch_action(command)
            case Frame():
                self.on_frame_time(command.time)
            case Open():
                self.on_open(command)
            case Nudge():
                self.on_nudge(command.name)
            case ChoosePerson():
                self.on_person(command.number)
            case Record():
                self.on_record(command.on)
            case Teach():
                self.on_teach(command)
            case NotThis():
                self.on_not_this(command)
            case Answer():
                self.on_answer(command)

    def _dispatch_action(self, action: Action) -> None:
        match action.type:
            case "stop":
                self.on_stop()
            case "arm":
                self.on_arm()
            case "next":
                self.on_next()
            case "finish":
                self.on_finish()
            case "cancel":
                self.on_cancel()
            case "close":
                self.on_close()
            case "subscribe":
                self.on_subscribe()
            case _:
                assert_never(action.type)

    def on_stop(self) -> None: ...
    def on_arm(self) -> None: ...
    def on_next(self) -> None: ...
    def on_finish(self) -> None: ...
    def on_cancel(self) -> None: ...
    def on_close(self) -> None: ...
    def on_subscribe(self) -> None: ...
    def on_answer(self, request: Answer) -> None: ...
    def on_frame_time(self, seconds: float) -> None: ...
    def on_open(self, request: Open) -> None: ...
    def on_nudge(self, name: str) -> None: ...
    def on_person(self, number: int) -> None: ...
    def on_record(self, on: bool) -> None: ...
    def on_teach(self, request: Teach) -> None: ...
    def on_not_this(self, request: NotThis) -> None: ...
