"""The schema of camera calibration files. OpenCV's files are converted to the same tables and validated alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from kinemime.calibration.camera.opencv_files import OPENCV_ENDINGS, opencv_cameras
from kinemime.common.errors import InputError
from kinemime.common.toml_files import read_toml

RIG_ENDINGS = (".toml", *OPENCV_ENDINGS)
MAX_CAMERAS = 32
_MAX_BYTES = 4 << 20
_REMEDY = "Give a file from `kinemime calibrate camera`, Pose2Sim, Anipose or OpenCV."


def _flat(value: Any) -> Any:
    """Tools write a vector as a list, a row or a column."""
    is_nested = isinstance(value, list) and all(isinstance(row, list) for row in value)
    return [number for row in value for number in row] if is_nested else value


_Numbers = Annotated[list[Annotated[float, Field(gt=-1e9, lt=1e9)]], BeforeValidator(_flat)]
_Pixels = Annotated[float, Field(ge=16, le=1e5)]


class _Lenient(BaseModel):
    """Other tools add keys of their own."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class CameraTable(_Lenient):
    name: str | None = None
    size: Annotated[list[_Pixels], Field(min_length=2, max_length=2)] | None = None
    matrix: Annotated[_Numbers, Field(min_length=9, max_length=9)]
    distortions: Annotated[_Numbers, Field(max_length=14)] = Field(default_factory=list)
    rotation: _Numbers = Field(default_factory=lambda: [0.0] * 3)
    translation: Annotated[_Numbers, Field(min_length=3, max_length=3)] = Field(default_factory=lambda: [0.0] * 3)
    fisheye: bool = False
    guessed: bool = False  # no board has measured the lens

    @model_validator(mode="after")
    def _check(self) -> Self:
        if min(self.matrix[index] for index in (0, 2, 4, 5)) < 2 or self.matrix[6:] != [0, 0, 1]:
            raise ValueError("the matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels")
        matrix = np.reshape(self.rotation, (3, 3)) if len(self.rotation) == 9 else np.eye(3)
        if len(self.rotation) not in (3, 9) or not np.allclose(
            np.cross(matrix[:2], matrix[1:]), matrix[::-2], atol=0.01
        ):
            raise ValueError("the rotation must be a Rodrigues vector or a rotation matrix")
        if self.fisheye and any(self.distortions[4:]):
            raise ValueError("a fisheye lens has four distortions")
        return self


class Metadata(_Lenient):
    format: Literal["kinemime-cameras"] = "kinemime-cameras"
    version: Literal[1] = 1
    floor: bool = False
    error: float = 0.0  # pixels


class RigFile(_Lenient):
    cameras: Annotated[dict[str, CameraTable], Field(min_length=1, max_length=MAX_CAMERAS)]
    metadata: Metadata

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, tables: dict[str, Any]) -> dict[str, Any]:
        """Any table but the metadata is a camera."""
        kind = str(tables.get("format", ""))
        if kind.startswith("kinemime-"):
            raise ValueError(f"this is a {kind} file")
        given = tables.get("metadata")
        inner = tables.get("cameras")
        metadata = given if isinstance(given, dict) else {}
        if metadata.get("format") != "kinemime-cameras":
            metadata = {}
        tables = inner if isinstance(inner, dict) else tables
        cameras = {key: table for key, table in tables.items() if isinstance(table, dict) and key != "metadata"}
        return {"cameras": cameras, "metadata": metadata}


def read_rig_files(paths: Sequence[Path]) -> list[RigFile]:
    for path in paths:
        if not path.is_file() or path.suffix.lower() not in RIG_ENDINGS or path.stat().st_size > _MAX_BYTES:
            fault = f"is not a {', '.join(RIG_ENDINGS)} file under 4 MB" if path.exists() else "does not exist"
            raise InputError(f"{path}: This calibration {fault}. {_REMEDY}")
    files = [read_toml(path, RigFile, _REMEDY) for path in paths if path.suffix.lower() == ".toml"]
    if others := [path for path in paths if path.suffix.lower() != ".toml"]:
        try:
            files.append(RigFile.model_validate(opencv_cameras(others)))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{others[0]}: {'.'.join(map(str, first['loc']))}: {first['msg']}. {_REMEDY}") from None
    return files
