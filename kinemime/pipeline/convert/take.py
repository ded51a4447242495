"""One input on its way to a robot. Each stage is computed once, when an output first asks for it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError, keyword_renamed
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.channels import Ranges, other_side
from kinemime.motion.gap_filling import without_leaps
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.formats.readers.reader_table import load, reading_options, span_of
from kinemime.pipeline.performance import most_frames, perform, score_target
from kinemime.pipeline.practice.memory_store import NOT_KEPT, Learner, Learning
from kinemime.pipeline.video_source import VIDEO_ENDINGS
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import PlayOptions, score_of
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import MAX_FPS, Score
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.robot import Robot

# A file's path, or what one would hold. A `Gesture` is one of a library's primitives.
Source = Path | str | Motion | Score | Gesture


@dataclass(eq=False)
class Take:
    """The stages are `performer` (read or tracked), `score` (transcribed) and `performed` (by the robot)."""

    source: Path  # a motion file, a video or a score
    settings: Settings = field(default_factory=Settings)
    progress: Progress = no_progress
    notes: list[str] = field(default_factory=list)
    performances: dict[float, RobotMotion] = field(default_factory=dict)  # by frame rate
    in_memory: Motion | Score | None = None  # if set, `source` is only a name for it
    whole: "Take | None" = None  # if set, this is the clip of one of its moves
    move: Move | None = None

    @classmethod
    def of(cls, source: Source, settings: Settings, progress: Progress = no_progress) -> "Take":
        if isinstance(source, Gesture):
            source = score_of(source, settings.play_options or PlayOptions())
            settings = replace(settings, play_options=None)
        if isinstance(source, Motion):
            return cls(Path("motion"), settings, progress, in_memory=source)
        if isinstance(source, Score):
            return cls(Path("score.json"), settings, progress, in_memory=source)
        return cls(Path(source), settings, progress)

    @property
    def is_score(self) -> bool:
        return self.source.suffix.lower() == ".json" or self.settings.play_options is not None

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
        return () if self.is_score or self.in_memory is not None else reading_options(self.source)

    @cached_property
    def robot(self) -> Robot:
        return Robot.load(self.settings.robot)

    @cached_property
    def performer(self) -> Motion:
        """The person's motion, as read and cleaned. A score has none, so a mannequin of average build performs it."""
        if self.is_score:
            target = score_target(self.score, speed=self.settings.speed)
            return mannequin_motion(target.time, target.values)
        recording = self._recording
        return replace(recording, time=(recording.time - recording.time[0]).round(9)) if self._is_span else recording

    @property
    def performer_as_scored(self) -> Motion:
        """A recording's performer on the score's clock, on which a stance comes first."""
        return (
            replace(self._recording, time=self._recording.time - self.score_offset)
            if self.score_offset
            else self._recording
        )

    @property
    def score_offset(self) -> float:
        """The seconds by which the input's clock is ahead of the score's."""
        return self._framed_score.start - self.score.start

    @cached_property
    def clips(self) -> "list[Take]":
        """A take for each move. The input is read and transcribed once for them all."""
        if not self._input_score.moves:
            raise InputError(f"{self.source}: This score has no moves to split at. Leave out `split=`.")
        settings = replace(self.settings, split=False)
        return [
            replace(self, settings=settings, notes=[], performances={}, whole=self, move=move)
            for move in self._input_score.moves
        ]

    @property
    def _is_span(self) -> bool:
        return self.move is not None or self.settings.start is not None or self.settings.end is not None

    @cached_property
    def _recording(self) -> Motion:
        """The span that was asked for, on the input's clock."""
        settings = self.settings
        if self.whole and self.move:
            return span_of(self.whole._recording, self.move.start, self.move.end, self.source)
        if isinstance(self.in_memory, Motion):
            motion = span_of(without_leaps(self.in_memory), settings.start, settings.end, self.source)
            self._add_notes(motion.notes[len(self.in_memory.notes) :])
            return motion
        # `load` calls the input's rate `fps`. In a conversion, that keyword is the outputs' rate.
        with keyword_renamed("fps", "input_fps"):
            motion = load(
                self.source,
                mapping=settings.mapping,
                body=settings.body,
                fps=settings.input_fps,
                take=settings.take,
                robot=settings.robot,
                tracker=settings.tracker,
                hands=settings.hands,
                person=settings.person,
                cameras=settings.cameras,
                performer=settings.performer if self.is_video else None,
                start=settings.start,
                end=settings.end,
                progress=self.progress,
            )
        self._add_notes(note.replace("`fps=`", "`input_fps=`") for note in motion.notes)
        return motion

    def performer_at(self, fps: float | None) -> Motion:
        """The performer resampled at `fps`, or at its own times for None. It is mirrored if the score would be."""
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
        """The score, which carries the outputs' rate so that playing it later gives the same frames."""
        score = self._framed_score.starting_at(0.0 if self._is_span else self._input_score.start)
        return replace(score, fps=self.settings.fps or score.fps)

    @cached_property
    def _framed_score(self) -> Score:
        return self._input_score.with_stance() if self.settings.stance else self._input_score

    @cached_property
    def _input_score(self) -> Score:
        """Of the span that was asked for, on the input's clock."""
        settings = self.settings
        if self.whole and self.move:
            return self.whole._input_score.trim(self.move.start, self.move.end).starting_at(self.move.start)
        library = None if settings.library is None else Library.load(settings.library)
        if settings.play_options and library is not None:
            score = self._span_of(score_of(library[str(self.source)], settings.play_options))
        elif self.is_score:
            score = self._span_of(self.in_memory if isinstance(self.in_memory, Score) else Score.load(self.source))
        else:
            score = self._transcribed(library)
        return self._stiffened(score)

    def _span_of(self, score: Score) -> Score:
        if not self._is_span:
            return score
        start = score.start if self.settings.start is None else max(self.settings.start, score.start)
        end = score.end if self.settings.end is None else min(self.settings.end, score.end)
        if end <= start:
            raise InputError(
                f"{self.source}: It runs from {score.start:g} to {score.end:g} s. Choose a span within that."
            )
        return score.trim(start, end).starting_at(start)

    @cached_property
    def ranges(self) -> Ranges | None:
        """What scales the performer's range of motion to the robot's, if that is asked for."""
        _, calibration = load_calibrations(None, self.settings.performer)
        return range_map(calibration, self.settings.stretch, self.robot)

    def _transcribed(self, library: Library | None) -> Score:
        settings = self.settings
        score = transcribe(
            self._recording,
            tolerance_degrees=settings.tolerance_degrees,
            mirror=settings.mirror,
            ranges=self.ranges,
            library=library,
            progress=self.progress,
        )
        if not score.cues:
            raise InputError(f"{self.source}: No limb, trunk or head is seen whole. Check its joints' names.")
        return score

    def _stiffened(self, score: Score) -> Score:
        stiffness = self.settings.stiffness
        if stiffness is None:
            return score
        from kinemime.pipeline.convert.stiffness_profiles import stiffen

        score = stiffen(score, stiffness, mirror=self.settings.mirror)
        if not any("stiffness_profile" in cue.parameters for cue in score.cues):
            name = stiffness if isinstance(stiffness, Path | str) else "The calibration"
            self._add_notes([f"{name} determines no stiffness for this movement, so the robot keeps its default one."])
        return score

    def check_policy(self) -> None:
        """Refuses a policy that cannot be read or is for another robot, before any long work."""
        if self.settings.policy:
            from kinemime.robots.policies.policy import Policy

            Policy.load(self.settings.policy).check_robot(self.robot)

    def check_length(self, fps: float | None, *, on_robot: bool) -> None:
        """Refuses an output at this rate that has too many frames, before anything is transcribed or performed."""
        speed = self.settings.speed if on_robot or self.is_score else 1.0
        source = self.score if self.is_score else self.performer
        timeline = Score(source.duration / speed, fps or min(source.fps, MAX_FPS), ())
        if on_robot:
            held = source.positions.nbytes + source.confidence.nbytes if isinstance(source, Motion) else 0
            timeline.times(None, most_frames(self.robot, held, simulate=self.settings.simulate))
        elif self.is_score or fps:
            timeline.times()

    def performed(self, fps: float | None = None) -> RobotMotion:
        """The robot's motion at `fps`, which defaults to the score's rate."""
        settings = self.settings
        fps = fps or self.score.fps
        if fps not in self.performances:
            learner = self.learner()
            self.performances[fps] = perform(
                self.score,
                self.robot,
                fps=fps,
                speed=settings.speed,
                simulate=settings.simulate,
                policy=settings.policy,
                driver=settings.driver,
                retime=settings.retime,
                mend=settings.mend,
                conditions=settings.conditions,
                practice=settings.practice,
                memory=learner.memory if learner else None,
                progress=self.progress,
            )
            self._add_notes(self.robot.notes)
            self._add_notes((*self.performances[fps].notes, *(learner.finish() if learner else ())))
        return self.performances[fps]

    def learner(self) -> Learner | None:
        """The robot's practice memory, or None if it has learned nothing and is not to practise."""
        settings = self.settings
        if not (settings.practice or (settings.memory and settings.memory.exists())):
            return None
        if not (settings.memory or settings.fresh):
            self._add_notes((NOT_KEPT,))
        file = str(settings.memory) if settings.memory else None
        return Learner(self.robot, Learning(file, settings.practice > 0 and settings.save_practice))

    def _add_notes(self, notes: Iterable[str]) -> None:
        self.notes += [note for note in notes if note not in self.notes]


def mirror_image(motion: Motion) -> Motion:
    """The motion reflected in the plane y = 0, with left and right swapped."""
    return replace(motion, joints=tuple(map(other_side, motion.joints)), positions=motion.positions * (1, -1, 1))


def take_name(path: Path) -> str:
    """The file's name without its ending, which may have two parts."""
    inner = Path(path.stem)
    return inner.stem if inner.suffix.lower() in (".pose", ".joints", ".score") else path.stem
