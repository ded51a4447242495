import json

import numpy as np
import pytest
from typer.testing import CliRunner

import kinemime
from kinemime.cli.main import app
from kinemime.motion.channels import mirrored
from kinemime.motion.features import Features
from tests.gestures import gesture, one_after_another, resting, save


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A salute from 5 s in one take, and a slower one by the other arm from 1 s in a second take of the same name."""
    folder = tmp_path_factory.mktemp("find")
    slow = gesture("salute", 4, tempo=0.7)
    save(gesture("salute", 1), folder / "example.pose.csv")
    save(gesture("twist", 1), folder / "twist.pose.csv")
    save(resting(2), folder / "still.pose.csv")
    first = one_after_another(gesture("sweep", 2), resting(5))
    first = one_after_another(
        Features(first.time[:150], first.values[:150]), gesture("salute", 3), gesture("stretch", 3)
    )
    save(first, folder / "takes/monday/take.pose.csv")
    second = one_after_another(resting(1), Features(slow.time, mirrored(slow.values)), gesture("point", 5), resting(3))
    save(second, folder / "takes/tuesday/take.pose.csv")
    (folder / "takes/broken.bvh").write_text("HIERARCHY")
    return folder


def find(*arguments):
    return CliRunner().invoke(app, ["find", *map(str, arguments)], catch_exceptions=False)


def test_spans_like_the_example_are_listed_and_written_as_clips(folder):
    arguments = folder / "example.pose.csv", folder / "takes", "-o", folder / "takes/clips", "--json"
    found = json.loads(find(*arguments).stdout)
    first, second = sorted(found["spans"], key=lambda span: span["input"])
    assert "monday" in first["input"] and 5 < first["start"] < 6 < first["end"] < 7.5 and not first["mirrored"]
    assert "tuesday" in second["input"] and 1 < second["start"] < 2.3 < second["end"] < 4.3 and second["mirrored"]
    assert found["searched"] == 2 and "broken.bvh" in found["notes"][0]
    for span in (first, second):
        clip = kinemime.load(span["clip"])
        assert (clip.time[0], clip.duration) == pytest.approx((0, span["end"] - span["start"]), abs=0.04)
        source = kinemime.load(span["input"]).between(span["start"] - 1e-3, span["end"] + 1e-3)
        np.testing.assert_allclose(clip.path("right_wrist"), source.path("right_wrist"), atol=2e-3)
    assert json.loads(find(*arguments).stdout) == found


def test_it_says_when_nothing_is_like_the_example(folder):
    result = find(folder / "twist.pose.csv", folder / "takes/monday", folder / "takes/tuesday")
    assert result.exit_code == 0 and "Nothing was found" in result.stdout


def test_the_example_may_be_a_span_of_a_motion_in_memory(folder):
    take = kinemime.load(folder / "takes/monday/take.pose.csv")
    (span,) = kinemime.find(take, [folder / "twist.pose.csv", folder / "example.pose.csv"], start=5, end=7.2).spans
    assert span.input.endswith("example.pose.csv")


@pytest.mark.parametrize(
    ("example", "among", "options", "words"),
    [
        ("still.pose.csv", "takes", {}, "still.pose.csv: Nothing moves"),
        ("example.pose.csv", "takes", {"start": 5}, "example.pose.csv: .* between 0.00 and 1.97"),
        ("example.pose.csv", "missing", {}, "missing: There is no such"),
        ("example.pose.csv", "takes/broken.bvh", {}, "broken.bvh"),
        ("example.pose.csv", "takes", {"format": "npz"}, "none are written"),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(folder, example, among, options, words):
    with pytest.raises(kinemime.InputError, match=words):
        kinemime.find(folder / example, folder / among, **options)
