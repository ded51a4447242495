"""Turns any skeleton into a `Motion`."""

import math

import numpy as np

from kinemime.common.errors import listed
from kinemime.motion.body import JOINTS, SIDES, Motion
from kinemime.motion.gap_filling import repair_recording
from kinemime.pipeline.formats.body.bone_attachments import BoneAttachments
from kinemime.pipeline.formats.body.bone_roles import bones_named, find_roles
from kinemime.pipeline.formats.body.limbs import ARM
from kinemime.pipeline.formats.body.skeleton import Skeleton, attached_points
from kinemime.pipeline.formats.body.world_frame import body_size, choose_unit, choose_up, floor_level, rotation_to_z_up
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import AXES, ReadOptions
from kinemime.pipeline.formats.size_limits import check_frame_count, motion_bytes

_NOTED_JOINTS = ("shoulder", "wrist", "hip", "ankle")  # the note says which bones these are
_SAMPLE_FRAMES = 600  # from which the body, the unit and the up axis are inferred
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
    sampled_paths = {role: sample[:, bone, :3] for role, bone in roles.items()}
    size = body_size(sampled_paths)
    attacher = BoneAttachments(skeleton, sample, roles, size)
    rest = attacher.rest_axes
    rest_up = None if rest is None else max(AXES, key=lambda axis: rest[2] @ AXES[axis])
    up = options.up or choose_up(sampled_paths, size, skeleton.up or rest_up or "y")
    unit, unit_name = choose_unit(size, options.unit, skeleton.unit)

    attachments = attacher.attachments(np.array(AXES[up], float))
    joints = tuple(joint for joint in JOINTS if joint in attachments)
    bones, offsets = (np.array([attachments[joint][field] for joint in joints]) for field in (0, 1))
    to_world = unit * rotation_to_z_up(up).T
    check_frame_count(len(frames), motion_bytes(len(joints), skeleton.held_bytes))
    positions = np.empty((len(frames), len(joints), 3))
    for block in np.array_split(frames, math.ceil(len(frames) * len(skeleton.names) / _POSES_AT_ONCE)):
        points = attached_points(skeleton.world_poses(block), bones, offsets)
        positions[block] = (points.reshape(-1, 3) @ to_world).reshape(points.shape)
    paths = dict(zip(joints, positions.swapaxes(0, 1), strict=True))
    for side in SIDES:
        if f"{side}_hand" in paths and f"{side}_hand" not in roles:  # knuckles may move against the wrist's bone
            paths[f"{side}_hand"][:] = (paths[f"{side}_index"] + paths[f"{side}_pinky"]) / 2
    positions[..., 2] -= floor_level(paths, size * unit)
    seen = np.isfinite(positions[..., 0])

    chosen = [
        f"{joint} is {skeleton.names[roles[name]] or 'an end'}"
        for joint in _NOTED_JOINTS
        if (name := f"left_{joint}") in roles
    ]
    note = f"Read a skeleton in {unit_name} with {up} up; on the left, the {', '.join(chosen)}."
    time = frames / options.fps if options.fps else skeleton.time
    return repair_recording(Motion(time, joints, positions, seen.astype(np.float64), (note,)))
