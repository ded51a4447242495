import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime import InputError, Robot
from kinemime.robots.conditions import Conditions, Push
from kinemime.robots.practice import cmac
from kinemime.robots.practice.cerebellum import Practice
from kinemime.robots.practice.memory import Memory
from kinemime.robots.practice.mpfim import TORQUE_SHARE
from kinemime.robots.simulation import Simulation, simulate
from tests.robots.practice.handling import handed, lifting, slowest_switch

ADONIS = Robot.load()


def loads(memory, arm=0):
    return sorted(memory.pairs["load"][arm][memory.pairs["seconds"][arm] > 0])


def cells_at(angles, rates):
    cmac.find_cells(np.array(angles, float), np.array(rates, float), 2, cells := np.zeros((2, cmac.TILINGS), int))
    return cells


@given(st.lists(st.floats(-3, 3), min_size=2, max_size=2), st.floats(-50, 50))
def test_a_table_generalizes_nearby_but_not_far_and_is_bounded(angles, change):
    table, here = np.zeros((2, cmac.CELLS), np.float32), cells_at(angles, (1, 1))
    cmac.train(table, here, 1, change, limit=2.0)
    learned = cmac.read(table, here, 1)
    assert learned == pytest.approx(np.clip(change, -2, 2), abs=0.3) and abs(learned) < 2.001 and not table[0].any()
    assert abs(cmac.read(table, cells_at(np.add(angles, 0.05), (1.05, 1.05)), 1)) >= 0.7 * abs(learned)
    assert abs(cmac.read(table, cells_at(np.add(angles, 2), (-1, -1)), 1)) <= 0.15 * abs(learned)


def test_among_three_practised_loads_the_right_one_leads_at_once_and_none_is_forgotten(tmp_path):
    memory = Memory()
    slowest_switch(ADONIS, memory, [(1, 2), (2, 2), (3.5, 2)])
    assert loads(memory) == pytest.approx([0, 1, 2, 3.5], abs=0.05)
    memory.save(tmp_path / "learned.npz", ADONIS)
    memory = Memory.load(tmp_path / "learned.npz", ADONIS)
    assert slowest_switch(ADONIS, memory, [(load, 0.87) for load in (2, 1, 3.5, 1, 2, 3.5, 0, 2)] + [(2, 6)]) < 0.2
    assert loads(memory) == pytest.approx([0, 1, 2, 3.5], abs=0.05) == loads(memory, 1)


def test_a_dropped_load_does_not_make_the_arm_chatter():
    steps = handed(ADONIS, Memory(), [(6, 1.5), (0, 1)])
    torques = np.array([simulation.world.read().torque for load, _, simulation in steps if not load])
    arm = list(ADONIS.anatomy.arms[0].joints)
    assert (np.abs(np.diff(torques[5:, arm], axis=0)) < 0.1 * ADONIS.effort[arm]).all()


def test_the_tables_learn_friction_and_a_cable_that_no_load_explains():
    def errors(practice):
        target, rows = lifting(16), []
        with Simulation(ADONIS, "mujoco", practice=practice) as simulation:
            simulation.start(target, 0.0)
            model, arms = simulation.world._model, np.char.count(simulation.world.joint_names, "elbow") > 0
            for joint in (model.joint(f"joint{index + 1}") for index in np.flatnonzero(arms)):
                joint.stiffness, joint.damping, joint.frictionloss = 2.0, 1.0, 1.0
            for now in np.arange(0, 16, simulation.period):
                command = simulation.control_step(target, now)
                rows.append((command.position - simulation.world.position)[arms])
                simulation.advance(command, now)
        return np.sqrt(np.mean(np.square(rows[-500:])))

    assert errors(Practice(Memory())) < 0.25 * errors(None)


def test_what_it_learns_is_bounded_however_it_is_loaded_or_leant_on():
    memory, target = Memory(), lifting(4)
    leaning = Conditions((Push(0, (60, 60, 0), 9, "left_hand"), Push(0, (0, 0, -300), 9, "right_hand")))
    with Simulation(ADONIS, conditions=leaning, practice=Practice(memory)) as simulation:
        simulation.start(target, 0.0)
        effort = simulation.controller.dynamics.bodies["effort"][1:]
        for now in np.arange(0, 4, simulation.period):
            simulation.advance(simulation.control_step(target, now), now)
            assert (np.abs(simulation.controller.servos["learned_torque"]) <= TORQUE_SHARE * effort).all()
    assert memory.tables.any() and memory.pairs["load"].min() >= 0 and 3 < memory.pairs["load"].max() < 8


@pytest.mark.parametrize("driver", ["pybullet", "mujoco"])
def test_a_biped_on_a_rocking_floor_feels_its_load_and_learns_none_that_is_not_there(driver):
    pytest.importorskip(driver)
    for payload in (0, 2):
        memory, rocking = Memory(), Conditions(payload=payload, tilt_degrees=3)
        done = simulate(
            Robot.load("adonis-biped"), lifting(2), driver=driver, conditions=rocking, practice=Practice(memory)
        )
        assert done.fell_at is None and memory.held == pytest.approx([payload] * 2, abs=0.1)


def test_a_memory_that_is_damaged_or_another_robots_is_refused(tmp_path):
    Memory().save(path := tmp_path / "robot.practice.npz", ADONIS)
    with pytest.raises(InputError, match="joints or masses have changed"):
        Memory.load(path, Robot.load("adonis-biped"))
    with np.load(path) as stored:
        arrays = dict(stored)
    for change, cause in (
        ({"version": 2}, "newer"),
        ({"pairs": arrays["pairs"] * np.nan}, "damaged"),
        ({"tables": [object()]}, "damaged"),
    ):
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=rf"practice\.npz: .*{cause}"):
            Memory.load(path, ADONIS)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="Delete it"):
        Memory.load(path, ADONIS)
