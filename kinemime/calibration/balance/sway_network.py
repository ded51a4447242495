"""The convolutional network that gives a first estimate of the parameters from the frequency responses."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.balance.frequency_response import BAND_EDGES, Response
from kinemime.calibration.balance.pendulum import PRIOR_MEAN, PRIOR_STD, TRAINING_HIGH, TRAINING_LOW
from kinemime.calibration.body_model import DEFAULT_HEIGHT
from kinemime.common.geometry import Array

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

SHIPPED_NETWORK = Path(__file__).with_name("sway.onnx")
BAND_CENTRES = (BAND_EDGES[:-1] + BAND_EDGES[1:]) / 2
INPUT_SHAPE = (6, 3, len(BAND_CENTRES))  # channels, rows, columns


def network_input(responses: Sequence[Response], height: float) -> NDArray[np.float32]:
    """An image of `INPUT_SHAPE`, with a column for each band and a row for the slowest, middle and fastest tilt.

    Its channels are the log gain, the phase's cosine and sine, the log relative error, the tilt's speed and the height.
    """
    ordered = sorted(responses, key=lambda each: each.speed)
    image = np.empty(INPUT_SHAPE, np.float32)
    for row, response in enumerate((ordered[0], ordered[len(ordered) // 2], ordered[-1])):
        sway = np.interp(BAND_CENTRES, response.frequency, response.sway)
        error = np.interp(BAND_CENTRES, response.frequency, response.error)
        error[(BAND_EDGES[1:] < response.frequency[0]) | (BAND_EDGES[:-1] > response.frequency[-1])] = 10.0
        modulus = np.abs(sway) + 1e-3
        image[:4, row] = np.log(modulus), sway.real / modulus, sway.imag / modulus, np.log(error / modulus + 0.01) / 2
        image[4, row] = np.log(response.speed / 0.015)
    image[5] = 5 * (height - DEFAULT_HEIGHT)
    return image


def predict_parameters(session: "InferenceSession", responses: Sequence[Response], height: float) -> Array:
    """The parameters in the order of `PARAMETERS`, for a person of this height in metres."""
    scores = session.run(None, {"picture": network_input(responses, height)[None]})[0][0]
    return np.clip(PRIOR_MEAN + PRIOR_STD * scores, TRAINING_LOW, TRAINING_HIGH)
