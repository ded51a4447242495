"""Convert and Score, in a browser."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.service.page import ready_made_cues
from tests.movements import performed, wandering
from tests.service.page.browsing import MARKUP, downloaded, drop, give_files, moved_columns, picture_of, press
from tests.service.running import wait_for

RAISE = {"start": 1, "end": 2, "part": "right_arm", "primitive": "reach", "parameters": {"to": [0, 1.2, 0, 0]}}
NOD = {"start": 0, "end": 4, "part": "head", "primitive": "posture", "parameters": {"pose": [0, 0.2, 0]}}
SCORE = {"format": "kinemime-score", "version": 1, "duration": 5, "fps": 30, "cues": [RAISE, NOD]}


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
    expect(page.get_by_role("button", name="oscillation 1.5 Hz, right arm")).to_be_visible()


@pytest.fixture
def editor(visit, service):
    """The page with `SCORE` open, and a function that gives its cues as the service holds them."""
    id = service.http.post("/api/scores", params={"name": MARKUP}, json=SCORE).json()["id"]
    page = visit("score")
    expect(page.locator("#score-caption")).to_have_text(f"{MARKUP} on adonis")
    expect(page.get_by_role("button", name="reach, right arm")).to_be_visible()

    def stored():
        expect(page.locator("#saved")).not_to_have_text("Not saved yet")
        return [(cue["primitive"], cue["start"], cue["end"]) for cue in service.get(f"/api/scores/{id}")["cues"]]

    return page, stored


def drag(page, locator, seconds, grip=0.5):
    tracks, box = page.locator("#tracks").bounding_box(), locator.bounding_box()
    x, y = box["x"] + np.clip(grip * box["width"], 3, box["width"] - 3), box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + seconds * tracks["width"] / (1.06 * SCORE["duration"]), y, steps=2)
    page.mouse.up()


def test_a_score_is_scrubbed_and_edited_with_the_pointer(editor, tmp_path):
    page, stored = editor
    expect(page.locator("#editor [aria-busy]")).to_have_count(0)
    before = picture_of(page, "#score-stage")
    drag(page, page.locator("#ruler"), 4, grip=0)
    wait_for(lambda: len(moved_columns(before, picture_of(page, "#score-stage"))) > 100)
    moved = moved_columns(before, picture_of(page, "#score-stage"))
    assert len(moved) > 100 and np.median(moved) < 0.5, "the right arm, on our left, has risen"

    reach = page.get_by_role("button", name="reach, right arm")
    drag(page, reach, -0.5)
    drag(page, reach, 1, grip=1)
    assert stored() == [("posture", 0, 4), ("reach", pytest.approx(0.5, abs=0.02), pytest.approx(2.5, abs=0.03))]
    press(page, "Delete the cue")
    press(page, "wave")
    expect(page.locator("#cue-name")).to_have_text("wave")
    page.select_option("#score-robot", "avatar")
    score = Score.load(downloaded(page, "#download-score", tmp_path))
    assert [cue.primitive for cue in score.cues] == ["posture", "wave"] and score.cues[1].start == pytest.approx(
        4, abs=0.1
    )
    assert score.duration == score.cues[1].end > 5 and list(score.primitives) == ["wave"]

    expect(page.locator("#editor [aria-busy]")).to_have_count(0)
    page.locator("#scrub").fill("5")
    press(page, "Play")
    expect(page.locator("#clock")).to_contain_text(f"{score.duration:.2f} /")
    expect(page.locator("#play")).to_have_text("Play")


def test_a_score_is_edited_with_the_keyboard_and_a_bad_edit_is_taken_back(editor):
    page, stored = editor
    page.focus("#all-parts")
    for key in ("Tab", "Enter", "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowUp", "ArrowDown", "Delete"):
        page.keyboard.press(key)
    assert stored() == [("reach", 1.2, 2.3)]
    page.keyboard.press("Control+z")
    assert stored() == [("posture", 0, 4), ("reach", 1.2, 2.3)]

    page.click("#cue summary")
    page.fill("#cue-parameters", '{"pose": [0, 45, 0]}')
    page.keyboard.press("Tab")
    expect(page.locator("#notice")).to_contain_text("angles are radians, not degrees")
    assert json.loads(page.input_value("#cue-parameters")) == NOD["parameters"]

    page.context.set_offline(True)
    page.get_by_label("Start, s").fill("0.5")
    page.keyboard.press("Tab")
    expect(page.locator("#notice")).to_contain_text("cannot be reached")
    expect(page.locator("#saved")).to_have_text("Not saved yet")
    page.context.set_offline(False)
    assert stored() == [("posture", 0.5, 4.5), ("reach", 1.2, 2.3)]


def test_placed_cues_play_to_their_end_and_leave_a_valid_score(browser, service, wave):
    takes = [json.loads(transcribe(take).to_text()) for take in (load(wave), performed(*wandering(1, seconds=4)))]
    pieces = [service.get("/api/libraries/starter/score", gesture=name) for name in ("wave", "throw")]
    pieces += [{"cues": [cue]} for cue in ready_made_cues().values()]
    random = np.random.default_rng(0)
    with browser.new_page(bypass_csp=True, viewport={"width": 300, "height": 300}) as page:
        page.goto(f"{service.url}#convert")
        for score in takes:
            for piece in random.permutation(np.array(pieces * 2)):
                place = "async (given) => JSON.stringify((await import('edits')).withScore(...given))"
                score, (placed,) = json.loads(page.evaluate(place, [score, piece, random.uniform(0, 4)])).values()
                cues = Score.from_json(score).cues
                own = cues[score["cues"].index(placed)]
                rivals = [cue for cue in cues if cue is not own and set(cue.parts) <= set(own.parts)]
                assert not [cue for cue in rivals if own.start <= cue.start < own.end - 1e-3]


def test_stop_is_in_sight_on_every_task_of_a_phone(page, visit):
    page.set_viewport_size({"width": 340, "height": 600})
    visit("convert")
    for task in ("Imitate", "Teach", "Convert", "Score"):
        page.get_by_role("link", name=task).press("Enter")
        expect(page).to_have_title(f"{task} · kinemime")
        page.evaluate("scrollTo(0, 10000)")
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        page.locator("#stop").click(trial=True)
        assert page.evaluate("document.documentElement.scrollWidth") == 340
