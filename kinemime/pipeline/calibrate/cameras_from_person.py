"""Camera calibration from a person alone: one camera's tilt and height, or several cameras' poses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.calibration.body_model import ANKLE_TO_SHOULDER, DEFAULT_HEIGHT, HIPS, SHOULDERS
from kinemime.calibration.camera.extrinsics import MAX_STD_DEGREES, extrinsics_from_person, misfitting_view
from kinemime.calibration.camera.floor import find_world, standing_weights
from kinemime.calibration.camera.lens import Lens
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import MAX_OFFSET
from kinemime.calibration.camera.tilt_and_height import fit_tilt_and_height
from kinemime.calibration.camera.view_matching import triangulate_skeleton
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress
from kinemime.pipeline.calibrate.board_views import Say
from kinemime.pipeline.calibrate.camera_results import CameraCalibration, camera_names, known_cameras
from kinemime.pipeline.calibrate.performer_capture import check_height, track_live, track_recordings
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.cleaning.cleaner import Cleaner
from kinemime.pipeline.tracking.cleaning.priors import Priors
from kinemime.pipeline.tracking.cleaning.upright import LEVEL_CAMERA
from kinemime.pipeline.tracking.multi_view.rig_cleaning import SKELETON_JOINTS
from kinemime.pipeline.tracking.multi_view.rig_offline import match_rig

_ONE_CAMERA_SCRIPT = (
    (3.0, "Stand straight, with your feet together."),
    (5.0, "Take two steps forward or back, and stand again."),
)
_RIG_SCRIPT = (
    (2.0, "Stand straight."),
    (6.0, "Move both arms widely: up, out and forward."),
    (7.0, "Go on, and walk about where every camera sees you."),
)
_MIN_STANDING_SECONDS = 0.4


def calibrate_from_person(
    videos: Sequence[Path],
    live: Sequence[int | str | Path],
    known: Rig | None,
    height: float | None,
    say: Say,
    progress: Progress,
) -> CameraCalibration:
    check_height(height)
    found = (
        track_live(live, _RIG_SCRIPT if len(live) > 1 else _ONE_CAMERA_SCRIPT, say)
        if live
        else track_recordings(videos, progress)
    )
    sources = [each.path for each in found]
    views = []
    for each in found:
        view = each.view()
        if view is None:
            raise InputError(f"{each.path}: Nobody is in it. Film a person; or for a board, add `board=`.")
        if each.camera_motion.moved:
            raise InputError(f"{each.path}: Its camera moves, so it has no fixed pose. Fix it, and film again.")
        views.append(view)
    notes = [] if height else [f"Took the person as {DEFAULT_HEIGHT} m tall. `height=` gives the true scale."]
    if known:
        cameras = known_cameras(known, sources, [view.size for view in views])
    else:
        notes.append("No board measured the lens, so its focal length is only an estimate.")
        cameras = [RigCamera(name, Lens.default(v.size)) for name, v in zip(camera_names(sources), views, strict=True)]
    size = (height or DEFAULT_HEIGHT) / DEFAULT_HEIGHT
    if len(views) == 1:
        return _one_camera(sources[0], cameras[0], views[0], size, notes)
    if known and np.ptp([camera.position for camera in cameras], axis=0).any():
        kept = _add_floor(known, sources, views, size if height else None)
        if kept:
            return kept
        notes.append(f"The camera poses in {known.source} do not fit these views, and were measured anew.")
    return _several_cameras(sources, cameras, views, size, notes)


def _one_camera(source: object, camera: RigCamera, view: View, size: float, notes: list[str]) -> CameraCalibration:
    body = Cleaner(bidirectional=True, priors=Priors(camera.lens)).clean_view(view)
    skeleton = body.positions[:, SKELETON_JOINTS]
    stances = standing_weights(skeleton) * np.nan_to_num(unit_rows(skeleton[:, 0] - skeleton[:, 10])[:, 2] > 0.7)
    stands = stances > max(0.6 * stances.max(), 0.25)
    if stands.mean() * np.ptp(view.time) < _MIN_STANDING_SECONDS:
        raise InputError(
            f"{source}: Nobody stands straight in it with their feet in view. Film the whole body, standing still for "
            "a second or two; or for a board, add `board=`."
        )
    levelling = Rotation.from_quat(body.levelling_wxyz[stands][:, (1, 2, 3, 0)]).mean().as_matrix()
    stance = skeleton[stands].mean(axis=0)
    spine = unit_rows(stance[SHOULDERS].mean(axis=0) - stance[HIPS].mean(axis=0))
    # The lifter does not know that they were asked to stand straight, so their spine says as much as its vertical.
    up = unit_rows(np.add(spine, (0, 0, 1))) @ levelling @ LEVEL_CAMERA
    placed, std, rms = fit_tilt_and_height(
        camera.name, camera.lens, view.keypoints().pixels[stands], up, size * ANKLE_TO_SHOULDER
    )
    return CameraCalibration(
        Rig((placed,), has_floor=True, rms_px=rms), notes, std_degrees=np.degrees(std), points=np.zeros((1, 3))
    )


def _add_floor(
    known: Rig, sources: Sequence[object], views: list[View], size: float | None
) -> CameraCalibration | None:
    """The known cameras in metres above the floor. None if their poses do not fit the views."""
    found = match_rig(known, sources, known.cameras_of(sources), views, MAX_OFFSET)
    if found is None or len(found[0]) < len(views):
        return None
    matches = list(found[0].values())
    skeleton = triangulate_skeleton(matches, [view.keypoints() for view in views])
    world = find_world([match.camera for match in matches], skeleton, size)
    rig = Rig(tuple(world.cameras([match.camera for match in matches])), has_floor=True, rms_px=known.rms_px)
    return CameraCalibration(
        rig, [f"Kept the camera poses in {known.source}.", *world.notes], points=world.points(skeleton)
    )


def _several_cameras(
    sources: Sequence[object], cameras: list[RigCamera], views: list[View], size: float, notes: list[str]
) -> CameraCalibration:
    names = ", ".join(map(str, sources))
    found = extrinsics_from_person(cameras, [view.keypoints() for view in views])
    if found is None:
        raise InputError(f"{names}: These never show the person at the same time. Film them together.")
    placed, offsets = found
    if (worst := misfitting_view(placed)) is not None:
        raise InputError(
            f"{sources[worst]}: No pose of its camera fits the other views. They must all show the same person at "
            "the same time."
        )
    std = float(np.degrees(placed.rotation_stds.max()))
    if std > MAX_STD_DEGREES:
        raise InputError(
            f"{names}: The movement leaves the cameras' directions open by {std:.0f}°. Move both arms widely and "
            "walk about for ten seconds, with the cameras 45° to 120° apart."
        )
    notes += [
        f"{source} starts {offset:+.2f} s from {sources[0]}."
        for source, offset in zip(sources, offsets, strict=True)
        if abs(offset) > 0.02
    ]
    world = find_world(placed.cameras, placed.points, size)
    rig = Rig(
        tuple(world.cameras(placed.cameras)),
        has_floor=True,
        rms_px=float(np.sqrt(np.nanmean(placed.reprojection_errors**2))),
    )
    return CameraCalibration(rig, notes, std_degrees=std, points=world.points(placed.points))
