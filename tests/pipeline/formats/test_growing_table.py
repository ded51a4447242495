import numpy as np
import pytest

import kinemime
from kinemime.common.errors import InputError
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.formats.writers.joint_table import write_joint_table
from kinemime.pipeline.formats.writers.pose_table import GrowingPoseTable
from tests.disks import files_of_at_most
from tests.movements import performed, waving


@pytest.fixture(scope="module")
def motion():
    motion = performed(*waving(1))
    motion.confidence[:, 2] = 0.7
    return motion


def test_each_pose_can_be_read_as_soon_as_it_is_added(motion, tmp_path):
    with GrowingPoseTable(path := tmp_path / "a.pose.csv", motion.joints) as table:
        for count, pose in enumerate(motion, 1):
            table.add(pose)
            assert len(path.read_text().splitlines()) == 1 + count
        read = load(path)
    np.testing.assert_allclose(read.positions, motion.positions, atol=1e-6)
    np.testing.assert_allclose(read.confidence, motion.confidence)


def test_it_never_replaces_a_file(motion, tmp_path):
    (path := tmp_path / "a.pose.csv").write_text("mine")
    with pytest.raises(FileExistsError):
        GrowingPoseTable(path, motion.joints)
    assert path.read_text() == "mine"


def test_a_full_disk_leaves_whole_rows(motion, tmp_path):
    with GrowingPoseTable(path := tmp_path / "a.pose.csv", motion.joints) as table:
        for frame in range(10):
            table.add(motion.pose(frame))
        before = path.read_bytes()
        with files_of_at_most(len(before) + 100), pytest.raises(OSError, match=r"a\.pose\.csv"):
            table.add(motion.pose(10))
        assert path.read_bytes() == before
        table.add(motion.pose(11))
    np.testing.assert_allclose(load(path).time, motion.time[[*range(10), 11]], atol=1e-6)


@pytest.mark.parametrize("name", ["a.pose.csv", "a.joints.csv"])
def test_a_last_row_that_is_cut_off_is_left_out(motion, tmp_path, name):
    path = tmp_path / name
    if name == "a.joints.csv":
        write_joint_table(kinemime.perform(kinemime.transcribe(motion)), path)
    else:
        with GrowingPoseTable(path, motion.joints) as table:
            for pose in motion:
                table.add(pose)
    text, whole = path.read_text(), load(path)
    last_row = text.rindex("\n", 0, -1) + 1
    for end in range(last_row + 1, text.rindex(","), 23):
        path.write_text(text[:end])
        cut = load(path)
        np.testing.assert_allclose(cut.positions, whole.positions[:-1], atol=1e-9)
        assert "cut off" in cut.notes[0]
    path.write_text(text[: text.index("\n") + 20])
    with pytest.raises(InputError, match="cut off"):
        load(path)
