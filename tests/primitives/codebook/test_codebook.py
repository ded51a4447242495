import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import special_ortho_group

from kinemime.primitives.codebook.innate_codebook import SHAPES, classify, confidence

S = np.linspace(0, 1, 61)
EASED = S * S * (3 - 2 * S)
PLANE_CURVES = {
    "line": (EASED, 0 * S),
    "arc": (np.cos(2.5 * EASED), np.sin(2.5 * EASED)),
    "circle": (np.cos(2 * np.pi * 1.1 * S), np.sin(2 * np.pi * 1.1 * S)),
    "oscillation": (np.sin(2 * np.pi * 2.6 * S + 1), 0 * S),
    "hold": (0 * S, 0 * S),
}


@pytest.mark.parametrize("shape", PLANE_CURVES)
@given(seed=st.integers(0, 10_000), size=st.floats(0.2, 5), seconds=st.floats(0.3, 5))
def test_a_shape_is_named_whatever_its_place_size_direction_and_tempo(shape, seed, size, seconds):
    rng = np.random.default_rng(seed)
    curve = np.column_stack(PLANE_CURVES[shape]) @ special_ortho_group.rvs(4, random_state=rng)[:2]
    path = size * curve + rng.normal(size=4) + rng.normal(0, 0.001, curve.shape)
    matches = classify(S * seconds, path, np.zeros(1), np.array([seconds]), stillness=0.01)
    assert SHAPES[matches.shape[0]] == shape
    assert matches.similarity[0] > 0.9
    if shape == "oscillation":
        assert matches.frequency[0] == pytest.approx(2.6 / seconds, rel=0.1)


def test_noise_matches_nothing_well():
    path = np.random.default_rng(0).normal(size=(61, 4))
    assert classify(S, path, np.zeros(1), np.ones(1), stillness=0.01).similarity[0] < 0.6


def test_consecutive_matches_raise_confidence():
    assert confidence(0.85, 1) < confidence(0.85, 3) < confidence(0.85, 20) <= 1
