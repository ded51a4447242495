"""Camera calibration: intrinsics and extrinsics from a board, or extrinsics from a person."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinemime.calibration.camera.boards import Board
from kinemime.calibration.camera.intrinsics import MAX_REPROJECTION_ERROR, LensFit, fit_lens
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.rig_tables import RIG_ENDINGS
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.pipeline.calibrate.board_views import BoardViews, Say, group_recordings, live_views, recorded_views
from kinemime.pipeline.calibrate.camera_results import CameraCalibration, camera_names, known_cameras
from kinemime.pipeline.video_source import VIDEO_ENDINGS

MAX_CAMERAS = 8


def calibrate_camera(
    *inputs: Path | str,
    board: str | None = None,
    square_mm: float | None = None,
    height: float | None = None,
    sources: Sequence[int | str | Path] = (),
    say: Say = print,
    progress: Progress = no_progress,
) -> CameraCalibration:
    """Calibrate one camera or several.

    Each input is one camera's video or folder of images, or a calibration whose intrinsics are kept. `sources` are live
    cameras instead, and `say` receives the hints for them. `board` is as in "9x6" or "charuco:7x5". Without it, the
    videos show a person, whose `height` in metres gives the scale.
    """
    paths = [Path(path) for path in inputs]
    files = [path for path in paths if path.suffix.lower() in RIG_ENDINGS and not path.is_dir()]
    known = Rig.load(*files) if files else None
    recordings = group_recordings([p for p in paths if p not in files])
    if recordings and sources:
        raise InputError(f"{next(iter(recordings))}: Give either recordings or `sources=`, not both.")
    if board and height is not None:
        raise InputError("With a board, its squares give the scale. Leave out `height=`, and give `square_mm=`.")
    if square_mm is not None and not board:
        raise InputError("`square_mm=` is the side of a board's squares. Add `board=`, or leave it out.")
    if not (recordings or sources):
        if known is None:
            raise InputError("Give a folder of images, videos, or live cameras with `sources=`.")
        if board or height is not None:
            raise InputError(
                f"{files[0]}: Nothing is measured without images or videos. Add some, or give no other setting."
            )
        return CameraCalibration(known)
    if len(recordings or sources) > MAX_CAMERAS:
        raise InputError(f"That makes {len(recordings or sources)} cameras, and the most is {MAX_CAMERAS}.")
    if board:
        parsed = Board.parse(board, square_mm)
        views = live_views(parsed, sources, say) if sources else recorded_views(parsed, recordings, progress)
        return _from_boards(views, known)
    for source, (file, *_) in recordings.items():
        if file.suffix.lower() not in VIDEO_ENDINGS:
            raise InputError(f'{source}: Say which board these images show, as in `board="9x6"`.')
    from kinemime.pipeline.calibrate.cameras_from_person import calibrate_from_person

    return calibrate_from_person([file for file, *_ in recordings.values()], sources, known, height, say, progress)


def _from_boards(found: list[BoardViews], known: Rig | None) -> CameraCalibration:
    notes = [note for views in found for note in views.finish()]
    sources = [views.source for views in found]
    board = found[0].board
    fits: dict[str, LensFit] = {}
    if known and len(found) > 1:
        cameras = known_cameras(known, sources, [views.size for views in found])
    else:
        for name, views in zip(camera_names(sources), found, strict=True):
            fit = fit_lens(views.board, views.corners, views.size, views.source)
            fits[name] = fit
            notes += [f"To improve {name}: {hint}" for hint in fit.hints]
        cameras = [RigCamera(name, fit.lens) for name, fit in fits.items()]
    rms = float(np.sqrt(np.mean([fit.rms_px**2 for fit in fits.values()]))) if fits else None
    if len(found) == 1:
        return CameraCalibration(Rig(tuple(cameras), rms_px=rms), notes, fits)

    from kinemime.calibration.camera.extrinsics import extrinsics_from_board

    times = [np.array(views.times) for views in found]
    corners = [views.corners for views in found]
    placed = None if board.is_symmetric else extrinsics_from_board(cameras, board, times, corners, found[0].max_gap)
    if placed and np.nanmedian(placed.reprojection_errors) < MAX_REPROJECTION_ERROR * max(found[0].size):
        if not board.square:
            notes.append(
                "Lengths are in squares, so tracking will take the performer as 1.75 m. `square_mm=` gives metres."
            )
        rig = Rig(tuple(placed.cameras), rms_px=float(np.sqrt(np.nanmean(placed.reprojection_errors**2))))
        return CameraCalibration(
            rig, notes, fits, float(np.degrees(placed.rotation_stds.max())), placed.points.reshape(-1, 3)
        )
    cause = (
        f"A {board} looks the same upside down, so it cannot place cameras. Use one such as 9x6, or a ChArUco board."
        if board.is_symmetric
        else "The cameras never see the board in one place at one time, so their poses are not known. Hold it still "
        "where two see it, or calibrate again from a moving person."
    )
    if not fits:
        raise InputError(f"{', '.join(sources)}: {cause}")
    return CameraCalibration(Rig(tuple(cameras), rms_px=rms), [*notes, f"Only the lenses are measured. {cause}"], fits)
