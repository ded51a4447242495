"""An adaptive low-pass filter for the bones' directions: strong at rest, and with little lag in movement."""

import numpy as np

from kinemime.common.geometry import Array, add, dot, put_vector_at, scaled, subtract, unit, vector_at
from kinemime.common.jit import kernel
from kinemime.pipeline.tracking.cleaning.bones import BONES, ENDS, SHORT_ENDS
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.networks.landmarks import HIP, SHARPNESS, SHOULDER

# Each direction has a fast and a slow mean. It follows the slow one until they differ by more than the jitter.
# In movement the fast one is ahead of the slow one, and a share of that lead makes up for its own lag.
# For the trunk's three lines, upper arms, thighs, forearms, shins, the head, the hands, the palms' lines and the soles:
_FAST, _SLOW, _JITTER, _LEAD = np.repeat(
    [
        (0.05, 0.026, 0.02, 0.026, 0.02, 0.04, 0.08, 0.12, 0.06),  # seconds
        (0.30, 0.110, 0.20, 0.110, 0.20, 0.25, 0.30, 0.40, 0.30),  # seconds
        (0.05, 0.070, 0.06, 0.070, 0.06, 0.08, 0.30, 0.50, 0.30),  # radians
        (0.00, 0.400, 0.00, 0.400, 0.00, 0.00, 0.00, 0.00, 0.00),
    ],
    (3, 2, 2, 2, 2, 2, 2, 2, 2),
    axis=1,
)
_ENDS = np.array([(HIP[0], SHOULDER[1]), *ENDS[1:], *SHORT_ENDS[:, 1:3]])


def filter_jitter(time: Array, directions: Array, landmarks: Array, smoother: Smoother) -> Array:
    """Filters (frames, bones, 3) unit vectors. A frame has less weight where the bone's landmarks are blurred."""
    weights = np.ascontiguousarray(landmarks[:, _ENDS, SHARPNESS].prod(axis=2) ** 2 + 0.01)
    fast = smoother.mean("fast", time, directions, weights, _FAST)
    _blend(fast, smoother.mean("slow", time, directions, weights, _SLOW))
    return fast


@kernel
def _blend(fast: Array, slow: Array) -> None:
    for frame in range(len(fast)):
        for bone in range(BONES):
            resting = vector_at(slow[frame, bone], 0)
            difference = subtract(vector_at(fast[frame, bone], 0), resting)
            moving = dot(difference, difference) / (dot(difference, difference) + _JITTER[bone] ** 2)
            put_vector_at(fast[frame, bone], 0, unit(add(resting, scaled(difference, moving * (1 + _LEAD[bone])))))
