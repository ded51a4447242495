"""Reads SMPL, SMPL-H and SMPL-X poses, as AMASS and video estimators save them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.errors import listed
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, Skeleton
from kinemime.pipeline.formats.body.skeleton_motion import skeleton_motion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers.archives import open_arrays
from kinemime.pipeline.formats.readers.named_arrays import AMASS_RATES, first_array, stated_rate

# The joints in the order of their angles, with each one's parent and its offset from it on our own average person, in
# metres: x left, y up, z forward, standing with arms out and palms down. `*` is left, then right.
_BODY = (
    ("pelvis", "", (0, 0, 0)),
    ("*_hip", "pelvis", (0.065, -0.09, 0)),
    ("spine1", "pelvis", (0, 0.11, -0.03)),
    ("*_knee", "*_hip", (0.04, -0.38, 0)),
    ("spine2", "spine1", (0, 0.135, 0.01)),
    ("*_ankle", "*_knee", (-0.015, -0.41, -0.04)),
    ("spine3", "spine2", (0, 0.055, 0.02)),
    ("*_toes", "*_ankle", (0.03, -0.06, 0.12)),
    ("neck", "spine3", (0, 0.21, -0.04)),
    ("*_collar", "spine3", (0.08, 0.12, -0.03)),
    ("head", "neck", (0, 0.08, 0.05)),
    ("*_shoulder", "*_collar", (0.1, 0.035, -0.01)),
    ("*_elbow", "*_shoulder", (0.26, -0.015, -0.025)),
    ("*_wrist", "*_elbow", (0.255, 0.01, 0)),
)
# Each finger's first joint from the wrist, and the step to each of the next three points.
_FINGERS = {
    "index": ((0.095, -0.005, 0.025), (0.027, 0, 0.002)),
    "middle": ((0.1, -0.005, 0), (0.028, 0, -0.002)),
    "pinky": ((0.08, -0.012, -0.045), (0.017, 0, -0.01)),
    "ring": ((0.09, -0.008, -0.025), (0.025, 0, -0.005)),
    "thumb": ((0.035, -0.015, 0.028), (0.022, -0.003, 0.018)),
}
BODY_JOINTS = tuple(
    name.replace("*", side) for name, _, _ in _BODY for side in (("left", "right") if "*" in name else ("",))
)
_BODY_COUNT = len(BODY_JOINTS)
_HAND_JOINTS = 15
# The names under which tools save each array. WHAM saves the camera's frame too, under the plain names.
_WHOLE = ("pose_world", "poses", "pose", "fullpose", "full_pose", "smpl_poses", "thetas", "pose_aa")
_ROOT = ("root_orient", "global_orient")
_LIMBS = ("pose_body", "body_pose")
_TRANSLATION = ("trans_world", "trans", "transl", "translation", "smpl_trans", "root_trans", "root_trans_offset")
_AIST_SCALE = "smpl_scaling"  # AIST++'s translations are in the units of a model scaled by this
_AIST_FPS = 60.0
_MIN_CAMERA_DISTANCE = 1.5  # metres
MOTION_X_WIDTH = 322
_MOTION_X_FPS = 30.0


def smpl_motion(arrays: Mapping[str, Any], options: ReadOptions) -> Motion:
    body, hands = _rotations(arrays)
    names, parents, rest = _average_skeleton(hands is not None)
    notes = ["Posed our average skeleton (`body=` takes your SMPL model's .npz)."]
    if options.body:
        _fit_model(rest, parents, names, options.body, first_array(arrays, ("betas", "shape")))
        notes = [f"Took the skeleton from {options.body.name}."]
    rotations = body if hands is None else np.concatenate([body, hands], axis=1)
    translation = _translation(arrays, len(rotations))
    rate, rate_notes = stated_rate(arrays, options.fps, _AIST_FPS if _AIST_SCALE in arrays else 30.0)
    notes += rate_notes

    def local_poses(frames: Indices) -> Array:
        poses = np.repeat(rest[None], len(frames), axis=0)
        poses[:, 0, :3] += translation[frames]
        poses[:, : rotations.shape[1], 3:] = rotations[frames]
        return poses

    up = _expected_up(arrays, translation)
    time = _frame_numbers(arrays, len(rotations)) / rate
    motion = skeleton_motion(Skeleton(names, parents, rest, time, local_poses, up, 1.0, rotations[:1].nbytes), options)
    return replace(motion, notes=(*notes, *motion.notes))


def _expected_up(arrays: Mapping[str, Any], translation: Array) -> str:
    """AMASS has z up. An estimator's world has y up, and its camera has y down, with the person well ahead along z."""
    if any(key in arrays for key in AMASS_RATES):
        return "z"
    in_view = translation[:, 2] > np.abs(translation[:, :2]).max(axis=1).clip(_MIN_CAMERA_DISTANCE)
    return "-y" if in_view.all() else "y"


def smpl_frame_count(arrays: Mapping[str, Any]) -> int | None:
    """None if these are not SMPL poses."""
    if (root := first_array(arrays, _ROOT)) is not None and any(key in arrays for key in _LIMBS):
        return root.size // (9 if root.ndim > 2 and root.shape[-2:] == (3, 3) else 3)
    if (whole := first_array(arrays, _WHOLE)) is None:
        return None
    rows = whole.squeeze()
    return len(rows) if rows.ndim > 1 and whole.size > 3 * 55 else 1


def motion_x_arrays(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Names the columns of Motion-X's array. Those between are the face's."""
    poses = {"root_orient": rows[:, :3], "pose_body": rows[:, 3:66], "pose_hand": rows[:, 66:156]}
    return poses | {"trans": rows[:, 309:312], "betas": rows[:, 312:], "fps": np.array(_MOTION_X_FPS)}


def _translation(arrays: Mapping[str, Any], frames: int) -> Array:
    """The root's (frames, 3) metres."""
    translation = first_array(arrays, _TRANSLATION)
    if translation is None:
        return np.zeros((frames, 3))
    scale = first_array(arrays, (_AIST_SCALE,))
    return translation.reshape(frames, 3) / (1.0 if scale is None else scale.flat[0])


def _frame_numbers(arrays: Mapping[str, Any], frames: int) -> Array:
    """Video estimators leave out the frames in which they lost the person, and list the rest."""
    numbers = first_array(arrays, ("frame_ids",))
    if numbers is not None and numbers.shape == (frames,) and (np.diff(numbers) > 0).all():
        return numbers - numbers[0]
    return np.arange(frames, dtype=np.float64)


def _rotations(arrays: Mapping[str, Any]) -> tuple[Array, Array | None]:
    """(frames, joints, 4) quaternions of the body, and of the fingers if they move."""
    whole, root, limbs = (first_array(arrays, keys) for keys in (_WHOLE, _ROOT, _LIMBS))
    if root is not None and limbs is not None:
        body = np.concatenate([_quaternions(root, (1,)), _quaternions(limbs, (21, 23))], axis=1)
        parts = [first_array(arrays, (key,)) for key in ("pose_hand", "left_hand_pose", "right_hand_pose")]
        # Hands of a few principal components cannot be posed without the licensed model.
        given = [_quaternions(p, (15, 30)) for p in parts if p is not None and p.size >= 45 * len(body)]
        hands = np.concatenate(given, axis=1)[:, :30] if given else body[:, :0]
    elif whole is not None:
        body = _quaternions(whole, (22, 24, 52, 55))
        hands = body[:, _BODY_COUNT:][:, -2 * _HAND_JOINTS :]
    else:
        raise BadFileError(
            f"It holds no SMPL poses, only {listed(list(arrays))}. Save them as `global_orient` and `body_pose`."
        )
    return body[:, :_BODY_COUNT], hands if hands.shape[1] == 2 * _HAND_JOINTS and hands[..., 1:].any() else None


def _quaternions(angles: Array, joints: tuple[int, ...]) -> Array:
    """From rotation vectors or matrices, flat or not."""
    from scipy.spatial.transform import Rotation

    as_matrices = angles.ndim > 2 and angles.shape[-2:] == (3, 3)
    shape = angles.shape[: -2 if as_matrices else None]
    sizes = [count * (1 if as_matrices else 3) for count in joints]
    by_joint = not as_matrices and len(shape) > 2 and shape[-1] == 3
    size = math.prod(shape[-2:] if by_joint else shape[-1:])
    if size not in sizes:
        size = sizes[0] if joints == (1,) else 0
    if not size or not angles.size:
        raise BadFileError(f"Its poses have the shape {angles.shape}, which is not SMPL's, SMPL-H's or SMPL-X's.")
    if sum(count > 1 for count in shape[: -2 if by_joint else -1]) > 1:
        raise BadFileError(f"Its poses have the shape {angles.shape}, which holds several people. Save one alone.")
    rows = angles.reshape(-1, 3, 3) if as_matrices else angles.reshape(-1, 3)
    finite = np.isfinite(rows).reshape(len(rows), -1).all(axis=1)
    wxyz = np.full((len(rows), 4), np.nan)
    if finite.any():
        wxyz[finite] = np.roll(
            (Rotation.from_matrix if as_matrices else Rotation.from_rotvec)(rows[finite]).as_quat(), 1, 1
        )
    return wxyz.reshape(-1, joints[sizes.index(size)], 4)


def _average_skeleton(with_fingers: bool) -> tuple[list[str], list[int], Array]:
    sides = (("left", 1), ("right", -1))
    bones = [
        (name.replace("*", side), parent.replace("*", side), (sign * x, y, z))
        for name, parent, (x, y, z) in _BODY
        for side, sign in (sides if "*" in name else sides[:1])
    ]
    joints = [
        (f"{side}_{finger}{n}", f"{side}_{finger}{n - 1}" if n > 1 else f"{side}_wrist", (sign * x, y, z))
        for numbers in ((1, 2, 3), (4,))
        for side, sign in sides
        for finger, offsets in _FINGERS.items()
        for n in numbers
        for x, y, z in [offsets[0 if n == 1 else 1]]
    ]
    bones += joints if with_fingers else []
    names = [name for name, _, _ in bones]
    rest = np.tile(IDENTITY_POSE, (len(bones), 1))
    rest[:, :3] = [offset for _, _, offset in bones]
    return names, [names.index(parent) if parent else -1 for _, parent, _ in bones], rest


def _fit_model(rest: Array, parents: list[int], names: list[str], path: Path, betas: Array | None) -> None:
    """Moves the joints to where the user's body model has them for this shape."""
    try:
        with open_arrays(path) as model:
            vertices = np.asarray(model["v_template"], np.float64)
            if betas is not None:
                shape = betas.reshape(-1, betas.shape[-1]).mean(axis=0)[: model["shapedirs"].shape[2]]
                vertices = vertices + model["shapedirs"][..., : len(shape)] @ shape
            joints = model["J_regressor"] @ vertices
        if len(joints) < _BODY_COUNT:
            raise ValueError
    except ValueError:
        raise BadFileError(
            f"{path} is not a body model with plain arrays v_template, shapedirs and J_regressor. "
            "Use the .npz release of the model."
        ) from None
    hands = joints[-2 * _HAND_JOINTS :] if len(joints) > 50 and len(names) > _BODY_COUNT else joints[:0]
    joints = np.concatenate([joints[:_BODY_COUNT], hands])
    rest[: len(joints), :3] = joints - np.vstack([joints, np.zeros(3)])[parents[: len(joints)]]
