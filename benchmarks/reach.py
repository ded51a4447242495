"""Which arm poses a robot can reach at all, by an IK of its own that shares no code with the retargeter's solver."""

import numpy as np

from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.robots.robot import Robot

_SAMPLES = 6000
_STARTS = 5
_ROUNDS = 12


def least_error_degrees(robot: Robot, side: int, wanted: np.ndarray) -> np.ndarray:
    """For (poses, 2, 3) directions of upper arm and forearm in the torso's frame. Collisions are not considered."""
    arm = robot.anatomy.arms[side]
    joints = [*arm.root_joints, arm.hinge]
    lower = robot.lower[joints].clip(-np.pi)
    upper = robot.upper[joints].clip(max=np.pi)

    def directions(angles):
        joint_pos = np.tile(robot.rest, (*angles.shape[:-1], 1))
        joint_pos[..., joints] = angles
        poses = robot.link_poses(joint_pos)
        bones = unit_rows(np.diff(np.stack(arm.landmarks(robot, poses), axis=-2), axis=-2))
        return (bones @ robot.anatomy.torso.rotation(poses)).reshape(*angles.shape[:-1], 6)

    samples = np.random.default_rng(0).uniform(lower, upper, (_SAMPLES, len(joints)))
    angles = samples[np.argsort(-wanted.reshape(-1, 6) @ directions(samples).T, axis=1)[:, :_STARTS]]
    nudges = 1e-6 * np.eye(len(joints) + 1, len(joints), -1)
    for _ in range(_ROUNDS):
        found = directions(angles[..., None, :] + nudges)
        slopes = (found[..., 1:, :] - found[..., :1, :]) / 1e-6
        error = wanted.reshape(-1, 1, 6) - found[..., 0, :]
        downhill = (slopes @ error[..., None])[..., 0]
        slopes[((angles <= lower) & (downhill < 0)) | ((angles >= upper) & (downhill > 0))] = 0
        normal = slopes @ np.swapaxes(slopes, -1, -2) + 1e-3 * np.eye(len(joints))
        angles = (angles + np.linalg.solve(normal, slopes @ error[..., None])[..., 0].clip(-0.5, 0.5)).clip(
            lower, upper
        )
    return degrees_between(directions(angles).reshape(len(wanted), -1, 2, 3), wanted[:, None]).mean(axis=2).min(axis=1)
