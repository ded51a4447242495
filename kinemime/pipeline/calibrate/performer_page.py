"""The page of a performer calibration: the bones beside an average body's, and each movement's range."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.calibration.performer.body_measurement import PerformerCalibration
from kinemime.calibration.performer.performer import MOVEMENTS
from kinemime.calibration.performer.ranges import FULL_RANGE
from kinemime.pipeline.calibrate.svg import BLUE, GREY, RED, SIDE, drawing, label, polyline
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, table, tag


def performer_rows(result: PerformerCalibration) -> Iterator[tuple[str, str]]:
    for bone, metres in result.performer.bones.items():
        yield bone.replace("_", " "), f"{100 * metres:.1f} ± {100 * result.length_stds[bone]:.1f} cm"


def write_performer_page(path: Path, result: PerformerCalibration) -> None:
    bodies = drawing(
        (SIDE, 420), *_stick_figure(AVERAGE_BONES, GREY, 9), *_stick_figure(result.performer.all_bones, BLUE, 4)
    )
    bones = tag("div.panels", table(("Bone", "Length, and its change over the take"), performer_rows(result)), bodies)
    marks = []
    for row, (name, full_range) in enumerate(zip(MOVEMENTS, np.degrees(FULL_RANGE), strict=True)):
        y = 24 * row + 14
        span = result.performer.degrees.get(name)
        marks += [label((0, y + 4), name.replace("_", " ")), polyline([(400 + 2 * x, y) for x in full_range], GREY, 14)]
        if span:
            marks.append(polyline([(400 + 2 * span.least, y), (400 + 2 * span.most, y)], BLUE, 8))
            marks.append(polyline([(400 + 2 * span.neutral, y + end) for end in (-9, 9)], RED, 3))
        marks.append(label((780, y + 4), f"{span.least:.0f}° to {span.most:.0f}°" if span else "not seen"))
    ranges = drawing((900, 24 * len(MOVEMENTS) + 4), *marks)
    cards = (
        card(
            "Bones",
            bones,
            legend({"Performer": BLUE, "Average at 1.75 m": GREY}),
            *(tag("p", n) for n in result.notes),
        ),
        card("Range", ranges, legend({"Shown": BLUE, "Neutral": RED, "The most that stretching asks for": GREY})),
    )
    save_page(path, page("Performer calibration", [masthead("Performer calibration"), *cards]))


def _stick_figure(bones: dict[str, float], colour: str, width: float) -> Iterator[Element]:
    hips = bones["shin"] + bones["thigh"]
    top = hips + bones["trunk"]
    shoulder = bones["shoulders"] / 2
    hip = bones["hips"] / 2
    elbow = shoulder + bones["upper_arm"]
    half = [(hip, 0), (hip, bones["shin"]), (hip, hips), (0, hips), (0, top), (shoulder, top), (elbow, top)]
    for side in (1, -1):
        points = np.array([*half, (elbow, top + bones["forearm"])]) * (200 * side, -200) + (SIDE / 2, 410)
        yield polyline(points, colour, width)
        yield from (tag("circle", cx=x, cy=y, r=width, fill=colour) for x, y in points.tolist())
