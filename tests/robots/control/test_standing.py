"""Robots that stand free, through the commands and on real takes."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

from kinemime.motion.likeness import arm_error_degrees
from kinemime.pipeline.formats.readers import load
from kinemime.pipeline.performance import perform
from kinemime.pipeline.transcription import transcribe
from kinemime.robots.drivers.choice import SIMULATORS
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import Robot

on_each_engine = pytest.mark.parametrize("driver", [name for name in SIMULATORS if find_spec(name)])


def test_a_fall_is_foreseen_and_reported_and_still_written(kinemime, tmp_path):
    score, table = tmp_path / "a.score.json", tmp_path / "a.npz"
    score.write_text(json.dumps({"format": "kinemime-score", "version": 1, "duration": 3, "fps": 30, "cues": []}))
    play = ("play", score, "--robot", "adonis-biped", "--simulate", "--json", "-o", table, "--push")
    assert json.loads(kinemime(*play, "0.5,150,0,0.1", check=True).stdout)["fell_at"] is None
    result = kinemime(*play, "0.5,1500,0,0.2")
    fell_at = json.loads(result.stdout)["fell_at"]
    assert result.returncode == 1 and 0.7 < fell_at < 2
    assert f"fell at {fell_at:.2f} s" in result.stderr and "no step could have saved it" in result.stderr
    with np.load(table) as motion:
        assert motion["root_pos"][0, 2] > 0.9 and motion["root_pos"][-1, 2] < 0.4


@on_each_engine
@pytest.mark.parametrize("robot", ["adonis-biped", "robots/unitree_g1/g1_29dof_rev_1_0.urdf"])
def test_it_dances_the_macarena_without_falling(data, robot, driver):
    robot, performer = Robot.load(data / robot if "/" in robot else robot), load(data / "mocap/cmu/143_35.amc")
    motion = perform(transcribe(performer), robot, simulate=True, driver=driver)
    assert motion.fell_at is None and np.nanmean(arm_error_degrees(performer, body_motion(robot, motion))) < 8
