"""What every reader must do. A new format gets these by having a saver in `recordings.SAVERS`."""

from pathlib import Path

import numpy as np
import pytest

from kinemime.motion.errors import InputError
from kinemime.pipeline.formats.readers import READERS, load
from tests.pipeline.formats.recordings import FPS, SAVERS, Recording


@pytest.fixture(params=SAVERS)
def saved(request, tmp_path):
    """The file, and a function that reads it."""
    path = tmp_path / request.param
    SAVERS[path.name](Recording(), path)
    return path, lambda **options: load(path, body=tmp_path / "model.npz" if path.stem == "smpl" else None, **options)


def test_every_reader_is_covered():
    assert {Path(name).suffix for name in SAVERS} == set(READERS)


def test_joints_come_in_metres_with_z_up_and_the_feet_on_the_floor(saved):
    motion, take = saved[1](), Recording()
    assert motion.fps == FPS
    np.testing.assert_allclose(motion.time, take.time, atol=1e-6)
    for joint, path in take.joints().items():
        if joint != "chest":
            np.testing.assert_allclose(motion.path(joint), path, atol=5e-4, err_msg=joint)


def test_the_rate_can_be_given(saved):
    assert saved[1](fps=100).duration == pytest.approx(59 / 100)


def test_a_cut_off_file_is_refused_by_name(saved):
    path, read = saved
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 3 // 4 + 7])
    with pytest.raises(InputError, match=rf"{path.name}.*cut off"):
        read()


@pytest.mark.parametrize("contents", [b"", b"hello\n", bytes(2000), np.random.default_rng(0).bytes(5000)], ids=len)
def test_another_kind_of_file_is_refused_by_name(saved, contents):
    path, read = saved
    path.write_bytes(contents)
    with pytest.raises(InputError, match=path.name):
        read()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damage_gives_a_motion_or_a_clear_error(saved):
    path, read = saved
    whole, random = path.read_bytes(), np.random.default_rng(1)
    for trial in range(24):
        data = np.frombuffer(whole, np.uint8).copy()
        places = (len(data) * random.random(3) ** 3).astype(int)
        data[places] = random.choice(data, 3) if trial % 2 else random.integers(0, 256, 3)
        path.write_bytes(data[: places[0] if trial % 6 == 0 else None].tobytes())
        try:
            motion = read()
        except InputError as error:
            assert path.name in str(error)
        else:
            assert np.isfinite(motion.positions[motion.confidence > 0]).all()
