"""XML for the engines' model files."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np


def element(parent: Element, tag: str, /, **attributes: Any) -> Element:
    """A child whose attributes may be text, numbers or sequences of numbers."""
    return SubElement(parent, tag, {name: _text(value) for name, value in attributes.items()})


def _text(value: Any) -> str:
    return value if isinstance(value, str) else " ".join(map(repr, np.ravel(value).tolist()))
