"""A robot's rest pose: arms hanging a little out, knees a little bent, feet flat."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.geometry import Array
from kinemime.motion.channels import ARM, REST
from kinemime.motion.segment_rotations import arm_directions
from kinemime.robots.robot.anatomy import Anatomy, Limb
from kinemime.robots.robot.rounding import rounded
from kinemime.robots.robot.tree import Tree

_KNEE_LEAN = 0.12  # of thigh and shin from the vertical, in radians
_TURN_COST = 0.03  # of a squared radian, among the solutions from different starts


def rest_pose(tree: Tree, anatomy: Anatomy, spread: float = 0.0) -> Array:
    """(joints,) radians. `spread` holds the arms further out, in radians."""
    rest = np.clip(0.0, tree.lower, tree.upper)
    features = REST.copy()
    features[np.add(ARM, 1)] += spread
    for side, arm in enumerate(anatomy.arms):
        if arm:
            _solve_limb(tree, anatomy, arm, np.array(arm_directions(features, side)), rest)
    for leg in anatomy.legs:
        ahead = np.sin(_KNEE_LEAN)
        down = -np.cos(_KNEE_LEAN)
        _solve_limb(tree, anatomy, leg, np.array([(ahead, 0, down), (-ahead, 0, down)]), rest)
    return tree.with_mimics(rest)


def _solve_limb(tree: Tree, anatomy: Anatomy, limb: Limb, directions: Array, rest: Array) -> None:
    """Set a limb's joints in `rest` so that its two segments have the (2, 3) directions, by multi-start Gauss-Newton.

    A leg's foot is kept flat, and an arm's wrist is left at zero.
    """
    joints = list(limb.joints if limb.is_leg else (*limb.root_joints, limb.hinge))
    lower = np.maximum(tree.lower[joints], -np.pi)
    upper = np.minimum(tree.upper[joints], np.pi)
    margin = 0.02 * (upper - lower)
    lower += margin
    upper -= margin
    sideways = np.array([0, 1.0 if limb.is_leg else -1.0, 0])

    def residuals(angles: Array) -> Array:
        joint_pos = np.tile(rest, (*angles.shape[:-1], 1))
        joint_pos[..., joints] = angles
        poses = tree.link_poses(tree.with_mimics(joint_pos))
        root, middle, end = limb.landmarks(tree, poses)
        hinge = poses[..., tree.joint_link[limb.hinge], :3, :3] @ tree.axis[limb.hinge] * limb.flexion
        found = unit_rows_or_zero(np.stack([middle - root, end - middle, hinge], axis=-2)) @ anatomy.base_axes
        errors = [found[..., 0, :] - directions[0], found[..., 1, :] - directions[1], (found[..., 2, :] - sideways) / 2]
        if limb.is_leg:
            errors += list(np.moveaxis(20 * (limb.tip.rotation(poses) - anatomy.base_axes), -1, 0))
        return np.concatenate([*errors, 0.02 * angles], axis=-1)

    angles = np.random.default_rng(0).uniform(lower, upper, (12, len(joints)))
    angles[0] = np.clip(0, lower, upper)
    perturbations = np.vstack([np.zeros(len(joints)), 1e-6 * np.eye(len(joints))])
    for _ in range(30):
        errors = residuals(angles[:, None] + perturbations)
        jacobian_t = (errors[:, 1:] - errors[:, :1]) / 1e-6
        descent = -(jacobian_t @ errors[:, 0, :, None])
        # A joint that presses on a limit is left out of the step.
        jacobian_t[((angles <= lower) & (descent[..., 0] < 0)) | ((angles >= upper) & (descent[..., 0] > 0))] = 0
        hessian = jacobian_t @ jacobian_t.transpose(0, 2, 1) + 1e-3 * np.eye(len(joints))
        step = np.linalg.solve(hessian, -(jacobian_t @ errors[:, 0, :, None]))[..., 0]
        angles = np.clip(angles + np.clip(step, -0.5, 0.5), lower, upper)
    # Joints without limits reach the same pose with the limb turned half round, and a little better by chance.
    costs = (residuals(angles) ** 2).sum(axis=1) + _TURN_COST * (angles**2).sum(axis=1)
    rest[joints] = rounded(angles[costs.argmin()], 4)
