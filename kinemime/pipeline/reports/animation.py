"""The part of a report that moves: bodies in 3D, and the controls that assets/report.js drives."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.motion.geometry import Array
from kinemime.pipeline.pages.actors import actor_facts, clip_facts
from kinemime.pipeline.pages.markup import tag
from kinemime.pipeline.pages.packet import embedded
from kinemime.pipeline.rendering.acts import Act, camera_paths, frame_times
from kinemime.pipeline.reports.charts import TimeAxis

STYLE, SCRIPT = (Path(__file__).parent / "assets" / name for name in ("report.css", "report.js"))
_FPS, _MOST_FRAMES = 30.0, 6000  # a long take is shown at a lower rate, so that its page stays a few megabytes


def animation_times(axis: TimeAxis) -> Array:
    return frame_times(np.array([axis.start, axis.end]), _rate(axis))


def animation(axis: TimeAxis, acts: list[tuple[str, Act]]) -> list[Element]:
    """Named acts, made at `animation_times`."""
    paths = camera_paths([act for _, act in acts], animation_times(axis), 1.2)
    facts = [
        {
            "actor": actor_facts(act.mesh, act.stature, act.backdrop),
            "clip": clip_facts(act.each_pose(), _rate(axis)),
            "views": np.column_stack([path.centre, path.heading]).astype(np.float32),
            "span": path.span,
        }
        for (_, act), path in zip(acts, paths, strict=True)
    ]
    panels = (
        tag("figure.panel", tag("canvas", role="img", aria_label=name), tag("figcaption", name)) for name, _ in acts
    )
    slider = tag("input", type="range", min=0, max=axis.duration, step="any", value=0, aria_label="Time")
    return [
        tag("div.panels", *panels),
        tag("div.card.row.controls", tag("button", "Play"), slider, tag("output")),
        embedded({"start": axis.start, "duration": axis.duration, "acts": facts}),
    ]


def _rate(axis: TimeAxis) -> float:
    return min(_FPS, _MOST_FRAMES / axis.duration)
