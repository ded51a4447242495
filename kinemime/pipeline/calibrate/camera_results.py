"""The result of a camera calibration, and the naming of its cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kinemime.calibration.camera.intrinsics import LensFit
from kinemime.calibration.camera.lens import Size
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.view_matching import cameras_for_size
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.pipeline.source_names import is_file


@dataclass(frozen=True, eq=False)
class CameraCalibration:
    rig: Rig
    notes: list[str] = field(default_factory=list)
    lenses: dict[str, LensFit] = field(default_factory=dict)  # by camera, for those that a board measured
    std_degrees: float | None = None  # the standard deviation of the tilt, or of the least certain camera's rotation
    points: Array | None = None  # (points, 3) where the board or the person was


def known_cameras(known: Rig, sources: Sequence[object], sizes: Sequence[Size]) -> list[RigCamera]:
    """The camera of `known` for each source, adapted to that source's image size."""
    given = known.cameras_of(sources) or (list(known.cameras) * len(sources) if len(known.cameras) == 1 else None)
    if given is None:
        names = ", ".join(camera.name for camera in known.cameras)
        raise InputError(
            f"{known.source}: It has the cameras {names}. Give a view of each, or name each after its own."
        )
    cameras = [
        cameras_for_size(known, s, [camera], size)[0] for s, camera, size in zip(sources, given, sizes, strict=True)
    ]
    return [replace(camera, name=name) for camera, name in zip(cameras, camera_names(sources), strict=True)]


def camera_names(sources: Sequence[object]) -> list[str]:
    """The sources' file names if they are distinct, and otherwise cam_01, cam_02 and so on."""
    names = [Path(str(source)).resolve().stem if is_file(source) else "" for source in sources]
    is_clear = all(names) and len(set(names)) == len(names)
    return names if is_clear else [f"cam_{number:02}" for number in range(1, len(names) + 1)]
