"""Estimates joint centres from skin markers.

Offsets are in metres on a person of average size, and are multiplied by `body_scale`, this person's relative size.
"""

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.pipeline.formats.body.local_frames import (
    axes_from,
    dots,
    finite_or,
    flat_foot_up,
    in_frame,
    in_world,
    median_row,
    perpendicular_unit,
)
from kinemime.pipeline.formats.body.proportions import finite_median
from kinemime.pipeline.formats.body.support import Points

_UP = np.array([0.0, 0.0, 1.0])
# On a person standing, the front of the pelvis's markers is lower than the back, and the front of a headband higher.
_PELVIC_TILT = np.radians(3)
_HEADBAND_TILT = np.radians(12)
_WRIST_SIDES = (("thumb", "lateral"), ("pinky", "medial"))


class MarkerBody:
    """Landmarks and joints are (frames, 3) in metres with z up, and NaN where unseen."""

    def __init__(self, landmarks: Points, clusters: dict[str, list[Array]], body_scale: float) -> None:
        self.landmarks = landmarks
        self.clusters = clusters
        self.body_scale = body_scale
        self.unseen = np.full_like(next(iter(landmarks.values())), np.nan)

    def joints(self) -> Points:
        pelvis, found = self._pelvis()
        tops = {side: self._at(f"{side}_shoulder_centre", f"{side}_shoulder") for side in SIDES}
        middle = (tops["left"] + tops["right"]) / 2
        torso = axes_from(tops["left"] - tops["right"], finite_or(middle - found["pelvis"], _UP))
        torso = finite_or(torso, np.eye(3))
        found |= {
            "neck": middle + 0.02 * self.body_scale * torso[:, 2],
            "chest": 0.65 * middle + 0.35 * found["pelvis"],
        }
        found |= self._head()
        for side, sign in zip(SIDES, SIDE_SIGNS, strict=True):
            limbs = self._arm(side, sign, torso) | self._leg(side, sign, found[f"{side}_hip"], pelvis)
            found |= {f"{side}_{joint}": path for joint, path in limbs.items()}
        return found

    def _has(self, *names: str) -> bool:
        return all(name in self.landmarks for name in names)

    def _at(self, *choices: str) -> Array:
        """The first of these landmarks that the marker set has."""
        return next((self.landmarks[name] for name in choices if name in self.landmarks), self.unseen)

    def _between(self, a: str, b: str, otherwise: str = "") -> Array:
        """The midpoint of two landmarks, or the landmark `otherwise` if one is lacking."""
        return (self.landmarks[a] + self.landmarks[b]) / 2 if self._has(a, b) else self._at(otherwise)

    def _pelvis(self) -> tuple[Array, Points]:
        """The pelvis's axes, and its joints."""
        front = self._between("left_front_waist", "right_front_waist")
        back = self._between("left_back_waist", "right_back_waist", "sacrum")
        left = self._at("left_front_waist") - self._at("right_front_waist")
        axes = axes_from(left, np.cross(front - back, left))
        depth = finite_median(np.linalg.norm(front - back, axis=1))
        found = {}
        for side, sign in zip(SIDES, SIDE_SIGNS, strict=True):
            inside = front + in_world(
                axes, np.array([-0.32 * depth, 0.088 * sign * self.body_scale, -0.085 * self.body_scale])
            )
            found[f"{side}_hip"] = finite_or(self._at(f"{side}_hip_centre"), inside)
        if not np.isfinite(depth) and self._has("left_hip", "right_hip"):
            hips = self._between("left_hip", "right_hip")
            left = self._at("left_hip") - self._at("right_hip")
            half = 0.088 * self.body_scale * unit_rows(left)
            return axes_from(left, _UP), {"pelvis": hips, "left_hip": hips + half, "right_hip": hips - half}
        hips = (found["left_hip"] + found["right_hip"]) / 2
        up = in_world(axes, np.array([-np.sin(_PELVIC_TILT), 0, np.cos(_PELVIC_TILT)]))
        return axes, found | {"pelvis": hips, "waist": hips + 0.12 * self.body_scale * up}

    def _head(self) -> Points:
        front = self._between("left_front_head", "right_front_head", "head_front")
        back = self._between("left_back_head", "right_back_head", "head_back")
        pair = next((p for p in ("front_head", "ear", "back_head") if self._has(f"left_{p}", f"right_{p}")), "ear")
        left = self._at(f"left_{pair}") - self._at(f"right_{pair}")
        if np.isfinite(front + back).any():
            middle = (front + back) / 2
            up = unit_rows(np.cross(front - back, left))
            if pair == "front_head" and self._has("left_back_head", "right_back_head"):
                left = left + self._at("left_back_head") - self._at("right_back_head")
            up = up + np.tan(_HEADBAND_TILT) * unit_rows(front - back)
        else:
            middle = self._between(f"left_{pair}", f"right_{pair}")
            # A marker on top may sit anywhere from brow to crown, so the head is taken to be usually level.
            rough = axes_from(left, self._at("head_top") - middle)
            up = median_row(in_frame(rough, _UP)) * (1, 0, 1)
            up = in_world(rough, up) if up[2] > 0.3 else rough[:, 2]
        axes = axes_from(left, up) * self.body_scale
        middle = middle - 0.04 * axes[:, 2]
        return {"head": middle} | face_points(middle, axes)

    def _hinge(self, name: str, outward: Array, half_width: float) -> Array:
        """A joint's centre: as given, or between its two markers, or inward from the outer one."""
        outer = self._at(name)
        inner = self._at(name.replace("_", "_inner_"))
        half_width = (
            finite_median(np.linalg.norm(outer - inner, axis=1)) / 2 if np.isfinite(inner).any() else half_width
        )
        return finite_or(
            self._at(f"{name}_centre"),
            finite_or((outer + inner) / 2, outer - half_width * finite_or(outward, np.zeros(3))),
        )

    def _arm(self, side: str, sign: float, torso: Array) -> Points:
        shoulder = self._at(f"{side}_shoulder_centre")
        shoulder = finite_or(shoulder, self._at(f"{side}_shoulder") - 0.05 * self.body_scale * torso[:, 2])
        thumb, pinky = (self._at(f"{side}_{a}_wrist", f"{side}_{b}_wrist") for a, b in _WRIST_SIDES)
        pair = np.isfinite(thumb + pinky).any()
        wrist = (thumb + pinky) / 2 if pair else self._at(*(f"{side}_{n}wrist" for n in ("", "thumb_", "pinky_")))

        # The elbow's outer marker lies on its axis. A straight arm shows none, so there it is taken to have no twist.
        marker = self._at(f"{side}_elbow_centre", f"{side}_elbow")
        upper = unit_rows(marker - shoulder)
        out = sign * torso[:, 1]
        untwisted = torso[:, 2] - (upper + out) * dots(torso[:, 2], upper) / np.maximum(1 + dots(out, upper), 0.05)
        outward = _hinge_axis(wrist, marker - 0.04 * self.body_scale * untwisted, shoulder, sign, untwisted)
        elbow = self._hinge(f"{side}_elbow", outward, 0.04 * self.body_scale)

        fore = unit_rows(wrist - elbow)
        knuckles = self._at(f"{side}_index") - self._at(f"{side}_pinky")
        across = perpendicular_unit(thumb - pinky, fore) if pair else unit_rows(knuckles)
        # Laboratories differ on which side of the wrist is the lateral one, and a thumb does not point backwards.
        if self._has(f"{side}_lateral_wrist") and finite_median(dots(across, np.cross(fore, outward) * sign)) < 0:
            across = -across
        hand = self._between(f"{side}_index", f"{side}_pinky", f"{side}_hand")
        if not np.isfinite(hand).any():
            hand = wrist + 0.09 * self.body_scale * fore if pair else hand
        elif pair:
            hand = (
                hand - 0.015 * self.body_scale * np.cross(across, fore) * sign
            )  # the marker stands on the hand's back
        across = 0.035 * self.body_scale * perpendicular_unit(across, unit_rows(hand - wrist))
        arm = {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hand": hand}
        return arm | {"index": hand + across, "pinky": hand - across}

    def _leg(self, side: str, sign: float, hip: Array, pelvis: Array) -> Points:
        heel = self._at(f"{side}_heel")
        toe = self._at(f"{side}_toe")
        outer_knee, outer_ankle = (self._at(f"{side}_{name}", f"{side}_{name}_centre") for name in ("knee", "ankle"))
        third = outer_ankle if np.isfinite(outer_ankle).any() else self._at(f"{side}_midfoot")
        foot = self._foot_axes(heel, toe, third, finite_or(outer_knee, hip))
        left = _hinge_axis(
            hip + 0.055 * self.body_scale * sign * pelvis[:, 1], outer_knee, outer_ankle, 1.0, pelvis[:, 1]
        )
        knee = self._hinge(f"{side}_knee", sign * left, 0.055 * self.body_scale)
        ankle = self._hinge(f"{side}_ankle", sign * finite_or(foot[:, 1], left), 0.04 * self.body_scale)
        if not np.isfinite(ankle).any():
            ankle = heel + in_world(foot, np.array([0.07, 0.0, 0.03]) * self.body_scale)
        if not np.isfinite(knee).any():
            knee = _knee_on_shank(hip, ankle, self.clusters.get(f"{side}_shank", []))
        ends = {"foot": (0.14, 0, -0.055), "heel": (-0.05, 0, -0.055)}
        points = {name: ankle + in_world(foot, np.array(offset) * self.body_scale) for name, offset in ends.items()}
        return {"knee": knee, "ankle": ankle, **points} | ({} if np.isfinite(foot).any() else {"foot": toe})

    def _foot_axes(self, heel: Array, toe: Array, third: Array, above: Array) -> Array:
        along = unit_rows(toe - heel)
        rough = axes_from(np.cross(third - heel, along), along)
        shin = unit_rows(above - third)
        guess = unit_rows(median_row(in_frame(rough, perpendicular_unit(shin, along))))
        up = in_world(rough, flat_foot_up(rough, guess, shin, heel[:, 2], _UP, self.body_scale))
        return axes_from(np.cross(up, along), up)


def face_points(middle: Array, axes: Array) -> Points:
    """The nose and ears around the centre of a head, whose (frames, 3, 3) axes are scaled by the body's size."""
    ears = {f"{side}_ear": middle + 0.08 * sign * axes[:, 1] for side, sign in zip(SIDES, SIDE_SIGNS, strict=True)}
    return {"nose": middle + 0.11 * axes[:, 0], **ears}


def _hinge_axis(start: Array, joint: Array, end: Array, sign: float, when_straight: Array) -> Array:
    """The normal of the plane of a bent limb, blended towards `when_straight` as the limb straightens."""
    bend = finite_or(sign * np.cross(unit_rows(joint - start), unit_rows(end - joint)), np.zeros(3))
    return unit_rows(bend * np.linalg.norm(bend, axis=1, keepdims=True) + 0.2 * when_straight)


def _knee_on_shank(hip: Array, ankle: Array, shank: list[Array]) -> Array:
    """With no marker on the knee, it is fixed to the shank's markers from the moments when the leg is straightest."""
    reach = np.linalg.norm(hip - ankle, axis=1)
    if len(shank) < 3 or not np.isfinite(reach).any():
        return np.full_like(hip, np.nan)
    axes = axes_from(shank[1] - shank[0], shank[2] - shank[0])
    straight = reach >= np.nanpercentile(reach, 90)
    return ankle + in_world(axes, median_row(in_frame(axes, (hip - ankle) / 2)[straight]))
