import json
import os
import subprocess
import sys

import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.convert.conversion import convert
from kinemime.pipeline.convert.output_formats import WRITERS
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import load
from tests.pipeline.formats.recordings import Recording, save_bvh


@pytest.fixture
def source(tmp_path):
    save_bvh(Recording(), tmp_path / "take.bvh")
    return tmp_path / "take.bvh"


def converted(source, name, **settings):
    convert(Take(source, Settings(**settings)), [source.with_name(name)])
    return source.with_name(name)


def test_playing_a_score_gives_the_table_of_the_conversion_that_made_it(kinemime, source, tmp_path):
    score, first, second = (tmp_path / name for name in ("a.score.json", "a.joints.csv", "b.joints.csv"))
    done = kinemime("convert", source, "-o", score, "-o", first, "--fps", 25, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["frames"] == 30
    assert "centimetres with y up" in done.stderr
    assert kinemime("play", score, "-o", second).returncode == 0
    assert first.read_bytes() == second.read_bytes()


def test_half_speed_takes_twice_as_long_through_the_same_poses(source):
    score = converted(source, "a.score.json")
    usual, slow = np.load(converted(score, "a.npz")), np.load(converted(score, "b.npz", speed=0.5))
    assert slow["time"][-1] == pytest.approx(2 * usual["time"][-1])
    assert np.abs(slow["joint_pos"][::2] - usual["joint_pos"]).mean() < 0.01


@pytest.mark.parametrize("name", ["a.joints.csv", "a.npz"])
def test_a_robots_motion_reads_back_as_the_performer(source, name):
    assert arm_error_degrees(load(source), load(converted(source, name))).mean() < 5


def test_a_suits_angles_need_no_root_and_may_be_degrees(source):
    table = converted(source, "a.joints.csv")
    names, rows = table.read_text().split("\n")[0].split(","), np.loadtxt(table, delimiter=",", skiprows=1)
    header = ",".join(["time", *names[8:]])
    np.savetxt(
        suit := table.with_name("suit.csv"), np.c_[rows[:, 0], np.degrees(rows[:, 8:])], "%.6f", ",", header=header
    )
    assert arm_error_degrees(load(table), load(suit)).max() < 0.01


@pytest.mark.parametrize("ending", sorted(WRITERS.keys() - {".unitree.csv", ".mp4"}))
def test_every_output_appears_and_leaves_nothing_else(source, ending):
    output = converted(source, f"out{ending}", fps=5)
    assert set(source.parent.iterdir()) == {source, output}
    assert output.stat().st_size > 0


def test_mjlab_gets_fifty_frames_a_second_unless_told(source):
    score = converted(source, "slow.score.json", fps=10)
    default, told = (np.load(converted(score, "a.mjlab.npz", **rate)) for rate in ({}, {"fps": 25}))
    assert (default["fps"], told["fps"]) == (50, 25)
    assert len(default["body_pos_w"]) == pytest.approx(2 * len(told["body_pos_w"]), abs=1)


def test_a_pose_table_is_resampled_only_when_asked(source):
    assert load(converted(source, "a.pose.csv")).fps == 50
    np.testing.assert_allclose(
        load(converted(source, "b.pose.csv", fps=25)).positions, load(source).positions[::2], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("out.csv", {}, r"\.pose\.csv.*\.joints\.csv"),
        ("take.bvh", {}, "overwrite an input"),
        ("link.bvh", {}, "overwrite an input"),
        ("take.bvh/out.npz", {}, "not a folder"),
        ("out.unitree.csv", {}, "only for the G1"),
        ("out.npz", {"robot": "nobody"}, "no such robot"),
        ("out.npz", {"fps": 0}, "frame rate"),
        ("out.npz", {"tolerance_degrees": -1}, "tolerance"),
    ],
)
def test_mistakes_are_refused_before_the_input_is_read(source, name, settings, cause):
    source.write_text("not read yet")
    os.link(source, source.with_name("link.bvh"))
    with pytest.raises(InputError, match=cause):
        convert(Take(source, Settings(**settings)), [source.with_name("first.pose.csv"), source.parent / name])
    assert len(list(source.parent.iterdir())) == 2


def test_a_cut_off_file_gets_one_message(kinemime, source):
    source.write_bytes(source.read_bytes()[:-900])
    done = kinemime("convert", source, "-o", source.with_name("a.npz"), "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.splitlines()[-1].startswith(f"kinemime: {source}: The file is cut off")
    assert list(source.parent.iterdir()) == [source]


def test_a_full_disk_keeps_the_earlier_output(source):
    resource = pytest.importorskip("resource")
    earlier = (output := converted(source, "a.pose.csv")).read_bytes()
    done = subprocess.run(
        [sys.executable, "-m", "kinemime", "convert", source, "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert f"{output}: It could not be written" in done.stderr
    assert output.read_bytes() == earlier
    assert set(source.parent.iterdir()) == {source, output}


def test_g1_goes_out_and_comes_back_as_unitrees_csv(data, source):
    g1 = str(data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf")
    table, unitree = (converted(source, name, robot=g1, fps=30) for name in ("a.joints.csv", "a.unitree.csv"))
    np.testing.assert_allclose(load(unitree, robot=g1).positions, load(table, body=g1).positions, atol=1e-5)
    with pytest.raises(InputError, match="`body=`"):
        load(table)
