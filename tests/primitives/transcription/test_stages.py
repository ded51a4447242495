import numpy as np
import pytest
import pywt

from kinemime import InputError, stages
from kinemime.motion.channels import SLICES
from tests.movements import RAISED, performed, standing, waving


def test_a_wave_is_attended_to_and_quantized_as_an_oscillation():
    shown = stages(performed(*waving(5, 1.5)))
    assert shown.part == "right_arm" and shown.signal.shape == (151, len(shown.signal_names))
    assert shown.speeds["right_arm"].mean() > 1 > 100 * shown.speeds["left_arm"].mean()
    for word in shown.codewords[1.6]:
        assert (word.shape, word.frequency) == ("oscillation", pytest.approx(1.5, abs=0.1))
    assert [cue.primitive for cue in shown.cues] == ["oscillation"] and len(shown.moves) == 1


def test_a_windows_stages_are_the_wavelet_transform_and_pca_of_its_steps():
    time, values = standing(4)
    turn = 2 * np.pi * time
    values[:, SLICES["left_arm"]] = RAISED + 0.3 * np.column_stack([np.cos(turn), np.sin(turn), 0 * turn, 0 * turn])
    window = stages(performed(time, values), "left_arm").window(1, 3)
    assert window.wavelet == pytest.approx(pywt.dwt(np.diff(window.points, axis=0), "haar", axis=0)[0])
    sizes = np.linalg.svd(window.wavelet, compute_uv=False)
    assert np.square(window.plane).sum() == pytest.approx(np.square(sizes[:2]).sum(), rel=0.01)
    assert window.shape == "circle"
    left_over = np.square(window.plane - window.codeword).sum() + np.square(sizes[2:]).sum()
    assert 1 - left_over / np.square(sizes).sum() == pytest.approx(window.similarity**2, abs=0.01)


def test_an_unseen_part_and_a_window_outside_the_take_are_refused():
    motion = performed(*waving(2))
    with pytest.raises(InputError, match=r"left_fingers.*right_arm"):
        stages(motion, "left_fingers")
    with pytest.raises(InputError, match="from 0 to 2 s"):
        stages(motion).window(1, 3)
