"""What the server and a stream worker send each other. Each message goes with its stream's number."""

from dataclasses import dataclass
from pathlib import Path

from kinemime.motion.features import Features
from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service.limits import Capacity
from kinemime.service.socket_commands import Answer, NotThis, Teach
from kinemime.service.socket_messages import JsonObject
from kinemime.service.streams.stream_settings import StreamSettings

NO_STREAM = 0  # the number of a message that is about the worker itself


@dataclass
class OpenStream:
    settings: StreamSettings


@dataclass
class CloseStream:
    pass


@dataclass
class SetLatch:
    """Stops the robot, or with no reason arms it."""

    number: int  # counts the stream's stops and armings, so that a late `SafetyChanged` can be told
    stop_reason: str | None


@dataclass
class ProcessFrame:
    content: bytes | str  # a picture, or a pose's JSON
    stated_time: float | None  # seconds on the client's clock
    arrived: float  # `clock.now()` when it reached the server
    dropped: int  # the stream's frames that have been dropped so far


@dataclass
class SendNextStatus:
    pass


@dataclass
class NudgeRobot:
    name: str


@dataclass
class FollowPerson:
    number: int


@dataclass
class UseLibrary:
    path: Path


@dataclass
class StartLesson:
    number: int  # by which its outcome names it
    request: Teach


@dataclass
class FinishLesson:
    pass


@dataclass
class CancelLesson:
    pass


@dataclass
class FindMisnamed:
    request: NotThis


@dataclass
class SetRecording:
    on: bool


@dataclass
class SetAnswer:
    request: Answer
    scores: dict[str, Path]  # the file of each stored score that it plays, by id


# A stream handles these in order, once it is open.
StreamRequest = (
    ProcessFrame
    | SendNextStatus
    | NudgeRobot
    | FollowPerson
    | UseLibrary
    | StartLesson
    | FinishLesson
    | CancelLesson
    | FindMisnamed
    | SetRecording
    | SetAnswer
)
ToWorker = OpenStream | CloseStream | SetLatch | StreamRequest


@dataclass
class WorkerReady:
    capacity: Capacity


@dataclass
class Heartbeat:
    pass


@dataclass
class StreamOpened:
    message: JsonObject | bytes  # for the client


@dataclass
class StreamError:
    message: JsonObject  # for the client


@dataclass
class AnswerSet:
    mode: str


@dataclass
class EventSeen:
    message: JsonObject  # for a client that has subscribed


@dataclass
class FrameDone:
    status: str | bytes | None  # for the client, if it has asked for one
    stage_seconds: dict[str, float]  # empty if the frame could not be used


@dataclass
class ControlStarted:
    switch: StopSwitch


@dataclass
class SafetyChanged:
    safety: SafetyStatus
    latch_number: int  # of the last `SetLatch`


@dataclass
class GestureLearned:
    number: int  # of the lesson
    library_file: bytes  # a library with this gesture alone


@dataclass
class LessonFailed:
    number: int
    message: JsonObject | None  # for the client; none if the lesson was cancelled or replaced


@dataclass
class MisnamedFound:
    request: NotThis
    movement: Features


@dataclass
class RecordingStarted:
    folder: Path


@dataclass
class RecordingEnded:
    folder: Path
    cut_reason: str | None  # why it was cut short, if it was


@dataclass
class StreamClosed:
    reason: str | None  # None if it was asked to close


StreamEvent = (
    StreamOpened
    | StreamError
    | AnswerSet
    | EventSeen
    | FrameDone
    | ControlStarted
    | SafetyChanged
    | GestureLearned
    | LessonFailed
    | MisnamedFound
    | RecordingStarted
    | RecordingEnded
    | StreamClosed
)
ToServer = WorkerReady | Heartbeat | StreamEvent
