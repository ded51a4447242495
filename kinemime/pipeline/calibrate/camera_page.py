"""The page of a camera calibration. It holds drawings only, and none of the cameras' images."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from kinemime.calibration.camera.intrinsics import LensFit
from kinemime.pipeline.calibrate.camera_results import CameraCalibration
from kinemime.pipeline.calibrate.svg import BLUE, GREY, RED, SIDE, drawing, label, polyline
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, table, tag

_ERROR_MAGNIFICATION = 50


def camera_rows(result: CameraCalibration) -> Iterator[tuple[str, ...]]:
    """The table's headings, and then a row for each camera."""
    has_floor = result.rig.has_floor
    yield "Camera", "Size", "fx, fy", "Field of view", *(("Height", "Pitch down", "Roll") if has_floor else ()), "Board"
    for camera in result.rig.cameras:
        lens = camera.lens
        fit = result.lenses.get(camera.name)
        down, roll = camera.tilt_degrees
        focal = "{:.1f}, {:.1f}".format(*lens.focal)
        if fit:
            focal += f" ± {fit.focal_std:.1f}"
        elif lens.is_guess:
            focal += " (guess)"
        yield (
            camera.name,
            "{}x{}".format(*lens.size) if lens.size else "",
            focal,
            f"{lens.field_of_view_degrees:.0f}°",
            *((f"{camera.position[2]:.2f} m", f"{down:.1f}°", f"{roll:.1f}°") if has_floor else ()),
            f"{fit.rms_px:.2f} px in {len(fit.views)} views" if fit else "",
        )


def camera_verdict(result: CameraCalibration) -> str:
    error = f"The reprojection error is {result.rig.rms_px:.2f} px (RMS)." if result.rig.rms_px else ""
    uncertainty = f" Directions are good to about {result.std_degrees:.1f}°." if result.std_degrees else ""
    return error + uncertainty


def write_camera_page(path: Path, result: CameraCalibration) -> None:
    headings, *rows = camera_rows(result)
    cards = [
        card("Result", table(headings, rows), *(tag("p", line) for line in (camera_verdict(result), *result.notes)))
    ]
    if result.rig.has_floor or np.ptp([camera.position for camera in result.rig.cameras], axis=0).any():
        cards.append(card("Camera poses", tag("div.panels", *_plans(result)), hint="Grey is where the subject was."))
    for name, fit in result.lenses.items():
        colours = {
            "Board": BLUE,
            f"Reprojection error, {_ERROR_MAGNIFICATION} times enlarged": RED,
            "Straight lines through the lens": GREY,
        }
        cards.append(card(f"Lens of {name}", _lens(fit), legend(colours)))
    save_page(path, page("Camera calibration", [masthead("Camera calibration"), *cards]))


def _lens(fit: LensFit) -> Element:
    lens = fit.lens
    scale = 2 * SIDE / fit.lens.extent.max()
    marks = [tag("rect", width="100%", height="100%", fill="#f3f5f9")]
    low, high = lens.undistort(np.array([(0, 0), lens.extent]))
    grid = np.dstack([*np.meshgrid(*np.linspace(low, high, 25).T), np.ones((25, 25))])
    marks += [polyline(scale * lens.project(line), GREY) for line in (*grid[::3], *grid.swapaxes(0, 1)[::3])]
    for view, residuals in zip(fit.views, fit.residuals, strict=True):
        outline = cv2.convexHull(view.pixels.astype(np.float32)).reshape(-1, 2)
        marks.append(polyline(scale * outline[np.arange(-1, len(outline))], BLUE, fill=f"{BLUE}12"))
        ticks = zip(scale * view.pixels, scale * _ERROR_MAGNIFICATION * residuals, strict=True)
        marks.append(
            tag("path", d="".join("M{:.1f},{:.1f}l{:.1f},{:.1f}".format(*a, *b) for a, b in ticks), stroke=RED)
        )
    return drawing(scale * lens.extent, *marks)


def _plans(result: CameraCalibration) -> Iterator[Element]:
    """The cameras from above and from the side. Without a floor, the first camera's axes stand in for the world's."""
    cameras = result.rig.cameras
    has_floor = result.rig.has_floor
    points = np.empty((0, 3)) if result.points is None else result.points[np.isfinite(result.points[:, 0])]
    points = points[:: len(points) // 1500 + 1]
    positions = np.array([camera.position for camera in cameras])
    right, down, away = np.array([(0.0, 1, 0), (0, 0, -1), (-1, 0, 0)]) if has_floor else cameras[0].rotation
    everything = np.vstack([positions, points, np.zeros(3)])
    middle = (everything.min(axis=0) + everything.max(axis=0)) / 2
    extent = 1.5 * np.ptp(everything, axis=0).max() + 1e-9
    for title, axes in (("From above", (right, -away)), ("From the side", (away, down))):
        onto = np.transpose(axes) * SIDE / extent
        centre = SIDE / 2 - middle @ onto
        dots = "".join("M{:.0f},{:.0f}h.1".format(*point) for point in points @ onto + centre)
        marks = [label((0, 14), title), tag("path", d=dots, stroke=GREY, stroke_width=4, stroke_linecap="round")]
        if has_floor:
            marks += [polyline([(0, 28), (SIDE / extent, 28)], "#1b2333", 2), label((0, 46), "1 m")]
            marks += [polyline([(0, centre[1]), (SIDE, centre[1])], "#1b2333")] if axes[1] is down else []
        for camera, position in zip(cameras, positions @ onto + centre, strict=True):
            corners = (
                camera.rays(camera.lens.extent * [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * extent / 8 @ onto
                + position
            )
            marks += [polyline(corners, BLUE), *(polyline([position, corner], BLUE) for corner in corners[1:])]
            marks.append(label(position - np.array([20, 12]), camera.name))
        yield drawing((SIDE, SIDE), *marks)
