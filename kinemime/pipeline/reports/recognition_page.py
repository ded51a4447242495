"""The page of a recognition: which gesture was recognized when, over the paths of the hands."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.motion.body import SIDES, Motion
from kinemime.pipeline.rendering.animated_mesh import animate_performer
from kinemime.pipeline.rendering.lanes import LEARNED_COLOURS, css_colour
from kinemime.pipeline.reports.animation import SCRIPT, STYLE, animation, animation_times
from kinemime.pipeline.reports.charts import Span, TimeAxis
from kinemime.pipeline.reports.comparison import wrist_in_torso
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, tag
from kinemime.primitives.recognition.offline_recognizer import Recognition

_DIRECTIONS = {"forward": "#1b2333", "outward": "#12a37f", "up": "#2f6fed"}
_UNKNOWN = "#aab3c2"


class RecognitionPage:
    """A card for each input. An input that is alone is animated too."""

    def __init__(self) -> None:
        self._cards: list[Element] = []
        self._colours: dict[str, str] = {}
        self._last: tuple[str, Motion, TimeAxis] | None = None

    def add(self, name: str, motion: Motion, recognition: Recognition) -> None:
        axis = TimeAxis(float(motion.time[0]), float(motion.time[-1]))
        spans = [
            Span(part.start, part.end, self._colour(part.label), _caption(part.label, part.confidence))
            for part in recognition.segments
        ]
        rows = [("Named", axis.spans(spans, named=True), ""), *_hand_rows(axis, motion, spans)]
        hint = _caption(recognition.label, recognition.confidence) if recognition.label else None
        self._cards.append(card(name, axis.rows(rows), legend(_DIRECTIONS), hint=hint))
        self._last = Path(name).name, motion, axis

    def save(self, path: Path) -> None:
        title = "Recognition"
        moving = []
        if self._last and len(self._cards) == 1:
            title, motion, axis = self._last
            moving = animation(axis, [("Performer", animate_performer(motion, animation_times(axis)))])
        save_page(path, page(title, [masthead(title), *moving, *self._cards], [STYLE, SCRIPT] if moving else [STYLE]))

    def _colour(self, label: str | None) -> str:
        unused = css_colour(LEARNED_COLOURS[len(self._colours) % len(LEARNED_COLOURS)])
        return _UNKNOWN if label is None else self._colours.setdefault(label, unused)


def _caption(label: str | None, confidence: float | None) -> str:
    if label is None:
        return "unknown"
    return f"{label} {confidence:.0%}" if confidence else label


def _hand_rows(axis: TimeAxis, motion: Motion, spans: list[Span]) -> Iterator[tuple[str, Element, str]]:
    for side, sign in zip(SIDES, (1, -1), strict=True):
        path = wrist_in_torso(motion, side) * (1, sign, 1)
        if np.isfinite(path).any():
            lines = axis.lines(motion.time, dict(zip(_DIRECTIONS.values(), path.T, strict=True)))
            yield (
                f"{side.capitalize()} hand",
                tag("div.tinted", axis.spans(spans), lines),
                "from its shoulder, ± an arm's length",
            )
