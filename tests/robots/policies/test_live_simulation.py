"""Generated policies follow live Targets. With stiff motors, a constant action is enough to stand and to wave."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinemime import Imitator, load, run_live
from kinemime.common.errors import InputError
from kinemime.motion.channels import HEADING, ROOT
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees, arm_lag
from kinemime.motion.target import Target
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.conditions import Conditions
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.reference import Reference
from kinemime.robots.policies.steering import Steering
from tests.movements import performed, standing, walking, waving
from tests.robots.policies.test_policies import ROBOT, save_policy
from tests.robots.policies.test_policies import standing as standing_plan

PolicySimulation = pytest.importorskip("kinemime.robots.policies.live_simulation").PolicySimulation


@pytest.fixture
def inputs(monkeypatch):
    """What the network is given at each step. These robots do not move, so steering is off."""
    monkeypatch.setattr(Steering, "steered", lambda self, reference, *robot: reference)
    given = []
    act = Policy.act
    monkeypatch.setattr(Policy, "act", lambda self, row, step: given.append(row) or act(self, row, step))
    return given


def simulation_of(folder, terms, width):
    return PolicySimulation(ROBOT, Policy.load(save_policy(folder, width, observations=[{"terms": terms}])))


def test_the_policy_is_given_the_performers_speed_and_turn(tmp_path, inputs):
    simulation = simulation_of(tmp_path, ["ref_base_lin_vel_b", "ref_base_ang_vel_b"], 6)
    imitator = Imitator()
    for frame, pose in enumerate(mannequin_motion(*walking(3, 50, speed=0.5, turn=0.3))):
        target = imitator.push(pose)
        if not frame:
            simulation.start(target, pose.time)
        simulation.control_step(target, pose.time)
    forward, left, _, _, _, turn = np.sum(inputs, axis=0) * simulation.period
    assert (forward, left, turn) == pytest.approx((3 * 0.5 * 0.86, 0, 3 * 0.3), abs=0.08)


def test_a_stop_brings_the_reference_to_a_stand_and_arming_goes_on_from_there(tmp_path, inputs):
    simulation = simulation_of(tmp_path, ["ref_base_lin_vel_b", "ref_base_ang_vel_b"], 6)
    time, values = standing(6, 50)
    values[:, ROOT] = 0.5 * time
    values[:, HEADING] = 0.3 * time
    target = Target.from_features(time, values)
    simulation.start(target, 0.0)
    for step, now in enumerate(time):
        if step == 50:
            simulation.safety.halt()
        if step == 200:
            simulation.safety.interlock.arm(now, 0.0)
        simulation.control_step(target, now)
    speeds = np.linalg.norm(np.array(inputs)[:, :2], axis=1)
    assert speeds[120:200].max() < 0.01 and speeds.max() < 0.6 and np.abs(inputs)[:, 5].max() < 0.4
    assert speeds[280] == pytest.approx(0.43, abs=0.02) and simulation.safety.interlock.mode == "following"


@pytest.mark.parametrize(("place", "heading"), [((-0.3, 0.1), 0.6), ((0.1, 0.3), -2.5)])
def test_steering_brings_back_a_body_that_obeys_velocities_in_its_own_axes(place, heading):
    reference = Reference.of(ROBOT, standing_plan(0.1), 50, 0, 0)
    position = reference.anchor.position[1] + (*place, 0)
    steering = Steering()
    for _ in range(400):
        rotation = Rotation.from_euler("z", heading).as_matrix()
        anchor = steering.steered(reference, 1, position, rotation).anchor
        position = position + rotation @ (anchor.velocity[1] @ anchor.rotation[1]) / 50
        heading += anchor.angular_velocity[1, 2] / 50
    assert np.linalg.norm(position - reference.anchor.position[1]) < 0.06 and abs(heading) < 0.11


def test_live_it_waves_falls_when_pushed_and_is_set_up_again(kinemime, tmp_path):
    motion = performed(*waving(6.5, frequency=0.7))
    write_pose_table(motion, tmp_path / "wave.pose.csv")
    options = "--robot", "adonis-biped", "--policy", save_policy(tmp_path), "--push", "2,-1500,0,0.2", "--no-view"
    run = kinemime("live", "--source", tmp_path / "wave.pose.csv", *options, "--record", tmp_path / "take", "--json")
    (fell_at,) = json.loads(run.stdout)["falls"]
    assert run.returncode == 1 and 2 < fell_at < 4 and "has fallen" in run.stderr and "stood up again" in run.stderr
    robot = load(tmp_path / "take/take.joints.csv")
    early = motion.between(0.3, 1.8)
    assert (lag := arm_lag(early, robot)) < 0.15 and arm_error_degrees(early, robot, lag).mean() < 6
    heights = np.loadtxt(tmp_path / "take/take.joints.csv", delimiter=",", skiprows=1)[:, 3]
    assert heights.min() < 0.4 and heights[-1] > 0.8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"driver": DriverChoice("feetech", "nowhere")}, "is for a simulated robot"),
        ({"driver": "pybullet"}, "on MuJoCo"),
        ({"conditions": Conditions(balance=BalanceSettings(delay=0.1))}, "keeps its own balance"),
        ({"robot": "adonis"}, "free legs|does not have"),
        ({"policy": "none.onnx"}, "no such policy"),
    ],
)
def test_what_a_policy_cannot_do_is_refused(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        run_live(performed(*waving(1)), **{"robot": "adonis-biped", "policy": save_policy(tmp_path)} | settings)
