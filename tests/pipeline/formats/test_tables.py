import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime.common.errors import InputError
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.formats.text.numbers import read_numbers, write_numbers
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.pipeline.formats.recordings import Recording, save_pose_table


@pytest.fixture
def table(tmp_path):
    save_pose_table(Recording(), tmp_path / "take.csv")
    return tmp_path / "take.csv"


def in_milliseconds(text):
    return re.sub(r"(?m)^[\d.]+", lambda time: f"{1000 * float(time[0]):.0f}", text).replace("time", "Time (ms)")


SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "a title and empty rows": lambda text: "\ufeffSession 4, take 2\n\n" + text.replace("\n", "\r\n,,,\r\n"),
    "capitals and spaces": lambda text: text.upper().replace("_", " ").replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "rows in reverse, one repeated": lambda text: "\n".join([(rows := text.split())[0], *rows[:0:-1], rows[1]]),
    "an index and a remark": lambda text: "".join(f"{n or ''},{row},ok\n" for n, row in enumerate(text.split())),
    "milliseconds": in_milliseconds,
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(table, how):
    plain = load(table)
    table.write_text(SAVED_AS[how](table.read_text()), encoding="utf-8")
    np.testing.assert_array_equal(load(table).positions, plain.positions)
    np.testing.assert_allclose(load(table).time, plain.time)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("0.925000", "high", 1), "line 2 holds 'high'"),
        (lambda text: text.replace("time", "step"), "no time column"),
        (lambda text: in_milliseconds(text).replace(" (ms)", ""), "milliseconds"),
        (lambda text: text + text.partition("\n")[2], "only 60 different times"),
        (lambda text: text.replace("head_x", "neck_x"), "twice"),
        (lambda text: text.partition("\n")[0], "no rows"),
    ],
)
def test_an_unclear_table_names_the_cause(table, change, cause):
    table.write_text(change(table.read_text()))
    with pytest.raises(InputError, match=cause):
        load(table)


@pytest.mark.parametrize("direction", [(0, -1, 0), (0, -0.7, 0.7), (0, 0, 1), (-1, 0, 0)])
def test_a_lone_arm_keeps_its_frame_wherever_it_points(table, direction):
    joints = {"right_shoulder": 0.0, "right_elbow": 0.3, "right_wrist": 0.55}
    arm = Motion.of(np.arange(20) / 30, {j: np.tile(direction, (20, 1)) * reach for j, reach in joints.items()})
    write_pose_table(arm, table)
    np.testing.assert_allclose(load(table).positions, arm.positions)


def test_nothing_is_lost_on_the_way_out_and_in(table):
    motion = load(table)
    motion.positions[10:40, 5], motion.confidence[10:40, 5], motion.confidence[:, 2] = np.nan, 0, 0.7
    write_pose_table(motion, table)
    again = load(table)
    assert again.joints == motion.joints
    np.testing.assert_array_equal(again.positions, motion.positions)
    np.testing.assert_array_equal(again.confidence, motion.confidence)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=20))
def test_numbers_are_spelt_to_six_decimals(numbers):
    write_numbers(file := io.BytesIO(), [np.array([numbers])])
    assert [float(cell) for cell in file.getvalue().split(b",")] == pytest.approx(numbers, abs=6e-7, rel=1e-15)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=9), st.sampled_from(["{!r}", "{:+.3f}", "{:.20f}", "{:E}"])
)
def test_numbers_are_read_as_python_reads_them(numbers, form):
    cells = [form.format(number) for number in numbers]
    rows = read_numbers(io.StringIO(" " + " \t".join(cells) + "\n\n" + "\t".join(cells) + " \n"), len(cells), 1)
    np.testing.assert_allclose(rows, [list(map(float, cells))] * 2, rtol=1e-14, atol=1e-290)


@pytest.mark.parametrize("line", ["1 2-3", "1 2 3 4", "1 . 3", "1 2e 3", "1 2.0.1 3", "1 - 3", "1 2"])
def test_a_line_that_is_not_its_numbers_is_refused(line):
    with pytest.raises(InputError, match="line 2"):
        read_numbers(io.StringIO(f"1 2 3\n{line}\n1 2 3\n"), 3, 1)


@pytest.mark.parametrize(
    ("name", "ticks", "start"),
    [("timestamp", 1e9, 140), ("time", 1e6, 0), ("time_ns", 1e9, 0), ("Time (us)", 1e6, 3), ("time", 1e3, 1.7e9)],
)
def test_a_clock_in_small_units_gives_seconds(table, name, ticks, start):
    plain = load(table)
    text = re.sub(r"(?m)^[\d.]+", lambda time: f"{ticks * (start + float(time[0])):.0f}", table.read_text())
    table.write_text(text.replace("time", name))
    np.testing.assert_allclose(load(table).time - start, plain.time, atol=1e-6)


@pytest.mark.parametrize("endings", [("[0]", "[1]", "[2]"), ("(1)", "(2)", "(3)"), (" [X]", " [Y]", " [Z]")])
def test_coordinates_may_be_subscripts(table, endings):
    plain = load(table)
    table.write_text(re.sub(r"_([xyz])\b", lambda axis: endings["xyz".index(axis[1])], table.read_text()))
    np.testing.assert_array_equal(load(table).positions, plain.positions)


@pytest.mark.parametrize("spell", [str, lambda name: name.title().replace("_", ""), "body_{}".format])
def test_a_hand_with_no_wrist_ends_the_arm(table, spell):
    joints = {name: path for name, path in Recording().joints().items() if "foot" not in name}
    names = [spell(name.replace("wrist", "hand").replace("ankle", "foot")) for name in joints]
    head = ",".join(["time", *(f"{name}_{axis}" for name in names for axis in "xyz")])
    np.savetxt(table, np.c_[Recording().time, *joints.values()], delimiter=",", header=head, comments="")
    for joint in ("left_wrist", "right_ankle"):
        np.testing.assert_allclose(load(table).path(joint), joints[joint], atol=1e-6)
