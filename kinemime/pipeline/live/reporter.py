"""What a live run tells its user: a status with each frame, and what went unseen at the end."""

from collections import Counter, deque
from dataclasses import dataclass

from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.framing_hints import FramingHints
from kinemime.pipeline.live.live_status import LiveStatus, Nudge
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.primitives.cue import Cue
from kinemime.primitives.online.imitator import Imitator

# What to call each limb, and the parts of which one must be running for it to count as seen.
_LIMBS = {"left arm": ("left_arm",), "right arm": ("right_arm",), "legs": ("left_leg", "right_leg")}
_MOST_GESTURES = 10_000  # the latest are kept


@dataclass
class Named:
    """A gesture that was recognized, on the source's clock."""

    label: str
    start: float
    named: float  # when it was first named
    end: float
    confidence: float


class LiveReporter:
    def __init__(self, imitator: Imitator, control: ControlProcess | None) -> None:
        self._imitator = imitator
        self._control = control
        self.gestures: deque[Named] = deque(maxlen=_MOST_GESTURES)
        self.frames = self.tracked = 0
        self.falls: list[float] = []
        self._is_down = False
        self._hints = FramingHints()
        self._unseen_frames: Counter[str] = Counter()
        self._arrivals: deque[float] = deque(maxlen=30)
        self._begun: dict[str, Cue] = {}
        self._nudges: deque[Nudge] = deque(maxlen=4)  # from the page's thread, which must not write to control

    def add(self, seen: Observation) -> None:
        while self._control and self._nudges:
            if (nudge := self._nudges.popleft()).push:
                self._control.push(*nudge.push)
            else:
                self._control.tilt(nudge.tilt_degrees)
        running = {part for cue in self._imitator.cues for part in cue.parts}
        unseen = [limb for limb, parts in _LIMBS.items() if running.isdisjoint(parts)]
        if not seen.is_lead_in:
            self.frames += 1
            self._note_gesture(round(seen.pose.time, 3))
            if seen.pose.seen:
                self.tracked += 1
                self._unseen_frames.update(unseen)
        state = self._control.state() if self._control else None
        was_down = self._is_down
        self._is_down = bool(state and state.fallen)
        if self._is_down and not was_down:
            self.falls.append(round(seen.pose.time, 2))
        self._arrivals.append(seen.arrived)

    def summary(self) -> list[str]:
        falls = [f"The robot fell at {time:.2f} s, and was stood up again." for time in self.falls]
        if self.frames and not self.tracked:
            return [
                *falls,
                "Nobody was seen, so the robot stayed at rest. Face the camera with both shoulders in the picture.",
            ]
        return falls + [
            f"The {limb} went unseen in {frames / self.tracked:.0%} of the performance, and rested meanwhile."
            for limb, frames in self._unseen_frames.items()
            if frames > 0.2 * self.tracked
        ]

    def _note_gesture(self, time: float) -> None:
        if (gesture := self._imitator.gesture) is None:
            return
        last = self.gestures[-1] if self.gestures else None
        confidence = round(gesture.confidence, 3)
        if last and last.label == gesture.name and gesture.start < last.end - 0.2:
            last.end = time
            last.confidence = max(last.confidence, confidence)
        else:
            self.gestures.append(Named(gesture.name, round(gesture.start, 3), time, time, confidence))

    def status(self, seen: Observation) -> LiveStatus:
        control = self._control
        cues = self._imitator.cues
        seconds = self._arrivals[-1] - self._arrivals[0]
        state, latencies = (control.state(), control.latencies) if control else (None, None)
        self._begun = {cue.part: self._since_it_began(cue) for cue in cues}
        notes = ["The robot has fallen."] if self._is_down else []
        notes += self._hints.after(seen.pose, seen.image_bgr, seen.image_points)
        gesture = self._imitator.gesture
        return LiveStatus(
            seen.pose,
            seen.image_bgr,
            seen.image_points,
            joint_pos=state.joint_pos if state else None,
            root_pos=state.root_pos if state else None,
            root_wxyz=state.root_wxyz if state else None,
            floor_pitch=float(state.floor_pitch) if state else 0.0,
            cues=list(self._begun.values()),
            fps=(len(self._arrivals) - 1) / seconds if seconds else 0.0,
            delay=latencies.p50 if latencies and latencies.count else None,
            nudge=self._nudges.append if control and not control.hardware else None,
            gesture=gesture.name if gesture else None,
            gesture_confidence=gesture.confidence if gesture else 0.0,
            notes=notes,
        )

    def _since_it_began(self, cue: Cue) -> Cue:
        """A running cue is written afresh each frame, but is shown as one from when its primitive took over."""
        last = self._begun.get(cue.part)
        if not (last and last.primitive == cue.primitive):
            return cue
        return Cue(last.start, cue.end, cue.part, cue.primitive, cue.parameters, cue.confidence)
