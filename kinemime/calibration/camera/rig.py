"""Calibrated cameras and their file, which has the TOML layout of Pose2Sim and Anipose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.lens import Lens, Size
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig_tables import CameraTable

_QUARTER_TURN = np.array([(0.0, -1, 0), (1, 0, 0), (0, 0, 1)])
_DISTORTION_COUNTS = (4, 5, 8, 12, 14)


@dataclass(frozen=True, eq=False)
class RigCamera:
    """A lens and its extrinsics. A world point lies at `rotation @ point + translation` in the camera's frame."""

    name: str
    lens: Lens
    rotation: Array = field(default_factory=lambda: np.eye(3))
    translation: Array = field(default_factory=lambda: np.zeros(3))

    @property
    def position(self) -> Array:
        """The camera's centre in the world."""
        return -self.translation @ self.rotation

    @property
    def tilt_degrees(self) -> tuple[float, float]:
        """The pitch below the horizon and the clockwise roll, in a world with z up."""
        right, down, away = -self.rotation[:, 2]
        return float(np.degrees(np.arcsin(away))), float(np.degrees(np.arctan2(right, down)))

    def rays(self, pixels: Array) -> Array:
        """(..., 3) unit rays in the world, through (..., 2) pixels."""
        rays = self.lens.undistort(pixels) @ self.rotation[:2] + self.rotation[2]
        return unit_rows(rays)

    def project(self, points: Array) -> Array:
        """(..., 2) pixels of (..., 3) points in the world."""
        return self.lens.project(points @ self.rotation.T + self.translation)

    def moved(self, rotation: Array, origin: Array, scale: float = 1.0) -> "RigCamera":
        """The camera in a new world, where an old point lies at `scale * rotation @ (point - origin)`."""
        translation = scale * (self.translation + self.rotation @ origin)
        return replace(self, rotation=self.rotation @ rotation.T, translation=translation)

    def for_image_size(self, size: Size) -> list["RigCamera"]:
        """The camera in each 90° rotation that gives images of this size, unrotated first. Phones rotate theirs."""
        camera = self
        fitting = []
        for _ in range(4):
            if lens := camera.lens.resized(size):
                fitting.append(replace(camera, lens=lens))
            rotation = _QUARTER_TURN @ camera.rotation
            translation = _QUARTER_TURN @ camera.translation
            camera = RigCamera(self.name, camera.lens.rotated_clockwise(), rotation, translation)
        return fitting


@dataclass(frozen=True, eq=False)
class Rig:
    """One calibrated camera or several, in one world."""

    cameras: tuple[RigCamera, ...]
    has_floor: bool = False  # whether its world is known to be in metres, with z up from the floor
    rms_px: float | None = None  # the reprojection error
    source: str = "The calibration"  # for messages

    @classmethod
    def load(cls, path: Path | str, *more: Path | str) -> "Rig":
        """Read our TOML, Pose2Sim's or Anipose's, or OpenCV's files, which may hold intrinsics and extrinsics apart."""
        from kinemime.calibration.camera.rig_tables import Metadata, read_rig_files

        files = read_rig_files([Path(each) for each in (path, *more)])
        cameras = tuple(_camera(key, table) for file in files for key, table in file.cameras.items())
        metadata = Metadata() if more else files[0].metadata
        return cls(cameras, metadata.floor, metadata.error or None, str(path))

    def save(self, path: Path | str) -> None:
        from pydantic import RootModel

        from kinemime.calibration.camera.rig_tables import Metadata
        from kinemime.common.toml_files import write_toml

        tables = {f"cam_{number:02}": _table(camera) for number, camera in enumerate(self.cameras, 1)}
        tables["metadata"] = Metadata(floor=self.has_floor, error=self.rms_px or 0.0).model_dump()
        write_toml(RootModel[dict](tables), Path(path))

    def cameras_of(self, sources: Sequence[object]) -> list[RigCamera] | None:
        """The camera of each source, by its name or else by its order in the file. None if neither decides."""
        are_files = not any(str(source).isdecimal() or "://" in str(source) for source in sources)
        for key in (_words, _number):
            found = [[c for c in self.cameras if _contains(key(Path(str(s)).stem), key(c.name))] for s in sources]
            chosen = [cameras[0] for cameras in found if len(cameras) == 1]
            if are_files and len(set(chosen)) == len(sources) and (key is _words or len(self.cameras) > len(sources)):
                return chosen
        return list(self.cameras) if len(self.cameras) == len(sources) else None


def matrix_from_rodrigues(vector: NDArray) -> Array:
    """The (3, 3) rotation matrix of a rotation vector in radians."""
    return np.asarray(cv2.Rodrigues(vector)[0], np.float64)


def _words(name: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", name.lower())]


def _number(name: str) -> list[str]:
    return [word for word in _words(name) if word.isdecimal()][-1:]


def _contains(words: list[str], part: list[str]) -> bool:
    return bool(part) and any(words[start : start + len(part)] == part for start in range(len(words)))


def _camera(key: str, table: "CameraTable") -> RigCamera:
    count = 4 if table.fisheye else next(count for count in _DISTORTION_COUNTS if count >= len(table.distortions))
    size = (round(table.size[0]), round(table.size[1])) if table.size else None
    lens = Lens(
        size,
        np.reshape(table.matrix, (3, 3)),
        np.append(table.distortions, np.zeros(14))[:count],
        table.fisheye,
        table.guessed,
    )
    rotation = np.array(table.rotation)
    vector = cv2.Rodrigues(rotation.reshape(3, 3))[0] if len(rotation) == 9 else rotation
    return RigCamera(table.name or key, lens, matrix_from_rodrigues(vector), np.array(table.translation))


def _table(camera: RigCamera) -> dict[str, object]:
    return {
        "name": camera.name,
        **({"size": list(camera.lens.size)} if camera.lens.size else {}),
        "matrix": camera.lens.matrix.tolist(),
        "distortions": camera.lens.distortions.tolist(),
        "rotation": cv2.Rodrigues(camera.rotation)[0].ravel().tolist(),
        "translation": camera.translation.tolist(),
        "fisheye": camera.lens.fisheye,
        **({"guessed": True} if camera.lens.is_guess else {}),
    }
