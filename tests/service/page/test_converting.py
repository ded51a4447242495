"""Convert, in a browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.page.browsing import downloaded, drop, give_files, press


def test_dropped_files_are_converted_reported_and_downloaded(visit, wave, tmp_path):
    page = visit("convert")
    bad = {"name": "notes & things.bvh", "mimeType": "text/plain", "buffer": b"not mocap"}
    give_files(page, "Choose files…", bad)
    expect(page.locator("#jobs li").first).to_contain_text("notes & things.bvh: This is not a BVH file")
    drop(page, "#drop", wave)
    expect(page.locator("#jobs li").first).to_contain_text("3.0 s on adonis")
    expect(page.locator("#jobs li.clean.chosen")).to_contain_text("Clean")
    report = page.frame_locator("#report")
    expect(report.locator(".verdict")).to_contain_text("arm error")
    expect(report.locator(".controls output")).to_have_text("0.00 s")
    with page.expect_request("**/api/stop?*"):
        report.locator(".controls button").press("Escape")

    page.select_option("#result-format", ".npz")
    assert np.load(downloaded(page, "#download-result", tmp_path))["time"][-1] == pytest.approx(3)
    press(page, "Edit the score")
    expect(page.locator("#editor [aria-busy]")).to_have_count(0)
    expect(page.locator(".move polyline").first).to_be_attached()
    expect(page.locator("#performer-caption")).to_have_text("Performer")
    expect(page.locator("#cues")).to_be_hidden()
    press(page, "Cues")
    expect(page.get_by_role("button", name="oscillation 1.5 Hz, right arm")).to_be_visible()


def test_stop_is_in_sight_on_every_task_of_a_phone(page, visit):
    page.set_viewport_size({"width": 340, "height": 600})
    visit("convert")
    for task in ("Imitate", "Teach", "Convert", "Score"):
        page.get_by_role("link", name=task).press("Enter")
        expect(page).to_have_title(f"{task} · kinemime")
        page.evaluate("scrollTo(0, 10000)")
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        page.locator("#stop").click(trial=True)
        assert page.evaluate("document.documentElement.scrollWidth === document.documentElement.clientWidth")
