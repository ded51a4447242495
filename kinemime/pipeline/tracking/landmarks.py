"""What the body network says of one picture, before any cleaning."""

from dataclasses import dataclass

import numpy as np

from kinemime.motion.geometry import Array

# MediaPipe's numbering. A pair is (left, right), as the performer has them.
COUNT = 33
NOSE = 0
EYE, EAR, MOUTH = (2, 5), (7, 8), (9, 10)
SHOULDER, ELBOW, WRIST, PINKY, INDEX, THUMB, HIP, KNEE, ANKLE, HEEL, TOE = ((n, n + 1) for n in range(11, COUNT, 2))
OTHER_SIDE = np.array([0, 4, 5, 6, 1, 2, 3, *(n + 1 if n % 2 else n - 1 for n in range(7, COUNT))])


@dataclass(frozen=True, eq=False)
class Landmarks:
    pixels: Array  # (33, 3): x to the right, y down, and depth from the hips on the same scale
    metres: Array  # (33, 3) from the hips, along the same axes
    visibility: Array  # (33,) the chance that a point is in the picture and not hidden
