"""What the performer could do to be seen better, in a sentence each."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import MIN_CONFIDENCE, SIDES, Pose

NOBODY = "Nobody is in view. Face the camera, with both shoulders in the picture."
NO_POSE = "The source shows nobody."
TOO_DARK = "It is too dark. Turn on a light in front of you."
TOO_CLOSE = "You are too close. Step back until your arms fit in the picture."
TOO_FAR = "You are far away. Come closer."
LEGS_UNSEEN = "Your legs are out of view, so the robot's legs rest."

_CHECK_EVERY_SECONDS = 0.2
_DEBOUNCE_SECONDS = 0.6  # a hint is given, or taken back, once it has been so for this long
_DARK = 45  # of 255, which the picture's brightest tenth stays under
_WIDEST_SHOULDERS = 0.36  # of the picture's width; beyond that an elbow leaves it
_SHORTEST_TRUNK = 45  # pixels


class FramingHints:
    def __init__(self) -> None:
        self._shown: list[str] = []
        self._pending: dict[str, float] = {}  # since when each hint has been due to appear or disappear
        self._checked_at = -np.inf

    def update(self, pose: Pose, image_bgr: NDArray[np.uint8] | None, image_points: Array | None) -> list[str]:
        """The hints to show at this frame, debounced so that they do not flicker."""
        if pose.time - self._checked_at >= _CHECK_EVERY_SECONDS:
            wanted = list(_problems(pose, image_bgr, image_points))
            self._checked_at = pose.time
            self._pending = {hint: self._pending.get(hint, pose.time) for hint in {*wanted} ^ {*self._shown}}
            due = {hint for hint, since in self._pending.items() if pose.time - since >= _DEBOUNCE_SECONDS}
            kept = [hint for hint in self._shown if hint not in due]
            self._shown = [hint for hint in wanted if hint in due] + kept
            self._pending = {hint: since for hint, since in self._pending.items() if hint not in due}
        return self._shown


def _problems(pose: Pose, image: NDArray[np.uint8] | None, points: Array | None) -> Iterator[str]:
    if image is not None and _is_dark(image):
        yield TOO_DARK
    if not pose.seen:
        yield NO_POSE if image is None else NOBODY
        return
    seen = {
        joint for joint, confidence in zip(pose.joints, pose.confidence, strict=True) if confidence >= MIN_CONFIDENCE
    }
    hidden = [side for side in SIDES if not {f"{side}_elbow", f"{side}_wrist"} <= seen]
    distance = None if image is None or points is None else _distance_problem(pose, image, points)
    if distance:
        yield distance
    elif hidden:
        arms = "arms are" if len(hidden) == 2 else f"{hidden[0]} arm is"
        yield f"Your {arms} out of view." + ("" if image is None else " Step back, or raise your hands.")
    if seen.isdisjoint(("left_knee", "right_knee")):
        yield LEGS_UNSEEN


def _is_dark(image: NDArray[np.uint8]) -> bool:
    step = max(image.shape[1] // 40, 1)
    return bool((image[::step, ::step].max(axis=2) > _DARK).mean() < 0.1)


def _distance_problem(pose: Pose, image: NDArray[np.uint8], points: Array) -> str | None:
    """A joint that is unseen is NaN, and so passes both tests."""
    pixels = dict(zip(pose.joints, points * image.shape[1::-1], strict=True))
    left = pixels["left_shoulder"]
    right = pixels["right_shoulder"]
    if np.linalg.norm(left - right) > _WIDEST_SHOULDERS * image.shape[1]:
        return TOO_CLOSE
    # A bow shortens the trunk and a turn narrows the shoulders, so both must be small.
    trunk = np.linalg.norm(left + right - pixels["left_hip"] - pixels["right_hip"]) / 2
    return TOO_FAR if trunk < _SHORTEST_TRUNK and np.linalg.norm(left - right) < 0.7 * _SHORTEST_TRUNK else None
