"""The numbers in a URDF's attributes. `owner` is the link or joint that an error names."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array

_LENGTHS = ("xyz", "size", "radius", "length", "scale")
_MAX_METRES = 1e6


class UrdfError(Exception):
    """What is wrong and how to fix it. `read_urdf` adds the file's name."""


def named(owner: Element) -> str:
    return f"the {owner.tag} {owner.get('name')!r}"


def numbers(owner: Element, element: Element | None, attribute: str, default: Sequence[float]) -> Array:
    text = "" if element is None else element.get(attribute, "").strip()
    if element is None or not text:
        return np.array(default, np.float64)
    try:
        values = np.array(text.split(), np.float64)
    except ValueError:
        values = np.array([np.nan])
    if len(values) != len(default) or not np.isfinite(values).all():
        wanted = "a finite number" if len(default) == 1 else f"{len(default)} finite numbers with spaces between"
        raise UrdfError(f'{named(owner)} has <{element.tag} {attribute}="{text[:60]}">. Write {wanted}.')
    if attribute in _LENGTHS and np.abs(values).max() > _MAX_METRES:
        raise UrdfError(f'{named(owner)} has <{element.tag} {attribute}="{text[:60]}">. Write it in metres.')
    return values


def number(owner: Element, element: Element | None, attribute: str, default: float = 0.0) -> float:
    return float(numbers(owner, element, attribute, (default,))[0])


def origin(owner: Element, element: Element | None) -> Array:
    """The (4, 4) pose that the element's <origin> gives."""
    placement = None if element is None else element.find("origin")
    angles = numbers(owner, placement, "rpy", (0, 0, 0))
    cr, cp, cy = np.cos(angles)
    sr, sp, sy = np.sin(angles)
    x, y, z = numbers(owner, placement, "xyz", (0, 0, 0))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
            [-sp, cp * sr, cp * cr, z],
            [0, 0, 0, 1],
        ]
    )
