"""One person's bone lengths, neutral pose and range of motion, and their file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.common.errors import InputError
from kinemime.common.toml_files import Table, read_toml, write_toml
from kinemime.motion.body import SIDES

# An upper arm swings forward and out from hanging straight down. The elbow is 0 when straight.
MOVEMENTS = (
    *(f"{part}_{turn}" for part in ("trunk", "head") for turn in ("roll", "pitch", "yaw")),
    *(f"{side}_{name}" for side in SIDES for name in ("arm_forward", "arm_out", "elbow")),
)
_MAX_BYTES = 1 << 20
_REMEDY = "Give a file from `kinemime calibrate performer`."

_Degrees = Annotated[float, Field(ge=-180, le=180)]


class Range(Table):
    """One movement's range, in degrees."""

    least: _Degrees
    neutral: _Degrees
    most: _Degrees

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.least <= self.neutral <= self.most:
            raise ValueError("neutral must lie from least to most")
        return self


class Performer(Table):
    """A calibrated person. Whatever was not seen is left out, and is then assumed to be average."""

    format: Literal["kinemime-performer"] = "kinemime-performer"
    version: Literal[1] = 1
    bones: dict[str, Annotated[float, Field(gt=0.02, lt=1)]] = Field(min_length=1)  # metres
    degrees: dict[str, Range] = Field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | str) -> "Performer":
        path = Path(path)
        if not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: There is no such file under 1 MB. {_REMEDY}")
        return read_toml(path, cls, _REMEDY)

    def save(self, path: Path | str) -> None:
        write_toml(self, Path(path))

    @property
    def all_bones(self) -> dict[str, float]:
        """Every bone's length in metres. Those not measured are in average proportion to the rest."""
        size = sum(self.bones.values()) / sum(AVERAGE_BONES[name] for name in self.bones)
        return {name: self.bones.get(name, size * metres) for name, metres in AVERAGE_BONES.items()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        for given, known in ((self.bones, AVERAGE_BONES), (self.degrees, MOVEMENTS)):
            if unknown := [name for name in given if name not in known]:
                raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return self
