"""Writes the report on a conversion, and compares any two takes."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.convert.take_verdict import assess, on_robots_clock, performer_of, robots_times
from kinemime.pipeline.formats.body.robot_performer import RobotPerformer
from kinemime.pipeline.rendering.robot_mesh import title_of
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.take_page import write_take_page
from kinemime.primitives.tolerance import tolerance_radians
from kinemime.primitives.transcription.stages import Stages, seen_parts
from kinemime.primitives.transcription.transcribe import performed_features


def write_take_report(take: Take, path: Path) -> None:
    """The report's times are those of the robot's motion, which `speed` and `retime` change."""
    motion = take.performed()
    take.progress("Reporting", 0, None)
    name = "Score" if take.is_score else "Performer, mirrored" if take.is_mirrored else "Performer"
    names = name, f"{title_of(take.robot)}, {_how_performed(take)}"
    score = on_robots_clock(take.score, motion)
    stages = _stages(take)
    shown = (stages, partial(robots_times, motion=motion)) if stages else None
    write_take_page(path, take.source.name, assess(take, motion), names, score=score, stages=shown, notes=take.notes)
    take.progress("Reporting", 1, 1)


def _stages(take: Take) -> Stages | None:
    """None for a score, which was not transcribed, and for a take that shows no part for two frames."""
    if take.is_score:
        return None
    features = performed_features(take.performer_as_scored, mirror=take.settings.mirror, ranges=take.ranges)
    if not seen_parts(features):
        return None
    return Stages.of(features, take.score, tolerance_radians(take.settings.tolerance_degrees))


def compare_takes(first: Take, second: Take, page: Path | None = None) -> Assessment:
    """How closely the second follows the first. A take on a clock of its own is moved to start with the first."""
    reference = performer_of(first)
    follower = performer_of(second)
    overlap = min(reference.time[-1], follower.time[-1]) - max(reference.time[0], follower.time[0])
    shift = 0.0 if overlap > min(reference.duration, follower.duration) / 2 else reference.time[0] - follower.time[0]
    if shift:
        second.notes.append(f"{second.source.name} was moved by {shift:.2f} s, to start with {first.source.name}.")
    score = first.score if first.is_score else None
    if isinstance(follower, RobotPerformer):
        moved = replace(follower.robot_motion, time=follower.robot_motion.time + shift)
        assessment = Assessment(reference, (follower.robot, moved), score)
    else:
        assessment = Assessment(reference, replace(follower, time=follower.time + shift), score)
    if page:
        names = (first.source.name, second.source.name)
        names = (f"A: {names[0]}", f"B: {names[1]}") if names[0] == names[1] else names
        write_take_page(page, " and ".join(names), assessment, names, score=score, notes=[*first.notes, *second.notes])
    return assessment


def _how_performed(take: Take) -> str:
    if take.settings.policy:
        return f"simulated with {Path(take.settings.policy).name}"
    return "simulated" if take.settings.simulate else "planned"
