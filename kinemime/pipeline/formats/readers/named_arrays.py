"""Finds an array under any of the names that tools give it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.size_limits import check_frame_count

AMASS_RATES = ("mocap_framerate", "mocap_frame_rate")
_RATES = (*AMASS_RATES, "fps", "frame_rate", "framerate")
_MAX_NAMES = 10_000
_BYTES_A_NUMBER = 48  # at most, which is while rotations are converted to quaternions


def first_array(arrays: Mapping[str, Any], keys: Iterable[str]) -> Array | None:
    """The first of these that is there, as floats."""
    value = next((found for key in keys if key in arrays and (found := arrays[key]) is not None), None)
    if value is None:
        return None
    frames = max(value.shape, default=1) if isinstance(value, np.ndarray) else 1
    check_frame_count(frames, _BYTES_A_NUMBER * _number_count(value) / max(frames, 1))
    return np.asarray(value).astype(np.float64, casting="same_kind")


def _number_count(value: Any) -> int:
    """Of an array or of nested lists, before NumPy makes them one array of the widest type among them."""
    if isinstance(value, list):
        return sum(map(_number_count, value))
    if not isinstance(value, int | float) and np.asarray(value).dtype.kind not in "biuf":
        raise ValueError("not all of their values are real numbers")
    return value.size if isinstance(value, np.ndarray) else 1


def names_in(value: Any) -> list[str]:
    """From a list or an array, of text or of bytes."""
    return [name.decode() if isinstance(name, bytes) else str(name) for name in value[:_MAX_NAMES]]


def stated_rate(arrays: Mapping[str, Any], given: float | None, usual: float = 30.0) -> tuple[float, list[str]]:
    """Frames a second, and a note if that is a guess."""
    if given:
        return given, []
    if (stated := first_array(arrays, _RATES)) is None:
        return usual, [f"It states no rate: took {usual:g} frames a second (`fps=` changes it)."]
    if not 0.01 < (rate := float(stated.flat[0])) < 1e5:
        raise BadFileError(f"Its rate is {rate:g} frames a second. Give the true one with `fps=`.")
    return rate, []
