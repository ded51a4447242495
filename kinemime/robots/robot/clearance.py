"""Which of a robot's collision shapes can run into each other, and a rest pose in which none do."""

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Records
from kinemime.robots.robot.chain_records import KinematicChain
from kinemime.robots.robot.gjk import accumulate_min_distances
from kinemime.robots.robot.kinematic_chain import Numbering, fill_chain
from kinemime.robots.robot.rest_pose import rest_pose
from kinemime.robots.robot.robot_cache import Arrays

_FAR = 0.15  # metres


def min_distances(
    numbering: Numbering, collision_model: Arrays, pairs: Indices, joint_pos: Array, cutoff: float
) -> tuple[Array, Array]:
    """The least distance in metres of each of (pairs, 2) hulls, and in each of (poses, joints) positions.

    A distance above `cutoff` says only that it is.
    """
    return chain_distances(new_chain(numbering, collision_model, pairs), numbering.angles(joint_pos), cutoff)


def new_chain(numbering: Numbering, collision_model: Arrays, pairs: Indices) -> Records[KinematicChain]:
    holder = KinematicChain.zeros()
    fill_chain(holder[0], numbering, collision_model, pairs)
    return holder


def chain_distances(holder: Records[KinematicChain], angles: Array, cutoff: float) -> tuple[Array, Array]:
    """`min_distances` for a chain that is new, and (poses, variables) angles."""
    by_pair = np.full(holder[0]["pair_count"], np.inf)
    by_pose = np.full(len(angles), np.inf)
    accumulate_min_distances(holder, angles, cutoff, by_pair, by_pose)
    return by_pair, by_pose


def find_collision_pairs(numbering: Numbering, collision_model: Arrays) -> Arrays:
    """The rest pose, the pairs of hulls to keep apart (the lower body's first), and their distances at rest.

    Left out are a link and its parent, shapes that overlap by construction, and those that no pose brings near.
    """
    tree = numbering.zero_pose.tree
    anatomy = numbering.anatomy
    hull_link = collision_model["hull_link"]
    is_visual = collision_model["hull_is_visual"]
    pairs = np.transpose(np.triu_indices(len(hull_link), 1))
    first, second = np.sort(hull_link[pairs], axis=1).T
    joined = (tree.body[first] == tree.body[second]) | (tree.parent[first] == second) | (tree.parent[second] == first)
    pairs = pairs[~joined]
    # A visual shape often fills the joints, so it counts only against distant parts.
    pairs = pairs[~is_visual[pairs].any(axis=1) | (numbering.joints_between(hull_link[pairs]) > 4)]
    links = hull_link[pairs]
    between = numbering.joints_between(links)

    def distances(poses: Array, cutoff: float = _FAR) -> Array:
        return min_distances(numbering, collision_model, pairs, np.atleast_2d(poses), cutoff)[0]

    rests = [rest_pose(tree, anatomy, spread) for spread in (0.0, 0.12, 0.25, 0.45)]
    at_rest = np.array([distances(rest) for rest in rests])
    at_zero = distances(np.clip(0.0, tree.lower, tree.upper))
    always_overlap = (at_rest.max(axis=0) < 0) | ((between <= 3) & (at_zero < 0))
    # Links that overlap by construction may do so with any of their shapes.
    link_pair = links[:, 0] * len(tree.link_names) + links[:, 1]
    always_overlap |= np.isin(link_pair, link_pair[always_overlap & ~is_visual[pairs].any(axis=1)])
    too_near = (np.minimum(0.01, at_rest.max(axis=0) / 2) > at_rest)[:, ~always_overlap].sum(axis=1)
    chosen = int(too_near.argmin())

    lower = np.maximum(tree.lower, -np.pi)
    upper = np.minimum(tree.upper, np.pi)
    shares = np.random.default_rng(0).uniform(-0.15, 1.15, (1500, len(lower))).clip(0, 1)
    # Random sampling covers the poses of a few joints well, and of many joints badly, so the margin grows.
    margin = np.select([between <= 3, between == 4], [0.0, 0.015], 0.05 * numbering.zero_pose.size)
    nearest = distances(lower + shares * (upper - lower), float(margin.max(initial=0)))
    kept = ~always_overlap & (at_rest[chosen] > 0) & ((nearest < margin) | (between > 7))
    is_upper = ~numbering.is_lower_body[numbering.link_body[links]].all(axis=1)
    kept = np.concatenate([np.flatnonzero(kept & ~is_upper), np.flatnonzero(kept & is_upper)])
    return {"rest": rests[chosen], "pairs": pairs[kept], "rest_distances": at_rest[chosen, kept]}
