"""How much of a shortfall in support or torque is a finding.

The thresholds lie between the motions that a tracking policy follows and those that it loses; see docs/reports.md.
A controller rides out a brief shortfall, so each has a high threshold for a moment and a lower one for a while. It does
so by stepping, so a motion that keeps both feet still has less to spare.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.pipeline.reports.verdict import Finding, Level, finding_over, intervals
from kinemime.robots.feasibility.check import Feasibility


class Threshold(NamedTuple):
    level: Level
    value: float
    seconds: float
    while_standing: bool = False


# The worst level comes first.
IMBALANCE = (  # leg lengths
    Threshold("unsafe", 0.3, 0.0),
    Threshold("unsafe", 0.1, 1.0),
    Threshold("unsafe", 0.07, 2.0),
    Threshold("unsafe", 0.12, 0.0, while_standing=True),
    Threshold("unsafe", 0.08, 0.3, while_standing=True),
    Threshold("look", 0.05, 0.3, while_standing=True),
    Threshold("look", 0.2, 0.0),
    Threshold("look", 0.04, 1.5),
)
_LACKING_LIFT = (Threshold("unsafe", 0.5, 0.5), Threshold("look", 0.5, 0.2))  # weights
_LACKING_FRICTION = (Threshold("unsafe", 1.5, 0.0), Threshold("look", 0.8, 0.0), Threshold("look", 0.2, 0.3))  # weights
TORQUE = (Threshold("unsafe", 2.0, 0.25), Threshold("unsafe", 1.1, 0.95), Threshold("look", 1.25, 0.25))  # of the limit


def physics_findings(feasibility: Feasibility, joint_names: Sequence[str]) -> Iterator[Finding]:
    if support := feasibility.support:
        centimetres = 100 * feasibility.leg_length
        yield from _findings(
            support.time,
            feasibility.imbalance / feasibility.leg_length,
            IMBALANCE,
            lambda peak: f"A support is missing: the centre of mass is {peak * centimetres:.0f} cm off balance.",
            support.is_standing,
        )
        text = "A support is missing: nothing touches the floor, and the robot does not fall freely."
        yield from _findings(support.time, support.lacking_lift, _LACKING_LIFT, text.format)
        text = "The body is thrown harder than the floor can push it, by {:.1f} times its weight."
        yield from _findings(support.time, support.lacking_friction, _LACKING_FRICTION, text.format)
    for name, shares in zip(joint_names, feasibility.torque_share.T, strict=True):
        text = name.replace("{", "{{").replace("}", "}}") + " needs {:.0%} of its torque limit."
        yield from _findings(feasibility.torque_time, shares, TORQUE, text.format)


def _findings(
    time: Array,
    values: Array,
    thresholds: Sequence[Threshold],
    text: Callable[[float], str],
    is_standing: NDArray[np.bool_] | bool = False,
) -> Iterator[Finding]:
    """One finding for each episode, at its worst level. It spans all the time above the lowest threshold."""
    lowest = min(threshold.value for threshold in thresholds)
    if not (values > lowest).any():
        return
    worst = np.full(len(time), len(thresholds))
    for rank, threshold in reversed(list(enumerate(thresholds))):
        is_over = (values > threshold.value) & (is_standing if threshold.while_standing else True)
        for interval in intervals(time, is_over, threshold.seconds):
            worst[interval] = rank
    for episode in intervals(time, values > lowest, 0):
        if (rank := worst[episode].min()) < len(thresholds):
            peak = float(values[episode].max())
            yield finding_over(time[episode], thresholds[rank].level, text(peak), peak / lowest)
