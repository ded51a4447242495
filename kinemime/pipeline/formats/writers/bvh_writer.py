"""Writes a performer as BVH: centimetres, y up, and a T-pose facing z with the palms down at zero angles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import FINGERS, SIDES, Motion
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.pipeline.formats.body.local_frames import (
    axes_from,
    dots,
    finite_or,
    in_frame,
    in_world,
    perpendicular_unit,
)
from kinemime.pipeline.formats.text.numbers import write_numbers

_X, _Y, _Z = np.eye(3)
_TO_FILE = [1, 2, 0]  # our left, up and forward are the file's x, y and z
_MAX_OFFSET_CHANGE = 5e-5  # metres; a bone whose offset changes more gets position channels too


@dataclass(eq=False)
class _Bone:
    name: str  # empty for an end site
    position: Array  # (frames, 3)
    axes: Array  # (frames, 3, 3), the identity in the T-pose
    children: list["_Bone"] = field(default_factory=list)

    def add(self, name: str, position: Array, axes: Array | None = None) -> "_Bone":
        """Adds a child and returns it. If the child is never seen, returns this bone instead."""
        if not np.isfinite(position).all():
            return self
        self.children.append(_Bone(name, position, self.axes if axes is None else finite_or(axes, self.axes)))
        return self.children[-1]


def write_bvh(motion: Motion, path: Path) -> None:
    """Takes evenly timed frames. BVH cannot leave a joint out, so an unseen one keeps its place on its parent."""
    root = _Rig(motion).root
    if not root.children:
        raise InputError(f"{path}: The performer has no trunk or limb to make a skeleton of. Write a .pose.csv.")
    columns: list[Array] = []
    lines = ["HIERARCHY", *_hierarchy_lines(root, None, columns), "MOTION", f"Frames: {len(motion)}"]
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.write("\n".join([*lines, f"Frame Time: {1 / motion.fps:.9f}\n"]).encode())
        write_numbers(file, columns, " ")


class _Rig:
    """Builds the tree of bones, with world positions and axes, from a motion's joints."""

    def __init__(self, motion: Motion) -> None:
        self.motion = motion
        hips = self._at("pelvis", self._middle("hip"))
        pairs = self._middle("hip"), self._middle("shoulder")
        lone = finite_or(self._at("right_shoulder"), self._at("left_shoulder"))
        base = finite_or(hips, finite_or(pairs[0], finite_or(pairs[1] - 0.5 * _Z, lone - 0.5 * _Z)))
        low = finite_or(pairs[0], base)
        up = finite_or(unit_rows(pairs[1] - low), _Z)
        torso = axes_from(self._at("left_shoulder", base) - self._at("right_shoulder", base), up)
        pelvis = axes_from(
            self._at("left_hip", base) - self._at("right_hip", base), finite_or(self._at("waist", base) - low, up)
        )
        self.root = _Bone("Hips", base, finite_or(pelvis, finite_or(torso, np.eye(3))))

        chest = self.root.add("Spine", base, torso).add("Chest", finite_or(self._at("chest", base), base + 0.35 * up))
        neck = self._at("neck", base)
        head = self._at("head", base)
        across = self._at("left_ear", head) - self._at("right_ear", head)
        face = axes_from(across, np.cross(self._at("nose", head) - self._middle("ear", head), across))
        face = finite_or(face, _swung(chest.axes, _Z, head - neck))
        chest.add("Neck", neck).add("Head", head, face).add("", head + 0.1 * finite_or(face, chest.axes)[:, 2])
        for side, sign in zip(SIDES, SIDE_SIGNS, strict=True):
            self._arm(chest, side, sign)
            self._leg(side)

    def _at(self, joint: str, parent: Array | None = None) -> Array:
        """The joint's path with its gaps bridged, or NaN throughout if it is never seen."""
        path = self.motion.path(joint)
        origin = np.zeros(3) if parent is None else finite_or(parent, np.zeros(3))
        if (seen := np.isfinite(path[:, 0])).any() and not seen.all():
            offsets = (path - origin)[seen].T
            return origin + np.stack([np.interp(self.motion.time, self.motion.time[seen], row) for row in offsets], 1)
        return path

    def _middle(self, joint: str, parent: Array | None = None) -> Array:
        return (self._at(f"left_{joint}", parent) + self._at(f"right_{joint}", parent)) / 2

    def _limb(self, parent: _Bone, side: str, bones: dict[str, str], rest: Array, bend: float) -> tuple[_Bone, Array]:
        """Adds a limb's two long bones. Returns the lower one, and where it ends."""
        positions = [parent.position]
        for joint in bones:
            positions.append(self._at(f"{side}_{joint}", positions[-1]))
        upper, lower = unit_rows(np.diff(positions[1:], axis=0))
        names = [side.title() + name for name in bones.values()]
        # The upper bone twists so that the lower one bends in its natural plane, where that plane shows.
        bent = lower - upper * dots(lower, upper)
        untwisted = _swung(parent.axes, rest, upper)[:, 0]
        forward = perpendicular_unit(
            finite_or(bend * bent * np.linalg.norm(bent, axis=1, keepdims=True), np.zeros(3)) + 0.05 * untwisted, upper
        )
        axes = axes_from(rest, _X).T @ axes_from(upper, forward)
        return parent.add(names[0], positions[1], axes).add(
            names[1], positions[2], _swung(axes, rest, lower)
        ), positions[3]

    def _arm(self, chest: _Bone, side: str, sign: float) -> None:
        forearm, wrist = self._limb(chest, side, {"shoulder": "Arm", "elbow": "ForeArm", "wrist": ""}, sign * _Y, 1.0)
        name = f"{side.title()}Hand"
        knuckles = self._at(f"{side}_hand", wrist)
        across = self._at(f"{side}_index", wrist) - self._at(f"{side}_pinky", wrist)
        palm = axes_from(sign * (knuckles - wrist), np.cross(across, sign * (knuckles - wrist)))
        hand = forearm.add(name, wrist, finite_or(palm, _swung(forearm.axes, sign * _Y, knuckles - wrist)))
        if hand is forearm:
            return
        for finger in FINGERS:
            positions = [self._at(f"{side}_{finger}{point}", wrist) for point in ("", "_2", "_3", "_tip")]
            bone = hand
            for number, (position, following) in enumerate(
                zip(positions, [*positions[1:], positions[-1]], strict=True), start=1
            ):
                axes = _swung(bone.axes, sign * _Y, following - position)
                bone = bone.add(f"{name}{finger.title()}{number}" if number < 4 else "", position, axes)
        if not hand.children:
            hand.add("", knuckles)

    def _leg(self, side: str) -> None:
        shin, ankle = self._limb(self.root, side, {"hip": "UpLeg", "knee": "Leg", "ankle": ""}, -_Z, -1.0)
        toes = self._at(f"{side}_foot", ankle)
        heel = self._at(f"{side}_heel", ankle)
        sole = toes - heel
        left = np.cross(sole, toes - ankle)
        instep = _swung(shin.axes, unit_rows(_X - 0.45 * _Z), toes - ankle)
        foot = shin.add(f"{side.title()}Foot", ankle, finite_or(axes_from(left, np.cross(sole, left)), instep))
        foot.add(f"{side.title()}ToeBase", toes)
        foot.add(f"{side.title()}Heel", heel)


def _swung(axes: Array, rest: Array, direction: Array) -> Array:
    """The axes after the twist-free swing that points their `rest` vector along the direction."""
    start = in_world(axes, rest)
    halfway = unit_rows(start + unit_rows(direction))[:, None]
    axes = axes - 2 * start[:, None] * dots(axes, start[:, None])
    return axes - 2 * halfway * dots(axes, halfway)


def _hierarchy_lines(bone: _Bone, parent: _Bone | None, columns: list[Array]) -> Iterator[str]:
    """The bone's lines of the hierarchy. Its channels are added to `columns`."""
    position = (in_frame(parent.axes, bone.position - parent.position) if parent else bone.position)[:, _TO_FILE]
    offset = np.median(position, axis=0) if parent else np.zeros(3)
    lines = ["OFFSET " + " ".join(f"{100 * value:.6f}" for value in offset.round(8) + 0.0)]  # adding 0 turns -0 into 0
    if bone.name:
        has_position_channels = not parent or np.abs(position - offset).max() > _MAX_OFFSET_CHANGE
        head = "CHANNELS 6 Xposition Yposition Zposition" if has_position_channels else "CHANNELS 3"
        lines.append(f"{head} Zrotation Xrotation Yrotation")
        rotation = (parent.axes if parent else np.eye(3)) @ bone.axes.swapaxes(1, 2)
        if has_position_channels:
            columns.append(100 * position)
        columns.append(_zxy_degrees(rotation[:, _TO_FILE][:, :, _TO_FILE]))
        for child in bone.children or [_Bone("", bone.position, bone.axes)]:
            lines += _hierarchy_lines(child, bone, columns)
    yield f"{'JOINT' if parent else 'ROOT'} {bone.name}" if bone.name else "End Site"
    yield from ("{", *(f"\t{line}" for line in lines), "}")


def _zxy_degrees(rotation: Array) -> Array:
    """(frames, 3) ZXY Euler angles. Z comes from what X and Y leave, so they are exact at gimbal lock too."""
    y = np.arctan2(-rotation[:, 2, 0], rotation[:, 2, 2])
    x = np.arctan2(rotation[:, 2, 1], np.hypot(rotation[:, 2, 0], rotation[:, 2, 2]))
    first = rotation[:, :2, 0] * np.cos(y)[:, None] + rotation[:, :2, 2] * np.sin(y)[:, None]
    return np.degrees(np.unwrap(np.stack([np.arctan2(first[:, 1], first[:, 0]), x, y], axis=1), axis=0))
