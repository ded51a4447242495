"""One input on its way to a robot. Each stage is worked out when an output first asks for it, and only once."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.channels import other_side
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.formats.readers.reader_table import load, reading_options
from kinemime.pipeline.performance import perform, score_target
from kinemime.pipeline.practice.memory_store import NOT_KEPT, Learner, Learning
from kinemime.pipeline.video_source import VIDEO_ENDINGS
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import score_of
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.robot import Robot


@dataclass(eq=False)
class Take:
    source: Path  # a motion file, a video or a score
    settings: Settings = field(default_factory=Settings)
    progress: Progress = no_progress
    notes: list[str] = field(default_factory=list)
    performances: dict[float, RobotMotion] = field(default_factory=dict)  # by frame rate
    given: Motion | Score | None = None  # in place of what `source` holds, which then only names it

    @classmethod
    def of(cls, source: Path | str | Motion | Score, settings: Settings) -> "Take":
        if isinstance(source, Motion | Score):
            return cls(Path("motion" if isinstance(source, Motion) else "score.json"), settings, given=source)
        return cls(Path(source), settings)

    @property
    def is_score(self) -> bool:
        return self.source.suffix.lower() == ".json" or self.settings.manner is not None

    @property
    def is_video(self) -> bool:
        return self.source.suffix.lower() in VIDEO_ENDINGS

    @property
    def is_mirrored(self) -> bool:
        return self.settings.mirror and not self.is_score

    @property
    def name(self) -> str:
        return take_name(self.source)

    @cached_property
    def reading_options(self) -> Collection[str]:
        return () if self.is_score or self.given is not None else reading_options(self.source)

    @cached_property
    def robot(self) -> Robot:
        return Robot.load(self.settings.robot)

    @cached_property
    def performer(self) -> Motion:
        """As read and cleaned. A score has none, so a person of average build performs it."""
        s = self.settings
        if self.is_score:
            target = score_target(self.score, speed=s.speed)
            return mannequin_motion(target.time, target.values)
        if isinstance(self.given, Motion):
            return self.given
        motion = load(
            self.source,
            mapping=s.mapping,
            body=s.body,
            fps=s.input_fps,
            take=s.take,
            robot=s.robot,
            tracker=s.tracker,
            hands=s.hands,
            cameras=s.cameras,
            performer=s.performer if self.is_video else None,
            progress=self.progress,
        )
        self._note(motion.notes)
        return motion

    def performer_at(self, fps: float | None) -> Motion:
        """At an even rate, or with None at the source's own times. It is mirrored if the score would be."""
        motion = mirror_image(self.performer) if self.is_mirrored else self.performer
        if fps is None:
            return motion
        time = Score(motion.duration, fps, (), float(motion.time[0])).times()
        if len(time) == len(motion) and np.allclose(time, motion.time, rtol=0, atol=1e-3):
            return replace(motion, time=time)
        positions, confidence = (
            resampled(motion.time, values, np.minimum(time, motion.time[-1]))
            for values in (motion.positions, motion.confidence)
        )
        return replace(motion, time=time, positions=positions, confidence=confidence * np.isfinite(positions[..., 0]))

    @cached_property
    def score(self) -> Score:
        """It carries the output's rate, so that playing it gives the very same frames."""
        s = self.settings
        library = Library.load(s.library) if s.library else None
        if s.manner and library is not None:
            score = score_of(library[str(self.source)], s.manner)
        elif self.is_score:
            score = self.given if isinstance(self.given, Score) else Score.load(self.source)
        else:
            ranges = range_map(load_calibrations(None, s.performer)[1], s.stretch, self.robot)
            score = transcribe(
                self.performer,
                tolerance_degrees=s.tolerance_degrees,
                mirror=s.mirror,
                ranges=ranges,
                library=library,
                progress=self.progress,
            )
            if not score.cues:
                raise InputError(f"{self.source}: No limb, trunk or head is seen whole. Check its joints' names.")
        if s.stiffness:
            from kinemime.pipeline.convert.stiffness_profiles import stiffen

            score = stiffen(score, s.stiffness, mirror=s.mirror)
            if not any("stiffness_profile" in cue.parameters for cue in score.cues):
                self._note(
                    (f"{s.stiffness} determines no stiffness for this movement, so the robot keeps its usual one.",)
                )
        return replace(score, fps=s.fps or score.fps)

    def performed(self, fps: float | None = None) -> RobotMotion:
        s = self.settings
        fps = fps or self.score.fps
        if fps not in self.performances:
            learner = self.learner()
            self.performances[fps] = perform(
                self.score,
                self.robot,
                fps=fps,
                speed=s.speed,
                simulate=s.simulate,
                driver=s.driver,
                retime=s.retime,
                conditions=s.conditions,
                practice=s.practice,
                memory=learner.memory if learner else None,
                progress=self.progress,
            )
            self._note((*self.performances[fps].notes, *(learner.finish() if learner else ())))
        return self.performances[fps]

    def learner(self) -> Learner | None:
        """None if the robot has learned nothing, and is not to practise."""
        s = self.settings
        if not (s.practice or (s.memory and s.memory.exists())):
            return None
        if not (s.memory or s.fresh):
            self._note((NOT_KEPT,))
        return Learner(self.robot, Learning(str(s.memory) if s.memory else None, bool(s.practice) and s.remember))

    def _note(self, notes: tuple[str, ...]) -> None:
        self.notes += [note for note in notes if note not in self.notes]


def mirror_image(motion: Motion) -> Motion:
    """Left for right, across the plane y = 0."""
    return replace(motion, joints=tuple(map(other_side, motion.joints)), positions=motion.positions * (1, -1, 1))


def take_name(path: Path) -> str:
    """The file's name without its ending, which may have two parts."""
    inner = Path(path.stem)
    return inner.stem if inner.suffix.lower() in (".pose", ".joints", ".score") else path.stem
