"""Maps HDR video (ITU-R BT.2100) to the ordinary images that the networks were trained on.

Read as ordinary video, HDR is grey and flat. Each channel is mapped alone, so that tables can do the work.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array

# Code points of ITU-T H.273, which FFmpeg uses.
_PQ = 16
_HLG = 18
_BT709_PRIMARIES = 1

_REFERENCE_WHITE = 203.0  # cd/m², as in ITU-R BT.2408
_HEADROOM = 8.0  # times the reference white, where 16 bits of linear light end
_KNEE = 0.5  # of the reference white; brighter light is compressed
_DISPLAY_GAMMA = 2.4
_HLG_GAMMA = 1.2
_BGR_LUMINANCE = np.array([0.0593, 0.678, 0.2627])
_ROWS_AT_ONCE = 32  # these stay in the processor's cache, which makes it three times as fast
_BGR_2020_TO_709 = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])


def tone_mapped(image_bgr: NDArray[np.uint8], transfer: int, primaries: int) -> NDArray[np.uint8]:
    """The image in BT.709. One that is not HDR is returned as it is."""
    if transfer not in (_PQ, _HLG):
        return image_bgr
    colour_matrix = _colour_matrix(transfer, primaries)
    mapped = np.empty(image_bgr.shape, np.uint8)
    for top in range(0, len(mapped), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        linear: NDArray = cv2.transform(cv2.LUT(image_bgr[rows], _to_linear(transfer)), colour_matrix)
        _to_display().take(linear, out=mapped[rows], mode="clip")
    return mapped


def _colour_matrix(transfer: int, primaries: int) -> Array:
    """From the linear light of each channel to BT.709's."""
    matrix = np.eye(3) if primaries == _BT709_PRIMARIES else _BGR_2020_TO_709
    if transfer == _PQ:
        return matrix
    # HLG's gamma is meant for the luminance. On each channel it also adds saturation, which this takes away again.
    return matrix @ (_BGR_LUMINANCE + (np.eye(3) - _BGR_LUMINANCE) / _HLG_GAMMA)


@cache
def _to_linear(transfer: int) -> NDArray[np.uint16]:
    signal = np.linspace(0, 1, 256)
    light = (_pq_light if transfer == _PQ else _hlg_light)(signal) / (_REFERENCE_WHITE * _HEADROOM)
    return np.rint(65535 * light.clip(0, 1)).astype(np.uint16)


@cache
def _to_display() -> NDArray[np.uint8]:
    light = np.linspace(0, _HEADROOM, 65536)
    excess = (light - _KNEE).clip(0)
    compressed = np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
    return np.rint(255 * compressed ** (1 / _DISPLAY_GAMMA)).astype(np.uint8)


def _pq_light(signal: Array) -> Array:
    """In cd/m²."""
    power = signal ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_light(signal: Array) -> Array:
    """In cd/m², on the reference display of 1000."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**_HLG_GAMMA
