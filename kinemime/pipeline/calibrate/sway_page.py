"""The page of a balance calibration: the parameters, and the person's gain and phase beside the fitted pendulum's."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.calibration.balance.pendulum import PARAMETERS
from kinemime.common.geometry import Array
from kinemime.pipeline.calibrate.sway import SwayCalibration
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, table, tag

_COLOURS = ("#2f6fed", "#e8505b", "#12a37f", "#a85f00", "#8a4fd6")
_HERTZ = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0)
_X_RANGE = (44, 510)
_Y_RANGE = (270, 10)


def parameter_rows(result: SwayCalibration) -> Iterator[tuple[str, str, str, str]]:
    """Name, value, interval and remark."""
    fit = result.fit
    for each, value, interval, known in zip(PARAMETERS, fit.parameters, fit.intervals, fit.determined, strict=True):
        remark = "" if known else "not determined"
        yield each.name, f"{value:.3g} {each.unit}".strip(), "{:.3g} to {:.3g}".format(*interval), remark


def write_sway_page(path: Path, result: SwayCalibration) -> None:
    colours = list(zip(result.responses, result.fit.sway, cycle(_COLOURS)))
    names = {}
    for each, _, colour in colours:
        followed = result.fit.uncompensated(each.speed)
        names[f"floor at {np.degrees(each.speed):.2g}°/s: {followed:.0%} of it is followed"] = colour
    gains = []
    phases = []
    for each, fitted, colour in colours:
        phase = np.unwrap(np.angle(fitted))
        measured = phase + np.angle(each.sway / fitted)
        phase_error = np.minimum(each.error / np.abs(each.sway), np.pi / 2)
        gains.append((each.frequency, np.abs(each.sway), each.error, np.abs(fitted), colour))
        phases.append((each.frequency, np.degrees(measured), np.degrees(phase_error), np.degrees(phase), colour))
    hint = "Dots: measured. Lines: fitted"
    plots = tag(
        "div.panels",
        card("Sway over tilt", _plot(gains, 0.5 if max(each[1].max() for each in gains) < 4 else 2, 0), hint=hint),
        card("Phase, degrees", _plot(phases, 45, -180)),
    )
    parameters = card(
        "Ankle module",
        table(("Parameter", "Value", "95% interval", ""), parameter_rows(result)),
        *(tag("p", note) for note in result.notes),
        hint=f"It accounts for {result.fit.explained:.1%} of the response",
    )
    title = "Balance calibration"
    save_page(path, page(title, [masthead(title), parameters, plots, legend(names)]))


def _plot(series: Sequence[tuple[Array, Array, Array, Array, str]], step: float, shown: float) -> Element:
    """Each series is frequencies, what was measured, its error, what was fitted, and a colour."""
    values = np.concatenate([[shown], *(each[1] for each in series), *(each[3] for each in series)])
    ticks = step * np.arange(np.floor(values.min() / step), np.ceil(values.max() / step) + 1)

    def x(hertz: Array | float) -> Array:
        return np.interp(np.log(hertz), np.log((0.03, 2.6)), _X_RANGE)

    def y(value: Array | float) -> Array:
        return np.interp(np.asarray(value), ticks[[0, -1]], _Y_RANGE)

    def label(text: str, across: Array | float, down: Array | float, anchor: str) -> Element:
        return tag("text", text, x=f"{across:.1f}", y=f"{down:.1f}", text_anchor=anchor, font_size=12, fill="#5d687c")

    grid = "".join(f"M{_X_RANGE[0]},{down:.1f}H{_X_RANGE[1]}" for down in y(ticks))
    marks = [
        tag(
            "path",
            d=grid + "".join(f"M{x(hertz):.1f},{_Y_RANGE[0]}V{_Y_RANGE[1]}" for hertz in _HERTZ),
            stroke="#dfe4ec",
        )
    ]
    marks += [label(f"{tick:zg}", _X_RANGE[0] - 6, y(tick) + 4, "end") for tick in ticks]
    marks += [label(f"{hertz:g} Hz", x(hertz), _Y_RANGE[0] + 16, "middle") for hertz in _HERTZ]
    for hertz, measured, error, fitted, colour in series:
        line = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x(hertz), y(fitted), strict=True))
        marks.append(tag("polyline", points=line, fill="none", stroke=colour, stroke_width=2))
        for across, down, low, high in zip(x(hertz), *y(measured + np.outer((0, -2, 2), error)), strict=True):
            marks.append(tag("path", d=f"M{across:.1f},{low:.1f}V{high:.1f}", stroke=colour))
            marks.append(tag("circle", cx=across, cy=down, r=3, fill=colour))
    return tag("svg", *marks, viewBox="0 0 520 292", role="img", width="100%")
