import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kinemime import Cue, InputError, Robot, Score, calibrate_stiffness, convert_file, perform, stiffen
from kinemime.calibration.stiffness.arm import Arm
from kinemime.calibration.stiffness.stiffness_file import Stiffness
from kinemime.motion.channels import PARTS
from kinemime.pipeline.performance import score_target
from kinemime.robots.conditions import Conditions, Push
from tests.calibration.stiffness.excited_arm import FORE, UPPER, noisy, trial
from tests.places import REPOSITORY

ARM, OWN = Arm(UPPER, FORE), "time,shoulder,elbow,shoulder_torque,elbow_torque"
HOLD = {"from": [1.0, -0.5, 1.0, 0], "to": [1.0, -0.5, 1.0, 0]}
HOLDING = Score(10, 30, tuple(Cue(0, 10, f"{side}_arm", "reach", HOLD) for side in ("left", "right")))


def table(path, header=OWN, columns=lambda done: (done.angles, done.torque), **options):
    done = trial(seconds=10, step=True)
    np.savetxt(
        path,
        np.column_stack([done.time, *columns(done)])[::5],
        "%.6f",
        header=header,
        comments="",
        **{"delimiter": ","} | options,
    )
    return path


@pytest.fixture(scope="module")
def measured(tmp_path_factory, kinemime):
    folder = tmp_path_factory.mktemp("stiffness")
    source = table(folder / "<b>arm.csv")
    run = kinemime("calibrate", "stiffness", source, "-o", folder / "arm.toml", "--side", "left", "--json")
    assert run.returncode == 0, run.stderr
    return folder / "arm.toml", json.loads(run.stdout)


def test_the_command_says_how_good_it_is_and_draws_the_ellipses(measured, page):
    file, facts = measured
    assert facts["determined"] and facts["arms"][0]["uncertainty"] < 0.1 and Stiffness.load(file).arms[0].side == "left"
    page.goto(Path(facts["page"]).as_uri())
    assert page.inner_text("h1") == "Arm stiffness in <b>arm.csv"
    radii = [float(each.get_attribute("rx")) for each in page.query_selector_all("ellipse")]
    assert len(radii) == 12 and radii[9] > 1.5 * radii[2]


def test_the_robot_gives_way_less_where_the_person_was_stiffer(measured):
    pushes = tuple(Push(time, (0, 0, -20), 1.0, f"{side}_hand") for time in (2.5, 7.5) for side in ("left", "right"))
    robot = Robot.load()
    motion = perform(stiffen(HOLDING, measured[0]), robot, simulate=True, conditions=Conditions(pushes))
    hands = [robot.link_index(f"{side}_hand") for side in ("left", "right")]
    heights = np.array([robot.link_poses(motion.joint_pos[frame])[hands, 2, 3] for frame in (70, 100, 220, 250)])
    soft, stiff = heights[0::2] - heights[1::2]
    assert soft[0] / stiff[0] == pytest.approx(2.05, rel=0.15) and soft[1] == pytest.approx(stiff[1], rel=0.1)


def test_a_stiffened_score_is_saved_mirrored_and_played_without_a_jump(measured, tmp_path):
    later = Cue(7, 9, "arms", "reach", {"to": [0, -1, 0, 0]})
    replace(HOLDING, cues=(*HOLDING.cues, later)).save(tmp_path / "hold.score.json")
    convert_file(tmp_path / "hold.score.json", tmp_path / "stiff.score.json", stiffness=measured[0], mirror=True)
    score = Score.load(tmp_path / "stiff.score.json")
    assert ["stiffness_profile" in cue.parameters for cue in score.cues] == [False, True, True]
    stiffness = score_target(score, 200).stiffness
    assert stiffness[1300, PARTS.index("right_arm")] == pytest.approx(31.4 / 20, rel=0.1)
    assert np.abs(np.diff(stiffness, axis=0)).max() < 0.03 and (stiffness[:, PARTS.index("head")] == 1).all()
    with pytest.raises(InputError, match="one clock"):
        stiffen(replace(HOLDING, start=60), measured[0])


@pytest.mark.parametrize(
    ("header", "columns", "note"),
    [
        ("Time (s);Shoulder (deg);Elbow (deg);Fx (N);Fy (N)", lambda d: (np.degrees(d.angles), d.force), None),
        ("t;theta1;theta2;force_x;force_y", lambda d: (np.degrees(d.angles), -d.force), "on the handle"),
        ("t;q1;q2;tau_s;tau_e", lambda d: (d.angles, -d.torque), "other sign"),
        ("t;q1;q2;tau1;tau2", lambda d: (d.angles, ARM.torque_of(d.angles, d.force)), "applied to the arm"),
    ],
)
def test_tables_as_rigs_write_them_give_the_same(tmp_path, header, columns, note):
    result = calibrate_stiffness(table(tmp_path / "arm.csv", f"Rig 2\n{header}", columns, delimiter=";"), arm=ARM)
    found = result.arms[0].estimate
    assert max(trial(seconds=10, step=True).error(found.time, found.stiffness, found.viscosity)) < 0.1
    assert note in " ".join(result.notes) if note else not result.notes


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        (OWN, lambda d: (d.angles, noisy(0 * d.torque, 1, 2, 0)), "do not determine"),
        (OWN, lambda d: (0 * d.angles + 1, 0 * d.torque), "not seen moving"),
        (OWN, lambda d: (d.angles + np.where(d.time > 1, np.nan, 0)[:, None], d.torque), "recorded for 1.0 s"),
        ("time,shoulder,elbow,force_x", lambda d: (d.angles, d.force[:, 0]), "force_x and force_y"),
        ("time,a,b", lambda d: (d.angles,), "time, shoulder and elbow"),
    ],
)
def test_a_table_that_cannot_determine_it_is_refused(tmp_path, header, columns, cause):
    with pytest.raises(InputError, match=rf"arm\.csv: .*{cause}"):
        calibrate_stiffness(table(tmp_path / "arm.csv", header, columns))


def test_free_movement_says_so_and_leaves_the_score_alone(tmp_path):
    done = trial(seconds=10, shaking=0, reaching=0.3, pace=12)
    result = calibrate_stiffness(table(tmp_path / "arm.csv", "time,shoulder,elbow", lambda _: (done.angles,)))
    assert "cannot tell stiffness from" in result.arms[0].verdict
    assert stiffen(HOLDING, result.stiffness) == HOLDING


def test_a_damaged_file_names_its_fault(measured, tmp_path):
    (tmp_path / "cut.toml").write_text(measured[0].read_text().replace("    true,\n", "", 1))
    with pytest.raises(InputError, match=r"cut\.toml: .*a row for each time"):
        stiffen(HOLDING, tmp_path / "cut.toml")


def test_the_docs_example_finds_its_stiffness():
    text = (REPOSITORY / "docs/calibration.md").read_text("utf-8").partition("## Stiffness")[2]
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names := {})
    assert names["estimator"].stiffness == pytest.approx(np.array([[30, 8], [8, 20]]), abs=0.5)
