"""Robots that stand free, through the commands and on real takes."""

import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.performance import perform, score_target
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.drivers.choice import SIMULATORS
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import Simulation
from kinemime.robots.simulation.balance_trials import run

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


@on_each_engine
def test_a_waist_too_weak_for_a_deep_bow_takes_a_shallow_one(data, driver):
    talos = Robot.load(data / "robots/talos/example-robot-data/robots/talos_data/robots/talos_reduced.urdf")
    motion = perform(transcribe(load(data / "mocap/cmu/05_06.amc")), talos, simulate=True, driver=driver)
    assert motion.fell_at is None and any("scaled back" in note for note in motion.notes)


def test_it_takes_a_step_for_each_knee_that_a_real_performer_raises_and_then_squats(data):
    target = score_target(transcribe(load(data / "segments/13_30.amc")))
    target = target.rows((target.time > 6.6) & (target.time < 16.1))
    simulation, steps = Simulation(Robot.load("adonis-biped")), []
    motion = run(simulation, replace(target, time=target.time - 6.6), 9.5, lambda now: steps.append(simulation.steps))
    assert motion.fell_at is None and steps[round(5.4 / simulation.period)] - steps[0] in (4, 5)
    for first, last in ((5.4, 7.4), (7.4, 9.5)):
        assert np.ptp(motion.root_pos[(motion.time > first) & (motion.time < last), 2]) > 0.2
