"""The report on one take: a verdict, the animation, and every measure along one time axis."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.motion.body import SIDES, Motion
from kinemime.pipeline.rendering.animated_mesh import animate_performer, animate_robot
from kinemime.pipeline.rendering.lanes import caption, css_colour, lane_cues, primitive_colour
from kinemime.pipeline.reports import verdict
from kinemime.pipeline.reports.animation import SCRIPT, STYLE, animation, animation_times
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.charts import Span, TimeAxis, hand_paths
from kinemime.pipeline.reports.comparison import Comparison, mean_seen
from kinemime.pipeline.reports.pages.markup import card, legend, masthead, page, save_page, tag
from kinemime.pipeline.reports.physics_findings import IMBALANCE, TORQUE
from kinemime.pipeline.reports.stage_cards import Clock, move_spans, stage_cards
from kinemime.pipeline.reports.verdict import display_name, format_interval
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.stages import Stages

_COLOURS = ("#ee6a55", "#2f6fed")  # the reference's and the follower's
_MAX_SHOWN = 6  # findings
_SCORE_PARTS = (
    *(f"{side}_{part}" for part in ("arm", "hand") for side in SIDES),
    "trunk",
    "head",
    "root",
    "left_leg",
    "right_leg",
)

Row = tuple[str, Element, str]


def write_take_page(
    path: Path,
    title: str,
    assessment: Assessment,
    names: tuple[str, str],
    *,
    score: Score | None = None,
    stages: tuple[Stages, Clock] | None = None,
    notes: Sequence[str] = (),
) -> None:
    """`names` are the reference's and the follower's. All are on one clock, to which the `stages` give the way."""
    comparison = assessment.comparison
    follower = assessment.follower
    facts = assessment.facts()
    axis = TimeAxis(float(comparison.time[0]), float(comparison.time[-1]))
    time = animation_times(axis)
    key = dict(zip(names, _COLOURS, strict=True))
    second = (
        animate_performer(follower, time, "gold") if isinstance(follower, Motion) else animate_robot(*follower, time)
    )
    paths = [(side, pair[body], _COLOURS[body]) for body in range(2) for side, pair in comparison.hands.items()]
    sections = [
        ("Score", "its moves, and the primitives on each part", _score_rows(axis, score), _primitive_legend(score)),
        ("Error per limb", "the angle between the two bodies' limbs", _limb_rows(axis, comparison), None),
        ("Contacts", None, _contact_rows(axis, assessment), legend(key)),
        ("Limits", "the worst joint at each moment", _limit_rows(axis, assessment), None),
        ("Physics", "what the motion needs of the floor and the motors", _physics_rows(axis, assessment), None),
    ]
    body = [
        masthead(title),
        _verdict(assessment, facts),
        *animation(axis, [(names[0], animate_performer(assessment.reference, time)), (names[1], second)]),
        *(
            card(name, axis.rows(shown), more, hint=hint)
            for name, hint, rows, more in sections
            if (shown := list(rows))
        ),
        card("Hand paths", hand_paths(paths), legend(key), hint="the wrists against the torso, in arm lengths")
        if paths
        else None,
        *(stage_cards(axis, *stages) if stages else ()),
        card("Notes", tag("ul.notes", *(tag("li", note) for note in notes))) if notes else None,
    ]
    summary = facts | {"duration": axis.end - axis.start, "findings": facts["findings"][:1]}
    save_page(path, page(title, body, [STYLE, SCRIPT], summary=json.dumps(summary)))


def _verdict(assessment: Assessment, facts: dict) -> Element:
    shown = assessment.findings[:_MAX_SHOWN]
    more = len(assessment.findings) - _MAX_SHOWN
    items = (
        tag("li", tag("button", format_interval(f.start, f.end), data_seconds=f"{(f.start + f.end) / 2:.3f}"), f.text)
        for f in sorted(shown, key=lambda f: (verdict.LEVELS.index(f.level), f.start))
    )
    words = tag(
        "div",
        tag("h2", assessment.headline),
        tag("ul", *items) if shown else None,
        tag("p", f"And {more} lesser {'one' if more == 1 else 'ones'}, marked in the charts.") if more > 0 else None,
    )
    numbers = (tag("div", tag("b", value), name) for name, value in headline_numbers(facts).items() if value)
    return tag(f"section.card.verdict.{assessment.level}", words, tag("div.numbers", *numbers))


def headline_numbers(facts: dict) -> dict[str, str]:
    """The main measures of `Assessment.facts` as text, by name. A measure that is missing is empty."""

    def shown(key: str, form: str, factor: float = 1) -> str:
        return "" if facts.get(key) is None else form.format(facts[key] * factor)

    return {
        "arm error": shown("arm_error_degrees", "{:.1f}°"),
        "lag": shown("lag_seconds", "{:.0f} ms", 1000),
        "frames past a limit": shown("frames_past_limit", "{}"),
        "too fast": shown("frames_too_fast", "{}"),
        "in collision": shown("frames_self_penetrating", "{}"),
        "foot slide": shown("foot_slide_metres_per_second", "{:.1f} cm/s", 100),
    }


def _score_rows(axis: TimeAxis, score: Score | None) -> Iterator[Row]:
    if score and score.moves:
        count = len(score.moves)
        yield "Moves", axis.spans(move_spans(score.moves), named=True), f"{count} {'move' if count == 1 else 'moves'}"
    for part in _SCORE_PARTS:
        if score and (cues := lane_cues(score.cues, part)):
            spans = (
                Span(cue.start, cue.end, css_colour(primitive_colour(cue.primitive)), caption(cue)) for cue in cues
            )
            yield display_name(part), axis.spans(spans), f"{len(cues)} {'cue' if len(cues) == 1 else 'cues'}"


def _primitive_legend(score: Score | None) -> Element | None:
    names = dict.fromkeys(cue.primitive for cue in score.cues) if score else {}
    return legend({name: css_colour(primitive_colour(name)) for name in names})


def _limb_rows(axis: TimeAxis, comparison: Comparison) -> Iterator[Row]:
    for limb, errors in comparison.errors.items():
        limit = verdict.limb_threshold(limb)
        remark = f"{np.nanmean(errors):.1f}° mean, {np.nanmax(errors):.0f}° peak"
        yield display_name(limb), axis.area(comparison.time, errors, 2 * limit, limit), remark


def _contact_rows(axis: TimeAxis, assessment: Assessment) -> Iterator[Row]:
    time = assessment.comparison.time
    for name, pair in assessment.comparison.contacts.items():
        bars = (
            axis.flags(time, touching > 0.5, colour, display_name(name))
            for touching, colour in zip(pair, _COLOURS, strict=True)
        )
        kept = mean_seen(pair[1][pair[0] > 0.5])
        yield display_name(name), tag("div", *bars), "" if kept is None else f"{kept:.0%} kept"
    for side, (slide, _, _) in assessment.feet.items():
        if assessment.audit and (mean := mean_seen(slide)) is not None:
            chart = axis.area(assessment.audit.time, slide, 2 * verdict.SLIDE_SPEED, verdict.SLIDE_SPEED)
            yield f"{display_name(side)} foot's slide", chart, f"{100 * mean:.1f} cm/s mean"


def _limit_rows(axis: TimeAxis, assessment: Assessment) -> Iterator[Row]:
    audit = assessment.audit
    if audit is None or isinstance(assessment.follower, Motion):
        return
    names = assessment.follower[0].joint_names
    beyond = np.degrees(audit.beyond_limit)
    stopped = beyond > -1
    commonest_joint = f"mostly {names[stopped.sum(axis=0).argmax()]}" if stopped.any() else "never"
    at_end = axis.flags(audit.time, beyond.max(axis=1) > -1, "#7ba5f5", "Within a degree of a joint's end")
    past = axis.flags(audit.time, beyond.max(axis=1) > verdict.BEYOND_LIMIT_DEGREES, "#e8505b", "Past a joint's range")
    yield "At a range's end", at_end, commonest_joint
    yield "Past a range", past, f"by up to {beyond.max():.1f}°" if len(past) else "never"
    speed = audit.speed_share.max(axis=1)
    depth = audit.penetration
    yield "Joint speed", axis.area(audit.time, speed, 1.3, verdict.SPEED_SHARE), f"up to {speed.max():.0%} of the limit"
    chart = axis.area(audit.time, depth, 2 * verdict.PENETRATION, verdict.PENETRATION)
    yield "Self-penetration", chart, f"up to {1000 * depth.max():.1f} mm"


def _physics_rows(axis: TimeAxis, assessment: Assessment) -> Iterator[Row]:
    feasibility = assessment.feasibility
    if feasibility is None:
        return
    if feasibility.support:
        limit = IMBALANCE[-1].value * feasibility.leg_length
        chart = axis.area(feasibility.support.time, feasibility.imbalance, 4 * limit, limit)
        yield "Off balance", chart, f"up to {100 * feasibility.imbalance.max():.0f} cm"
    if (torque := feasibility.torque_share.max(axis=1)).any():
        chart = axis.area(feasibility.torque_time, torque, 2.0, TORQUE[-1].value)
        yield "Joint torque", chart, f"up to {torque.max():.0%} of the limit"
