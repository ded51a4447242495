"""Co-existing attractors, after Kubisch, Werner and Hild (2011): in their two-neuron network and our gait's loop."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.target import OWN_RHYTHM
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.balance.gait_oscillator import step_network
from kinemime.robots.conditions import Conditions, Push
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import Simulation
from kinemime.robots.simulation.balance_trials import STANDING, run

WEIGHTS, BIAS = ((1.282, -0.4), (0.1, 0.865)), (0.04, 0.02)
FIXED_POINT = np.array([-0.3505, -0.1083])


def trajectory(state, steps, pulse=(0.0, 0.0)):
    states = [step_network(WEIGHTS, tuple(state), tuple(np.add(BIAS, pulse)))]
    for _ in range(steps):
        states.append(step_network(WEIGHTS, states[-1], BIAS))
    return np.array(states)


def test_a_fixed_point_and_an_orbit_coexist_and_pulses_switch_between_them():
    assert trajectory(FIXED_POINT + 0.005, 5000)[-1] == pytest.approx(FIXED_POINT, abs=1e-4)
    orbit = trajectory(FIXED_POINT, 6000, (0, -0.04))[-3000:]
    crossings = np.flatnonzero((orbit[:-1, 0] < 0) & (orbit[1:, 0] >= 0))
    assert np.diff(crossings).mean() == pytest.approx(92, abs=2)
    stopped = [np.abs(trajectory(state, 2000, (0, 0.05))[-1] - FIXED_POINT).max() < 0.02 for state in orbit[:920:5]]
    assert np.mean(stopped) == pytest.approx(0.13, abs=0.03)


@pytest.mark.parametrize(("starter", "push", "rocks"), [(True, 0, True), (False, 10, False), (False, 120, True)])
def test_the_bare_loop_rocks_the_body_by_itself_once_started_until_the_gate_shuts(starter, push, rocks):
    conditions = Conditions((Push(0.5, (0, push, 0), 0.1),), balance=BalanceSettings(may_step=False))
    simulation, time = Simulation(Robot.load("adonis-biped"), None, conditions), np.array([0.0, 5.0, 7.0])
    neurons = simulation.controller.balancer.oscillator
    gated = replace(STANDING.rows(np.zeros(3, int)), time=time, gait=np.array([OWN_RHYTHM, 0, 0]))

    def cut_off_the_starter(now):
        if now > (2 if starter else -1):
            assert not (starter and neurons["is_starting"])  # it has let go by itself
            neurons["is_starting"] = False
            neurons["is_gate_open"] = True

    motion = run(simulation, gated, 7.5, cut_off_the_starter)
    gate_open, gate_shut = (np.ptp(motion.root_pos[abs(motion.time - at) < 0.5, 1]) for at in (4.3, 7))
    assert motion.fell_at is None and gate_shut < 0.004 and (gate_open > 0.02 if rocks else gate_open < 0.002)
