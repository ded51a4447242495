"""Notices that a rig's cameras are not where its file has them, and places them anew from the performer.

A camera that was carried round the performer still has rays that meet the other's, but the body comes out sheared, and
its bones stretch as they turn. Bundle adjustment on the performer finds the poses that keep the bones steady.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.calibration.camera.extrinsics import extrinsics_from_person, misfitting_view
from kinemime.calibration.camera.floor import World, estimate_up, find_world
from kinemime.calibration.camera.rig import RigCamera
from kinemime.calibration.camera.synchronization import KeypointTrack, covers
from kinemime.calibration.camera.view_matching import ViewMatch
from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate
from kinemime.pipeline.tracking.cleaning.priors import body_scale

_FRAMES = 40
_MIN_SHARED_SECONDS = 1.5
# Metres. Stricter than for a calibration, whose user vouches that the views show one person.
_MAX_MEAN_ERROR = 0.015
_MAX_MEAN_ERROR_ALONE = 0.012  # where the rig gives no evidence of that either
_MAX_STD_DEGREES = 9.0
# A rig that fits is doubted only if it is this far from the measurement, in degrees and in standard deviations.
_MIN_DEGREES = 10.0
_MIN_DEVIATIONS = 2.8


@dataclass(frozen=True, eq=False)
class Placement:
    matches: list[ViewMatch]
    world: World
    degrees: float  # the largest change in a camera's direction, relative to the first

    def note(self, calibration: str) -> str:
        how_far = f" (one is turned by about {self.degrees:.0f}°)" if self.degrees > _MIN_DEGREES else ""
        return (
            f"The cameras are not where {calibration} has them{how_far}, so they were placed anew from the performer. "
            "Sizes and places in the room are rough until you calibrate again."
        )


def placed_anew(
    cameras: Sequence[RigCamera], views: Sequence[KeypointTrack], max_offset: float, bones: Array | None, *, fits: bool
) -> Placement | None:
    """None if the performer gives no better poses. `fits` says whether the rays of these `cameras` meet.

    The views' clocks differ by up to `max_offset` seconds. `bones` are the performer's, if they were calibrated.
    """
    if min(len(view.time) / frame_rate(view.time) for view in views) < _MIN_SHARED_SECONDS:
        return None
    if (found := extrinsics_from_person(cameras, views, max_offset, _FRAMES)) is None:
        return None
    placed, offsets = found
    time = views[0].time
    shared = min(covers(view.time + offset, time).sum() for view, offset in zip(views, offsets, strict=True))
    max_error = _MAX_MEAN_ERROR if fits else _MAX_MEAN_ERROR_ALONE
    if shared / frame_rate(time) < _MIN_SHARED_SECONDS or misfitting_view(placed, max_error) is not None:
        return None
    turns = np.degrees(Rotation.from_matrix(_relative(placed.cameras) @ _relative(cameras).swapaxes(1, 2)).magnitude())
    stds = np.degrees(placed.rotation_stds)
    is_far = (turns > np.maximum(_MIN_DEGREES, _MIN_DEVIATIONS * stds)).any()
    if not (is_far or (not fits and stds.max() < _MAX_STD_DEGREES)):
        return None
    rotation = _to_old_axes(cameras, placed.cameras, placed.points)
    origin = np.nanmean(placed.points, axis=(0, 1))
    moved = [camera.moved(rotation, origin) for camera in placed.cameras]
    size = 1.0 if bones is None else float(body_scale(bones[None])[0])
    world = find_world(moved, (placed.points - origin) @ rotation.T, size)
    return Placement([ViewMatch(*each) for each in zip(moved, offsets, strict=True)], world, float(turns.max()))


def _relative(cameras: Sequence[RigCamera]) -> Array:
    return np.array([camera.rotation @ cameras[0].rotation.T for camera in cameras])


def _to_old_axes(old: Sequence[RigCamera], new: Sequence[RigCamera], skeleton: Array) -> Array:
    """The rotation into the calibration's axes, by the camera that leaves the performer most upright in them."""
    up = estimate_up(skeleton, new[0])
    rotations = [before.rotation.T @ after.rotation for before, after in zip(old, new, strict=True)]
    return max(rotations, key=lambda rotation: np.abs(rotation @ up).max())
