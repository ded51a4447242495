"""Encodes meshes and their animations in the form that assets/stage.js takes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, CameraPath
from kinemime.pipeline.rendering.mesh import Mesh
from kinemime.pipeline.rendering.renderer import Backdrop

_STEPS = 1000  # quantization steps in a metre, and in a rotation matrix's unit
_FPS = 30.0
_MAX_FRAMES = 6000


def clip_rate(seconds: float) -> float:
    """A long take is shown at a lower rate, so that its clip stays a few megabytes."""
    return min(_FPS, _MAX_FRAMES / max(seconds, 1))


def animation_payload(body: AnimatedMesh, path: CameraPath, fps: float) -> dict[str, Any]:
    return {
        "actor": mesh_payload(body.mesh, body.stature, body.backdrop),
        "clip": clip_payload(body.each_pose(), fps),
        "views": np.column_stack([path.centre, path.heading]).astype(np.float32),
        "span": path.span,
    }


def mesh_payload(mesh: Mesh, stature: float, backdrop: Backdrop) -> dict[str, Any]:
    reach = float(np.abs(mesh.vertices).max())
    return {
        "vertices": np.rint(mesh.vertices / reach * 32767).astype(np.int16),
        "reach": reach,
        "normals": np.rint(mesh.normals * 127).astype(np.int8),
        "paint": mesh.paint,
        "bones": mesh.bones.astype(np.uint16),
        "triangles": mesh.triangles.astype(np.uint16 if len(mesh.vertices) < 0xFFFF else np.uint32),
        "stature": stature,
        "backdrop": vars(backdrop),
    }


def clip_payload(poses: Iterable[Array | None], fps: float) -> dict[str, Any]:
    """Quantizes and delta-encodes each frame's (bones, 4, 4) poses, or None for nobody, so that they compress well."""
    rows = [None if pose is None else np.rint(np.nan_to_num(pose[:, :3]) * _STEPS).astype(np.int32) for pose in poses]
    empty = next((np.zeros_like(row) for row in rows if row is not None), np.zeros((1, 3, 4), np.int32))
    steps = np.diff([empty if row is None else row for row in rows], axis=0, prepend=empty[None])
    seen = np.array([row is not None for row in rows], np.uint8)
    small = np.abs(steps).max() < 2**15
    return {
        "steps": steps.reshape(len(rows), -1).T.astype(np.int16 if small else np.int32),
        "unit": 1 / _STEPS,
        "seen": seen,
        "fps": fps,
    }
