import mujoco
import numpy as np
import pytest
import torch
from mjlab.asset_zoo.robots import get_g1_robot_cfg
from mjlab.entity import Entity
from mjlab.scripts import csv_to_npz
from mjlab.tasks.tracking.mdp.commands import MotionLoader


@pytest.fixture(scope="module")
def g1():
    return Entity(get_g1_robot_cfg())


@pytest.fixture(scope="module")
def motion(outputs, g1):
    return MotionLoader(str(outputs / "g1.mjlab.npz"), torch.arange(g1.num_bodies))


def test_the_order_is_that_of_mjlabs_g1(outputs, g1):
    arrays = np.load(outputs / "g1.mjlab.npz")
    assert arrays["body_names"].tolist() == list(g1.body_names)
    assert arrays["joint_names"].tolist() == list(g1.joint_names)


def test_mjlabs_g1_in_each_frames_state_has_that_frames_bodies(motion, g1):
    model = g1.compile()
    data = mujoco.MjData(model)
    velocities = np.zeros((g1.num_bodies, 6))
    for frame in range(motion.time_step_total):
        data.qpos = torch.cat([motion.body_pos_w[frame, 0], motion.body_quat_w[frame, 0], motion.joint_pos[frame]])
        mujoco.mj_kinematics(model, data)
        spin = motion.body_ang_vel_w[frame, 0].numpy() @ data.xmat[1].reshape(3, 3)  # a free joint's is in its frame
        data.qvel = [*motion.body_lin_vel_w[frame, 0], *spin, *motion.joint_vel[frame]]
        mujoco.mj_forward(model, data)
        for body, velocity in enumerate(velocities, start=1):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
        np.testing.assert_allclose(motion.body_pos_w[frame], data.xpos[1:], atol=1e-5)
        np.testing.assert_allclose(abs((motion.body_quat_w[frame].numpy() * data.xquat[1:]).sum(1)), 1, atol=1e-6)
        np.testing.assert_allclose(motion.body_ang_vel_w[frame], velocities[:, :3], atol=1e-3)
        np.testing.assert_allclose(motion.body_lin_vel_w[frame], velocities[:, 3:], atol=1e-3)


def test_unitrees_csv_through_mjlabs_converter_is_the_same_motion(outputs, motion):
    """The two are retargeted at different rates, so they are close and not equal."""
    theirs = csv_to_npz.MotionLoader(str(outputs / "g1.unitree.csv"), 30, 50, "cpu")
    assert motion.time_step_total == pytest.approx(theirs.output_frames, abs=3)
    frames = min(motion.time_step_total, theirs.output_frames)
    for ours, converted, tolerance in (
        (motion.joint_pos, theirs.motion_dof_poss, 0.02),
        (motion.body_pos_w[:, 0], theirs.motion_base_poss, 0.005),
        (motion.body_lin_vel_w[:, 0], theirs.motion_base_lin_vels, 0.05),
        (motion.body_ang_vel_w[:, 0], theirs.motion_base_ang_vels, 0.15),
    ):
        assert (ours[:frames] - converted[:frames]).abs().mean() < tolerance
