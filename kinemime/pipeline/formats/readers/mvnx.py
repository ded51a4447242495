"""Reads Xsens's MVNX, which holds each body segment's position and orientation in the world, in metres with z up."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.keyframes import check_node_count
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, Skeleton
from kinemime.pipeline.formats.body.skeleton_motion import skeleton_motion
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS, BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.size_limits import check_frame_count

_COPIES_OF_POSES = 3  # in memory, while they are stacked
_BELOW_THE_KNEE = ("LowerLeg", "Foot", "Toe")
_HIPS = {"left_hip": ("LeftUpperLeg",), "right_hip": ("RightUpperLeg",)}


@dataclass
class _Recording:
    subject: dict[str, str] = field(default_factory=dict)
    segments: list[str] = field(default_factory=list)
    parents: dict[str, str] = field(default_factory=dict)
    frame_numbers: list[int] = field(default_factory=list)
    poses: list[Array] = field(default_factory=list)  # each (segments, 7)


def read_mvnx(path: Path, options: ReadOptions) -> Motion:
    try:
        recording = _parse(path)
        skeleton = _skeleton(recording, options.fps)
    except InputError:
        raise
    except (ElementTree.ParseError, *PARSE_ERRORS):
        raise BadFileError("It is damaged, cut off or not MVNX. Export it again.") from None
    options = replace(options, fps=None)  # the skeleton's times have it
    if _has_legs(recording):
        return skeleton_motion(skeleton, options)
    motion = skeleton_motion(skeleton, replace(options, joints=_HIPS | options.joints))
    return replace(motion, notes=("The suit had no sensors on the legs, so they are left out.", *motion.notes))


def _elements(path: Path) -> Iterator[tuple[str, ElementTree.Element]]:
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            yield element.tag.rpartition("}")[2], element


def _parse(path: Path) -> _Recording:
    recording = _Recording()
    for tag, element in _elements(path):
        if tag == "subject":
            recording.subject = element.attrib
        elif tag == "segments":
            recording.segments = [segment.attrib["label"] for segment in element]
            check_node_count(len(recording.segments))
        elif tag == "joint":
            parent, child = (element.findtext(f"{{*}}connector{n}", "").partition("/")[0] for n in (1, 2))
            recording.parents[child] = parent
        elif tag == "frame":
            if element.get("type") == "normal":  # the others are calibration poses
                recording.poses.append(_segment_poses(element, len(recording.segments)))
                recording.frame_numbers.append(int(element.get("index", len(recording.frame_numbers))))
                check_frame_count(len(recording.poses), _COPIES_OF_POSES * recording.poses[0].nbytes)
            element.clear()
    return recording


def _segment_poses(frame: ElementTree.Element, count: int) -> Array:
    position, wxyz = (frame.findtext(f"{{*}}{tag}") for tag in ("position", "orientation"))
    if not (position and wxyz):
        raise BadFileError("It lacks the segments' positions or orientations. Export it again with both ticked.")
    poses = np.hstack([np.array(position.split(), float).reshape(-1, 3), np.array(wxyz.split(), float).reshape(-1, 4)])
    return poses[:count].reshape(count, 7)  # props come last


def _has_legs(recording: _Recording) -> bool:
    return not recording.subject.get("configuration", "").startswith("UpperBody")


def _skeleton(recording: _Recording, fps: float | None) -> Skeleton:
    if not recording.poses:
        raise BadFileError("It holds no recorded frames. Export a range that has some.")
    rate = fps or float(recording.subject["frameRate"])
    if not 0.01 < rate < 1e5:
        raise BadFileError(f"Its rate is {rate:g} frames a second. Give the true one with `fps=`.")
    time = (np.array(recording.frame_numbers, np.float64) - recording.frame_numbers[0]) / rate
    if not (np.diff(time) > 0).all():
        raise ValueError("its frames are out of order")
    names = recording.segments[:1]
    for name in recording.segments[1:]:  # each comes after its parent, and a prop has none
        if recording.parents.get(name) in names and (_has_legs(recording) or not name.endswith(_BELOW_THE_KNEE)):
            names.append(name)
    parents = [-1, *(names.index(recording.parents[name]) for name in names[1:])]
    world = np.stack(recording.poses)[:, list(map(recording.segments.index, names))]
    is_rotation = np.abs(np.linalg.norm(world[..., 3:], axis=2) - 1) < 0.1
    lost = ~(np.isfinite(world).all(axis=2) & is_rotation).all(axis=1)
    world[lost] = IDENTITY_POSE

    def local_poses(frames: Indices) -> Array:
        poses = world[frames]
        children = poses[:, 1:].reshape(-1, 7)
        above = poses[:, parents[1:]].reshape(-1, 7)
        to_parent = Rotation.from_quat(above[:, [4, 5, 6, 3]]).inv()
        xyzw = (to_parent * Rotation.from_quat(children[:, [4, 5, 6, 3]])).as_quat()
        local = np.hstack([to_parent.apply(children[:, :3] - above[:, :3]), np.roll(xyzw, 1, axis=1)])
        poses[:, 1:] = local.reshape(len(frames), -1, 7)
        poses[lost[frames]] = np.nan
        return poses

    # With every orientation at the identity, the segments make a T-pose that faces x.
    rest = np.tile(IDENTITY_POSE, (len(names), 1))
    rest[1:, :3] = local_poses(np.flatnonzero(~lost)[[0]])[0, 1:, :3]
    return Skeleton(names, parents, rest, time, local_poses, "z", 1.0, world[0].nbytes)
