"""The part of a report that moves: bodies in 3D, and the controls that assets/report.js drives."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, camera_paths, frame_times
from kinemime.pipeline.reports.charts import TimeAxis
from kinemime.pipeline.reports.pages.markup import tag
from kinemime.pipeline.reports.pages.packet import embedded
from kinemime.pipeline.reports.pages.scene_payloads import animation_payload, clip_rate

STYLE, SCRIPT = (Path(__file__).parent / "assets" / name for name in ("report.css", "report.js"))


def animation_times(axis: TimeAxis) -> Array:
    return frame_times(np.array([axis.start, axis.end]), clip_rate(axis.duration))


def animation(axis: TimeAxis, acts: list[tuple[str, AnimatedMesh]]) -> list[Element]:
    """Named acts, made at `animation_times`."""
    paths = camera_paths([act for _, act in acts], animation_times(axis), 1.2)
    facts = [animation_payload(act, path, clip_rate(axis.duration)) for (_, act), path in zip(acts, paths, strict=True)]
    panels = (
        tag("figure.panel", tag("canvas", role="img", aria_label=name), tag("figcaption", name)) for name, _ in acts
    )
    slider = tag("input", type="range", min=0, max=axis.duration, step="any", value=0, aria_label="Time")
    return [
        tag("div.panels", *panels),
        tag("div.card.row.controls", tag("button", "Play"), slider, tag("output")),
        embedded({"start": axis.start, "duration": axis.duration, "acts": facts}),
    ]
