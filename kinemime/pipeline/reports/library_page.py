"""The page of a library: each primitive animated among its examples, and which primitives are confused."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.channels import CHANNELS, HEADING, ROOT, SLICES
from kinemime.motion.features import Features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, animate_performer, camera_paths, frame_times
from kinemime.pipeline.reports.animation import STYLE
from kinemime.pipeline.reports.charts import band
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, tag
from kinemime.pipeline.reports.pages.packet import embedded
from kinemime.pipeline.reports.pages.scene_payloads import clip_payload, mesh_payload
from kinemime.pipeline.reports.verdict import display_name
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library, thinned
from kinemime.primitives.learned.performing import performed
from kinemime.primitives.learning.validation import Labelled, Validation, cross_validate

_ASSETS = [STYLE, STYLE.with_name("library.css"), STYLE.with_name("library.js")]
_FPS = 25.0
_MAX_FRAMES = 250
_MAX_TRAILS = 8
_TRAIL_POINTS = 80
_MAX_MODES = 3
_MAX_COMPONENTS = 20
_MEAN = "#1747b8"
_EXAMPLE = "#2f6fed38"
_MAX_CONFUSION = 0.1  # the fraction of a pair's examples that may be classified as the other


def validate_kept_examples(library: Library, progress: Progress = no_progress) -> Validation | None:
    """Cross-validates on the examples that the library stores, for when its recordings are not at hand."""
    kept = [(gesture.name, example) for gesture in library.gestures for example in gesture.examples]
    files = [Labelled(str(index), name, None, (example,)) for index, (name, example) in enumerate(kept)]
    return cross_validate(files, progress=progress) if len(library) > 1 else None


def write_library_page(
    path: Path, title: str, library: Library, validation: Validation | None, progress: Progress = no_progress
) -> None:
    scenes = []
    actor = None
    for gesture in library.gestures:
        animated, scene = _scene(gesture)
        scenes.append(scene)
        actor = actor or mesh_payload(animated.mesh, animated.stature, animated.backdrop)
        progress("Drawing", len(scenes), len(library))
    key = legend({"the mean movement": _MEAN, "its examples": _EXAMPLE})
    body = [
        masthead(title),
        _summary(library, validation),
        card(
            "Primitives",
            tag("div.gallery", *map(_tile, library.gestures)),
            key,
            hint="with the paths of the hands and feet that move",
        ),
        _confusion(validation) if validation else None,
        _variance(library.explained_variance) if len(library) else None,
        embedded({"actor": actor, "scenes": scenes}),
    ]
    save_page(path, page(title, body, _ASSETS))


def _summary(library: Library, validation: Validation | None) -> Element:
    numbers = {"primitives": str(len(library)), "examples": str(sum(gesture.shown for gesture in library.gestures))}
    level = "look"
    headline = "Too few examples to tell whether any primitives are alike."
    items = []
    if validation:
        numbers["named rightly"] = f"{validation.accuracy:.1%}"
        for first, second, times in validation.most_confused(len(validation.true)):
            total = validation.true.count(first) + validation.true.count(second)
            if times >= _MAX_CONFUSION * total:
                items.append(
                    tag("li", f"{first} and {second}: {times} of their {total} examples are taken for the other.")
                )
        level = "look" if items else "clean"
        headline = "Some primitives are too alike." if items else "No two primitives are too alike."
    advice = tag("p", "Show more examples of them, make them differ more, or give them one name.") if items else None
    words = tag("div", tag("h2", headline), tag("ul", *items[:8]) if items else None, advice)
    return tag(
        f"section.card.verdict.{level}",
        words,
        tag("div.numbers", *(tag("div", tag("b", v), n) for n, v in numbers.items())),
    )


def _tile(gesture: Gesture) -> Element:
    primitive = gesture.primitive
    count = gesture.shown
    pace = f"{1 / primitive.duration:.1f} Hz" if primitive.rhythmic else f"{primitive.duration:.1f} s"
    parts = ", ".join(part.replace("_", " ") for part in gesture.parts if not part.endswith(("root", "hand", "foot")))
    made_of = " then ".join(gesture.sequence) or " while ".join(gesture.layers)
    shares = gesture.mode_shares[:_MAX_MODES].tolist()
    modes = (tag("i", style=f"width:{share:.1%}", title=f"Mode {n}: {share:.0%}") for n, share in enumerate(shares, 1))
    explained = (
        f"{len(shares)} {'mode explains' if len(shares) == 1 else 'modes explain'} {sum(shares):.0%} of its variance"
    )

    movement = np.nan_to_num(primitive.mean.var(axis=0))
    movement[ROOT:HEADING] = 0
    movement[["contacts" in name or "twist" in name for name in CHANNELS]] = 0
    channel = int(movement.argmax())
    mean = np.degrees(primitive.mean[:, channel])
    deviation = np.degrees(np.linalg.norm(primitive.modes[:, :, channel], axis=0))
    return tag(
        "article",
        tag("figure.panel", tag("canvas", role="img", aria_label=gesture.name)),
        tag("h3", gesture.name),
        tag("p", f"{pace} · {count} {'example' if count == 1 else 'examples'} · {made_of or parts}"),
        band(np.nan_to_num(mean), np.nan_to_num(deviation)),
        tag(
            "p", f"{display_name(CHANNELS[channel].replace('.', ', '))}: {np.ptp(mean):.0f}° ± {deviation.mean():.0f}°"
        ),
        *((tag("div.shares", *modes), tag("p", explained)) if shares else ()),
    )


def _in_place(features: Features) -> Motion:
    values = features.values.copy()
    values[:, ROOT : ROOT + 2] = 0
    values[:, HEADING] -= values[0, HEADING]
    return mannequin_motion(features.time, values)


def _scene(gesture: Gesture) -> tuple[AnimatedMesh, dict[str, Any]]:
    mean = _in_place(performed(gesture))
    seconds = min(gesture.primitive.duration, mean.duration)
    fps = min(_FPS, _MAX_FRAMES / seconds)
    time = frame_times(np.array([0, seconds]), fps)
    body = animate_performer(mean, time)
    ends = {"arm": "hand", "leg": "foot"}
    tips = {part: part[:-3] + ends[part[-3:]] for part in gesture.parts if part[-3:] in ends}
    tips = {part: tip for part, tip in tips.items() if np.ptp(mean.path(tip), axis=0).max() > 0.15}
    trails = []
    for example in thinned(list(gesture.examples), _MAX_TRAILS):
        figure = _in_place(example)
        for part, tip in tips.items():
            trails.append(_trail(figure.path(tip)[np.isfinite(example.values[:, SLICES[part]]).all(axis=1)], _EXAMPLE))
    trails += [_trail(mean.between(0, seconds).path(tip), _MEAN) for tip in tips.values()]
    (camera,) = camera_paths([body], time, 1.0, legs="left_leg" in gesture.parts)
    view = {"centre": camera.centre[0].tolist(), "heading": 0, "span": camera.span, "trails": trails}
    pause = 0 if gesture.primitive.rhythmic else 0.6
    return body, {"clip": clip_payload(body.each_pose(), fps), "view": view, "seconds": seconds + pause}


def _trail(points: Array, colour: str) -> dict[str, Any]:
    return {"colour": colour, "points": points[:: len(points) // _TRAIL_POINTS + 1].astype(np.float32)}


def _confusion(validation: Validation) -> Element:
    names = validation.names
    rows = []
    for row, (name, counts) in enumerate(zip(names, validation.confusion.tolist(), strict=True)):
        cells = (
            tag(
                "td.right" if column == row else "td.wrong",
                str(count),
                style=f"--share:{count / sum(counts):.0%}",
                title=f"{name} taken for {names[column]}: {count} of {sum(counts)}",
            )
            if count
            else tag("td")
            for column, count in enumerate(counts)
        )
        rows.append(tag("tr", tag("th", name), *cells))
    head = tag("tr", tag("th"), *(tag("th", tag("span", name)) for name in names))
    left_out = "each performer" if validation.by_performer else "a fifth of the examples"
    matrix = tag("div.scrolls", tag("table.confusion", tag("thead", head), tag("tbody", *rows)))
    return card(
        "Confusion", matrix, hint=f"a row is what was shown, a column what it was named; {left_out} left out in turn"
    )


def _variance(shares: Array) -> Element | None:
    if not len(shares):
        return None
    needed = int(np.searchsorted(np.cumsum(shares), 0.95)) + 1
    bars = (
        tag("div", f"{share:.0%}", tag("i", style=f"height:{7 * share / shares[0]:.2f}rem"), str(number))
        for number, share in enumerate(shares[:_MAX_COMPONENTS].tolist(), start=1)
    )
    return card(
        "Variance explained",
        tag("div.bars", *bars),
        hint=f"by each principal component of the examples; {needed} reach 95%",
    )
