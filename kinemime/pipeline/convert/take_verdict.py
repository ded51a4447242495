"""The verdict on a conversion: the robot's motion against its performer's, and against the robot's limits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.channels import SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.convert.take import Take, mirror_image
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.verdict import Verdict, joined, worst_verdict
from kinemime.primitives.cue import Cue
from kinemime.primitives.player import Player, play
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import Score

_COMPARED_FPS = 30.0  # the least at which the limbs are compared. The robot's limits are checked in every frame
_FRAMES_AT_ONCE = 30_000  # a longer take is assessed in pieces, to save memory
_FULL_CONTACT = 0.9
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

Timed = TypeVar("Timed", Cue, Move)


def take_verdict(take: Take) -> Verdict | None:
    """The worst verdict on the motions that the take has performed, or None if there are none."""
    verdicts = []
    for motion in take.performances.values():
        edges = np.linspace(0, len(motion), 2 + (len(motion) - 1) // _FRAMES_AT_ONCE).astype(int)
        verdicts.append(joined([assess(take, motion.rows(slice(*span))).summary() for span in pairwise(edges)]))
    return worst_verdict(verdicts) if verdicts else None


def assess(take: Take, motion: RobotMotion) -> Assessment:
    """Assesses any stretch of one of the take's motions, on the robot's clock, which `speed` and `retime` change."""
    score_time = motion.time if motion.score_time is None else motion.score_time
    # Times are rounded in a score.
    performer = performer_of(take, score_time[0] - 1e-3, score_time[-1] + 1e-3)
    kept = slice(None, None, max(int(performer.fps / _COMPARED_FPS + 0.01), 1))
    performer = replace(
        performer, time=performer.time[kept], positions=performer.positions[kept], confidence=performer.confidence[kept]
    )
    performer = mirror_image(performer) if take.is_mirrored else performer
    performer = replace(performer, time=np.interp(performer.time, score_time, motion.time))
    score = on_robots_clock(take.score, motion) if take.is_score else None
    settings = take.settings
    return Assessment(
        performer,
        (take.robot, motion),
        score,
        is_measured=settings.simulate,
        steps_by_itself=settings.simulate and not settings.policy,
        lifted_feet=_lifted_feet(take, score_time) if take.robot.anatomy.floating else None,
    )


def _lifted_feet(take: Take, score_time: Array) -> NDArray[np.bool_] | None:
    """Only an edit puts in steps that the performer did not take."""
    if not (take.is_score or take.settings.stance) or len((player := Player(take.score)).segments) == 1:
        return None
    return player.play(score_time).values[:, SLICES["foot_contacts"]] < _FULL_CONTACT


def performer_of(take: Take, start: float = -np.inf, end: float = np.inf) -> Motion:
    """The take's performer between two times. For a score it is a mannequin, whose parts without a cue are left out."""
    if not take.is_score:
        performer = take.performer_as_scored
        time = performer.time
        if start <= time[0] and time[-1] <= end:
            return performer
        first = time[np.searchsorted(time[:-1], start)]  # so that a gap in time still gives a frame
        return performer.between(first, max(first, end))
    start = max(start, take.score.start)
    end = min(end, take.score.start + take.score.duration)
    fps = take.score.fps
    first, last = (round((seconds - take.score.start) * fps) for seconds in (start, end))
    target = play(
        take.score, take.score.start + np.arange(first, last + 1, 1 + (last - first) // _FRAMES_AT_ONCE) / fps
    )
    figure = mannequin_motion(target.time, target.values)
    for part, joints in _JOINTS_OF_PART.items():
        free = target.presence[:, SLICES[part]].max(axis=1) < 0.99
        unseen = np.ix_(free, [figure.joints.index(joint) for joint in joints])
        figure.positions[unseen] = np.nan
        figure.confidence[unseen] = 0
    return figure


def on_robots_clock(score: Score, motion: RobotMotion) -> Score:
    """The score, with each cue and move at the times when the robot plays it."""

    def timed(spans: Sequence[Timed]) -> tuple[Timed, ...]:
        times = robots_times(np.reshape([(span.start, span.end) for span in spans], (-1, 2)), motion).tolist()
        return tuple(replace(span, start=start, end=end) for span, (start, end) in zip(spans, times, strict=True))

    return replace(score, cues=timed(score.cues), moves=timed(score.moves))


def robots_times(times: Array, motion: RobotMotion) -> Array:
    """When the robot plays these times of its score."""
    return times if motion.score_time is None else np.interp(times, motion.score_time, motion.time)
