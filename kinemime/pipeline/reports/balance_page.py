"""The page of the balance trials: a table of verdicts, and a plot for each."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.pipeline.reports.balance_bench import Outcome
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, table, tag

_COLOURS = ("#2f6fed", "#e8505b", "#12a37f", "#8a93a5")
_WIDTH = 900
_HEIGHT = 170
_MARGIN = 190


def write_balance_page(path: Path, robot_name: str, outcomes: Sequence[Outcome]) -> None:
    title = f"Balance of {robot_name}"
    rows = [(each.trial, "yes" if each.met else "no", each.measured) for each in outcomes]
    cards = [
        card(each.trial, *_plot(each), hint=f"Target: {each.target}") for each in outcomes if each.curves or each.bars
    ]
    verdicts = card("Trials", table(("Trial", "Met", "Measured"), rows))
    save_page(path, page(title, [masthead(title), verdicts, *cards]))


def _plot(outcome: Outcome) -> list[Element]:
    if outcome.bars:
        return [_bars(outcome.bars, outcome.axes[0])]
    x, y = (np.concatenate(axis) for axis in zip(*outcome.curves.values(), strict=True))
    left = _MARGIN / 3
    colours = dict(zip(outcome.curves, _COLOURS, strict=False))
    marks = [tag("path", d=f"M{left},20V{_HEIGHT}H{_WIDTH}", fill="none", stroke=_COLOURS[-1])]
    for name, (curve_x, curve_y) in outcome.curves.items():
        across = np.interp(curve_x, (x.min(), x.max()), (left, _WIDTH))
        down = np.interp(curve_y, (y.min(), y.max()), (_HEIGHT, 20))
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across, down, strict=True))
        marks.append(tag("polyline", points=points, fill="none", stroke=colours[name], stroke_width=1.5))
    marks += [
        _text(left, 12, outcome.axes[1], "start"),
        _text(left - 6, 28, f"{y.max():.2f}", "end"),
        _text(left - 6, _HEIGHT, f"{y.min():.2f}", "end"),
        _text(left, _HEIGHT + 16, f"{x.min():.3g}", "start"),
        _text(_WIDTH, _HEIGHT + 16, f"{x.max():.3g} {outcome.axes[0]}", "end"),
    ]
    return [_svg(_HEIGHT + 22, marks), legend(colours)]


def _bars(values: dict[str, float], unit: str) -> Element:
    marks = []
    scale = (_WIDTH - _MARGIN - 80) / (max(values.values()) or 1)
    for row, (name, value) in enumerate(values.items()):
        bar = tag("rect", x=_MARGIN, y=22 * row, width=f"{value * scale:.1f}", height=16, fill=_COLOURS[row % 4])
        figure = _text(_MARGIN + value * scale + 6, 22 * row + 13, f"{value:.0f} {unit}", "start")
        marks += [_text(_MARGIN - 8, 22 * row + 13, name, "end"), bar, figure]
    return _svg(22 * len(values), marks)


def _text(x: float, y: float, text: str, anchor: str) -> Element:
    return tag("text", text, x=f"{x:.1f}", y=y, text_anchor=anchor, font_size=13, fill="currentColor")


def _svg(height: int, marks: list[Element]) -> Element:
    return tag("svg", *marks, viewBox=f"0 0 {_WIDTH} {height}", role="img", width="100%")
