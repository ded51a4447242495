"""The score editor, in a browser."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from kinemime.primitives.score.score import Score
from tests.service.page.browsing import (
    MARKUP,
    double_click,
    downloaded,
    moved_columns,
    notices,
    picture_of,
    press,
    type_into,
)
from tests.service.running import wait_for

RAISE = {"start": 1, "end": 2, "part": "right_arm", "primitive": "reach", "parameters": {"to": [0, 1.2, 0, 0]}}
NOD = {"start": 0, "end": 4, "part": "head", "primitive": "posture", "parameters": {"pose": [0, 0.2, 0]}}
SCORE = {"format": "kinemime-score", "version": 1, "duration": 5, "fps": 30, "cues": [RAISE, NOD]}
POSES = {"ahead": [1.57, 0, 0, 0], "up": [0, 1.3, 0, 0], "out": [0, 0, 0, 0]}
DANCE = SCORE | {
    "duration": 4.5,
    "moves": [{"start": 1.5 * index, "end": 1.5 * index + 1.5, "name": name} for index, name in enumerate(POSES)],
    "cues": [
        RAISE | {"start": 1.5 * index, "end": 1.5 * index + 1.5, "parameters": {"to": pose, "via": [[0.5, *pose]]}}
        for index, pose in enumerate(POSES.values())
    ],
}
CONTRAST = """(element) => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    const [text, back] = ["color", "backgroundColor"].map((property) => {
        Object.assign(context, { fillStyle: getComputedStyle(element)[property] }).fillRect(0, 0, 1, 1);
        const [r, g, b] = [...context.getImageData(0, 0, 1, 1).data].map((byte) => ((byte + 14) / 269) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    });
    return Math.max(text / back, back / text);
}"""


class Editor:
    """The page with a score open."""

    def __init__(self, visit, service, score):
        self._service = service
        self._id = service.http.post("/api/scores", params={"name": MARKUP}, json=score).json()["id"]
        self.page = visit("score")
        expect(self.page.locator("#score-caption")).to_have_text(f"{MARKUP} on adonis")
        self.wait_until_performed()

    def wait_until_performed(self):
        expect(self.page.locator("#saved")).not_to_have_text("Not saved yet")
        expect(self.page.locator("#timeline.outdated")).to_have_count(0)

    def stored(self):
        expect(self.page.locator("#saved")).not_to_have_text("Not saved yet")
        return Score.from_json(self._service.get(f"/api/scores/{self._id}"))

    def cues(self):
        return sorted((cue.primitive, round(cue.start, 6), round(cue.end, 6)) for cue in self.stored().cues)

    def moves(self):
        return [move.name for move in self.stored().moves]

    def drag(self, locator, right, down=0, grip=0.5):
        """By so many pixels. Gives the point where it lets go."""
        box = locator.bounding_box()
        x, y = box["x"] + np.clip(grip * box["width"], 3, box["width"] - 3), box["y"] + box["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + right, y + down, steps=2)
        self.page.mouse.up()
        self.stored()
        return x + right, y + down

    def pixels(self, seconds):
        first, second = (self.page.locator("#ruler span").nth(index) for index in range(2))
        return seconds * (second.bounding_box()["x"] - first.bounding_box()["x"]) / float(second.inner_text()[:-2])


def test_a_score_is_scrubbed_and_its_cues_are_edited_with_the_pointer(visit, service, tmp_path):
    editor = Editor(visit, service, SCORE)
    page = editor.page
    before = picture_of(page, "#score-stage")
    editor.drag(page.locator("#ruler"), editor.pixels(4), grip=0)
    wait_for(lambda: len(moved_columns(before, picture_of(page, "#score-stage"))) > 100)
    assert np.median(moved_columns(before, picture_of(page, "#score-stage"))) < 0.5, "the arm on our left has risen"
    assert all(cue.evaluate(CONTRAST) > 4.5 for cue in page.locator(".cue").all())

    reach = page.get_by_role("button", name="reach, right arm")
    editor.drag(reach, editor.pixels(-0.5))
    editor.drag(reach, editor.pixels(1), grip=1)
    assert editor.cues()[1] == ("reach", pytest.approx(0.5, abs=0.02), pytest.approx(2.5, abs=0.03))
    page.click("#cue summary")
    type_into(page.locator("#cue-parameters"), '{"to": [1, 0, 0, 0]}')
    page.click("#cues", position={"x": editor.pixels(4), "y": 8})
    assert [cue.parameters for cue in editor.stored().cues if cue.primitive == "reach"] == [{"to": [1, 0, 0, 0]}]

    press(page, "wave")
    expect(page.locator("#cue-name")).to_have_text("wave")
    page.select_option("#score-robot", "avatar")
    score = Score.load(file := downloaded(page, "#download-score", tmp_path))
    assert file.read_text() == score.to_text() and list(score.primitives) == ["wave"]
    assert score.cues[-1].start == pytest.approx(4, abs=0.1) and score.duration == pytest.approx(score.cues[-1].end)
    page.locator("#scrub").fill("5")
    press(page, "Play")
    expect(page.locator("#clock")).to_contain_text(f"{score.duration:.2f} /")
    expect(page.locator("#play")).to_have_text("Play")


def test_cues_are_edited_with_the_keyboard_and_a_bad_edit_is_refused(visit, service):
    editor = Editor(visit, service, SCORE)
    page = editor.page
    page.get_by_role("button", name="reach, right arm").focus()
    for key in ("Enter", "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowUp", "ArrowDown", "Delete"):
        page.keyboard.press(key)
    assert editor.cues() == [("reach", 1.2, 2.3)]
    page.keyboard.press("Control+z")
    assert editor.cues() == [("posture", 0, 4), ("reach", 1.2, 2.3)]

    page.click("#cue summary")
    type_into(page.locator("#cue-parameters"), '{"pose": [0, 45, 0]}')
    page.keyboard.press("Shift+Tab")
    expect(page.locator("#notice")).to_contain_text("angles are radians, not degrees")
    assert json.loads(page.input_value("#cue-parameters")) == NOD["parameters"]

    page.context.set_offline(True)
    type_into(page.get_by_label("Start, s"), "0.5")
    page.keyboard.press("Tab")
    expect(notices(page)).to_contain_text(["cannot be reached"])
    expect(page.locator("#saved")).to_have_text("Not saved yet")
    page.context.set_offline(False)
    assert editor.cues() == [("posture", 0.5, 4.5), ("reach", 1.2, 2.3)]
    expect(notices(page)).to_have_count(0)


def test_moves_are_pictured_reordered_repeated_renamed_deleted_and_saved(visit, service):
    editor = Editor(visit, service, DANCE)
    page = editor.page
    ahead, up, out = (page.locator(".move .right_arm").nth(index).bounding_box() for index in range(3))
    assert up["y"] < out["y"] - 5 and out["width"] > 2 * up["width"] and ahead["x"] < up["x"]

    editor.drag(page.get_by_role("button", name="Move 3, out"), editor.pixels(-3.3))
    assert editor.moves() == ["out", "ahead", "up"]
    double_click(page.locator("#repeat-move"))
    assert editor.moves() == ["out", "out", "ahead", "up"]
    double_click(page.get_by_role("button", name="Move 1, out"))
    page.keyboard.type(f"{MARKUP}\n")
    assert editor.moves() == [MARKUP, MARKUP, "ahead", "up"]
    page.get_by_role("button", name="Move 3, ahead").click()
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("Delete")
    assert editor.moves() == [MARKUP, MARKUP, "up"]

    library = service.post("/api/libraries", name="Steps")["id"]
    page.get_by_role("button", name="Move 3, up").click()
    page.select_option("#move-library", library)
    press(page, "Save the move into the library")
    page.select_option("#palette-library", library)
    page.check("#add-as-move")
    page.locator("#learned-cues").get_by_role("button", name="up").click()
    assert editor.moves() == [MARKUP, MARKUP, "up", "up"] and list(editor.stored().primitives) == ["up"]


def test_a_dragged_hand_stays_where_it_is_dropped_and_findings_are_marked(visit, service):
    jerk = RAISE | {"start": 4, "end": 4.6, "primitive": "oscillation"}
    jerk |= {"part": "left_arm", "parameters": {"frequency": 9, "amplitude": [1, 0, 0, 0]}}
    editor = Editor(visit, service, SCORE | {"cues": [jerk]})
    page = editor.page
    page.locator(".finding").first.click()
    assert 3.9 < float(page.input_value("#scrub")) < 4.7
    expect(page.locator("#verdict")).to_contain_text("left")

    page.locator("#scrub").fill("2")
    hand = page.get_by_role("button", name="Pose the right hand")
    x, y = editor.drag(hand, -12, -40)
    editor.wait_until_performed()
    expect(page.locator("#handles .held")).to_have_count(0)
    box = hand.bounding_box()
    assert (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) == pytest.approx((x, y), abs=3)
    assert [(cue.part, cue.end) for cue in editor.stored().cues if cue.primitive == "reach"] == [("right_arm", 2)]
