"""The page that `live` and `serve` share, as one document: its markup, styles and modules are the files in assets/."""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal
from xml.etree.ElementTree import parse

from kinemime.motion.channels import PARTS
from kinemime.pipeline.rendering.lanes import INNATE_COLOURS, LANES, css_colour
from kinemime.pipeline.reports.pages.markup import page, tag
from kinemime.primitives.cue import PAIRS
from kinemime.primitives.innate.gait import GAIT_PART

_ASSETS = Path(__file__).parent / "assets"
_TASKS = {"live": ("imitate",), "serve": ("imitate", "convert", "score")}

# What the score editor offers besides a library's gestures: the seconds, part, primitive and parameters of each.
# For "arms", the user chooses either arm or both.
READY_MADE: dict[str, tuple[float, str, str, dict[str, Any]]] = {
    "reach ahead": (1, "arms", "reach", {"to": [1.57, 0, 0, 0]}),
    "reach out": (1, "arms", "reach", {"to": [0, 0, 0, 0]}),
    "reach up": (1, "arms", "reach", {"to": [0, 1.4, 0, 0]}),
    "rest": (1, "arms", "posture", {}),
    "swing": (2, "arms", "oscillation", {"frequency": 1.5, "amplitude": [0, 0, 0, 0.5], "center": [0.3, -0.2, 0, 1.5]}),
    "nod the head": (2, "head", "oscillation", {"frequency": 1.5, "amplitude": [0, 0.25, 0], "center": [0, 0, 0]}),
    "lean forward": (1, "trunk", "posture", {"pose": [0, 0.6, 0]}),
    "stand upright": (1, "trunk", "posture", {}),
    "walk": (4, GAIT_PART, "gait", {"speed": 0.4}),
}


@cache
def page_document(mode: Literal["live", "serve"]) -> bytes:
    tasks = _TASKS[mode]
    start = _ASSETS / f"{mode}.js"
    frame, *mains = (parse(_ASSETS / f"{name}.html").getroot() for name in ("frame", *tasks))
    styles = [_ASSETS / f"{name}.css" for name in ("frame", *tasks)]
    facts = tag("div", id="facts", hidden="", data_json=json.dumps(_facts()))
    return page("Imitate", [*frame, *mains, facts], [*styles, *sorted(_ASSETS.glob("*.js")), start])


def _facts() -> dict[str, Any]:
    others = [part for part in PARTS if part not in LANES]
    return {
        "colours": {name: css_colour(colour) for name, colour in INNATE_COLOURS.items()},
        "pairs": PAIRS,
        "parts": [(part, part.replace("_", " ").capitalize(), part in LANES) for part in (*LANES, *others)],
        "ready_made": [
            (name, {"start": 0, "end": seconds, "part": part, "primitive": primitive, "parameters": parameters})
            for name, (seconds, part, primitive, parameters) in READY_MADE.items()
        ],
    }
