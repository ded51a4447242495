"""Finds an array under any of the names that tools give it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.size_limits import check_frame_count

AMASS_RATES = ("mocap_framerate", "mocap_frame_rate")
_RATES = (*AMASS_RATES, "fps", "frame_rate", "framerate")
_BYTES_A_NUMBER = 48  # at most, which is while rotations are converted to quaternions


def first_array(arrays: Mapping[str, Any], keys: Iterable[str]) -> Array | None:
    """The first of these that is there, as floats."""
    value = next((found for key in keys if key in arrays and (found := arrays[key]) is not None), None)
    if value is None:
        return None
    if _holds_text(value):  # NumPy would pad every number in a list to the length of the longest text
        raise ValueError("there is text among its numbers")
    array = np.asarray(value)
    frames = max(array.shape, default=1)
    check_frame_count(frames, _BYTES_A_NUMBER * array.size / max(frames, 1))
    return array.astype(np.float64, casting="same_kind")


def _holds_text(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_text, value))
    return isinstance(value, str | bytes) or (isinstance(value, np.ndarray) and value.dtype.kind in "SU")


def stated_rate(arrays: Mapping[str, Any], given: float | None, usual: float = 30.0) -> tuple[float, list[str]]:
    """Frames a second, and a note if that is a guess."""
    if given:
        return given, []
    if (stated := first_array(arrays, _RATES)) is None:
        return usual, [f"It states no rate: took {usual:g} frames a second (`fps=` changes it)."]
    if not 0.01 < (rate := float(stated.flat[0])) < 1e5:
        raise BadFileError(f"Its rate is {rate:g} frames a second. Give the true one with `fps=`.")
    return rate, []
