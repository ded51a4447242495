"""Where a robot's two sides disagree, which is usually a slip in its file."""

import numpy as np

from kinemime.robots.robot.anatomy import Anatomy
from kinemime.robots.robot.zero_pose import ZeroPose

_DIFFERENT = 0.8  # radians between the middles of two ranges
_ALIKE = 0.15


def asymmetry_notes(zero_pose: ZeroPose, anatomy: Anatomy) -> list[str]:
    """A note for each pair of joints whose ranges would be mirror images if one of them were reversed."""
    tree = zero_pose.tree
    sideways = anatomy.base_axes[:, 1]
    notes = []
    for left, right in (pair for pair in (anatomy.arms, anatomy.legs) if pair):
        if not (left and right and len(left.joints) == len(right.joints)):
            continue
        for first, second in zip(left.joints, right.joints, strict=True):
            ranges = np.array([tree.lower[[first, second]], tree.upper[[first, second]]])
            # A mirror keeps the sense of a turn about the sideways axis, and reverses the others.
            mirrored = 2 * (zero_pose.axes[first] @ sideways) * sideways - zero_pose.axes[first]
            sense = mirrored @ zero_pose.axes[second]
            if not np.isfinite(ranges).all() or abs(sense) < 0.9:
                continue
            one, other = ranges.mean(axis=0) * (np.sign(sense), 1)
            if abs(one - other) > _DIFFERENT and abs(one + other) < _ALIKE:
                notes.append(
                    f"The sides disagree: {tree.joint_names[first]} and {tree.joint_names[second]} turn opposite ways "
                    "within their limits. One of them probably has its limits or its axis reversed in the robot's file."
                )
    return notes
