"""Two views whose calibration is out of date, since one camera was turned, shifted or carried round the performer."""

import tempfile
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.cameras import rendered_take
from benchmarks.figure import DATA, Figure
from kinemime import Rig, load
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import InputError
from kinemime.common.progress import no_progress
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.calibrate.performer_capture import track_recordings
from kinemime.pipeline.tracking.multi_view import moved_cameras
from kinemime.pipeline.tracking.video import motion_from_landmarks

# As in `cameras`. The thresholds were chosen on other stretches and views.
RENDERED = (
    ("143_35.amc", 1, 5, "teal", ((0, 8, 45), (-65, 5, 45))),
    ("13_26.bvh", 0, 4, "coral", ((-30, 0, 45), (30, 20, 45))),
    ("02_05.amc", 8, 12, "navy", ((15, 15, 40), (100, 5, 50))),
    ("18_15.amc", 0, 4, "gold", ((-45, 5, 45), (5, 10, 40))),
    ("jumping_jacks.bvh", 0, 3, "teal", ((25, 5, 45), (-25, 15, 45))),
)
MOVES = ("tilted", "panned", "rolled", "shifted", "carried round", "carried round")


def run() -> Iterator[Figure]:
    folder = DATA / "video/balancing"
    views = track_recordings([folder / "cam01.mp4", folder / "cam02.mp4"], no_progress)
    takes = [(load(folder / "reference.csv"), Rig.load(folder / "calibration.toml"), views)]
    with tempfile.TemporaryDirectory() as scratch:
        takes += [rendered_take(Path(scratch), *take) for take in RENDERED]
    right = [_outcome(*take) for take in takes]
    yield Figure("Right rigs: arm error", f"{np.mean([error for error, _ in right]):.1f}°")
    parts = [_outcome(truth, rig, _part(views, first)) for truth, rig, views in takes for first in (0, 1, 2)]
    alarms = sum(is_placed for _, is_placed in right + parts)
    yield Figure("Right rigs, whole and in parts: false alarms", f"{alarms} of {len(right + parts)}", "0", not alarms)
    random = np.random.default_rng(1)
    trials = [[_moved(rig, truth, move, random) for move in MOVES * 3] + [_swapped(rig)] for truth, rig, _ in takes]
    for name, is_checked in (("Unchecked", False), ("Checked", True)):
        rows = [_outcomes(take, rigs, is_checked) for take, rigs in zip(takes, trials, strict=True)]
        errors, placed = np.array(rows).transpose(2, 0, 1)
        added = errors - np.array(right)[:, :1]
        yield Figure(f"{name}: refused", f"{np.isnan(errors).sum()} of {errors.size}")
        yield Figure(f"{name}: placed anew", f"{placed.sum():.0f}")
        yield Figure(f"{name}: over 3° worse than the right rig, with no note", f"{(added[placed == 0] > 3).sum()}")
        yield Figure(f"{name}: mean arm error", f"{np.nanmean(errors):.1f}°")
        yield Figure(f"{name}: most arm error added", f"{np.nanmax(added):.1f}°")
    pairs = [(truth, rig, [views[0], other[2][1]]) for truth, rig, views in takes[1:] for other in takes[1:]]
    strangers = [_outcome(*pair)[1] for index, pair in enumerate(pairs) if index % (len(RENDERED) + 1)]
    yield Figure("Views of two different takes: placed anew", f"{sum(strangers)} of {len(strangers)}", "0")


def _part(views, first):
    """Three fifths of each view, from this many fifths in."""
    count = len(views[0].frames) // 5
    parts = list(map(copy, views))
    for part, view in zip(parts, views, strict=True):
        part.frames = view.frames[first * count : (first + 3) * count]
    return parts


def _moved(rig, truth, move, random) -> Rig:
    cameras = list(rig.cameras)
    index = random.integers(2)
    rotation = cameras[index].rotation
    position = cameras[index].position
    angle = np.radians(random.uniform(3, 40)) * random.choice((-1, 1))
    if move == "shifted":
        position = position + unit_rows(random.normal(size=3) * (1, 1, 0.3)) * random.uniform(0.1, 1.5)
    elif move == "carried round":
        turn = Rotation.from_euler("z", angle).as_matrix()
        middle = np.nanmean(truth.path("pelvis"), axis=0)
        position = middle + turn @ (position - middle)
        rotation = rotation @ turn.T
    else:
        rotation = Rotation.from_euler("xyz"[MOVES.index(move)], angle).as_matrix() @ rotation
    cameras[index] = replace(cameras[index], rotation=rotation, translation=-rotation @ position)
    return replace(rig, cameras=tuple(cameras))


def _swapped(rig) -> Rig:
    pairs = zip(rig.cameras, rig.cameras[::-1], strict=True)
    return replace(rig, cameras=tuple(replace(other, name=camera.name) for camera, other in pairs))


def _outcomes(take, rigs, is_checked) -> list[tuple[float, bool]]:
    """The measurement does not depend on the stated poses, so it is made once."""
    truth, _, views = take
    measure = moved_cameras.extrinsics_from_person
    arguments = []
    once = cache(lambda: measure(*arguments[0]) if is_checked else None)
    with patch.object(moved_cameras, "extrinsics_from_person", lambda *given: arguments.append(given) or once()):
        return [_outcome(truth, rig, views) for rig in rigs]


def _outcome(truth, rig, views) -> tuple[float, bool]:
    """The arm error, which is NaN for a refusal, and whether the cameras were placed anew."""
    try:
        motion = motion_from_landmarks(views, rig, None)
    except InputError:
        return np.nan, False
    return np.nanmean(arm_error_degrees(truth, motion)), any("placed anew" in note for note in motion.notes)
