import numpy as np
import pytest
from playwright.sync_api import expect

import kinemime
from kinemime.pipeline.demo.dance import macarena
from kinemime.pipeline.macarena import MACARENA


def test_what_is_in_memory_converts_as_its_file_does(tmp_path):
    kinemime.convert_file(MACARENA, tmp_path / "a.npz")
    kinemime.convert_file(kinemime.Score.load(MACARENA), tmp_path / "b.npz")
    assert np.array_equal(np.load(tmp_path / "a.npz")["joint_pos"], np.load(tmp_path / "b.npz")["joint_pos"])


@pytest.mark.parametrize(
    ("thing", "text"),
    [(lambda: macarena().between(0, 2), "0.00 s"), (lambda: kinemime.Library.load("starter"), "Library")],
)
def test_a_shown_page_runs_in_its_frame(page, tmp_path, thing, text):
    (tmp_path / "cell.html").write_text(kinemime.show(thing())._repr_html_(), "utf-8")
    page.goto((tmp_path / "cell.html").as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator("body")).to_contain_text(text, timeout=60_000)
    assert frame.locator("canvas").first.bounding_box()["width"] > 100
