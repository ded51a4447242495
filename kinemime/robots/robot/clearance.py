"""Which of a robot's collision shapes can run into each other, and a rest pose in which none do."""

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.robots.robot.chain_records import KinematicChain
from kinemime.robots.robot.gjk import accumulate_min_distances
from kinemime.robots.robot.kinematic_chain import Numbering, fill_chain
from kinemime.robots.robot.rest_pose import rest_pose
from kinemime.robots.robot.robot_cache import Arrays

_FAR = 0.15  # metres


def min_distances(
    numbering: Numbering, solids: Arrays, pairs: Indices, joint_pos: Array, enough: float
) -> tuple[Array, Array]:
    """The least gap of each pair of hulls, and of each of (poses, joints). Gaps above `enough` are not exact."""
    holder = KinematicChain.zeros()
    fill_chain(holder[0], numbering, solids, pairs)
    by_pair = np.full(len(pairs), np.inf)
    by_pose = np.full(len(joint_pos), np.inf)
    accumulate_min_distances(holder, numbering.angles(joint_pos), enough, by_pair, by_pose)
    return by_pair, by_pose


def survey(numbering: Numbering, solids: Arrays) -> Arrays:
    """The rest pose, the pairs of hulls to keep apart, and their gaps at rest.

    Left out are a link and its parent, shapes that are built into each other, and those that no pose brings near.
    """
    tree = numbering.zero_pose.tree
    anatomy = numbering.anatomy
    pairs = np.transpose(np.triu_indices(len(solids["hull_link"]), 1))
    first, second = np.sort(solids["hull_link"][pairs], axis=1).T
    pairs = pairs[
        (tree.body[first] != tree.body[second]) & (tree.parent[first] != second) & (tree.parent[second] != first)
    ]
    # What is only drawn often fills the joints, so it counts only against distant parts.
    pairs = pairs[
        ~solids["hull_stands_in"][pairs].any(axis=1) | (numbering.joints_between(solids["hull_link"][pairs]) > 4)
    ]
    links = solids["hull_link"][pairs]
    between = numbering.joints_between(links)

    def gaps(poses: Array, enough: float = _FAR) -> Array:
        return min_distances(numbering, solids, pairs, np.atleast_2d(poses), enough)[0]

    rests = [rest_pose(tree, anatomy, spread) for spread in (0.0, 0.12, 0.25, 0.45)]
    at_rest = np.array([gaps(rest) for rest in rests])
    built_in = (at_rest.max(axis=0) < 0) | ((between <= 3) & (gaps(np.clip(0.0, tree.lower, tree.upper)) < 0))
    # Links that are built into each other may overlap with any of their shapes.
    link_pair = links[:, 0] * len(tree.link_names) + links[:, 1]
    built_in |= np.isin(link_pair, link_pair[built_in & ~solids["hull_stands_in"][pairs].any(axis=1)])
    crowded = (np.minimum(0.01, at_rest.max(axis=0) / 2) > at_rest)[:, ~built_in].sum(axis=1)
    chosen = int(crowded.argmin())

    lower = np.maximum(tree.lower, -np.pi)
    upper = np.minimum(tree.upper, np.pi)
    shares = np.random.default_rng(0).uniform(-0.15, 1.15, (1500, len(lower))).clip(0, 1)
    # Chance covers the poses of a few joints well, and of many joints badly.
    margin = np.select([between <= 3, between == 4], [0.0, 0.015], 0.05 * numbering.zero_pose.size)
    nearest = gaps(lower + shares * (upper - lower), float(margin.max(initial=0)))
    kept = ~built_in & (at_rest[chosen] > 0) & ((nearest < margin) | (between > 7))
    return {"rest": rests[chosen], "pairs": pairs[kept], "rest_distances": at_rest[chosen, kept]}
