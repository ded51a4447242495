"""Tracks the performer for a calibration: in videos, or live while they follow instructions."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress
from kinemime.pipeline.calibrate.board_views import Say
from kinemime.pipeline.source_names import is_file, source_name
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.video_landmarks import CameraLandmarks, VideoLandmarks, check_length
from kinemime.pipeline.video_source.multi_camera import MultiCameraFrames

Script = Sequence[tuple[float, str]]  # each step's seconds, and its instruction

_STEP_BACK_SECONDS = 5.0  # for the way from the keyboard
_TIMEOUT_SECONDS = 60.0


def check_height(height: float | None) -> None:
    if height is not None and not 0.8 <= height <= 2.5:
        raise InputError(f"`height={height:g}`: Give the person's height in metres, from 0.8 to 2.5.")


def track_recordings(videos: Sequence[Path], progress: Progress) -> list[CameraLandmarks]:
    recordings = [VideoLandmarks(video) for video in videos]
    check_length(videos, hands=False)
    for each in recordings:
        each.track(progress, f"Tracking {each.path.name}")
    return list(recordings)


def track_live(sources: Sequence[int | str | Path], script: Script, say: Say) -> list[CameraLandmarks]:
    """The script starts once every camera sees someone, and Ctrl-C ends it early. No image is kept."""
    found = [CameraLandmarks(source_name(source), LandmarkBackend("onnx", 1, hands=False)) for source in sources]
    for each in found:
        each.backend.warm_up()
    steps = iter(script)
    due = math.inf
    has_started = False
    with suppress(KeyboardInterrupt), MultiCameraFrames(sources) as feeds:
        say("Step back until all of you is in view.")
        ready = 0.0 if all(map(is_file, sources)) else _STEP_BACK_SECONDS
        is_in_view = [False] * len(sources)
        for frames in feeds:
            now = max(frame.time for frame in frames if frame)
            for index, (each, frame) in enumerate(zip(found, frames, strict=True)):
                if frame:
                    person = each.backend.find(frame)
                    is_in_view[index] = bool(person and person.confirmed)
                    if has_started:
                        each.add(frame, person)
            if now >= due or (not has_started and now >= ready and all(is_in_view)):
                step = next(steps, None)
                if step is None:
                    break
                seconds, instruction = step
                due = now + seconds
                has_started = True
                say(instruction)
            if not has_started and now > _TIMEOUT_SECONDS:
                break
    return found
