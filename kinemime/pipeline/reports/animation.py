"""A report's 3D animation, and the playback controls that assets/report.js drives."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, camera_paths, frame_times
from kinemime.pipeline.reports.charts import TimeAxis
from kinemime.pipeline.reports.pages.markup import tag
from kinemime.pipeline.reports.pages.packet import embedded
from kinemime.pipeline.reports.pages.scene_payloads import animation_payload, clip_rate

STYLE = Path(__file__).parent / "assets" / "report.css"
SCRIPT = STYLE.with_name("report.js")


def animation_times(axis: TimeAxis) -> Array:
    return frame_times(np.array([axis.start, axis.end]), clip_rate(axis.duration))


def animation(axis: TimeAxis, bodies: list[tuple[str, AnimatedMesh]]) -> list[Element]:
    """The elements that play these named bodies, which were posed at `animation_times`."""
    paths = camera_paths([body for _, body in bodies], animation_times(axis), 1.2)
    payloads = [
        animation_payload(body, path, clip_rate(axis.duration)) for (_, body), path in zip(bodies, paths, strict=True)
    ]
    panels = (
        tag("figure.panel", tag("canvas", role="img", aria_label=name), tag("figcaption", name)) for name, _ in bodies
    )
    slider = tag("input", type="range", min=0, max=axis.duration, step="any", value=0, aria_label="Time")
    return [
        tag("div.panels", *panels),
        tag("div.card.row.controls", tag("button", "Play"), slider, tag("output")),
        embedded({"start": axis.start, "duration": axis.duration, "acts": payloads}),
    ]
