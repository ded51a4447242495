"""Turns any skeleton into a `Motion`."""

import math

import numpy as np

from kinemime.common.errors import listed
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import JOINTS, SIDES, Motion
from kinemime.pipeline.formats.body.bone_attachments import BoneAttachments, upright_rest_axes
from kinemime.pipeline.formats.body.bone_roles import bones_named, find_roles
from kinemime.pipeline.formats.body.limbs import ARM
from kinemime.pipeline.formats.body.skeleton import MIRROR_POSE, Skeleton, attached_points
from kinemime.pipeline.formats.body.support import Points
from kinemime.pipeline.formats.body.vertical import nearest_axis_name
from kinemime.pipeline.formats.body.world_frame import infer_world_frame, place_on_floor
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.size_limits import check_frame_count, motion_bytes

_NOTED_JOINTS = ("shoulder", "wrist", "hip", "ankle")  # the note says which bones these are
_SAMPLE_FRAMES = 600  # from which the body is inferred
_POSES_AT_ONCE = 50_000  # so that long takes need no more memory than their result


def skeleton_motion(skeleton: Skeleton, options: ReadOptions) -> Motion:
    """The body's joints in metres, with z up and the floor at 0. What `options` leaves out is inferred."""
    frames = np.arange(len(skeleton.time))
    sample = skeleton.world_poses(frames[:: math.ceil(len(frames) / _SAMPLE_FRAMES)])
    sample = sample[np.isfinite(sample).all(axis=(1, 2))]
    if not len(sample):
        raise BadFileError("Every frame holds values that are not numbers. Export it again.")
    roles = find_roles(skeleton, sample[..., :3], bones_named(skeleton, options.joints))
    if not any(all(f"{side}_{joint}" in roles for joint in ARM) for side in SIDES):
        raise BadFileError(
            f"No upper body was found among its bones ({listed([name for name in skeleton.names if name])}). "
            "If it has arms, name their bones in a file with `mapping=`."
        )
    time = frames / options.fps if options.fps else skeleton.time
    rough_bones = _toe_bones(skeleton, sample, roles) | roles

    def rough_joints(at: Indices) -> Points:
        positions = skeleton.world_poses(at)[:, list(rough_bones.values()), :3]
        return dict(zip(rough_bones, positions.swapaxes(0, 1), strict=True))

    rest = upright_rest_axes(skeleton, roles)
    expected_up = skeleton.up or ("y" if rest is None else nearest_axis_name(rest[2]))
    frame = infer_world_frame(time, rough_joints, options, expected_up, skeleton.unit)
    to_world = frame.to_world
    up = frame.up
    if frame.mirrored:  # the points that carry orientation are attached by cross products, which need right-handed axes
        skeleton = skeleton.mirrored()
        sample = sample * MIRROR_POSE
        to_world = to_world * MIRROR_POSE[:3, None]
        up = up * MIRROR_POSE[:3]

    attachments = BoneAttachments(skeleton, sample, roles, frame.size).attachments(up)
    joints = tuple(joint for joint in JOINTS if joint in attachments)
    bones, offsets = (np.array([attachments[joint][field] for joint in joints]) for field in (0, 1))
    check_frame_count(len(frames), motion_bytes(len(joints), skeleton.held_bytes))
    positions = np.empty((len(frames), len(joints), 3))
    for block in np.array_split(frames, math.ceil(len(frames) * len(skeleton.names) / _POSES_AT_ONCE)):
        points = attached_points(skeleton.world_poses(block), bones, offsets)
        positions[block] = (points.reshape(-1, 3) @ to_world).reshape(points.shape)
    paths = dict(zip(joints, positions.swapaxes(0, 1), strict=True))
    for side in SIDES:
        if f"{side}_hand" in paths and f"{side}_hand" not in roles:  # knuckles may move against the wrist's bone
            paths[f"{side}_hand"][:] = (paths[f"{side}_index"] + paths[f"{side}_pinky"]) / 2
    seen = np.isfinite(positions[..., 0])

    chosen = [
        f"{joint} is {skeleton.names[roles[name]] or 'an end'}"
        for joint in _NOTED_JOINTS
        if (name := f"left_{joint}") in roles
    ]
    note = f"Read a skeleton {frame}; on the left, the {', '.join(chosen)}."
    return place_on_floor(Motion(time, joints, positions, seen.astype(np.float64), (note,)), frame, options)


def _toe_bones(skeleton: Skeleton, poses: Array, roles: dict[str, int]) -> dict[str, int]:
    """The first bone of each foot that is well away from its ankle, and is no heel."""
    found: dict[str, int] = {}
    for side in SIDES:
        if {f"{side}_knee", f"{side}_ankle"} <= roles.keys():
            ankle = roles[f"{side}_ankle"]
            away = np.linalg.norm(poses[0, :, :3] - poses[0, ankle, :3], axis=1)
            for bone in skeleton.descendants(ankle):
                if 0.2 < away[bone] / away[roles[f"{side}_knee"]] < 1 and "heel" not in skeleton.names[bone].lower():
                    found.setdefault(f"{side}_foot", bone)
    return found
