import numpy as np
import pytest

from kinemime.pipeline.tracking.networks.appearance import appearance_distance


def changed(*parts):
    colours = np.zeros((6, 3))
    colours[list(parts), 0] = 1.0
    return appearance_distance(np.zeros((6, 3)), colours)


def test_the_same_shirt_and_trousers_outweigh_head_waist_arms_and_shins():
    assert changed(0, 2, 3, 5) == 0


def test_another_shirt_is_another_person_unless_it_is_only_something_held_up():
    assert changed(1, 2, 3) == pytest.approx(1.5) and changed(1) == 0
