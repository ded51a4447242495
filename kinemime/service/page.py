"""The page that `live` and `serve` share, as one document: its markup, styles and modules are the files in assets/."""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal
from xml.etree.ElementTree import parse

from kinemime.motion.channels import PARTS
from kinemime.pipeline.rendering.lanes import LANES, css_colour
from kinemime.pipeline.reports.pages.markup import page, tag
from kinemime.primitives.cue import PAIRS
from kinemime.primitives.innate.registry import INNATE, whole_body_primitives

_ASSETS = Path(__file__).parent / "assets"
_TASKS = {"live": ("imitate",), "serve": ("imitate", "convert", "score")}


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
        "colours": {name: css_colour(primitive.colour) for name, primitive in INNATE.items()},
        "innate": {
            name: {
                "editable": primitive.editable,
                "is_periodic": primitive.is_periodic,
                "is_whole_body": primitive in whole_body_primitives(),
            }
            for name, primitive in INNATE.items()
        },
        "pairs": PAIRS,
        "parts": [(part, part.replace("_", " ").capitalize(), part in LANES) for part in (*LANES, *others)],
        "ready_made": list(ready_made_cues().items()),
    }


def ready_made_cues() -> dict[str, dict[str, Any]]:
    """What the score editor offers besides a library's gestures, as JSON cues by their labels."""
    return {
        label: {"start": 0, "end": seconds, "part": part, "primitive": name, "parameters": parameters}
        for name, primitive in INNATE.items()
        for label, (seconds, part, parameters) in primitive.presets.items()
    }
