"""Small SVG charts. Those over time share one axis, which assets/report.js makes into the animation's slider."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.pipeline.reports.pages.markup import tag

_COLUMNS = 1000  # across a chart, however long the take
_MAX_POINTS = 3000  # on a path


class Span(NamedTuple):
    start: float
    end: float
    colour: str
    title: str


@dataclass(frozen=True)
class TimeAxis:
    """The span of time, in seconds, that a column of charts shares."""

    start: float
    end: float

    @property
    def duration(self) -> float:
        return max(self.end - self.start, 1e-3)

    def fraction(self, time: float) -> float:
        return min(max((time - self.start) / self.duration, 0.0), 1.0)

    def rows(self, rows: Iterable[tuple[str, Element, str]]) -> Element:
        """Stacks charts over the axis's ticks. Each row is a name, a chart and a remark."""
        lines = [
            tag("div.row", tag("span", name), tag("div.track", chart), tag("span", end)) for name, chart, end in rows
        ]
        return tag("div", *lines, tag("div.row", tag("span"), self._ticks()))

    def spans(self, spans: Iterable[Span], *, named: bool = False) -> Element:
        """A row of coloured bars, with their titles written on them if `named`."""
        bars = []
        last_column = -1
        for span in spans:
            left = self.fraction(span.start)
            right = self.fraction(span.end)
            # Those too thin to see would make a long take's page slow.
            if right - left > 1 / _COLUMNS or int(left * _COLUMNS) != last_column:
                last_column = int(left * _COLUMNS)
                style = f"left:{left:.3%};width:{right - left:.3%};--colour:{span.colour}"
                title = f"{span.title}, {span.start:.2f} to {span.end:.2f} s"
                bars.append(tag("i", span.title if named else None, style=style, title=title))
        return tag("div.spans.named" if named else "div.spans", *bars)

    def flags(self, time: Array, flags: NDArray[np.bool_], colour: str, title: str) -> Element:
        ends = np.append(time[1:], time[-1])
        return self.spans(Span(time[first], ends[last], colour, title) for first, last in runs(flags))

    def area(self, time: Array, values: Array, top: float, limit: float | None = None) -> Element:
        """Values from 0 to `top`, red above any `limit`. Each column shows its greatest, so no peak is lost."""
        x, peaks = self._columns(time, values, np.fmax)
        heights = 100 * np.clip(np.nan_to_num(peaks) / top, 0, 1)
        outline = f"{x[0]:.1f},100 {_points(x, 100 - heights)} {x[-1]:.1f},100"
        if limit is None:
            return _full_width_svg("area", tag("polygon", points=outline))
        above = 100 * (1 - limit / top)
        over = f"{x[0]:.1f},{above:.1f} {_points(x, np.minimum(100 - heights, above))} {x[-1]:.1f},{above:.1f}"
        rule = tag("line.limit", x1=0, x2=_COLUMNS, y1=above, y2=above)
        return _full_width_svg("area", tag("polygon", points=outline), tag("polygon.over", points=over), rule)

    def lines(self, time: Array, curves: dict[str, Array]) -> Element:
        """Curves of values from -1 to 1, keyed by their colours."""
        paths = []
        for colour, values in curves.items():
            x, high = self._columns(time, values, np.fmax)
            _, low = self._columns(time, values, np.fmin)
            paths.append(line(np.repeat(x, 2), 50 - 46 * np.column_stack([high, low]).ravel(), colour))
        return _full_width_svg("lines", *paths)

    def _columns(self, time: Array, values: Array, pick: np.ufunc) -> tuple[Array, Array]:
        x = (time - self.start) / self.duration * _COLUMNS
        firsts = np.flatnonzero(np.diff(np.floor(x), prepend=-np.inf))
        return x[firsts], pick.reduceat(values, firsts)

    def _ticks(self) -> Element:
        power = 10 ** math.floor(math.log10(self.duration / 8))
        step = next(power * factor for factor in (1, 2, 5, 10) if self.duration / (power * factor) <= 8)
        times = np.arange(math.ceil(self.start / step), math.floor(self.end / step) + 1) * step
        return tag(
            "div.ticks", *(tag("span", f"{time:.12g} s", style=f"left:{self.fraction(time):.2%}") for time in times)
        )


def hand_paths(paths: Sequence[tuple[str, Array, str]]) -> Element:
    """The wrists' paths from three sides. Each is a body side, a path from `wrist_in_torso`, and a colour."""
    views = {
        "From the front": ((0, 1, 0), (0, 0, 1), "M-33,0H33M-33,0L-20,92H20L33,0", (0, -36)),
        "From the right": ((1, 0, 0), (0, 0, 1), "M-14,0H14L16,92H-16Z", (2, -36)),
        "From above": ((0, 1, 0), (-1, 0, 0), "M-33,-12H33V12H-33Z", (0, 2)),
    }
    figures = []
    for name, (right, up, trunk, head) in views.items():
        body = tag("g.body", tag("path", d=trunk + "Z"), tag("circle", cx=head[0], cy=head[1], r=18))
        lines = []
        for side, path, colour in paths:
            points = 100 * path[:: math.ceil(len(path) / _MAX_POINTS)] + (0, 33 if side == "left" else -33, 0)
            lines.append(line(points @ right, -points @ up, colour))
        chart = tag("svg", body, *lines, viewBox="-140 -108 280 216", role="img", aria_label=name)
        figures.append(tag("figure", chart, tag("figcaption", name)))
    return tag("div.paths", *figures)


def band(mean: Array, deviation: Array) -> Element:
    """A curve, with a band of `deviation` on each side."""
    low = (mean - deviation).min()
    x = np.linspace(0, _COLUMNS, len(mean))
    extent = max((mean + deviation).max() - low, 1e-6)
    lower, middle, upper = 96 - 92 * (np.array([mean - deviation, mean, mean + deviation]) - low) / extent
    outline = tag("polygon", points=f"{_points(x, lower)} {_points(x[::-1], upper[::-1])}")
    return _full_width_svg("band", outline, line(x, middle, "#1747b8"))


def _full_width_svg(kind: str, *marks: Element) -> Element:
    return tag(f"svg.{kind}", *marks, viewBox=f"0 0 {_COLUMNS} 100", preserveAspectRatio="none")


def _points(x: Array, y: Array) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def line(x: Array, y: Array, colour: str) -> Element:
    """A line with a gap wherever a value is NaN."""
    pieces = ("M" + _points(x[first : last + 1], y[first : last + 1]) for first, last in runs(np.isfinite(x + y)))
    return tag("path.line", d="".join(pieces), stroke=colour)
