"""The signal that a part's windows are classified by: for an arm, its hand and upper arm; else its own channels."""

import numpy as np

from kinemime.common.geometry import Array, Y, add, compose, from_swing, put_vector_at, rotate, scaled
from kinemime.common.jit import kernel


def attended_path(part: str, values: Array) -> Array:
    """(frames, dimensions) for the part's seen (frames, channels), scaled so that a unit is about a radian."""
    if not part.endswith("_arm") or values.shape[1] < 4:
        return values
    path = np.empty((len(values), 6))
    _hand_and_upper_arm(np.ascontiguousarray(values), path)
    return path


@kernel
def _hand_and_upper_arm(arm: Array, path: Array) -> None:
    for frame in range(len(arm)):
        swing = from_swing(arm[frame, 0], arm[frame, 1])
        upper = rotate(swing, Y)
        fore = rotate(compose(swing, from_swing(arm[frame, 2], arm[frame, 3])), Y)
        put_vector_at(path[frame], 0, add(scaled(upper, 0.7), fore))
        put_vector_at(path[frame], 3, scaled(upper, 0.5))
