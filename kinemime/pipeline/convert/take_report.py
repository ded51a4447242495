"""Writes the report on a conversion, and compares any two takes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.channels import SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.convert.take import Take, mirror_image
from kinemime.pipeline.formats.body.robot_performer import RobotPerformer
from kinemime.pipeline.rendering.robot_mesh import title_of
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.take_page import write_take_page
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

_SIDED_JOINTS = {
    "arm": ("elbow", "wrist"),
    "hand": ("hand", "index", "pinky"),
    "leg": ("knee", "ankle", "foot", "heel"),
}
_JOINTS_OF_PART = {
    "head": ("head", "nose", "left_ear", "right_ear"),
    **{
        f"{side}_{part}": tuple(f"{side}_{joint}" for joint in joints)
        for side in ("left", "right")
        for part, joints in _SIDED_JOINTS.items()
    },
}


def write_take_report(take: Take, path: Path) -> None:
    """The report's times are those of the robot's motion, which `speed` and `retime` change."""
    motion = take.performed()
    score = take.score
    take.progress("Reporting", 0, None)
    performer = _performer(take)
    name = "Score" if take.is_score else "Performer"
    if take.is_mirrored:
        performer = mirror_image(performer)
        name = f"{name}, mirrored"
    if motion.score_time is not None:
        performer, score = _on_robots_clock(performer, score, motion, motion.score_time)
    names = name, f"{title_of(take.robot)}, {_how_performed(take)}"
    assessment = Assessment(performer, (take.robot, motion))
    write_take_page(path, take.source.name, assessment, names, score=score, notes=take.notes)
    take.progress("Reporting", 1, 1)


def compare_takes(first: Take, second: Take, page: Path | None = None) -> Assessment:
    """How closely the second follows the first. A take on a clock of its own is moved to start with the first."""
    reference = _performer(first)
    follower = _performer(second)
    overlap = min(reference.time[-1], follower.time[-1]) - max(reference.time[0], follower.time[0])
    shift = 0.0 if overlap > min(reference.duration, follower.duration) / 2 else reference.time[0] - follower.time[0]
    if shift:
        second.notes.append(f"{second.source.name} was moved by {shift:.2f} s, to start with {first.source.name}.")
    if isinstance(follower, RobotPerformer):
        assessment = Assessment(
            reference, (follower.robot, replace(follower.robot_motion, time=follower.robot_motion.time + shift))
        )
    else:
        assessment = Assessment(reference, replace(follower, time=follower.time + shift))
    if page:
        names = (first.source.name, second.source.name)
        score = first.score if first.is_score else None
        names = (f"A: {names[0]}", f"B: {names[1]}") if names[0] == names[1] else names
        write_take_page(page, " and ".join(names), assessment, names, score=score, notes=[*first.notes, *second.notes])
    return assessment


def _how_performed(take: Take) -> str:
    if take.settings.policy:
        return f"simulated with {Path(take.settings.policy).name}"
    return "simulated" if take.settings.simulate else "planned"


def _performer(take: Take) -> Motion:
    """The take's performer. For a score it is a mannequin, whose parts without a cue are marked unseen."""
    if not take.is_score:
        return take.performer
    target = play(take.score, take.score.times())
    figure = mannequin_motion(target.time, target.values)
    for part, joints in _JOINTS_OF_PART.items():
        free = target.presence[:, SLICES[part]].max(axis=1) < 0.99
        unseen = np.ix_(free, [figure.joints.index(joint) for joint in joints])
        figure.positions[unseen] = np.nan
        figure.confidence[unseen] = 0
    return figure


def _on_robots_clock(performer: Motion, score: Score, motion: RobotMotion, score_time: Array) -> tuple[Motion, Score]:
    """Warps the performer's and the cues' times, given the score's time at each frame of the robot's motion."""
    performer = performer.between(score_time[0], score_time[-1])
    spans = np.interp([(cue.start, cue.end) for cue in score.cues], score_time, motion.time).tolist()
    cues = tuple(replace(cue, start=start, end=end) for cue, (start, end) in zip(score.cues, spans, strict=True))
    return replace(performer, time=np.interp(performer.time, score_time, motion.time)), replace(score, cues=cues)
