"""Facts and arrays in one run of bytes, for a page to read from a socket or from its own text. See assets/packet.js."""

import base64
import gzip
import json
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.pipeline.reports.pages.markup import tag


def pack(facts: Any) -> bytes:
    """The JSON's length, the JSON, then the arrays that it held; each is padded to four bytes."""
    arrays = bytearray()

    def set_aside(array: np.ndarray) -> dict[str, Any]:
        place = {"$array": array.dtype.name, "at": len(arrays), "length": array.size}
        arrays.extend(array.tobytes() + bytes(-array.nbytes % 4))
        return place

    text = json.dumps(facts, default=set_aside, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    return len(text).to_bytes(4, "little") + text + arrays


def embedded(facts: Any) -> Element:
    text = base64.b64encode(gzip.compress(pack(facts), 4, mtime=0)).decode()
    return tag("script", text, type="application/octet-stream", id="packet")
