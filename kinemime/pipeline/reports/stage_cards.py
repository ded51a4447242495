"""The part of a take's report that shows how it was transcribed, a stage to a card."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.lanes import LEARNED_COLOURS, caption, css_colour, primitive_colour
from kinemime.pipeline.reports.charts import Span, TimeAxis, line
from kinemime.pipeline.reports.pages.markup import card, legend, tag
from kinemime.pipeline.reports.verdict import display_name, format_interval
from kinemime.primitives.codebook.innate_codebook import Encoding
from kinemime.primitives.recognition.move_names import STILL
from kinemime.primitives.score.move import Move
from kinemime.primitives.transcription.stages import Codeword, Stages

Clock = Callable[[Array], Array]  # from the take's times to the page's

_SHAPE_COLOURS = {"hold": "#48bb96", "line": "#4285f4", "arc": "#9c60e6", "circle": "#e8589c", "oscillation": "#f59628"}
_SIGNAL_COLOURS = ("#1b2333", "#12a37f", "#2f6fed", "#aab3c2", "#9bdcc8", "#a9c3f7", "#ee6a55")
_STILL_COLOUR = "#7b8699"
_CODEWORD_COLOUR = "#f59628"
_SPEED_PARTS = ("arm", "leg", "trunk", "head")


def move_spans(moves: Sequence[Move]) -> list[Span]:
    """A move that returns has the same colour. A made-up name is shown as its number, which fits a short bar."""
    names = dict.fromkeys(move.name for move in moves if move.name != STILL)
    colours = {name: css_colour(LEARNED_COLOURS[index % len(LEARNED_COLOURS)]) for index, name in enumerate(names)}
    return [
        Span(
            move.start,
            move.end,
            colours.get(move.name, _STILL_COLOUR),
            move.name.removeprefix("move_") + ", mirrored" * move.mirrored,
        )
        for move in moves
    ]


def stage_cards(axis: TimeAxis, stages: Stages, clock: Clock) -> list[Element]:
    time = clock(stages.time)
    part = display_name(stages.part)

    def bars(spans: Iterable[Span], named: bool = False) -> Element:
        own = list(spans)
        times = clock(np.reshape([span[:2] for span in own], (-1, 2))).tolist()
        timed = (span._replace(start=start, end=end) for (start, end), span in zip(times, own, strict=True))
        return axis.spans(timed, named=named)

    speeds = {name: speed for name, speed in stages.speeds.items() if name.endswith(_SPEED_PARTS)}
    top = max(float(np.percentile(speed, 99)) for speed in (*speeds.values(), stages.speeds[stages.part])) + 1e-6
    attention = [
        (display_name(name), axis.area(time, speed, top), f"{speed.mean():.1f} rad/s mean")
        for name, speed in speeds.items()
    ]
    centred = stages.signal - (stages.signal.max(axis=0) + stages.signal.min(axis=0)) / 2
    curves = dict(zip(_SIGNAL_COLOURS, centred.T / max(np.abs(centred).max(), 0.1), strict=False))
    attention.append((f"{part}'s signal", axis.lines(time, curves), f"{centred.shape[1]} numbers a frame"))
    codewords = [
        (f"Windows of {length:g} s", bars(_codeword_spans(words)), f"{len(words):,} in all")
        for length, words in stages.codewords.items()
    ]
    cues = [Span(cue.start, cue.end, css_colour(primitive_colour(cue.primitive)), caption(cue)) for cue in stages.cues]
    speed_chart = tag("div.tinted", bars(move_spans(stages.moves)), axis.area(time, stages.speeds[stages.part], top))
    segments = [
        ("Moves", bars(move_spans(stages.moves), named=True), "of the whole body"),
        (f"{part}'s speed", speed_chart, "cut at its minima"),
        (f"{part}'s cues", bars(cues), f"{len(cues):,} in all"),
    ]
    return [
        card(
            "Stage 1: attention",
            axis.rows(attention),
            legend(dict(zip(stages.signal_names, _SIGNAL_COLOURS, strict=False))),
            hint=f"each part is taken by itself; the stages follow the {part.lower()}, which moves most",
        ),
        card(
            "Stage 2: compression",
            *_window_rows(stages, clock),
            hint="the best window of each shape, from its signal to its codeword",
        ),
        card(
            "Stage 3: codewords",
            axis.rows(codewords),
            legend(_SHAPE_COLOURS),
            hint="vector quantization of the windows that slide along each move; paler is less alike",
        ),
        card(
            "Stage 4: segments",
            axis.rows(segments),
            legend({cue.primitive: css_colour(primitive_colour(cue.primitive)) for cue in stages.cues}),
            hint="periodic runs, holds, and reaches between them",
        ),
    ]


def _codeword_spans(words: Sequence[Codeword]) -> Iterator[Span]:
    """Windows overlap, so each is drawn as far as it is the nearest."""
    for before, word, after in zip([None, *words[:-1]], words, [*words[1:], None], strict=True):
        start = (word.start + max(before.end, word.start)) / 2 if before else word.start
        end = (word.end + min(after.start, word.end)) / 2 if after else word.end
        opacity = f"{round(50 + 205 * word.similarity**4):02x}"
        yield Span(start, end, _SHAPE_COLOURS[word.shape] + opacity, _described(word))


def _described(word: Codeword) -> str:
    pace = f" at {word.frequency:.1f} Hz" if word.frequency and word.shape != "hold" else ""
    return f"{word.shape}{pace}, {word.similarity:.0%} alike"


def _window_rows(stages: Stages, clock: Clock) -> Iterator[Element]:
    words = [word for own in stages.codewords.values() for word in own]
    moving = [word for word in words if word.shape != "hold"]
    best = {word.shape: word for word in sorted(moving or words, key=lambda word: word.similarity)}
    for word in sorted(best.values()):
        start, end = clock(np.array(word[:2])).tolist()
        button = tag("button", format_interval(start, end), data_seconds=f"{(start + end) / 2:.3f}")
        yield tag("div.window", tag("div", button), *_figures(stages.window(word.start, word.end), word))


def _figures(window: Encoding, word: Codeword) -> Iterator[Element]:
    steps = np.diff(window.points, axis=0)
    energies = [float(np.square(each).sum()) + 1e-30 for each in (steps, window.wavelet, window.plane)]
    size = max(np.abs(window.plane).max(), 1e-9)
    yield _figure(_curves(window.points - window.points.mean(axis=0)), f"Signal: {window.points.size} numbers")
    kept = f"{window.wavelet.size} numbers, {energies[1] / energies[0]:.0%} kept"
    yield _figure(_curves(window.wavelet, size), f"Wavelet of its steps: {kept}")
    kept = f"{window.plane.size} numbers, {energies[2] / energies[0]:.0%} kept"
    yield _figure(_curves(window.plane, size), f"PCA: {kept}")
    paths = [np.cumsum([(0, 0), *each], axis=0) for each in (window.plane, window.codeword)]
    scale = 44 / max(np.ptp(np.vstack(paths), axis=0).max() / 2, 1e-9)
    middle = (np.vstack(paths).max(axis=0) + np.vstack(paths).min(axis=0)) / 2
    drawn = [
        line(100 + scale * (path - middle)[:, 0], 50 + scale * (path - middle)[:, 1], colour)
        for path, colour in zip(paths, (_SIGNAL_COLOURS[0], _CODEWORD_COLOUR), strict=True)
    ]
    yield _figure(drawn, f"Codeword, in orange: {_described(word)}")


def _curves(table: Array, size: float = 0.0) -> list[Element]:
    heights = 50 - 46 * table / max(np.abs(table).max(), size, 1e-9)
    across = np.linspace(2, 198, len(table))
    return [line(across, column, colour) for column, colour in zip(heights.T, _SIGNAL_COLOURS, strict=False)]


def _figure(marks: Sequence[Element], title: str) -> Element:
    return tag(
        "figure", tag("svg", *marks, viewBox="0 0 200 100", role="img", aria_label=title), tag("figcaption", title)
    )
