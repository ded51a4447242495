"""Takes the jitter out of the bones' directions, with little lag."""

import numpy as np

from kinemime.common.geometry import Array, add, dot, put_vector_at, scaled, subtract, unit, vector_at
from kinemime.common.jit import kernel
from kinemime.pipeline.tracking.cleaning.bones import BONES, ENDS, SHORT_ENDS
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.networks.landmarks import HIP, SHARPNESS, SHOULDER

# Each direction has a quick mean and a slow one. It follows the slow one until they part by more than jitter would.
# For the trunk's three lines, the limbs, the head, the hands, the palms' lines and the soles:
_QUICK, _SLOW, _JITTER = np.repeat(
    [
        (0.04, 0.02, 0.04, 0.08, 0.12, 0.06),  # seconds
        (0.25, 0.20, 0.25, 0.30, 0.40, 0.30),  # seconds
        (0.05, 0.06, 0.08, 0.30, 0.50, 0.30),  # radians
    ],
    (3, 8, 2, 2, 2, 2),
    axis=1,
)
_ENDS = np.array([(HIP[0], SHOULDER[1]), *ENDS[1:], *SHORT_ENDS[:, 1:3]])


def filter_jitter(time: Array, directions: Array, landmarks: Array, smoother: Smoother) -> Array:
    """(frames, bones, 3) unit vectors, from noisy ones. A bone counts for less where its ends are blurred."""
    weights = np.ascontiguousarray(landmarks[:, _ENDS, SHARPNESS].prod(axis=2) ** 2 + 0.01)
    quick = smoother.mean("quick", time, directions, weights, _QUICK)
    _blend(quick, smoother.mean("slow", time, directions, weights, _SLOW))
    return quick


@kernel
def _blend(quick: Array, slow: Array) -> None:
    for frame in range(len(quick)):
        for bone in range(BONES):
            calm = vector_at(slow[frame, bone], 0)
            apart = subtract(vector_at(quick[frame, bone], 0), calm)
            moving = dot(apart, apart) / (dot(apart, apart) + _JITTER[bone] ** 2)
            put_vector_at(quick[frame, bone], 0, unit(add(calm, scaled(apart, moving))))
