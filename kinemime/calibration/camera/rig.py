"""One calibrated camera or several, and their file. It is laid out as Pose2Sim's and Anipose's, which open it too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.lens import Lens, Size
from kinemime.common.geometry import Array

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig_tables import CameraTable

_QUARTER_TURN = np.array([(0.0, -1, 0), (1, 0, 0), (0, 0, 1)])
_DISTORTION_COUNTS = (4, 5, 8, 12, 14)


@dataclass(frozen=True, eq=False)
class RigCamera:
    """A point of the world lies at `rotation @ point + translation` in the camera's axes: right, down and away."""

    name: str
    lens: Lens
    rotation: Array = field(default_factory=lambda: np.eye(3))
    translation: Array = field(default_factory=lambda: np.zeros(3))

    @property
    def position(self) -> Array:
        return -self.translation @ self.rotation

    @property
    def tilt_degrees(self) -> tuple[float, float]:
        """How far it looks down, and how far it is rolled clockwise, in a world with z up."""
        right, down, away = -self.rotation[:, 2]
        return float(np.degrees(np.arcsin(away))), float(np.degrees(np.arctan2(right, down)))

    def rays(self, pixels: Array) -> Array:
        """(..., 3) unit vectors in the world."""
        rays = self.lens.undistort(pixels) @ self.rotation[:2] + self.rotation[2]
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)

    def project(self, points: Array) -> Array:
        return self.lens.project(points @ self.rotation.T + self.translation)

    def moved(self, rotation: Array, origin: Array, scale: float = 1.0) -> "RigCamera":
        """In a new world, where a point of the old one lies at `scale * rotation @ (point - origin)`."""
        translation = scale * (self.translation + self.rotation @ origin)
        return replace(self, rotation=self.rotation @ rotation.T, translation=translation)

    def for_image_size(self, size: Size) -> list["RigCamera"]:
        """Each way in which it can have taken pictures of this size, unturned first, since phones turn theirs."""
        camera = self
        fitting = []
        for _ in range(4):
            if lens := camera.lens.resized(size):
                fitting.append(replace(camera, lens=lens))
            rotation = _QUARTER_TURN @ camera.rotation
            translation = _QUARTER_TURN @ camera.translation
            camera = RigCamera(self.name, camera.lens.turned(), rotation, translation)
        return fitting


@dataclass(frozen=True, eq=False)
class Rig:
    cameras: tuple[RigCamera, ...]
    has_floor: bool = False  # whether its world is known to be in metres, with z up from the floor
    rms_px: float | None = None
    source: str = "The calibration"  # for messages

    @classmethod
    def load(cls, path: Path | str, *more: Path | str) -> "Rig":
        """From our TOML, Pose2Sim's or Anipose's, or from OpenCV's files, which may keep lenses and places apart."""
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
        """The camera of each video, by its name or else by its place in the file. None if neither tells."""
        for key in (_words, _number):
            found = [[c for c in self.cameras if _holds(key(Path(str(s)).stem), key(c.name))] for s in sources]
            chosen = [cameras[0] for cameras in found if len(cameras) == 1]
            are_files = not any(str(source).isdecimal() or "://" in str(source) for source in sources)
            if are_files and len(set(chosen)) == len(sources) and (key is _words or len(self.cameras) > len(sources)):
                return chosen
        return list(self.cameras) if len(self.cameras) == len(sources) else None


def matrix_from_rodrigues(vector: NDArray) -> Array:
    """The matrix of a Rodrigues vector."""
    return np.asarray(cv2.Rodrigues(vector)[0], np.float64)


def _words(name: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", name.lower())]


def _number(name: str) -> list[str]:
    return [word for word in _words(name) if word.isdecimal()][-1:]


def _holds(words: list[str], part: list[str]) -> bool:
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
    turn = np.array(table.rotation)
    vector = cv2.Rodrigues(turn.reshape(3, 3))[0] if len(turn) == 9 else turn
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
