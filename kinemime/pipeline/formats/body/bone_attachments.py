"""Attaches the points that carry orientation (nose, ears, knuckles, heels, waist) to a skeleton's bones.

An upright rest pose shows which way each bone faces. Other rest poses lay every bone along one axis; there the
direction is estimated from the movement, and snapped to the nearest of the bone's own axes.
"""

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.pipeline.formats.body.local_frames import flat_foot_up, perpendicular_unit
from kinemime.pipeline.formats.body.name_parsing import side_and_words
from kinemime.pipeline.formats.body.skeleton import Skeleton

Attachment = tuple[int, Array]  # a bone, and an offset in its frame
ORIGIN = np.zeros(3)


def nearest_axis(direction: Array, perpendicular_to: Array = ORIGIN) -> Array:
    """The signed coordinate axis nearest to the direction, among those not along `perpendicular_to`."""
    index = np.argmax(np.nan_to_num(np.abs(direction)) - 2 * (np.abs(perpendicular_to) > 0.71))
    return np.eye(3)[index] * (-1 if direction[index] < 0 else 1)


def upright_rest_axes(skeleton: Skeleton, roles: dict[str, int]) -> Array | None:
    """Forward, left and up as rows, if the rest pose stands upright and is the same on both sides."""
    if not {"left_shoulder", "right_shoulder", "left_elbow", "right_elbow"} <= roles.keys():
        return None
    positions = skeleton.world_rest()[:, :3]
    rest = {role: positions[bone] for role, bone in roles.items()}
    hips = (rest["left_hip"] + rest["right_hip"]) / 2 if {"left_hip", "right_hip"} <= rest.keys() else positions[0]
    spine = unit_rows((rest["left_shoulder"] + rest["right_shoulder"]) / 2 - hips)
    across = unit_rows(rest["left_shoulder"] - rest["right_shoulder"])
    up = nearest_axis(spine)
    left = nearest_axis(across)
    upright = spine @ up > 0.95 and across @ left > 0.99 and up @ left == 0
    arms = [unit_rows(rest[f"{side}_elbow"] - rest[f"{side}_shoulder"]) for side in SIDES]
    upright &= (arms[0] - 2 * left * (arms[0] @ left)) @ arms[1] > 0.98 and arms[0] @ up < 0.5
    if {"left_hip", "left_ankle"} <= rest.keys():
        upright &= unit_rows(rest["left_hip"] - rest["left_ankle"]) @ up > 0.9
    return np.array([np.cross(left, up), left, up]) if upright else None


class BoneAttachments:
    def __init__(self, skeleton: Skeleton, poses: Array, roles: dict[str, int], body_scale: float) -> None:
        """`poses` are (frames, bones, 7) in the world, and `body_scale` is from `body_size`."""
        self.skeleton = skeleton
        self.roles = roles
        self.body_scale = body_scale
        self.positions = poses[..., :3]
        self.rotations = matrix_from_wxyz(poses[..., 3:])
        rest = skeleton.world_rest()
        self.rest_positions = rest[:, :3]
        self.rest_rotations = matrix_from_wxyz(rest[:, 3:])
        self.rest_axes = upright_rest_axes(skeleton, roles)

    def attachments(self, up: Array) -> dict[str, Attachment]:
        """The bone and offset of each body joint. `up` is the vertical, in the file's axes."""
        points = {role: (bone, ORIGIN) for role, bone in self.roles.items()}
        found: dict[str, Attachment] = {}
        if self._has("left_shoulder", "right_shoulder"):
            found |= self._pelvis() if self._has("pelvis", "left_hip", "right_hip") else {}
            found |= self._head() if self._has("head") else {}
        for side in SIDES:
            if self._has(f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist"):
                found |= self._hand(side)
            if self._has(f"{side}_knee", f"{side}_ankle", "left_hip", "right_hip"):
                found |= self._foot(side, up)
        return points | {role: point for role, point in found.items() if role not in points or role == "pelvis"}

    def _has(self, *roles: str) -> bool:
        return all(role in self.roles for role in roles)

    def _middle(self, positions: Array, joint: str) -> Array:
        return positions[..., [self.roles[f"{side}_{joint}"] for side in SIDES], :].mean(axis=-2)

    def _line(self, positions: Array, start: str, end: str) -> Array:
        return positions[..., self.roles[end], :] - positions[..., self.roles[start], :]

    def _spine(self, positions: Array) -> Array:
        hips = self._middle(positions, "hip") if self._has("left_hip", "right_hip") else positions[..., 0, :]
        return unit_rows(self._middle(positions, "shoulder") - hips)

    def _median_in_frame(self, bone: int, vectors: Array) -> Array:
        """The median of (frames, 3) world vectors, in the bone's frame."""
        return np.median(np.einsum("fji,fj->fi", self.rotations[:, bone], vectors), axis=0)

    def _offset(self, bone: int, other: int) -> Array:
        return self._median_in_frame(bone, self.positions[:, other] - self.positions[:, bone])

    def _axes(self, bone: int, pair: str) -> Array:
        """Forward, left and up as rows, in the frame of a bone of the trunk or head."""
        if self.rest_axes is not None:
            return self.rest_axes @ self.rest_rotations[bone]
        up = nearest_axis(self._median_in_frame(bone, self._spine(self.positions)))
        left = nearest_axis(
            self._median_in_frame(bone, unit_rows(self._line(self.positions, f"right_{pair}", f"left_{pair}"))), up
        )
        return np.array([np.cross(left, up), left, up])

    def _pelvis(self) -> dict[str, Attachment]:
        bone = self.roles["pelvis"]
        hips = self._median_in_frame(bone, self._middle(self.positions, "hip") - self.positions[:, bone])
        # Some skeletons hang their legs from a bone on the floor.
        pelvis = ORIGIN if np.linalg.norm(hips) < 0.25 * self.body_scale else hips
        return {"pelvis": (bone, pelvis), "waist": (bone, hips + 0.12 * self.body_scale * self._axes(bone, "hip")[2])}

    def _head(self) -> dict[str, Attachment]:
        bone = self.roles["head"]
        forward, left, up = self._axes(bone, "shoulder") * self.body_scale
        height = np.median(np.linalg.norm(self.positions[:, bone] - self._middle(self.positions, "shoulder"), axis=1))
        middle = np.clip(0.2 - height / self.body_scale, 0.0, 0.12) * up
        places = {"nose": 0.11 * forward, "left_ear": 0.08 * left, "right_ear": -0.08 * left}
        return {name: (bone, middle + place) for name, place in places.items()}

    def _hand(self, side: str) -> dict[str, Attachment]:
        wrist = self.roles[f"{side}_wrist"]
        if self._has(f"{side}_index", f"{side}_pinky"):
            knuckles = [self._offset(wrist, self.roles[f"{side}_{finger}"]) for finger in ("index", "pinky")]
            return {f"{side}_hand": (wrist, np.mean(knuckles, axis=0))}
        bone = wrist
        thumb = list[int]()
        others = list[int]()
        for below in self.skeleton.descendants(wrist):
            in_thumb = "thumb" in self.skeleton.names[below].lower() or self.skeleton.parents[below] in thumb
            (thumb if in_thumb else others).append(below)
        apart = [other for other in others if np.linalg.norm(self._offset(wrist, other)) > 0.01 * self.body_scale]
        if apart:
            bone = self.skeleton.parents[apart[0]]  # some skeletons twist the wrist at one bone and bend it at the next
            along = unit_rows(self._offset(bone, apart[0]))
        elif self.rest_axes is not None:
            along = (
                unit_rows(self._line(self.rest_positions, f"{side}_elbow", f"{side}_wrist")) @ self.rest_rotations[bone]
            )
        else:
            along = nearest_axis(
                self._median_in_frame(bone, self._line(self.positions, f"{side}_elbow", f"{side}_wrist"))
            )
        across = 0.035 * self.body_scale * perpendicular_unit(self._thumb_direction(side, bone, along, thumb), along)
        hand = 0.09 * self.body_scale * along
        return {
            f"{side}_hand": (bone, hand),
            f"{side}_index": (bone, hand + across),
            f"{side}_pinky": (bone, hand - across),
        }

    def _thumb_direction(self, side: str, bone: int, along: Array, thumb: list[int]) -> Array:
        rest_rotation = self.rest_rotations[bone]
        tip = (self.rest_positions[thumb[-1]] - self.rest_positions[bone]) @ rest_rotation if thumb else ORIGIN
        sideways = tip - along * (tip @ along)
        has_thumb = np.linalg.norm(sideways) > 0.01 * self.body_scale
        if self.rest_axes is not None:
            # Arms out with palms down, or hanging with palms in: either way the thumbs point forward.
            forward = self.rest_axes[0] @ rest_rotation
            if abs(forward @ along) < 0.8 and (not has_thumb or unit_rows(sideways) @ forward > 0.5):
                return forward
        if has_thumb:
            return nearest_axis(sideways, along)
        # With no twist in the forearm, the thumb points the way that the elbow bends.
        upper = unit_rows(self._line(self.positions, f"{side}_shoulder", f"{side}_elbow"))
        fore = unit_rows(self._line(self.positions, f"{side}_elbow", f"{side}_wrist"))
        bend = fore - upper * (fore * upper).sum(axis=1, keepdims=True)
        return nearest_axis(self._median_in_frame(self.roles[f"{side}_shoulder"], bend), along)

    def _modelled_sole(self, ankle: int) -> list[int]:
        """A foot's own toe and heel bones, if they are level and in line with the ankle at rest."""
        ends = sorted(self.skeleton.children[ankle], key=lambda bone: "heel" in self.skeleton.names[bone].lower())
        if self.rest_axes is None or len(ends) != 2 or "heel" not in self.skeleton.names[ends[1]].lower():
            return []
        toe, heel = (self.rest_positions[ends] - self.rest_positions[ankle]) @ self.rest_axes.T / self.body_scale
        return ends if toe[2] < -0.015 and np.abs([toe[1], heel[1], toe[2] - heel[2]]).max() < 0.005 else []

    def _foot(self, side: str, vertical: Array) -> dict[str, Attachment]:
        bone = self.roles[f"{side}_ankle"]
        if sole := self._modelled_sole(bone):
            return {f"{side}_foot": (sole[0], ORIGIN), f"{side}_heel": (sole[1], ORIGIN)}
        shin = unit_rows(self._line(self.positions, f"{side}_ankle", f"{side}_knee"))
        if self.rest_axes is not None:
            up = unit_rows(self._line(self.rest_positions, f"{side}_ankle", f"{side}_knee")) @ self.rest_rotations[bone]
        else:
            up = unit_rows(self._median_in_frame(bone, shin))
        axes = self.rotations[:, bone].swapaxes(1, 2)
        up = flat_foot_up(axes, up, shin, self.positions[:, bone] @ vertical, vertical, self.body_scale)

        given = [self.roles[f"{side}_foot"]] if self._has(f"{side}_foot") else []
        below = [b for b in self.skeleton.descendants(bone) if "heel" not in side_and_words(self.skeleton.names[b])[1]]
        ahead = unit_rows(
            self._median_in_frame(bone, np.cross(self._line(self.positions, "right_hip", "left_hip"), shin))
        )
        offsets = (self._offset(bone, other) for other in given + below)
        toes = next(
            (offset for offset in offsets if offset @ perpendicular_unit(ahead, up) > 0.05 * self.body_scale), None
        )
        forward = perpendicular_unit(ahead if toes is None else toes, up) * self.body_scale
        if toes is None or toes @ up > -0.015 * self.body_scale:
            toes = 0.14 * forward - 0.055 * self.body_scale * up
        return {f"{side}_foot": (bone, toes), f"{side}_heel": (bone, up * (toes @ up) - 0.05 * forward)}
