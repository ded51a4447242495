"""How cues are shown everywhere: a timeline lane for each body part, and a colour and a caption for each primitive."""

import zlib
from collections.abc import Iterable

from kinemime.pipeline.rendering.mesh import Colour
from kinemime.primitives.cue import Cue, parts_of
from kinemime.primitives.innate.registry import INNATE
from kinemime.robots.robot import Robot

_UPPER_LANES = {"left_arm": "Left arm", "right_arm": "Right arm", "trunk": "Trunk", "head": "Head"}
_LEG_LANES = {"left_leg": "Left leg", "right_leg": "Right leg"}
LANES = _UPPER_LANES | _LEG_LANES

LEARNED_COLOURS = [
    (156, 96, 230),
    (232, 88, 156),
    (226, 80, 72),
    (24, 170, 200),
    (140, 170, 40),
    (176, 124, 84),
    (96, 104, 214),
    (206, 160, 20),
]


def lanes_of(robot: Robot) -> dict[str, str]:
    """The name of each part's lane."""
    return LANES if robot.anatomy.legs else _UPPER_LANES


def primitive_colour(name: str) -> Colour:
    if name in INNATE:
        return INNATE[name].colour
    return LEARNED_COLOURS[zlib.crc32(name.encode()) % len(LEARNED_COLOURS)]


def css_colour(colour: Colour) -> str:
    return "#" + bytes(colour).hex()


def caption(cue: Cue) -> str:
    return INNATE[cue.primitive].caption(cue) if cue.primitive in INNATE else cue.primitive


def lane_cues(cues: Iterable[Cue], part: str) -> list[Cue]:
    """By layer and then by start, so that one which replaces another is drawn over it."""
    return sorted((cue for cue in cues if part in parts_of(cue.part)), key=lambda cue: (cue.layer, cue.start))
