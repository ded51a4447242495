"""What a live run tells its user: a status with each frame, and what went unseen at the end."""

from collections import Counter, deque

from kinemime.motion.leaps import leaps_note
from kinemime.pipeline.live.backends import Backend
from kinemime.pipeline.live.framing_hints import FramingHints
from kinemime.pipeline.live.live_status import AnswerStatus, LiveStatus
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.primitives.cue import Cue
from kinemime.primitives.online.imitator import Imitator

FALLEN_NOTE = "The robot has fallen."
# What to call each limb, and the parts of which one must be running for it to count as seen.
_LIMBS = {"left arm": ("left_arm",), "right arm": ("right_arm",), "legs": ("left_leg", "right_leg")}
_FACE_THE_CAMERA = " Face the camera with both shoulders in the picture."


class LiveReporter:
    def __init__(self, imitator: Imitator, backend: Backend) -> None:
        self._imitator = imitator
        self._backend = backend
        self.frames = 0
        self.tracked = 0
        self.falls: list[float] = []
        self._has_fallen = False
        self._has_pictures = False
        self._hints = FramingHints()
        self._unseen_frames: Counter[str] = Counter()
        self._arrivals: deque[float] = deque(maxlen=30)
        self._shown_cues: dict[str, Cue] = {}

    def add(self, observation: Observation) -> None:
        self._shown_cues = {cue.part: self._since_it_began(cue) for cue in self._imitator.cues}
        running = {part for cue in self._shown_cues.values() for part in cue.parts}
        unseen = [limb for limb, parts in _LIMBS.items() if running.isdisjoint(parts)]
        self._has_pictures |= observation.image_bgr is not None
        if not observation.is_lead_in:
            self.frames += 1
            if observation.pose.seen:
                self.tracked += 1
                self._unseen_frames.update(unseen)
        state = self._backend.state()
        had_fallen = self._has_fallen
        self._has_fallen = state is not None and state.has_fallen
        if self._has_fallen and not had_fallen:
            self.falls.append(round(observation.pose.time, 2))
        self._arrivals.append(observation.arrived)

    def summary(self) -> list[str]:
        falls = [f"The robot fell at {time:.2f} s, and was stood up again." for time in self.falls]
        if self.frames and not self.tracked:
            return [
                *falls,
                "Nobody was seen, so the robot stayed at rest." + (_FACE_THE_CAMERA if self._has_pictures else ""),
            ]
        leaps = self._imitator.leaps.counts
        return [*falls, *([leaps_note(leaps)] if leaps else [])] + [
            f"The {limb} went unseen in {frames / self.tracked:.0%} of the performance, and rested meanwhile."
            for limb, frames in self._unseen_frames.items()
            if frames > 0.2 * self.tracked
        ]

    def status(self, observation: Observation, prompts: list[str], answer: AnswerStatus | None) -> LiveStatus:
        """`prompts` come first among its notes."""
        backend = self._backend
        state = backend.state()
        seconds = self._arrivals[-1] - self._arrivals[0]
        hints = self._hints.update(observation.pose, observation.image_bgr, observation.image_points)
        if observation.people and observation.people.hint:
            hints = [observation.people.hint]
        notes = [*prompts, *([FALLEN_NOTE] if self._has_fallen else []), *hints]
        gesture = self._imitator.gesture
        return LiveStatus(
            observation.pose,
            observation.image_bgr,
            observation.image_points,
            joint_pos=state.joint_pos if state else None,
            root_pos=state.root_pos if state else None,
            root_wxyz=state.root_wxyz if state else None,
            floor_pitch=state.floor_pitch if state else 0.0,
            cues=list(self._shown_cues.values()),
            fps=(len(self._arrivals) - 1) / seconds if seconds else 0.0,
            delay=backend.latency(),
            nudge=backend.nudge,
            gesture=gesture.name if gesture else None,
            gesture_confidence=gesture.confidence if gesture else 0.0,
            notes=notes,
            safety=backend.switches.safety,
            switches=backend.switches,
            answer=answer,
            people=observation.people,
        )

    def _since_it_began(self, cue: Cue) -> Cue:
        """A running cue is written afresh each frame, but is shown as one from when its primitive took over."""
        last = self._shown_cues.get(cue.part)
        if not (last and last.primitive == cue.primitive):
            return cue
        return Cue(last.start, cue.end, cue.part, cue.primitive, cue.parameters, cue.confidence)
