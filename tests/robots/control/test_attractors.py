"""The two-neuron network of Kubisch, Werner and Hild (2011), whose co-existing attractors the gait loop is built on."""

import numpy as np
import pytest

WEIGHTS, BIAS = np.array([[1.282, -0.4], [0.1, 0.865]]), np.array([0.04, 0.02])
FIXED_POINT = np.array([-0.3505, -0.1083])


def trajectory(state, steps, pulse=(0.0, 0.0)):
    states = [np.tanh(state @ WEIGHTS.T + BIAS + pulse)]
    for _ in range(steps):
        states.append(np.tanh(states[-1] @ WEIGHTS.T + BIAS))
    return np.array(states)


def test_a_fixed_point_and_an_orbit_coexist_and_pulses_switch_between_them():
    assert trajectory(FIXED_POINT + 0.005, 5000)[-1] == pytest.approx(FIXED_POINT, abs=1e-4)
    orbit = trajectory(FIXED_POINT, 6000, (0, -0.04))[-3000:]
    crossings = np.flatnonzero((orbit[:-1, 0] < 0) & (orbit[1:, 0] >= 0))
    assert np.diff(crossings).mean() == pytest.approx(92, abs=2)
    stopped = np.abs(trajectory(orbit[:920], 3000, (0, 0.05))[-1] - FIXED_POINT).max(axis=1) < 0.02
    assert stopped.mean() == pytest.approx(0.13, abs=0.03)
