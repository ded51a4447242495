"""The page of a stiffness calibration: the hand's ellipses over time, and each value with its uncertainty."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.calibrate.arm_stiffness import MeasuredArm, StiffnessCalibration
from kinemime.pipeline.reports.charts import TimeAxis
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, tag

_STYLE = Path(__file__).parents[1] / "reports" / "assets" / "report.css"
_ENTRIES = {"shoulder": "#2f6fed", "elbow on shoulder": "#12a37f", "shoulder on elbow": "#a85f00", "elbow": "#e8505b"}
_DETERMINED = "#2f6fed"
_UNDETERMINED = "#8a93a5"
_ELLIPSES = 12
_POINTS = 500


def write_stiffness_page(path: Path, title: str, result: StiffnessCalibration) -> None:
    cards = [card("Notes", tag("ul.notes", *(tag("li", note) for note in result.notes)))] if result.notes else []
    save_page(path, page(title, [masthead(title), *map(_arm, result.arms), *cards], [_STYLE]))


def _arm(measured: MeasuredArm) -> Element:
    found = measured.estimate
    axis = TimeAxis(float(found.time[0]), float(found.time[-1]))
    rows = [
        ("At the hand", *_ellipses(measured)),
        (
            "Determined",
            axis.flags(found.time, found.determined, _DETERMINED, "Determined"),
            f"{found.determined.mean():.0%}",
        ),
        ("Stiffness", *_curves(found.stiffness, found.stiffness_deviation, "N·m/rad")),
        ("Viscosity", *_curves(found.viscosity, found.viscosity_deviation, "N·m·s/rad")),
    ]
    hint = "Bands are two standard deviations each way. A dashed ellipse is not determined."
    return card(measured.verdict, axis.rows(rows), legend(_ENTRIES), tag("p.legend", hint))


def _ellipses(measured: MeasuredArm) -> tuple[Element, str]:
    """Each is the force that holds the hand a unit away in any direction, drawn on the arm as it then was."""
    found = measured.estimate
    arm = measured.arm
    rows = ((np.arange(_ELLIPSES) + 0.5) / _ELLIPSES * len(found.time)).astype(int)
    sizes, axes = np.linalg.eigh(arm.at_hand(found.angles[rows], found.stiffness[rows]))
    sizes = sizes.clip(0)
    determined = found.determined[rows]
    # A nearly straight arm is very stiff along itself, and must not set the scale.
    major_axes = sizes[determined if determined.any() else slice(None), 1]
    longest = min(major_axes.max(), 2.5 * np.median(major_axes)) + 1e-9
    marks = []
    for place, (row, size, axis) in enumerate(zip(rows, sizes, axes, strict=True)):
        link_angles = np.cumsum(found.angles[row])
        colour = _DETERMINED if determined[place] else _UNDETERMINED
        upper, fore = (
            np.column_stack([np.cos(link_angles), np.sin(link_angles)])
            * [[arm.upper], [arm.fore]]
            * 60
            / (arm.upper + arm.fore)
        )
        limb = tag(
            "polyline",
            points="0,0 {:.1f},{:.1f} {:.1f},{:.1f}".format(*-fore, *-fore - upper),
            fill="none",
            stroke="#c5ccd8",
            stroke_width=3,
        )
        radii = 48 * size / max(longest, size[1])
        tilt = np.degrees(np.arctan2(axis[1, 1], axis[0, 1]))
        ellipse = tag(
            "ellipse",
            tag("title", f"{found.time[row]:.1f} s: {size[1]:.0f} by {size[0]:.0f} N/m"),
            rx=float(radii[1]),
            ry=float(radii[0]),
            transform=f"rotate({tilt:.1f})",
            fill=colour,
            fill_opacity=0.2,
            stroke=colour,
            stroke_dasharray=None if determined[place] else "4 3",
        )
        marks.append(tag("g", limb, ellipse, transform=f"translate({100 * place + 50} 70) scale(1 -1)"))
    chart = tag(
        "svg", *marks, viewBox=f"0 0 {100 * _ELLIPSES} 140", role="img", aria_label="Stiffness ellipses over time"
    )
    return chart, f"up to {longest:.0f} N/m"


def _curves(values: Array, deviations: Array, unit: str) -> tuple[Element, str]:
    rows = np.linspace(0, len(values) - 1, min(len(values), _POINTS)).astype(int)
    values = values[rows].reshape(-1, 4)
    spreads = 2 * deviations[rows].reshape(-1, 4)
    low = min(np.quantile(values - spreads, 0.02), 0)
    high = max(np.quantile(values + spreads, 0.99), 1e-3)

    def points(curve: Array) -> list[str]:
        down = np.interp(curve, (low, high), (98, 2))
        return [f"{x:.1f},{y:.1f}" for x, y in zip(1000 * rows / rows[-1], down, strict=True)]

    marks = [tag("polyline.limit", points=" ".join(points(np.zeros(len(rows)))[:: len(rows) - 1]))]
    for curve, spread, colour in zip(values.T, spreads.T, _ENTRIES.values(), strict=True):
        outline = " ".join([*points(curve + spread), *points(curve - spread)[::-1]])
        marks.append(tag("polygon", points=outline, fill=colour, fill_opacity=0.15))
        marks.append(tag("polyline.line", points=" ".join(points(curve)), stroke=colour))
    chart = tag("svg", *marks, viewBox="0 0 1000 100", preserveAspectRatio="none", style="height:11rem")
    return chart, f"{low:.3g} to {high:.3g} {unit}"
