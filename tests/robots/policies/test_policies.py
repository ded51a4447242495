"""Generated policies on adonis-biped. With stiff motors, a constant action is enough to stand."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import tomli_w
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from kinemime import Robot, convert_file, load, perform, transcribe
from kinemime.cli.main import app
from kinemime.common.errors import InputError
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.settings import Settings
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.conditions import Conditions, Push
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.rollout import track
from tests.movements import performed, waving

pytest.importorskip("mujoco")
ROBOT = Robot.load("adonis-biped")
JOINTS = ROBOT.joint_names[::-1]  # a network has an order of its own
COUNT = len(JOINTS)
ELBOW = next(name for name in JOINTS if "right_elbow" in name)
STIFF = {
    "joints": JOINTS,
    "observations": [{"terms": ["projected_gravity"]}],
    "default_pose": 0,
    "action_scale": 1,
    "action_offset": "reference",
    "stiffness": 3000,
    "damping": 60,
    "motors": {"armature": 0.5, "torque": 500},
}


def save_network(path, width, action=0.0, metadata=None, clip=None):
    """Its action is constant. With a (frames, joints) `clip`, it has the inputs and outputs of a per-clip export."""

    def row(name, size):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])

    tables = {"weights": np.zeros((width, COUNT)), "bias": np.full(COUNT, action)}
    nodes = [helper.make_node("Gemm", ["obs", "weights", "bias"], ["actions"])]
    inputs = [row("obs", width)]
    outputs = [row("actions", COUNT)]
    if clip is not None:
        tables["clip"] = clip
        nodes.append(helper.make_node("Cast", ["time_step"], ["step"], to=TensorProto.INT64))
        nodes.append(helper.make_node("GatherND", ["clip", "step"], ["joint_pos"]))
        inputs.append(row("time_step", 1))
        outputs.append(row("joint_pos", COUNT))
    constants = [numpy_helper.from_array(table.astype(np.float32), name) for name, table in tables.items()]
    graph = helper.make_graph(nodes, "policy", inputs, outputs, constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def save_policy(folder, width=3, action=0.0, **layout):
    (folder / "policy.toml").write_text(tomli_w.dumps(STIFF | layout))
    return save_network(folder / "policy.onnx", width, action)


def commas(values):
    return ",".join(map(str, values))


def standing(seconds):
    time = np.arange(round(seconds * 50) + 1) / 50
    rows = (np.tile(row, (len(time), 1)) for row in (ROBOT.rest, 0 * ROBOT.rest, *ROBOT.rest_root))
    return RobotMotion(time, ROBOT.joint_names, *rows)


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    path = tmp_path_factory.mktemp("policies") / "wave.score.json"
    transcribe(performed(*waving(1.5, frequency=1))).save(path)
    return path


@pytest.fixture
def inputs(monkeypatch):
    """What the network is given at each step."""
    given = []
    act = Policy.act
    monkeypatch.setattr(Policy, "act", lambda self, row, step: given.append(row) or act(self, row, step))
    return given


def test_the_terms_of_a_body_that_flies_and_spins(tmp_path, inputs):
    plan = standing(0.1)
    tilt = Rotation.from_euler("xyz", (0.2, -0.3, 1.0))
    spin = np.array([0.0, 0.0, 2.0])
    velocity = np.array([1.0, -2.0, 0.5])
    turning = Rotation.from_rotvec(np.outer(plan.time, spin)) * tilt
    angles = plan.joint_pos + np.outer(plan.time, rates := np.linspace(0.1, 0.5, COUNT))
    root_pos = np.outer(plan.time, velocity) + np.array([0, 0, 3])
    plan = replace(plan, joint_pos=angles, root_pos=root_pos, root_wxyz=np.roll(turning.as_quat(), 1, axis=1))
    expected = {
        **dict.fromkeys(("base_lin_vel", "ref_base_lin_vel_b"), tilt.inv().apply(velocity)),
        **dict.fromkeys(("base_ang_vel", "ref_base_ang_vel_b"), tilt.inv().apply(spin)),
        **dict.fromkeys(("projected_gravity", "ref_gravity_b"), tilt.inv().apply([0, 0, -1])),
        **dict.fromkeys(("base_roll_pitch", "ref_roll_pitch"), (0.2, -0.3)),
        "ref_base_height": [3],
        "joint_pos": ROBOT.rest[::-1] - 0.25,
        "joint_vel": rates[::-1],
        "command": [*ROBOT.rest[::-1], *rates[::-1]],
    }
    row = np.concatenate(list(expected.values()))
    track(ROBOT, plan, save_policy(tmp_path, len(row), observations=[{"terms": list(expected)}], default_pose=0.25))
    np.testing.assert_allclose(inputs[0], row, atol=0.011)  # the encoders are biased

    inputs.clear()
    errors = [{"terms": ["motion_anchor_pos_b", "motion_anchor_ori_b"]}]
    track(ROBOT, plan, save_policy(tmp_path, 9, observations=errors, lookahead=5))
    ahead = (tilt.inv() * turning[5]).as_matrix()[:, :2].ravel()
    np.testing.assert_allclose(inputs[0], [*tilt.inv().apply(velocity * 0.1), *ahead], atol=1e-6)


def test_history_comes_oldest_first(tmp_path, inputs):
    plan = standing(0.1)
    plan.root_pos[:, 2] = 2 + np.arange(len(plan)) / 100
    height = {"name": "ref_base_height", "scale": 100}
    last_action = {"name": "actions", "pick": [0], "clip": [0, 0.005]}
    blocks = [
        {"terms": [height], "history": 3},
        {"terms": [height, last_action], "history": 2, "delay": 1, "padding": "zeros"},
    ]
    track(ROBOT, plan, save_policy(tmp_path, 7, 0.01, observations=blocks))
    np.testing.assert_allclose(inputs[1], [200, 200, 201, 0, 0, 200, 0])
    np.testing.assert_allclose(inputs[3], [201, 202, 203, 201, 0.005, 202, 0.005])


def test_a_policy_follows_a_wave_whatever_the_rate_written(tmp_path, score):
    policy = save_policy(tmp_path)
    elbow = ROBOT.joint_index(ELBOW)
    for fps in (30, 6):
        plan = perform(score, ROBOT, fps=fps)
        motion = perform(score, ROBOT, fps=fps, policy=policy)
        np.testing.assert_allclose(motion.time, plan.time)
        error = np.abs(motion.joint_pos - plan.joint_pos)[:, elbow].max()
        assert motion.fell_at is None and 0.002 < error < 0.2 * np.ptp(plan.joint_pos[:, elbow])
    assert perform(score, ROBOT, policy=policy, conditions=Conditions((Push(0.1, (900, 0, 0), 0.3),))).fell_at > 0.2


def test_limp_motors_fail_and_the_commands_say_so(tmp_path, score):
    policy = save_policy(tmp_path, stiffness=0, damping=0)
    options = ["--robot", "adonis-biped", "--policy", str(policy), "--json"]
    output = tmp_path / "out.joints.csv"
    for command in (["convert", str(score), "-o", str(output), "--report"], ["play", str(score)]):
        result = CliRunner().invoke(app, [*command, *options])
        facts = json.loads(result.stdout)
        assert result.exit_code == 1 and any("The policy lost the motion" in note for note in facts["notes"])
        assert np.sqrt(2 * 0.25 / 9.81) < facts["fell_at"] < 1.4  # no sooner than a free fall
    assert load(output).path("chest")[-1, 2] < 0.9
    assert "policy.onnx" in (tmp_path / "out.report.html").read_text("utf-8")
    assert len(track(ROBOT, standing(3), policy, restart=True).failures) > 1


def test_a_per_clip_export_describes_itself(tmp_path):
    plan = standing(0.6)
    plan.root_pos[:, 2] += 9  # the legs bear nothing
    metadata = {
        "joint_names": commas(JOINTS),
        "joint_stiffness": commas(5 if name == ELBOW else 0.1 for name in JOINTS),
        "joint_damping": commas(0.8 if name == ELBOW else 0.1 for name in JOINTS),
        "default_joint_pos": commas(ROBOT.rest[::-1]),
        "action_scale": commas(0.25 * (name == ELBOW) for name in JOINTS),
        "observation_names": "command,motion_anchor_ori_b,actions",
        "observation_history_lengths": "1.000,2.000,1.000",
        "anchor_body_name": "torso",
    }
    elbow = ROBOT.joint_index(ELBOW)
    bend = np.sign(ROBOT.lower[elbow] + ROBOT.upper[elbow])
    for offset in (0, 1):
        network = save_network(
            tmp_path / "a.onnx", 3 * COUNT + 12, 2 * bend, metadata, plan.joint_pos[:, ::-1] + offset
        )
        motion = track(ROBOT, plan, network).motion
        assert motion.joint_pos[-1, elbow] == pytest.approx(ROBOT.rest[elbow] + 0.5 * bend, abs=0.08)
        assert any("trained on one clip" in note and "57°" in note for note in motion.notes) == bool(offset)


def test_wbc_takes_its_gains_from_the_file_beside_it_and_a_batch_notices_a_change(tmp_path, score):
    metadata = {
        "joint_names": commas(JOINTS),
        "observation_names": "ref_gravity_b",
        "action_mode": "reference_residual",
    }
    metadata |= {"default_joint_pos": "0", "action_scale": "1"}
    network = save_network(tmp_path / "policy.onnx", 3, metadata=metadata)
    with pytest.raises(InputError, match=r"config\.yaml"):
        Policy.load(network)
    config = {"joint_names": JOINTS, "policy_step_dt": 0.04, "default_joint_pos": 0, "action": {"scale": 1}}
    config |= {"actor_observations": {"ref_gravity_b": {"scale": 1}}, "tracking": {"actor_history_length": 1}}
    settings = Settings(robot="adonis-biped", policy=network)
    for stiffness, converted in ((1, 1), (1, 0), (2, 1)):
        (tmp_path / "config.yaml").write_text(json.dumps(config | {"stiffness": stiffness, "damping": 0}))
        layout = Policy.load(network).layout
        assert (layout.rate, layout.stiffness, layout.action_offset) == (25, stiffness, "reference")
        assert len(convert_batch([score], tmp_path / "out", [".npz"], settings, workers=1).converted) == converted


def test_the_shipped_layout_of_twist2_fits_its_network(tmp_path, data, inputs, monkeypatch):
    g1 = Robot.load(data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf")
    monkeypatch.setitem(globals(), "COUNT", 29)
    monkeypatch.setitem(globals(), "ROBOT", g1)
    track(g1, standing(0.1), save_network(tmp_path / "twist2.onnx", 1432))
    np.testing.assert_array_equal(inputs[1][-35 - 127 : -35], inputs[0][:127])
    assert inputs[0][2] == pytest.approx(g1.rest_root[0][2])


@pytest.mark.parametrize(
    ("layout", "options", "words"),
    [
        ({}, {"robot": "adonis"}, "`robot=`"),
        ({}, {"driver": "pybullet"}, "`driver=`"),
        ({}, {"practice": 1}, "`practice=`"),
        ({}, {"fresh": True}, "`fresh=`"),
        ({}, {"conditions": Conditions(balance=BalanceSettings(0.1))}, "`delay=`"),
        ({}, {"policy": "nowhere.onnx"}, "no such policy"),
        ({}, {"policy": __file__}, "onnxruntime cannot run it"),
        ({"width": 4}, {}, "policy.onnx: It takes 4 numbers, and its layout makes 3"),
        ({"action": np.nan}, {}, "not finite"),
        ({"observations": [{"terms": ["gravity"]}]}, {}, "projected_gravity"),
        ({"stiffness": [1, 2]}, {}, "stiffness has 2 values"),
        ({"damping": {"left_*": 1}}, {}, "damping has no value for"),
        ({"joints": JOINTS[1:]}, {}, f"{COUNT} actions"),
        ({"stiffness": 1e7, "motors": {"armature": 0, "torque": 1e30}}, {}, "diverged"),
        ({"anchor": "tail"}, {}, "no link 'tail'"),
        ({"stifness": 1}, {}, "stifness"),
    ],
)
def test_a_refusal_gives_its_cause_and_writes_nothing(tmp_path, score, layout, options, words):
    options = {"robot": ROBOT, "policy": save_policy(tmp_path, **layout)} | options
    with pytest.raises(InputError, match=words):
        convert_file(score, tmp_path / "out.npz", **options)
    assert not (tmp_path / "out.npz").exists()


def test_a_network_that_says_nothing_asks_for_a_layout(tmp_path):
    with pytest.raises(InputError, match=r"Describe them in bare\.toml"):
        Policy.load(save_network(tmp_path / "bare.onnx", 3))
