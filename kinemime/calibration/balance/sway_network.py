"""The network's first answer, from a picture of the responses: a row for each window and a column for each band."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.balance.frequency_response import BANDS, Response
from kinemime.calibration.balance.pendulum import DEFAULT_HEIGHT, HIGH, LOW, MIDDLE, SPREAD
from kinemime.common.geometry import Array

SHIPPED_NETWORK = Path(__file__).with_name("sway.onnx")
COLUMNS = (BANDS[:-1] + BANDS[1:]) / 2
PICTURE = (6, 3, len(COLUMNS))  # channels, rows, columns


def picture(responses: Sequence[Response], height: float) -> NDArray[np.float32]:
    """Modulus, the phase's cosine and sine, their doubt, the tilt's speed and the person's height.

    The rows are the slowest, the middle and the fastest tilt.
    """
    ordered = sorted(responses, key=lambda each: each.speed)
    image = np.empty(PICTURE, np.float32)
    for row, response in enumerate((ordered[0], ordered[len(ordered) // 2], ordered[-1])):
        sway = np.interp(COLUMNS, response.frequency, response.sway)
        error = np.interp(COLUMNS, response.frequency, response.error)
        error[(BANDS[1:] < response.frequency[0]) | (BANDS[:-1] > response.frequency[-1])] = 10.0
        modulus = np.abs(sway) + 1e-3
        image[:4, row] = np.log(modulus), sway.real / modulus, sway.imag / modulus, np.log(error / modulus + 0.01) / 2
        image[4, row] = np.log(response.speed / 0.015)
    image[5] = 5 * (height - DEFAULT_HEIGHT)
    return image


def guess(session: Any, responses: Sequence[Response], height: float) -> Array:
    """`session` is onnxruntime's, on the network."""
    scores = session.run(None, {"picture": picture(responses, height)[None]})[0][0]
    return np.clip(MIDDLE + SPREAD * scores, LOW, HIGH)
