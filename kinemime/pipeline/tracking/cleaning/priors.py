"""What calibration contributes to the cleaning of one camera's landmarks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.calibration.camera.floor import facing_camera
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.view_matching import cameras_for_size
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.cleaning.bones import NAMES, SHIN, THIGH

if TYPE_CHECKING:
    from kinemime.calibration.performer.performer import Performer

_UP = np.array([0.0, 0.0, 1.0])
_LEVEL_ENOUGH = np.cos(np.radians(45))


@dataclass(frozen=True, eq=False)
class Priors:
    """Each is None where no calibration gives it."""

    lens: Lens | None = None
    tilt: Array | None = None  # (3, 3) rotation from the camera frame to a world with z up and x towards it
    camera_height: float | None = None  # metres above the floor
    bones: Array | None = None  # (long bones,) metres

    @classmethod
    def of(cls, rig: Rig | None, source: object, size: Size, performer: "Performer | None" = None) -> "Priors":
        """For images of this size in pixels. If the rig has several cameras, the name of `source` picks one."""
        if rig is None:
            return cls(bones=bones_of(performer))
        return cls.of_camera(rig, cameras_for_size(rig, source, [camera_of(rig, source)], size), performer)

    @classmethod
    def of_camera(cls, rig: Rig, orientations: list[RigCamera], performer: "Performer | None") -> "Priors":
        """`orientations` is one camera, in each rotation that its images may have."""
        # Another tool's world has a floor if the camera stands over it, and about upright.
        for camera in orientations:
            uprightness = -camera.rotation[1, 2]
            height = float(camera.position[2])
            if (rig.has_floor and uprightness > 0.1) or (uprightness > _LEVEL_ENOUGH and height > 0.1):
                lens = None if camera.lens.is_guess and len(rig.cameras) == 1 else camera.lens
                return cls(lens, facing_camera(camera, _UP) @ camera.rotation.T, height, bones_of(performer))
        return cls(orientations[0].lens, bones=bones_of(performer))


def camera_of(rig: Rig, source: object) -> RigCamera:
    if not (cameras := rig.cameras_of([source])):
        raise InputError(
            f"{rig.source}: It has the cameras {', '.join(camera.name for camera in rig.cameras)}, and which of them "
            f"filmed {source} is not known. Give every camera's view, or name the video after its camera."
        )
    return cameras[0]


def bones_of(performer: "Performer | None") -> Array | None:
    """The performer's (long bones,) lengths in metres."""
    return None if performer is None else np.array([performer.all_bones[name] for name in NAMES])


def body_scale(bones: Array) -> Array:
    """The leg length of (..., long bones) lengths, over that of the average person."""
    return (bones[..., THIGH[0]] + bones[..., SHIN[0]]) / (AVERAGE_BONES["thigh"] + AVERAGE_BONES["shin"])
