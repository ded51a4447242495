"""The strip under a video: each body part's running primitive, and the score as a timeline with a playhead."""

import math

import cv2
import numpy as np

from kinemime.pipeline.rendering.lanes import caption, lane_cues, primitive_colour
from kinemime.pipeline.rendering.mesh import Colour
from kinemime.pipeline.rendering.shading import Image
from kinemime.primitives.cue import Cue
from kinemime.primitives.score.score import Score

INK = (27, 35, 51)
_GREY = (93, 104, 124)
_LANE_BACKGROUND = (238, 241, 246)
WHITE = (255, 255, 255)
_PAGE_SECONDS = 20.0  # the most that the timeline shows at once
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_text(
    image: Image, text: str, left: float, middle: float, height: float, colour: Colour, max_width: float
) -> None:
    """Draws text with capitals `height` pixels high, cut short to fit in `max_width` pixels."""
    scale = _font_scale(height)
    text = text[:80]
    while len(text) > 4 and text_width(text, height) > max_width:
        text = text[:-4] + "..."
    cv2.putText(image, text, (round(left), round(middle + height / 2)), _FONT, scale, colour, 1, cv2.LINE_AA)


def text_width(text: str, height: float) -> int:
    return cv2.getTextSize(text, _FONT, _font_scale(height), 1)[0][0]


def _font_scale(height: float) -> float:
    return height / 21


def label(image: Image, text: str, zoom: float) -> None:
    """Draws a name in the image's top left corner."""
    max_width = image.shape[1] - 80 * zoom
    left = round(32 * zoom)
    middle = round(32 * zoom)
    width = min(text_width(text, 14 * zoom), max_width)
    cv2.line(image, (left, middle), (round(left + width), middle), WHITE, round(32 * zoom), cv2.LINE_AA)
    draw_text(image, text, left, middle, 14 * zoom, INK, max_width)


class CaptionStrip:
    """`lanes` gives each body part's name. `width` is in pixels, and `zoom` is that over 1280."""

    def __init__(self, score: Score, lanes: dict[str, str], width: int, zoom: float) -> None:
        self._score = score
        self._names = list(lanes.values())
        self._zoom = zoom
        self._cues = [lane_cues(score.cues, part) for part in lanes]
        pitch = zoom * (28 if len(lanes) <= 4 else 22)
        self._middles = [12 * zoom + pitch * (row + 0.5) for row in range(len(lanes))]
        self.height = 2 * round((24 * zoom + pitch * len(lanes)) / 2)
        self._width = width
        self._left = round(390 * zoom)
        self._right = round(width - 24 * zoom)
        self._pages = max(math.ceil(score.duration / _PAGE_SECONDS), 1)
        self._seconds = max(score.duration, 1e-3) / self._pages
        self._page = -1

    def draw(self, time: float) -> Image:
        """The strip at a time of the score, in seconds."""
        page = min(max(int((time - self._score.start) / self._seconds), 0), self._pages - 1)
        if page != self._page:
            self._draw_page(page)
        image = self._future.copy()
        zoom = self._zoom
        now = self._column(time)
        image[:, :now] = self._past[:, :now]
        image[round(8 * zoom) : -round(8 * zoom), now - 1 : now + 1] = INK
        for cues, middle in zip(self._shown, self._middles, strict=True):
            if cue := next((cue for cue in reversed(cues) if cue.start <= time <= cue.end + 1e-3), None):
                dot = round(146 * zoom), round(middle)
                cv2.circle(image, dot, round(6 * zoom), primitive_colour(cue.primitive), -1, cv2.LINE_AA)
                draw_text(image, caption(cue), 162 * zoom, middle, 14 * zoom, INK, 220 * zoom)
        return image

    def _column(self, time: float) -> int:
        fraction = (time - self._score.start) / self._seconds - self._page
        return round(self._left + (self._right - self._left) * min(max(fraction, 0), 1))

    def _draw_page(self, page: int) -> None:
        self._page = page
        start = self._score.start + page * self._seconds
        self._shown = [[c for c in cues if c.end >= start and c.start <= start + self._seconds] for cues in self._cues]
        self._past = np.full((self.height, self._width, 3), 255, np.uint8)
        for name, cues, middle in zip(self._names, self._shown, self._middles, strict=True):
            draw_text(self._past, name, 24 * self._zoom, middle, 14 * self._zoom, _GREY, 110 * self._zoom)
            self._draw_lane(self._past[round(middle - 8 * self._zoom) : round(middle + 8 * self._zoom)], cues)
        self._future = 255 - (255 - self._past) // 3

    def _draw_lane(self, lane: Image, cues: list[Cue]) -> None:
        lane[:, self._left : self._right] = _LANE_BACKGROUND
        for cue in cues:
            start = self._column(cue.start)
            end = self._column(cue.end)
            lane[:, start:end] = primitive_colour(cue.primitive)
            lane[:, start - round(2 * self._zoom) : start] = WHITE
