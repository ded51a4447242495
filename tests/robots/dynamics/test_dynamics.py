"""Our rigid-body dynamics against Pinocchio's, which reads the URDF for itself."""

import numpy as np
import pytest

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import Dynamics
from kinemime.robots.robot import Robot

pinocchio = pytest.importorskip("pinocchio")


def check_against_pinocchio(robot):
    mechanism = Mechanism.of(robot, rotors=False)
    model = pinocchio.buildModelFromUrdf(str(robot.urdf), pinocchio.JointModelFreeFlyer())
    order = [model.joints[model.getJointId(name)].idx_v for name in mechanism.joint_names]
    dynamics, rng = Dynamics(mechanism), np.random.default_rng(1)
    for _ in range(5):
        angles, rates = rng.uniform(-1.5, 1.5, (2, len(order)))
        wanted, gyroscope, wxyz = rng.normal(size=6 + len(order)), rng.normal(size=3), rng.normal(size=4)
        wxyz /= np.linalg.norm(wxyz)
        dynamics.update(angles, 3 * rates, wxyz, gyroscope)
        ours = dynamics.inertia @ wanted + dynamics.bias

        turn = matrix_from_wxyz(wxyz)
        q, (v, a) = np.zeros(model.nq), np.zeros((2, model.nv))
        q[3:7], q[np.add(order, 1)] = np.roll(wxyz, -1), angles
        v[3:6], v[order] = gyroscope, 3 * rates
        a[:3], a[3:6], a[order] = wanted[3:6] @ turn, wanted[:3] @ turn, wanted[6:]
        theirs = pinocchio.rnea(model, model.createData(), q, v, a)
        np.testing.assert_allclose(ours, [*turn @ theirs[3:6], *turn @ theirs[:3], *theirs[order]], atol=2e-3)


@pytest.mark.parametrize("name", ["adonis", "adonis-biped"])
def test_torques_match(name):
    check_against_pinocchio(Robot.load(name))


def test_torques_match_on_a_robot_with_turned_frames_and_fixed_links(data):
    check_against_pinocchio(Robot.load(data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf"))


def test_a_payload_adds_its_mass_in_each_hand():
    robot = Robot.load("adonis")
    added = Mechanism.of(robot, payload=2).bodies["mass"] - Mechanism.of(robot).bodies["mass"]
    hands = [Mechanism.of(robot).link_centre_of_mass(f"{side}_hand")[0] for side in ("left", "right")]
    assert added[hands] == pytest.approx(2) and added.sum() == pytest.approx(4)
