"""What the score editor shows: the robot with its handles, the performer, the verdict, and the moves' figures."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.channels import other_side
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import resampled
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.convert.take_verdict import assess
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.posing import handle_place, handles_of
from kinemime.pipeline.rendering.animated_mesh import animate_performer
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot
from kinemime.service.editor.move_figures import move_figures
from kinemime.service.editor.source_times import source_times
from kinemime.service.scenes import Performance

_LONGEST_WAIT = 1.5  # seconds for which the performer stands still while the score shows none of the recording


@dataclass(frozen=True)
class Recording:
    """The files of the conversion that a score came from."""

    poses: Path
    score: Path


def editor_scene(performance: Performance, whole: Score, recording: Recording | None) -> dict[str, Any]:
    """The performance is of an excerpt of the `whole` score. With no recording, a mannequin stands in."""
    score, robot, motion = performance.score, performance.robot, performance.motion
    recorded = _recorded_performer(whole, recording, motion.time) if recording else None
    performer = recorded or mannequin_motion(motion.time, play(score, motion.time).values)
    return performance.scene(animate_performer(performer, motion.time)) | {
        "is_recorded": recorded is not None,
        "handles": _handle_paths(robot, performance.animated_robot.poses(slice(None))),
        "verdict": assess(Take.of(score, Settings(robot=robot)), motion).summary().facts(),
        "figures": move_figures(whole),
    }


def _handle_paths(robot: Robot, links: Array) -> dict[str, Array]:
    return {handle: handle_place(robot, links, handle).astype(np.float32) for handle in handles_of(robot)}


@lru_cache(maxsize=1)  # every edit asks again, and stored files never change
def _read(recording: Recording) -> tuple[Motion, Score]:
    return load(recording.poses), Score.load(recording.score)


def _recorded_performer(score: Score, recording: Recording, time: Array) -> Motion | None:
    """The performer, cut and reordered as the score has been. None if nothing of the recording is left."""
    performer, original = _read(recording)
    seconds, is_mirrored = source_times(score, original, time)
    if np.isnan(seconds).all():
        return None
    latest = np.maximum.accumulate(np.where(np.isfinite(seconds), np.arange(len(time)), 0))
    seconds = np.where(time - time[latest] <= _LONGEST_WAIT, seconds[latest], np.nan)
    within = seconds.clip(performer.time[0], performer.time[-1])
    paths = {joint: resampled(performer.time, performer.path(joint), within) for joint in performer.joints}
    unseen = np.full((len(time), 3), np.nan)
    flips = is_mirrored[latest, None]
    joints = dict.fromkeys([*paths, *map(other_side, paths)])
    shown = {
        joint: np.where(flips, paths.get(other_side(joint), unseen) * (1, -1, 1), paths.get(joint, unseen))
        for joint in joints
    }
    return _without_jumps(Motion.of(time, shown), seconds)


def _without_jumps(motion: Motion, seconds: Array) -> Motion:
    """Where the recording is cut, the performer carries on from the place reached, as the robot does."""
    steps = np.nan_to_num(np.diff(motion.path("pelvis"), axis=0, prepend=np.nan)) * (1, 1, 0)
    advance = np.diff(seconds, prepend=np.nan)
    is_cut = (advance < 0) | (advance > 5 / motion.fps)
    return replace(motion, positions=motion.positions - np.cumsum(steps * is_cut[:, None], axis=0)[:, None])
