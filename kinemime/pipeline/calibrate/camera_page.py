"""The pages of a camera's and of a performer's calibration. They hold drawings only, and none of the pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, table, tag

if TYPE_CHECKING:
    from kinemime.calibration.camera.intrinsics import LensFit
    from kinemime.calibration.performer.body_measurement import PerformerCalibration
    from kinemime.pipeline.calibrate.camera_results import CameraCalibration

_BLUE = "#2f6fed"
_RED = "#e8505b"
_GREY = "#b4bccb"
_ENLARGED = 50  # times, for the corners' misses
_SIDE = 500.0  # of a drawing, in its own units


def camera_rows(result: "CameraCalibration") -> Iterator[tuple[str, ...]]:
    """The heads, and then a row for each camera."""
    is_placed = result.rig.has_floor
    yield "Camera", "Size", "fx, fy", "Across", *(("Height", "Looks down", "Roll") if is_placed else ()), "Board"
    for camera in result.rig.cameras:
        lens = camera.lens
        fit = result.lenses.get(camera.name)
        (down, roll) = camera.tilt_degrees
        yield (
            camera.name,
            "{}x{}".format(*lens.size) if lens.size else "",
            "{:.1f}, {:.1f}".format(*lens.focal) + (f" ± {fit.focal_doubt:.1f}" if fit else " (guess)" * lens.is_guess),
            f"{lens.field_of_view_degrees:.0f}°",
            *((f"{camera.position[2]:.2f} m", f"{down:.1f}°", f"{roll:.1f}°") if is_placed else ()),
            f"{fit.rms_px:.2f} px in {len(fit.views)} views" if fit else "",
        )


def camera_verdict(result: "CameraCalibration") -> str:
    error = f"Points are {result.rig.rms_px:.2f} px (RMS) from where it puts them." if result.rig.rms_px else ""
    doubt = f" Directions are good to about {result.doubt_degrees:.1f}°." if result.doubt_degrees else ""
    return error + doubt


def write_camera_page(path: Path, result: "CameraCalibration") -> None:
    heads, *rows = camera_rows(result)
    cards = [card("Result", table(heads, rows), *(tag("p", line) for line in (camera_verdict(result), *result.notes)))]
    if result.rig.has_floor or np.ptp([camera.position for camera in result.rig.cameras], axis=0).any():
        cards.append(card("Places", tag("div.panels", *_plans(result)), hint="Grey is where the subject was."))
    for name, fit in result.lenses.items():
        colours = {"Board": _BLUE, f"Miss, {_ENLARGED} times enlarged": _RED, "Straight lines through the lens": _GREY}
        cards.append(card(f"Lens of {name}", _lens(fit), legend(colours)))
    save_page(path, page("Camera calibration", [masthead("Camera calibration"), *cards]))


def performer_rows(result: "PerformerCalibration") -> Iterator[tuple[str, str]]:
    for bone, metres in result.performer.bones.items():
        yield bone.replace("_", " "), f"{100 * metres:.1f} ± {100 * result.doubts[bone]:.1f} cm"


def write_performer_page(path: Path, result: "PerformerCalibration") -> None:
    from kinemime.calibration.body_model import AVERAGE_BONES
    from kinemime.calibration.performer.performer import MOVEMENTS
    from kinemime.calibration.performer.ranges import WIDEST

    bodies = _drawing((_SIDE, 420), *_body(AVERAGE_BONES, _GREY, 9), *_body(result.performer.all_bones, _BLUE, 4))
    bones = tag("div.panels", table(("Bone", "Length, and its change over the take"), performer_rows(result)), bodies)
    marks = []
    for row, (name, widest) in enumerate(zip(MOVEMENTS, np.degrees(WIDEST), strict=True)):
        y = 24 * row + 14
        span = result.performer.degrees.get(name)
        marks += [_text((0, y + 4), name.replace("_", " ")), _line([(400 + 2 * x, y) for x in widest], _GREY, 14)]
        if span:
            marks.append(_line([(400 + 2 * span.least, y), (400 + 2 * span.most, y)], _BLUE, 8))
            marks.append(_line([(400 + 2 * span.neutral, y + end) for end in (-9, 9)], _RED, 3))
        marks.append(_text((780, y + 4), f"{span.least:.0f}° to {span.most:.0f}°" if span else "not seen"))
    ranges = _drawing((900, 24 * len(MOVEMENTS) + 4), *marks)
    cards = (
        card(
            "Bones",
            bones,
            legend({"Performer": _BLUE, "Average at 1.75 m": _GREY}),
            *(tag("p", n) for n in result.notes),
        ),
        card("Range", ranges, legend({"Shown": _BLUE, "Neutral": _RED, "The most that stretching asks for": _GREY})),
    )
    save_page(path, page("Performer calibration", [masthead("Performer calibration"), *cards]))


def _lens(fit: "LensFit") -> Element:
    import cv2

    lens = fit.lens
    scale = 2 * _SIDE / fit.lens.extent.max()
    marks = [tag("rect", width="100%", height="100%", fill="#f3f5f9")]
    low, high = lens.undistort(np.array([(0, 0), lens.extent]))
    grid = np.dstack([*np.meshgrid(*np.linspace(low, high, 25).T), np.ones((25, 25))])
    marks += [_line(scale * lens.project(line), _GREY) for line in (*grid[::3], *grid.swapaxes(0, 1)[::3])]
    for view, misses in zip(fit.views, fit.misses, strict=True):
        outline = cv2.convexHull(view.pixels.astype(np.float32)).reshape(-1, 2)
        marks.append(_line(scale * outline[np.arange(-1, len(outline))], _BLUE, fill=f"{_BLUE}12"))
        ticks = zip(scale * view.pixels, scale * _ENLARGED * misses, strict=True)
        marks.append(
            tag("path", d="".join("M{:.1f},{:.1f}l{:.1f},{:.1f}".format(*a, *b) for a, b in ticks), stroke=_RED)
        )
    return _drawing(scale * lens.extent, *marks)


def _plans(result: "CameraCalibration") -> Iterator[Element]:
    """Without a floor, as the first camera has up and ahead."""
    cameras = result.rig.cameras
    has_floor = result.rig.has_floor
    trail = np.empty((0, 3)) if result.trail is None else result.trail[np.isfinite(result.trail[:, 0])]
    trail = trail[:: len(trail) // 1500 + 1]
    places = np.array([camera.position for camera in cameras])
    right, down, away = np.array([(0.0, 1, 0), (0, 0, -1), (-1, 0, 0)]) if has_floor else cameras[0].rotation
    everything = np.vstack([places, trail, np.zeros(3)])
    middle = (everything.min(axis=0) + everything.max(axis=0)) / 2
    reach = 1.5 * np.ptp(everything, axis=0).max() + 1e-9
    for title, axes in (("From above", (right, -away)), ("From the side", (away, down))):
        onto = np.transpose(axes) * _SIDE / reach
        centre = _SIDE / 2 - middle @ onto
        dots = "".join("M{:.0f},{:.0f}h.1".format(*point) for point in trail @ onto + centre)
        marks = [_text((0, 14), title), tag("path", d=dots, stroke=_GREY, stroke_width=4, stroke_linecap="round")]
        if has_floor:
            marks += [_line([(0, 28), (_SIDE / reach, 28)], "#1b2333", 2), _text((0, 46), "1 m")]
            marks += [_line([(0, centre[1]), (_SIDE, centre[1])], "#1b2333")] if axes[1] is down else []
        for camera, place in zip(cameras, places @ onto + centre, strict=True):
            corners = (
                camera.rays(camera.lens.extent * [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * reach / 8 @ onto + place
            )
            marks += [_line(corners, _BLUE), *(_line([place, corner], _BLUE) for corner in corners[1:])]
            marks.append(_text(place - np.array([20, 12]), camera.name))
        yield _drawing((_SIDE, _SIDE), *marks)


def _body(bones: dict[str, float], colour: str, width: float) -> Iterator[Element]:
    hips = bones["shin"] + bones["thigh"]
    top = hips + bones["trunk"]
    shoulder = bones["shoulders"] / 2
    hip = bones["hips"] / 2
    elbow = shoulder + bones["upper_arm"]
    half = [(hip, 0), (hip, bones["shin"]), (hip, hips), (0, hips), (0, top), (shoulder, top), (elbow, top)]
    for side in (1, -1):
        points = np.array([*half, (elbow, top + bones["forearm"])]) * (200 * side, -200) + (_SIDE / 2, 410)
        yield _line(points, colour, width)
        yield from (tag("circle", cx=x, cy=y, r=width, fill=colour) for x, y in points.tolist())


def _line(points: Array | list, colour: str, width: float = 1.0, fill: str = "none") -> Element:
    text = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return tag("polyline", points=text, fill=fill, stroke=colour, stroke_width=width)


def _text(place: Array | tuple[float, float], text: str) -> Element:
    return tag("text", text, x=f"{place[0]:.0f}", y=f"{place[1]:.0f}", font_size=13, fill="currentColor")


def _drawing(size: Array | tuple[float, float], *marks: Element) -> Element:
    style = f"display:block;width:100%;max-width:{size[0]:.0f}px"
    return tag("svg", *marks, viewBox=f"0 0 {size[0]:.0f} {size[1]:.0f}", role="img", style=style)
