"""The pose that a robot stands at ease in: arms hanging a little out, knees a little bent, feet flat."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.geometry import Array
from kinemime.motion.channels import ARM, REST, SIDE_SIGNS
from kinemime.motion.segment_rotations import arm_directions
from kinemime.robots.robot.anatomy import Anatomy, Limb
from kinemime.robots.robot.tree import Tree

_KNEE_LEAN = 0.12  # of thigh and shin from the vertical, in radians


def rest_pose(tree: Tree, anatomy: Anatomy, spread: float = 0.0) -> Array:
    """`spread` holds the arms further out, in radians."""
    rest = np.clip(0.0, tree.lower, tree.upper)
    features = REST.copy()
    features[np.add(ARM, 1)] += spread
    for side, arm in enumerate(anatomy.arms):
        if arm:
            _aim(tree, anatomy, arm, np.array(arm_directions(features, side)), rest, SIDE_SIGNS[side])
    for leg in anatomy.legs:
        ahead = np.sin(_KNEE_LEAN)
        down = -np.cos(_KNEE_LEAN)
        _aim(tree, anatomy, leg, np.array([(ahead, 0, down), (-ahead, 0, down)]), rest, None)
    return tree.with_mimics(rest)


def _aim(tree: Tree, anatomy: Anatomy, limb: Limb, directions: Array, rest: Array, arm_side: float | None) -> None:
    """Gauss-Newton from several starts at once. A leg's foot is kept flat; an arm's wrist is left at zero."""
    joints = list(limb.joints if arm_side is None else (*limb.root_joints, limb.hinge))
    lower = np.maximum(tree.lower[joints], -np.pi)
    upper = np.minimum(tree.upper[joints], np.pi)
    lower, upper = lower + 0.02 * (upper - lower), upper - 0.02 * (upper - lower)
    sideways = np.array([0, -1.0 if arm_side else 1.0, 0])

    def residuals(angles: Array) -> Array:
        joint_pos = np.tile(rest, (*angles.shape[:-1], 1))
        joint_pos[..., joints] = angles
        poses = tree.link_poses(tree.with_mimics(joint_pos))
        root, middle, end = limb.landmarks(tree, poses)
        hinge = poses[..., tree.joint_link[limb.hinge], :3, :3] @ tree.axis[limb.hinge] * limb.flexion
        found = unit_rows_or_zero(np.stack([middle - root, end - middle, hinge], axis=-2)) @ anatomy.base_axes
        errors = [found[..., 0, :] - directions[0], found[..., 1, :] - directions[1], (found[..., 2, :] - sideways) / 2]
        if arm_side is None:
            errors += list(np.moveaxis(20 * (limb.tip.rotation(poses) - anatomy.base_axes), -1, 0))
        return np.concatenate([*errors, 0.02 * angles], axis=-1)

    angles = np.random.default_rng(0).uniform(lower, upper, (12, len(joints)))
    angles[0] = np.clip(0, lower, upper)
    nudges = np.vstack([np.zeros(len(joints)), 1e-6 * np.eye(len(joints))])
    for _ in range(30):
        errors = residuals(angles[:, None] + nudges)
        slopes = (errors[:, 1:] - errors[:, :1]) / 1e-6
        downhill = -(slopes @ errors[:, 0, :, None])
        slopes[((angles <= lower) & (downhill[..., 0] < 0)) | ((angles >= upper) & (downhill[..., 0] > 0))] = 0
        normal = slopes @ slopes.transpose(0, 2, 1) + 1e-3 * np.eye(len(joints))
        step = np.linalg.solve(normal, -(slopes @ errors[:, 0, :, None]))[..., 0]
        angles = np.clip(angles + np.clip(step, -0.5, 0.5), lower, upper)
    rest[joints] = angles[(residuals(angles) ** 2).sum(axis=1).argmin()].round(4) + 0.0
