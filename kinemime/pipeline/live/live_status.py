"""What a live run looks like at one moment, for whatever shows it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import Pose
from kinemime.primitives.cue import Cue
from kinemime.robots.safety.status import SafetyStatus

if TYPE_CHECKING:
    from kinemime.pipeline.live.answers.grading import Grade
    from kinemime.pipeline.tracking.live_people import PeopleInView


class Switches(Protocol):
    """A robot's arming and stop. Any thread may use them, also while no frames come."""

    @property
    def safety(self) -> SafetyStatus: ...
    @property
    def armings(self) -> int:
        """How often it has been armed, which shows a stop that came and went between two looks at `safety`."""

    def arm(self) -> None: ...
    def halt(self, reason: str = ...) -> None: ...


class Operator(Protocol):
    """Whoever looks after a real robot."""

    @property
    def is_present(self) -> bool:
        """Whether they can arm it, so that a stopped robot is worth holding for them."""

    def attend(self, switches: Switches) -> None:
        """Called once, when the robot is ready."""


@dataclass(frozen=True)
class Nudge:
    """What a viewer does to a simulated robot: a short push on its torso, or else a new swing of its floor."""

    push: tuple[float, float] | None = None  # newtons along x and y
    tilt_degrees: float = 0.0


@dataclass(frozen=True)
class AnswerStatus:
    mode: str  # respond, take_turns or coach
    playing: str | None  # the name of the move that the robot is on
    prompt: str  # for the performer; empty while the robot may not move
    grade: "Grade | None"  # of the last attempt


@dataclass(frozen=True, eq=False)
class LiveStatus:
    """Another thread reads the arrays later, so they must not be written to again."""

    pose: Pose
    image_bgr: NDArray[np.uint8] | None = None  # None when the source is mocap
    image_points: Array | None = None  # (pose's joints, 2), as fractions of the picture's width and height
    joint_pos: Array | None = None  # radians, in the order of the robot's `joint_names`; None until it has started
    root_pos: Array | None = None  # (3,), in metres in the world
    root_wxyz: Array | None = None
    floor_pitch: float = 0.0  # radians that a simulated floor is turned about the y axis
    cues: Sequence[Cue] = ()  # those that are running
    gesture: str | None = None
    gesture_confidence: float = 0.0
    fps: float = 0.0
    delay: float | None = None  # seconds from a frame's arrival to the command sent
    notes: Sequence[str] = ()  # what the performer should know now, in sentences
    nudge: Callable[[Nudge], None] | None = None  # any thread may call it; None if the robot cannot be nudged
    safety: SafetyStatus | None = None  # at this frame
    switches: Switches | None = None
    answer: AnswerStatus | None = None  # None while the robot only imitates
    people: "PeopleInView | None" = None  # None when the source is mocap
