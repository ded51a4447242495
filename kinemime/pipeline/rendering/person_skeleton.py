"""The poses of the rendered person's bones, from any Motion. Joints that the motion lacks come from the mannequin."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion import mannequin
from kinemime.motion.body import FINGERS, SIDES, Motion
from kinemime.motion.features import extract_features
from kinemime.motion.metrics import resampled

_FINGER_JOINTS = ("", "_2", "_3", "_tip")
# Each limb's first and last joint, and the length that its mesh is made for.
LIMBS = {
    "upper_arm": ("shoulder", "elbow", mannequin.UPPER_ARM),
    "forearm": ("elbow", "wrist", mannequin.FOREARM),
    "thigh": ("hip", "knee", mannequin.THIGH),
    "shin": ("knee", "ankle", mannequin.SHIN),
    **{
        f"{finger}_{bone}": (finger + _FINGER_JOINTS[bone], finger + _FINGER_JOINTS[bone + 1], 0.03)
        for finger in FINGERS
        for bone in range(3)
    },
}
SPINE = 10  # frames that turn by steps from the pelvis's to the torso's, all at the hips
BONES = (
    *(f"spine_{step}" for step in range(SPINE)),
    *("neck", "head"),
    *(f"{side}_{bone}" for side in SIDES for bone in (*LIMBS, "collar", "hand", "foot")),
)

# A relaxed finger in the hand's frame (to the thumb, out of the palm, along): its base, first direction and length.
_RELAXED = {
    "thumb": ((0.022, 0.008, 0.025), (0.62, 0.3, 0.72), 0.098),
    "index": ((0.029, 0.0, 0.09), (0.1, 0.1, 1.0), 0.083),
    "middle": ((0.009, 0.0, 0.093), (0.0, 0.1, 1.0), 0.09),
    "ring": ((-0.011, 0.0, 0.09), (-0.08, 0.12, 1.0), 0.083),
    "pinky": ((-0.03, 0.0, 0.083), (-0.2, 0.14, 1.0), 0.066),
}
_CHAINS = (("pelvis", "shoulder", "elbow", "wrist"), ("pelvis", "hip", "knee", "ankle"))


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A whole body at each of a video's frames."""

    points: dict[str, Array]  # (frames, 3), always finite
    average: Motion  # the mannequin in the same poses, which gives the orientations
    fingers: dict[str, Array]  # (frames, 3) from the wrist, NaN where unseen
    seen: NDArray[np.bool_]  # (frames,)
    scale: float  # against the mannequin

    @classmethod
    def of(cls, motion: Motion, time: Array) -> "Skeleton":
        """Joints are drawn where the motion has them. The floor is at z = 0, unless the feet are far from there."""
        # The film's rate is rounded, so its last frame may fall just after the motion's.
        within = time.clip(motion.time[0], motion.time[-1])
        at = np.where(np.abs(time - within) < 1 / motion.fps, within, time)
        average = mannequin.mannequin_motion(time, resampled(motion.time, extract_features(motion).values, at))
        real = Motion.of(time, {joint: resampled(motion.time, motion.path(joint), at) for joint in motion.joints})
        scale = _scale(real, average)
        hips = _finite_or(_middle(real, "hip"), real.path("pelvis"))
        points = {"pelvis": _gaps_interpolated(time, hips, average.path("pelvis") * scale)}
        bones = [
            (start if start == "pelvis" else f"{side}_{start}", f"{side}_{end}")
            for side in SIDES
            for chain in _CHAINS
            for start, end in pairwise(chain)
        ]
        for start, end in bones:
            bone = real.path(end) - (hips if start == "pelvis" else real.path(start))
            points[end] = points[start] + _finite_or(bone, (average.path(end) - average.path(start)) * scale)
        # Files disagree about where the head's joint is, but the ears are exact.
        neck, average_neck = (_middle(body, "ear") - _middle(body, "shoulder") for body in (real, average))
        points["head"] = (points["left_shoulder"] + points["right_shoulder"]) / 2 + _finite_or(
            neck, average_neck * scale
        )

        ankles = np.minimum(points["left_ankle"][:, 2], points["right_ankle"][:, 2])
        floor = np.percentile(ankles, 10) - mannequin.ANKLE_HEIGHT * scale
        if abs(floor) > 0.02:
            points = {joint: path - (0, 0, floor) for joint, path in points.items()}
        fingers = {
            joint: real.path(joint) - real.path(joint.split("_")[0] + "_wrist")
            for joint in real.joints
            if joint.partition("_")[2].startswith(FINGERS)
        }
        return cls(points, average, fingers, real.confidence.max(axis=1) > 0, scale)

    def poses(self, frames: slice) -> Array:
        """(frames, bones, 4, 4) bone-to-world transforms, in the order of `BONES`."""
        at = {joint: path[frames] for joint, path in self.points.items()}
        average = dict(zip(self.average.joints, self.average.positions[frames].transpose(1, 0, 2), strict=True))
        poses = self._trunk_poses(at, average)
        for side, sign in zip(SIDES, (1, -1), strict=True):
            own = {joint.removeprefix(f"{side}_"): path for joint, path in at.items()}
            guide = {joint.removeprefix(f"{side}_"): path for joint, path in average.items()}
            along = guide["hand"] - guide["wrist"]
            thumbward = guide["index"] - guide["pinky"]
            poses[f"{side}_hand"] = _pose(own["wrist"], np.cross(along, thumbward), along, self.scale)
            own |= self._finger_points(side, poses[f"{side}_hand"] * (1, -sign, 1, 1), frames)
            poses |= {f"{side}_{limb}": self._limb(own[a], own[b], size) for limb, (a, b, size) in LIMBS.items()}
            poses[f"{side}_collar"] = self._limb(poses["neck"][:, :3, 3], own["shoulder"], mannequin.SHOULDER_OFFSET)
            sole = guide["foot"] - guide["heel"]
            left = np.cross(guide["ankle"] - guide["heel"], sole)
            poses[f"{side}_foot"] = _pose(own["ankle"], left, np.cross(sole, left), self.scale)
        return np.stack([poses[bone] for bone in BONES], axis=1)

    def _trunk_poses(self, at: dict[str, Array], average: dict[str, Array]) -> dict[str, Array]:
        shoulders = (at["left_shoulder"] + at["right_shoulder"]) / 2
        across = at["left_shoulder"] - at["right_shoulder"]
        pelvis = _pose(at["pelvis"], at["left_hip"] - at["right_hip"], average["waist"] - average["pelvis"], self.scale)
        torso = _pose(at["pelvis"], across, shoulders - at["pelvis"], self.scale)
        torso[:, :3, 2] = (shoulders - at["pelvis"]) / mannequin.SHOULDER_HEIGHT
        torso[:, :3, 1] = (torso[:, :3, 1] + across / mannequin.SHOULDER_OFFSET) / 3  # narrow shoulders, slim trunk
        pelvis[:, :3, 1] *= np.linalg.norm(torso[:, :3, 1], axis=1, keepdims=True) / self.scale
        poses = {f"spine_{n}": pelvis + (torso - pelvis) * share for n, share in enumerate(np.linspace(0, 1, SPINE))}
        ears = average["left_ear"] - average["right_ear"]
        poses["head"] = _pose(at["head"], ears, np.cross(average["nose"] - average["head"], ears), self.scale)
        poses["neck"] = self._limb(shoulders + 0.01 * torso[:, :3, 2], at["head"] - 0.02 * poses["head"][:, :3, 0], 0.2)
        return poses

    def _finger_points(self, side: str, hand: Array, frames: slice) -> dict[str, Array]:
        points = {}
        for finger, (base, direction, length) in _RELAXED.items():
            steps = unit_rows(np.add(direction, np.outer((0, 0.2, 0.4), (0, 1, 0)))) * [[0.44], [0.31], [0.25]] * length
            for joint, local_point in zip(_FINGER_JOINTS, np.cumsum([base, *steps], axis=0), strict=True):
                offset = hand[:, :3, :3] @ local_point
                if f"{side}_{finger}_tip" in self.fingers and f"{side}_{finger}{joint}" in self.fingers:
                    tip_seen = np.isfinite(self.fingers[f"{side}_{finger}_tip"][frames])
                    tracked = self.fingers[f"{side}_{finger}{joint}"][frames]
                    offset = _finite_or(np.where(tip_seen, tracked, np.nan), offset)
                points[finger + joint] = hand[:, :3, 3] + offset
        return points

    def _limb(self, start: Array, end: Array, length: float) -> Array:
        """Limbs are round, so any twist will do."""
        pose = _pose(start, np.cross(end - start, (0.62, 0.61, 0.49)), end - start, self.scale)
        pose[:, :3, 2] = (end - start) / length
        return pose


def _pose(origin: Array, y_along: Array, z_towards: Array, scale: float) -> Array:
    y = unit_rows(y_along)
    x = unit_rows(np.cross(y, z_towards))
    pose = np.tile(np.eye(4), (len(origin), 1, 1))
    pose[:, :3] = np.stack([x * scale, y * scale, np.cross(x, y) * scale, origin], axis=2)
    return pose


def _middle(body: Motion, joint: str) -> Array:
    return (body.path(f"left_{joint}") + body.path(f"right_{joint}")) / 2


def _finite_or(values: Array, fallback: Array) -> Array:
    return np.where(np.isfinite(values), values, fallback)


def _gaps_interpolated(time: Array, path: Array, fallback: Array) -> Array:
    seen = np.isfinite(path).all(axis=1)
    return np.stack([np.interp(time, time[seen], axis[seen]) for axis in path.T], axis=1) if seen.any() else fallback


def _scale(real: Motion, average: Motion) -> float:
    bones = [(f"{side}_{start}", f"{side}_{end}") for side in SIDES for start, end, _ in list(LIMBS.values())[:4]]
    own, average_size = (
        np.array([np.linalg.norm(m.path(a) - m.path(b), axis=1) for a, b in bones]) for m in (real, average)
    )
    return float(own[own > 0].sum() / average_size[own > 0].sum()) if (own > 0).any() else 1.0
