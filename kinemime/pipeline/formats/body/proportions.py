"""The size of the body in a recording, the unit that it implies, and the limbs that no body could have."""

import numpy as np

from kinemime.common.batch_geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.mannequin import FOREARM, SHIN, SHOULDER_HEIGHT, THIGH, UPPER_ARM
from kinemime.pipeline.formats.body.support import Points

# Each unit in metres, with the sizes of people (1 is average) for which it is plausible.
_UNITS = {
    "metres": (1.0, 0.5, 1.5),
    "centimetres": (0.01, 0.53, 1.5),
    "millimetres": (0.001, 0.5, 1.5),
    "inches": (0.0254, 0.75, 1.3),
    "the CMU database's units": (0.0254 / 0.45, 0.8, 1.2),
}
_LIMBS = ((("hip", "knee", "ankle"), THIGH + SHIN), (("shoulder", "elbow", "wrist"), UPPER_ARM + FOREARM))
# The joints at each segment's ends, and its average length in metres.
_SEGMENTS = {
    "trunk": ("hip", "shoulder", SHOULDER_HEIGHT),
    "upper arm": ("shoulder", "elbow", UPPER_ARM),
    "forearm": ("elbow", "wrist", FOREARM),
    "thigh": ("hip", "knee", THIGH),
    "shin": ("knee", "ankle", SHIN),
}
_MAX_STRETCH = 3.0  # times the length that the rest of the body implies, which leaves room for cartoon characters
_HUMAN_SIZES = (0.2, 2.5)


def finite_median(values: Array) -> float:
    """The median of what is finite, or NaN."""
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else np.nan


def body_size(points: Points) -> float:
    """How many of the file's units make a metre, if this person is of average size. NaN without a whole limb."""
    typical = _typical_size(points)
    sizes = []
    for joints, average in _LIMBS:
        limbs = [[points[name] for joint in joints if (name := f"{side}_{joint}") in points] for side in SIDES]
        lengths = [np.linalg.norm(np.diff(limb, axis=0), axis=2).sum(axis=0) for limb in limbs if len(limb) == 3]
        if (length := finite_median(np.array(lengths))) > 0:
            sizes.append(length / average)
    return next((size for size in sizes if size < 1.6 * typical), typical if sizes else np.nan)


def _typical_size(points: Points) -> float:
    """The size that most segments agree on, which one misplaced joint does not change."""
    sizes = [
        finite_median(np.linalg.norm(points[f"{side}_{start}"] - points[f"{side}_{end}"], axis=1)) / average
        for side in SIDES
        for start, end, average in _SEGMENTS.values()
        if {f"{side}_{start}", f"{side}_{end}"} <= points.keys()
    ]
    return finite_median(np.array([size for size in sizes if size > 0]))


def choose_unit(size: float, given: float | None, declared: float | None) -> tuple[float, str]:
    """The file's unit in metres, and its name. A `declared` unit is accepted only if it gives a human size."""
    unit = given or (declared if declared and 0.3 < declared * size < 1.6 else None)
    for name, (metres, smallest, largest) in _UNITS.items():
        if np.isclose(unit, metres, rtol=1e-3) if unit else smallest < metres * size < largest:
            return metres, name
    return (unit, f"units of {unit:.4g} m") if unit else (1 / size, "an unknown unit (scaled to an average person)")


def hide_impossible_limbs(motion: Motion, body_scale: float) -> list[str]:
    """Marks a joint as unseen, in place, wherever it is too far from the last to be on a body. Returns notes."""
    notes = []
    if not _HUMAN_SIZES[0] < body_scale < _HUMAN_SIZES[1]:
        notes.append(f"No person is {1.75 * body_scale:.3g} m tall, as this one is. Check the unit in `mapping=`.")
    hidden = []
    for side in SIDES:
        for segment, (start, end, average) in _SEGMENTS.items():
            if {f"{side}_{start}", f"{side}_{end}"} <= set(motion.joints):
                first, last = (motion.joints.index(f"{side}_{joint}") for joint in (start, end))
                length = np.linalg.norm(motion.positions[:, first] - motion.positions[:, last], axis=1)
                if (too_long := length > _MAX_STRETCH * average * body_scale).any():
                    hidden.append((too_long, last))
                    notes.append(
                        f"No body has a {side} {segment} of {np.median(length[too_long]):.3g} m, as this one does in "
                        f"{too_long.sum()} of {len(length)} frames. Its {end} is taken as unseen there. "
                        "Check the recording, or the names in `mapping=`."
                    )
    for frames, joint in hidden:
        motion.positions[frames, joint] = np.nan
        motion.confidence[frames, joint] = 0.0
    return notes
