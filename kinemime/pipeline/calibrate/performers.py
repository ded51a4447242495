"""Performer calibration from a motion, videos or live cameras."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.calibration.body_model import AVERAGE_BONES, DEFAULT_HEIGHT
from kinemime.calibration.camera.rig import Rig
from kinemime.calibration.performer.body_measurement import (
    BoneSamples,
    PerformerCalibration,
    bone_samples,
    measure_performer,
)
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.pipeline.calibrate.board_views import Say
from kinemime.pipeline.calibrate.performer_capture import check_height, track_live, track_recordings
from kinemime.pipeline.calibrations import load_calibrations
from kinemime.pipeline.formats.readers.reader_table import as_motion
from kinemime.pipeline.source_names import source_name
from kinemime.pipeline.tracking.cleaning.bones import NAMES
from kinemime.pipeline.tracking.cleaning.lifter import Lifter
from kinemime.pipeline.tracking.cleaning.priors import Priors
from kinemime.pipeline.tracking.multi_view.rig_offline import rig_cameras
from kinemime.pipeline.tracking.video import motion_from_landmarks
from kinemime.pipeline.tracking.video_landmarks import CameraLandmarks
from kinemime.pipeline.video_source import VIDEO_ENDINGS

_SCRIPT = (
    (2.0, "Stand at ease, facing the camera."),
    (2.5, "Raise your arms sideways, as far as is easy, and lower them."),
    (2.5, "Now forwards, and bend your elbows."),
    (3.0, "Lean and turn both ways, and look around."),
)


def calibrate_performer(
    *inputs: Motion | Path | str,
    cameras: Rig | Path | str | None = None,
    height: float | None = None,
    sources: Sequence[int | str | Path] = (),
    say: Say = print,
    progress: Progress = no_progress,
) -> PerformerCalibration:
    """Measure a performer from a motion or its file, a video, several views with their `cameras`, or live `sources`.

    `height` in metres gives the scale, which one camera cannot. `say` receives the live instructions.
    """
    check_height(height)
    if bool(inputs) == bool(sources):
        raise InputError(
            "Give a video or a motion file of about ten seconds of moving, or else a live camera with `sources=`."
        )
    size = None if height is None else height / DEFAULT_HEIGHT
    rig = load_calibrations(cameras, None)[0]
    videos = [
        Path(each) for each in inputs if not isinstance(each, Motion) and Path(each).suffix.lower() in VIDEO_ENDINGS
    ]
    if len(videos) < len(inputs):
        if len(inputs) > 1:
            raise InputError(f"{inputs[1]}: Give one motion file, or the videos of one take.")
        if rig:
            raise InputError("`cameras=` is for video, and would do nothing for a motion file. Leave it out.")
        given = inputs[0]
        motion = as_motion(given)
        name = "The motion" if isinstance(given, Motion) else given
        return measure_performer(motion, bone_samples(motion), size, name)
    names = [source_name(each) for each in videos or sources]
    if len(names) > 1:
        rig_cameras(rig, names)
    found = track_live(sources, _SCRIPT, say) if sources else track_recordings(videos, progress)
    motion = motion_from_landmarks(found, rig, None)
    if len(found) > 1:
        return measure_performer(motion, bone_samples(motion), size, names[0])
    # The tracker gives everyone an average body, whose size it knows only over a calibrated floor.
    lengths, weights = bone_samples(motion)["forearm"]
    tracked = float(lengths @ weights / (weights.sum() + 1e-9)) / AVERAGE_BONES["forearm"]
    result = measure_performer(motion, _monocular_bone_samples(found[0], rig), size or tracked, names[0])
    if size or (rig and rig.has_floor):
        return result
    return replace(
        result, notes=[*result.notes, f"Took the performer as {DEFAULT_HEIGHT} m tall. `height=` gives theirs."]
    )


def _monocular_bone_samples(findings: CameraLandmarks, rig: Rig | None) -> BoneSamples:
    view = findings.view()
    assert view
    lifted = Lifter(bidirectional=True).lift(view, Priors.of(rig, findings.path, view.size).lens)
    lengths = lifted.lengths
    weights = lifted.length_weights
    return {
        name: (lengths[:, np.equal(NAMES, name)].ravel(), weights[:, np.equal(NAMES, name)].ravel()) for name in NAMES
    }
