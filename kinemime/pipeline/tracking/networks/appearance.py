"""Re-identifies a person by the mean colours of their head and clothes. Nothing else of the image is kept."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.pipeline.tracking.networks.landmarks import ANKLE, EAR, ELBOW, HIP, KNEE, PIXELS, SHARPNESS, SHOULDER

# A part is a patch from one pair of landmarks to the next. It spans both sides, so a side swap changes nothing.
# Each row: the two pairs; how far along them the patch starts and ends; how far in from each side it is sampled.
_PARTS = (
    (EAR, SHOULDER, -0.3, 0.1, 0.3),
    (SHOULDER, HIP, 0.05, 0.35, 0.3),
    (SHOULDER, HIP, 0.45, 0.8, 0.3),
    (SHOULDER, ELBOW, 0.1, 0.7, 0.0),
    (HIP, KNEE, 0.1, 0.7, 0.0),
    (KNEE, ANKLE, 0.1, 0.7, 0.0),
)
_HEAD = 0
_CHEST = 1
_THIGHS = 4
_CORNERS = np.array([(*start, *end) for start, end, *_ in _PARTS])
_SPANS = np.array([part[2:] for part in _PARTS])
_TIME_CONSTANT = 2.0  # seconds
_SAMPLES = 12  # down each side


def appearance(image: NDArray[np.uint8], landmarks: Array) -> Array:
    """(parts, 3) log colours relative to the scene's mean, so that exposure cancels. NaN for a part out of view."""
    colours = np.empty((len(_PARTS), 3))
    _sample_colours(image, landmarks, colours)
    return colours


def blended_appearance(known: Array, seen: Array, seconds: float) -> Array:
    """A running mean of someone's colours, this long after it was last updated."""
    blend = seen + (known - seen) * math.exp(-seconds / _TIME_CONSTANT)
    return np.where(np.isnan(blend), np.fmax(seen, known), blend)


def appearance_distance(one: Array, other: Array, strict: bool = False) -> float:
    """The median colour difference over the parts, or 0 if no part is visible in both.

    The median ignores something held in front of the chest. A match of both shirt and trousers overrides it, since the
    narrow parts take in background when a person turns. If `strict`, hair and clothes must all match, and be visible.
    """
    # Shade changes brightness more than it does hue.
    parts = [0.6 * abs(sum(part)) / 3 + 1.3 * (max(part) - min(part)) for part in (one - other).tolist()]
    if strict:
        return max(filter(math.isfinite, (parts[_HEAD], parts[_CHEST], parts[_THIGHS])), default=math.inf)
    seen = sorted(filter(math.isfinite, parts))
    median = seen[len(seen) // 2] if seen else 0.0
    clothes = (parts[_CHEST], parts[_THIGHS])
    return min(median, max(clothes)) if all(map(math.isfinite, clothes)) else median


@kernel
def _sample_colours(image: NDArray[np.uint8], landmarks: Array, colours: Array) -> None:
    height, width, _ = image.shape
    for channel in range(3):
        scene = 0.0
        for cell in range(256):
            scene += image[(2 * (cell // 16) + 1) * height // 32, (2 * (cell % 16) + 1) * width // 32, channel] / 256
        for part in range(len(_CORNERS)):
            total = 0.0
            count = 0
            for sample in range(2 * _SAMPLES):
                along = _SPANS[part, 0] + (_SPANS[part, 1] - _SPANS[part, 0]) * (sample // 2) / (_SAMPLES - 1)
                across = _SPANS[part, 2] if sample % 2 else 1 - _SPANS[part, 2]
                x = 0.0
                y = 0.0
                sharpness = 0.0
                for corner in range(4):
                    weight = (along if corner // 2 else 1 - along) * (across if corner % 2 else 1 - across)
                    point = landmarks[_CORNERS[part, corner]]
                    x += weight * point[PIXELS]
                    y += weight * point[PIXELS + 1]
                    sharpness += weight * point[SHARPNESS]
                if 0 <= x < width and 0 <= y < height and sharpness > 0.3:
                    total = total + image[int(y), int(x), channel]
                    count = count + 1
            # The offset keeps noise in dark clothes from counting as a large ratio.
            colours[part, channel] = math.log(total / count / (scene + 5) + 0.25) if count >= _SAMPLES else math.nan
