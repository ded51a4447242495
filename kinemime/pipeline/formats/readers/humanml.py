"""Reads the positions of SMPL's joints, and the features that HumanML3D and Motion-X make of them."""

from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.marker_motion import Markers, marker_motion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers.smpl import BODY_JOINTS
from kinemime.pipeline.formats.size_limits import check_frame_count

_HUMANML_JOINTS = 22
_JOINT_COUNTS = (_HUMANML_JOINTS, 24, 52, 55)  # all start with the same joints of the body
_JOINTS_BY_WIDTH = {263: _HUMANML_JOINTS, 623: 52}  # of the features
_HUMANML_FPS = 20.0
_OTHER_FPS = 30.0  # Motion-X's
_BYTES_A_FRAME = 4000  # while positions are recovered
_LIMBS = (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))


def holds_joints(array: np.ndarray) -> bool:
    if array.ndim == 2:
        return array.shape[1] in _JOINTS_BY_WIDTH
    return array.ndim == 3 and array.shape[1] in _JOINT_COUNTS and array.shape[2] == 3


def joints_motion(array: np.ndarray, options: ReadOptions) -> Motion:
    """From (frames, joints, 3) positions, or (frames, 263 or 623) features."""
    check_frame_count(len(array), _BYTES_A_FRAME)
    count = array.shape[1] if array.ndim == 3 else _JOINTS_BY_WIDTH[array.shape[1]]
    points = _floats(array[:, :_HUMANML_JOINTS]) if array.ndim == 3 else _positions(array)
    if not _is_a_body(points):
        raise BadFileError(
            "Its numbers do not give a body with SMPL's joints. If they are normalized features, multiply them by "
            "Std.npy and add Mean.npy. If they are rotations, save them as `poses` in an .npz."
        )
    usual_rate = _HUMANML_FPS if count == _HUMANML_JOINTS else _OTHER_FPS
    time = np.arange(len(points), dtype=np.float64) / (options.fps or usual_rate)
    labels = [name.replace("toes", "toe") for name in BODY_JOINTS]
    motion = marker_motion(Markers(time, labels, points, "y", 1.0), options)
    whose = "HumanML3D's " if count == _HUMANML_JOINTS else ""
    guess = f"It states no rate: took {whose}{usual_rate:g} frames a second (`fps=` changes it)."
    return motion if options.fps else replace(motion, notes=(guess, *motion.notes))


def _floats(array: np.ndarray) -> Array:
    return array.astype(np.float64, casting="same_kind")


def _positions(features: np.ndarray) -> Array:
    """The body's (frames, 22, 3) joints, with y up.

    A row starts with the root's step to the next frame (half its turn about y, then x and z in the next frame's
    heading) and its height. The other joints follow, in the heading's frame.
    """
    features = _floats(features[:, : 4 + 3 * (_HUMANML_JOINTS - 1)])
    steps = np.vstack([np.zeros((1, 3)), features[:-1, :3]])[: len(features)]
    to_world = np.exp(2j * np.cumsum(steps[:, 0]))  # on x + iz
    travel = np.cumsum((steps[:, 1] + 1j * steps[:, 2]) * to_world)
    root = np.zeros((len(features), 3))
    root[:, 1] = features[:, 3]
    local = np.hstack([root, features[:, 4:]]).reshape(-1, _HUMANML_JOINTS, 3)
    level = travel[:, None] + (local[..., 0] + 1j * local[..., 2]) * to_world[:, None]
    return np.stack([level.real, local[..., 1], level.imag], axis=2)


def _is_a_body(points: Array) -> bool:
    """Whether the limbs keep their lengths, and match from side to side. Rotations come in arrays of the same shape."""
    points = points[np.isfinite(points).all(axis=(1, 2))]
    if not len(points):
        return False
    limbs = [
        [[BODY_JOINTS.index(f"{side}_{joint}") for joint in limb] for limb in _LIMBS] for side in ("left", "right")
    ]
    lengths = np.linalg.norm(np.diff(points[:, limbs], axis=3), axis=4)  # by frame, side, limb and bone
    typical = np.median(lengths, axis=0)
    steady = np.median(np.abs(lengths - typical), axis=0) < 0.15 * typical
    ratios = np.concatenate([typical[0] / typical[1], typical[..., 0] / typical[..., 1]])
    return bool(steady.all() and ((ratios > 0.65) & (ratios < 1.55)).all())
