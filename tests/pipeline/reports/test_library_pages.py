import json

import numpy as np
import pytest
from playwright.sync_api import expect

from kinemime.motion.channels import ARM, REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.reports.library_page import write_library_page
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learning.validation import Validation

expect.set_options(timeout=60_000)
NAMES = ("left &amp; up", "right")


@pytest.fixture(scope="module")
def learned(kinemime, tmp_path_factory):
    """A folder with three raises of each arm, and the library and page that `learn --report` makes of them."""
    folder, time = tmp_path_factory.mktemp("learned"), np.arange(60) / 30
    for side, name in enumerate(NAMES):
        for height in (1.8, 2.1, 2.4):
            values = np.tile(REST, (60, 1))
            values[:, ARM[side] + 1] += height * np.sin(time * np.pi / 2) ** 2
            write_pose_table(mannequin_motion(time, values), folder / "examples" / name / f"{height}.pose.csv")
    done = kinemime("learn", folder / "examples", "-o", folder / "raises.kmlib", "--report")
    assert done.returncode == 0, done.stderr
    return folder


def test_learn_reports_each_primitive_and_the_confusion(page, learned):
    page.goto((learned / "raises.library.html").as_uri())
    expect(page.locator(".gallery h3")).to_have_text(list(NAMES))
    expect(page.locator(".confusion td")).to_have_text(["3", "", "", "3"])
    expect(page.locator(".verdict h2")).to_have_text("No two primitives are too alike.")
    expect(page.locator("canvas[tabindex]")).to_have_count(2)
    assert page.locator("canvas").first.screenshot() != page.locator("canvas").last.screenshot()


def test_a_mixed_up_pair_is_named(learned, tmp_path):
    validation = Validation(True, ("",) * 4, NAMES * 2, (*NAMES, "right", "right"))
    write_library_page(tmp_path / "page.html", "raises", Library.load(learned / "raises.kmlib"), validation)
    assert "left &amp;amp; up and right: 1 of their 4 examples" in (tmp_path / "page.html").read_text("utf-8")


def test_library_show_needs_no_recordings(kinemime, learned, tmp_path):
    done = kinemime("library", "show", learned / "raises.kmlib", "-o", tmp_path / "shown.html", "--json")
    assert json.loads(done.stdout)["report"] == str(tmp_path / "shown.html")
    assert "100.0%</b>named rightly" in (tmp_path / "shown.html").read_text("utf-8")


def test_an_empty_library_has_a_page(tmp_path):
    write_library_page(tmp_path / "page.html", "none", Library(), None)
    assert "<b>0</b>primitives" in (tmp_path / "page.html").read_text("utf-8")


def test_recognize_draws_the_names_over_the_hands(kinemime, page, learned, tmp_path):
    take = learned / "examples" / "right" / "2.1.pose.csv"
    assert kinemime("recognize", take, "--library", learned / "raises.kmlib", "--report", cwd=tmp_path).returncode == 0
    page.goto((tmp_path / "2.1.recognized.html").as_uri())
    expect(page.locator("output")).to_have_text("0.00 s")
    expect(page.locator(".named")).to_contain_text("right")
    left, right = (page.locator(".lines").nth(side).locator("path").last.bounding_box()["height"] for side in range(2))
    assert right > 5 * left
