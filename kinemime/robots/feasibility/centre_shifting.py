"""Moves a robot's centre of mass over its feet with the least change of pose, for many frames at once.

The unknowns are the base's translation, its rotation, and the joints of the legs and trunk. Each Gauss-Newton step is
the least-norm solution for 14 rows: each foot's position and orientation, and the centre of mass along the floor.
"""

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.feasibility.body_model import BodyModel
from kinemime.robots.feasibility.inverse_dynamics import body_poses

_ITERATIONS = 4
_DAMPING = 1e-6
_NEAR_LIMIT = 0.1  # radians, within which a joint grows stiff


def shift_centre(model: BodyModel, motion: RobotMotion, shift: Array) -> Array:
    """Moves the centre of mass by (frames, 2) metres, in place. Returns how far each frame's feet moved, in metres."""
    mechanism = model.mechanism
    robot = mechanism.robot
    legs = robot.anatomy.legs
    joints = [joint for joint in (*legs[0].joints, *legs[1].joints, *robot.anatomy.trunk_joints) if robot.free[joint]]
    feet = model.feet
    # A joint that starts at or past a limit goes no further.
    lower = np.minimum(robot.lower[joints], motion.joint_pos[:, joints])
    upper = np.maximum(robot.upper[joints], motion.joint_pos[:, joints])
    stance = _Stance(model, motion)
    goal_positions = stance.positions[:, feet]
    goal_rotations = stance.rotations[:, feet]
    goal_centre = stance.centre[:, :2] + shift
    for iteration in range(_ITERATIONS + 1):
        turns = goal_rotations @ stance.rotations[:, feet].swapaxes(2, 3)
        turns = (turns[..., (2, 0, 1), (1, 2, 0)] - turns[..., (1, 2, 0), (2, 0, 1)]) / 2
        foot_errors = np.concatenate([(goal_positions - stance.positions[:, feet]) / model.leg_length, turns], axis=2)
        if iteration == _ITERATIONS:
            break
        # The last step is for the feet alone, so that what the joints cannot give comes off the shift.
        centre_error = (goal_centre - stance.centre[:, :2]) / model.leg_length * (iteration < _ITERATIONS - 1)
        errors = np.hstack([foot_errors.reshape(len(motion), -1), centre_error])
        angles = motion.joint_pos[:, joints]
        ease = np.ones((len(motion), 6 + len(joints)))
        ease[:, 6:] = (np.minimum(angles - lower, upper - angles) / _NEAR_LIMIT).clip(0, 1) ** 2
        jacobian = stance.jacobian(joints, feet)
        eased = jacobian.swapaxes(1, 2) * ease[..., None]
        step = (eased @ np.linalg.solve(jacobian @ eased + _DAMPING * np.eye(14), errors[..., None]))[..., 0]
        motion.root_pos[:] += step[:, :3] * model.leg_length
        motion.root_wxyz[:] = _turned(motion.root_wxyz, step[:, 3:6])
        motion.joint_pos[:, joints] = np.clip(angles + step[:, 6:], lower, upper)
        motion.joint_pos[:] = robot.with_mimics(motion.joint_pos)
        stance = _Stance(model, motion)
    return np.abs(foot_errors).max(axis=(1, 2)) * model.leg_length


class _Stance:
    """The bodies' poses and the centre of mass in each frame."""

    def __init__(self, model: BodyModel, motion: RobotMotion) -> None:
        self._model = model
        bodies = model.mechanism.bodies
        poses = body_poses(model.mechanism, motion)
        self.positions = poses[..., :3]
        self.rotations = matrix_from_wxyz(poses[..., 3:])
        self._shares = bodies["mass"] / bodies["mass"].sum()
        centres = self.positions + np.einsum("fbij,bj->fbi", self.rotations, bodies["centre"])
        self._moments = self._shares[:, None] * centres
        self.centre = self._moments.sum(axis=1)

    def jacobian(self, joints: list[int], feet: np.ndarray) -> Array:
        """(frames, 14, 6 + joints), with lengths in leg lengths."""
        mechanism = self._model.mechanism
        robot = mechanism.robot
        frames = len(self.positions)
        # The base's rotation is three more hinges, at the base's origin.
        moved = np.concatenate([[0, 0, 0], mechanism.bodies_of(tuple(joints))])
        axes = np.einsum("fbij,bj->fbi", self.rotations[:, moved], mechanism.bodies["axis"][moved])
        axes[:, :3] = np.eye(3)
        first_links = np.append(0, robot.joint_link[mechanism.joints])
        carries = robot.carries[np.ix_(first_links[moved], first_links)].astype(np.float64)
        origins = self.positions[:, moved]

        columns = np.zeros((frames, 3 + len(moved), 14))
        for row, foot in zip((0, 6), feet, strict=True):
            own_axes = axes * carries[:, foot, None]
            columns[:, :3, row : row + 3] = np.eye(3)
            columns[:, 3:, row : row + 3] = (
                np.cross(own_axes, self.positions[:, foot, None] - origins) / self._model.leg_length
            )
            columns[:, 3:, row + 3 : row + 6] = own_axes
        levers = carries @ self._moments - (carries @ self._shares)[:, None] * origins
        columns[:, :2, 12:] = np.eye(2)
        columns[:, 3:, 12:] = np.cross(axes, levers)[..., :2] / self._model.leg_length
        return columns.swapaxes(1, 2)


def _turned(wxyz: Array, turns: Array) -> Array:
    """Quaternions after small (frames, 3) turns about the world's axes."""
    scalar = wxyz[:, :1]
    vector = wxyz[:, 1:]
    change = np.hstack([-(turns * vector).sum(axis=1, keepdims=True), scalar * turns + np.cross(turns, vector)])
    return unit_rows(wxyz + change / 2)
