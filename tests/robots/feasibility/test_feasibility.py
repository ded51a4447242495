"""The check and the mending, judged by MuJoCo, SciPy and motions whose answer is known."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation

from kinemime import Robot, convert_file, perform, transcribe
from kinemime.motion.channels import LEG
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.reports.physics_findings import physics_findings
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.feasibility.check import check_feasibility
from kinemime.robots.feasibility.floor_contacts import Contacts, outside_support
from kinemime.robots.feasibility.inverse_dynamics import body_poses, needed_loads
from kinemime.robots.feasibility.nonnegative_least_squares import solve_nonnegative
from tests.movements import performed, smooth_step, standing


@pytest.fixture(scope="module")
def robot():
    return Robot.load("adonis-biped")


def at_rest(robot, seconds=3):
    time = np.arange(30 * seconds + 1) / 30
    joint_pos, root_pos, root_wxyz = (np.tile(row, (len(time), 1)) for row in (robot.rest, *robot.rest_root))
    return RobotMotion(time, robot.joint_names, joint_pos, 0 * joint_pos, root_pos, root_wxyz)


def findings(robot, motion):
    found = physics_findings(check_feasibility(robot, motion), robot.joint_names)
    return [(finding.level, finding.text) for finding in found]


def sitting_back(thigh, shin):
    """A person who bends from 1 s to 5 s, with the trunk upright and the ankles where they were."""
    time, values = standing(6)
    share = smooth_step(time, 0.5, 2) - smooth_step(time, 4, 5.5)
    for leg in LEG:
        values[:, leg] = thigh * share
        values[:, leg + 2] = (shin - thigh) * share
    motion = performed(time, values)
    ankles = (motion.path("left_ankle") + motion.path("right_ankle")) / 2
    return replace(motion, positions=motion.positions - (ankles - ankles[0])[:, None])


def centre_of_mass(robot, motion):
    poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
    centres = np.einsum("flij,lj->fli", poses[..., :3, :3], robot.centre_of_mass) + poses[..., :3, 3]
    return robot.mass @ centres / robot.mass.sum()


def test_inverse_dynamics_agrees_with_mujoco(robot):
    spec = mujoco.MjSpec.from_file(str(robot.urdf))
    spec.compiler.fusestatic = False
    spec.worldbody.bodies[0].add_freejoint()
    model = spec.compile()
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    model.dof_damping[:] = 0
    mechanism = Mechanism.of(robot, rotors=False)
    order = [model.joint(name).dofadr[0] for name in mechanism.joint_names]

    time = np.arange(3) * 1e-3
    start, rate, acceleration = np.random.default_rng(0).normal(size=(3, model.nv)) * [[0.5], [3], [20]]
    path = start + np.outer(time, rate) + np.outer(time**2 / 2, acceleration)
    qpos = np.hstack([path[:, :3], Rotation.from_rotvec(path[:, 3:6]).as_quat(scalar_first=True), path[:, 6:]])
    motion = RobotMotion(time, mechanism.joint_names, path[:, order], path[:, order], qpos[:, :3], qpos[:, 3:7])
    wrench, torques, _ = needed_loads(mechanism, time, body_poses(mechanism, motion))

    before, after = np.zeros((2, model.nv))
    mujoco.mj_differentiatePos(model, before, 1e-3, qpos[0], qpos[1])
    mujoco.mj_differentiatePos(model, after, 1e-3, qpos[1], qpos[2])
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.qacc = qpos[1], (before + after) / 2, (after - before) / 1e-3
    mujoco.mj_inverse(model, data)
    force = data.qfrc_inverse[:3]
    moment = Rotation.from_rotvec(path[1, 3:6]).apply(data.qfrc_inverse[3:6]) + np.cross(path[1, :3], force)
    assert np.abs(torques[1]).max() > 50
    assert torques[1] == pytest.approx(data.qfrc_inverse[order], rel=2e-3, abs=0.1)
    assert wrench[1] == pytest.approx([*moment, *force], rel=2e-3, abs=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_the_solvers_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    columns, goal = rng.normal(size=(12, 7)), rng.normal(size=7)
    active, weights = np.zeros(8, np.int64), np.zeros(8)
    size = solve_nonnegative(np.vstack([columns.T, np.zeros(12)]), (7, 12), goal, active, weights, 0, np.zeros((10, 8)))
    error = np.linalg.norm(weights[:size] @ columns[active[:size]] - goal)
    assert weights[:size].min() >= 0 and error == pytest.approx(nnls(columns.T, goal)[1], abs=1e-3)

    places, point = rng.normal(size=(1 + seed, 2)), rng.normal(size=(1, 2))
    contacts = Contacts(np.array([0, len(places)]), places, np.zeros(len(places), np.int64))
    shares = nnls(np.vstack([places.T, np.full(len(places), 1e4)]), [*point[0], 1e4])[0]
    offset = outside_support(contacts, point, np.array([0]), np.array([1]))
    assert offset == pytest.approx(point - shares @ places, abs=1e-4)


def test_a_jump_is_possible_and_a_hover_is_not(robot):
    motion = at_rest(robot)
    assert findings(robot, motion) == []
    motion.root_pos[:, 2] += (9.81 / 2 * (0.4**2 - (motion.time - 1.5) ** 2)).clip(0)
    assert not [text for _, text in findings(robot, motion) if "support" in text]
    motion.root_pos[:, 2] = robot.rest_root[0][2] + 0.4
    assert [(level, "nothing touches" in text) for level, text in findings(robot, motion)] == [("unsafe", True)]


def test_a_body_that_jumps_sideways_in_a_frame_is_unsafe(robot):
    motion = at_rest(robot)
    motion.root_pos[45:, 1] += 0.3
    assert any(level == "unsafe" and "thrown" in text for level, text in findings(robot, motion))


def test_weak_knees_can_stand_but_not_squat(robot):
    effort = robot.effort.copy()
    knees = [leg.hinge for leg in robot.anatomy.legs]
    effort[knees] = 15
    weak = replace(robot, effort=effort)
    squat = perform(transcribe(sitting_back(0.9, -0.6)), robot)
    assert findings(robot, squat) == findings(weak, at_rest(weak)) == []
    overloaded = {text.split()[0] for level, text in findings(weak, squat) if level == "unsafe"}
    assert overloaded and overloaded <= {robot.joint_names[knee] for knee in knees}
    assert findings(replace(weak, is_effort_stated=effort != 15), squat) == []


def test_a_fixed_robots_torque_is_its_arms_weight():
    robot = Robot.load("adonis")
    motion = at_rest(robot, 1)
    arm = robot.anatomy.arms[0]
    motion.joint_pos[:, arm.hinge] = arm.flexion * np.pi / 2
    lifted = replace(motion, joint_pos=motion.joint_pos + 1e-5 * (np.arange(len(robot.rest)) == arm.hinge))
    work = 9.81 * robot.mass.sum() * (centre_of_mass(robot, lifted) - centre_of_mass(robot, motion))[0, 2]
    torque = check_feasibility(robot, motion).torque_share[:, arm.hinge] * robot.effort[arm.hinge]
    assert torque == pytest.approx(abs(work) / 1e-5, rel=0.01) and torque[0] > 1


def test_sitting_on_a_chair_that_is_not_there_is_unsafe(robot, tmp_path):
    done = convert_file(sitting_back(1.5, 0), tmp_path / "a.npz", robot=robot)
    first = done.findings[0]
    assert done.level == "unsafe" and "support is missing" in first["text"] and not done.notes
    assert 0.5 < first["start"] < 2 and 4 < first["end"] < 5.6


def test_a_person_who_only_touches_the_seat_needs_it_too(robot, data, tmp_path):
    done = convert_file(data / "video/measured/sit_to_stand.reference.csv", tmp_path / "a.npz", robot=robot)
    assert done.level == "unsafe" and "support is missing" in done.findings[0]["text"]


def test_a_squat_behind_the_heels_is_mended_over_feet_that_stay(robot):
    score = transcribe(sitting_back(0.8, -0.28))
    plain = perform(score, robot, mend=False)
    mended = perform(score, robot)
    plain_soles, soles = (
        robot.anatomy.legs[0].tip.place(robot.link_poses(each.joint_pos, each.root_pos, each.root_wxyz))
        for each in (plain, mended)
    )
    heel = soles[90, 0] - robot.anatomy.legs[0].tip_size[0] / 2
    assert centre_of_mass(robot, plain)[90, 0] < heel - 0.03 and heel < centre_of_mass(robot, mended)[90, 0]
    assert np.abs(soles - plain_soles).max() < 0.002
    assert (robot.lower <= mended.joint_pos).all() and (mended.joint_pos <= robot.upper).all()
    assert np.abs(np.diff(mended.root_pos - plain.root_pos, 2, axis=0)).max() * 30**2 < 1.5
    assert "To keep the robot's balance" in mended.notes[-1]
    assert findings(robot, plain) and not findings(robot, mended)


@pytest.mark.parametrize("fps", [10, 50])
def test_the_mend_does_not_depend_on_the_frame_rate(robot, fps):
    score = transcribe(sitting_back(0.8, -0.28))
    usual, other = (perform(score, robot, fps=each) for each in (30, fps))
    assert other.notes == usual.notes != ()
    assert np.abs(other.joint_pos[:: fps // 10][:55] - usual.joint_pos[::3][:55]).max() < 1e-3


def test_a_robot_without_masses_is_not_called_clean(robot, tmp_path):
    done = convert_file(performed(*standing(1)), tmp_path / "a.npz", robot=replace(robot, mass=0 * robot.mass))
    assert done.level == "look" and "no masses" in done.findings[0]["text"]


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_motions_are_checked(robot, frames):
    assert findings(robot, at_rest(robot).rows(slice(frames))) == []


@pytest.mark.parametrize("urdf", ["robots/unitree_g1/g1_29dof_rev_1_0.urdf", None])
def test_an_ordinary_walk_is_clean_and_unmended(robot, data, urdf, tmp_path):
    done = convert_file(data / "mocap/cmu/02_01.bvh", tmp_path / "a.npz", robot=data / urdf if urdf else robot)
    assert (done.level, done.findings) == ("clean", []) and not any("balance" in note for note in done.notes)
