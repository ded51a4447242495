"""What a group of mimic joints is: a gear, a gripper's jaws, or one motor that two limbs share."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.robot.tree import Tree

_GEAR_SHARE = 1 / 3  # a gear or a rod weighs less than this share of the part that it drives


def with_driven_leaders(tree: Tree) -> Tree:
    """Where a limb's joint follows a motor's gear on a side branch, let the gear follow the limb's joint instead."""
    leader = tree.leader.copy()
    multiplier = tree.multiplier.copy()
    offset = tree.offset.copy()
    in_series = _in_series(tree)
    is_jaw = jaws(tree)
    onward = _carries_other_joints(tree)
    for motor in np.unique(tree.leader[~tree.free]):
        group = np.flatnonzero(tree.leader == motor)
        driven = max(group[tree.multiplier[group] != 0], key=lambda joint: (onward[joint], tree.carried_mass[joint]))
        is_gear = not in_series[driven, motor] and tree.carried_mass[motor] < _GEAR_SHARE * tree.carried_mass[driven]
        if not (onward[motor] or is_jaw[motor]) and (onward[driven] or is_gear):
            leader[group] = driven
            multiplier[group] = tree.multiplier[group] / tree.multiplier[driven]
            offset[group] = tree.offset[group] - multiplier[group] * tree.offset[driven]
    return replace(tree, leader=leader, multiplier=multiplier, offset=offset)


def jaws(tree: Tree) -> NDArray[np.bool_]:
    """Which joints open a gripper: their group moves two like parts side by side, and no other joint."""
    onward = _carries_other_joints(tree)
    in_series = _in_series(tree)
    found = np.zeros(len(tree.leader), bool)
    for leader in np.unique(tree.leader[~tree.free]):
        group = np.flatnonzero(tree.leader == leader)
        masses: Array = tree.carried_mass[group]
        alike = group[masses >= _GEAR_SHARE * masses.max()]
        found[group] = not onward[group].any() and not in_series[np.ix_(alike, alike)].all()
    return found


def shared_between_limbs(tree: Tree) -> NDArray[np.bool_]:
    """Which mimic joints lie inside one limb and follow a joint inside another, as one of the NAO's hips does."""
    onward = _carries_other_joints(tree)
    return onward & onward[tree.leader] & ~_in_series(tree)[np.arange(len(onward)), tree.leader]


def _carries_other_joints(tree: Tree) -> NDArray[np.bool_]:
    carries = tree.carries[np.ix_(tree.joint_link, tree.joint_link)]
    return (carries & (tree.leader[:, None] != tree.leader) & (tree.upper > tree.lower)).any(axis=1)


def _in_series(tree: Tree) -> NDArray[np.bool_]:
    """(joints, joints): whether one carries the other."""
    carries = tree.carries[np.ix_(tree.joint_link, tree.joint_link)]
    return carries | carries.T
