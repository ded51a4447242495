"""Packs JSON and arrays into one binary message, which assets/packet.js reads from a socket or from its page."""

import base64
import gzip
import json
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.pipeline.reports.pages.markup import tag


def pack(content: Any) -> bytes:
    """The JSON's length, the JSON, then the arrays that it held; each is padded to four bytes."""
    arrays = bytearray()

    def set_aside(array: np.ndarray) -> dict[str, Any]:
        reference = {"$array": array.dtype.name, "at": len(arrays), "length": array.size}
        arrays.extend(array.tobytes() + bytes(-array.nbytes % 4))
        return reference

    text = json.dumps(content, default=set_aside, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    return len(text).to_bytes(4, "little") + text + arrays


def embedded(content: Any) -> Element:
    """A script element that carries the packet, compressed, inside a page."""
    text = base64.b64encode(gzip.compress(pack(content), 4, mtime=0)).decode()
    return tag("script", text, type="application/octet-stream", id="packet")
