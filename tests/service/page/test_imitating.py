"""Imitate and Teach, in a browser whose camera is a video of the drawn performer."""

import re

import numpy as np
from playwright.sync_api import expect

from kinemime.primitives.learned.library import Library
from tests.service.page.browsing import MARKUP, downloaded, drop, give_files, picture_of, press, wait_until_live
from tests.service.running import wait_for

CAMERA_FILE = """%YAML:1.0
---
image_width: 400
image_height: 300
camera_matrix: !!opencv-matrix {rows: 3, cols: 3, dt: d, data: [412, 0, 200, 0, 412, 150, 0, 0, 1]}
distortion_coefficients: !!opencv-matrix {rows: 1, cols: 5, dt: d, data: [0, 0, 0, 0, 0]}
"""
OVERHEARD_SOCKET = """WebSocket = class extends WebSocket {
    constructor(url) {
        super(url);
        window.socket = this;
        this.addEventListener("message", ({ data }) => {
            if (typeof data === "string") return;
            const facts = JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, new Uint32Array(data, 0, 1)[0])));
            if (facts.type === "status") noteMode(facts.safety.mode);
        });
    }
    send(data) {
        super.send(data);
        if (typeof data === "string" && JSON.parse(data).type === "open") noteOpened(JSON.parse(data));
    }
}"""


def overheard(page):
    """Two lists that grow: by each `open` that the page sends, and by the robot's mode in each status that it gets."""
    opened, modes = [], []
    page.expose_function("noteOpened", lambda message: opened.append(message))
    page.expose_function("noteMode", lambda mode: modes.append(mode))
    page.add_init_script(OVERHEARD_SOCKET)
    return opened, modes


def faces_us(page):
    """Whether the skeleton's right side, which is blue, is on our left."""
    seen = picture_of(page, "#seen")
    left, right = (np.nonzero(np.abs(seen - bgr).sum(axis=2) < 40)[1] for bgr in ((32, 176, 255), (255, 208, 53)))
    assert min(len(left), len(right)) > 50
    return right.mean() < left.mean()


def without_physics(page):
    press(page, "More")
    page.uncheck("#physics")


def test_the_camera_is_imitated_and_a_gesture_is_taught(page, visit, camera, tmp_path):
    opened, _ = overheard(page)
    without_physics(visit("imitate"))
    (lens := tmp_path / "lens.yml").write_text(CAMERA_FILE)
    give_files(page, "Add a calibration…", lens)
    expect(page.locator("#camera-calibration option:checked")).to_contain_text("lens")
    press(page, "More")
    press(page, "Start the camera")
    wait_until_live(page)
    assert opened[-1]["cameras"] == page.input_value("#camera-calibration") and opened[-1]["source"] == "frames"
    expect(page.locator(".lane .swatch").nth(1)).to_contain_text("reach")
    expect(page.locator("#figures")).to_have_text(re.compile(r"\d+ fps\s+\d+ ms delay"))
    assert faces_us(page)

    page.click("nav >> text=Teach")
    press(page, "New")
    expect(page.locator("#notice")).to_contain_text("The library is now")
    page.fill("#lesson-name", MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#countdown")).to_be_visible()
    expect(page.locator("#showing-name")).to_contain_text(f"performs “{MARKUP}”")
    expect(page.locator("#showings .done")).to_have_count(3)
    expect(page.locator("#gesture:visible b")).to_have_text(MARKUP)
    press(page, "Turn off")
    assert page.locator("img").count() == 0

    names = page.locator("#gestures b")
    press(page, f"Rename {MARKUP}")
    page.keyboard.type("salute\n")
    expect(names).to_have_text(["salute"])
    press(page, "Remove salute")
    expect(names).to_have_count(0)
    page.keyboard.press("Enter")  # on Undo
    expect(names).to_have_text(["salute"])
    library = Library.load(downloaded(page, "#download-library", tmp_path))
    assert library.names == ("salute",) and "right_arm" in library["salute"].parts


def test_a_refused_camera_is_explained_and_a_dropped_video_plays_and_teaches_instead(visit, film, service):
    page = visit("imitate")
    without_physics(page)
    press(page, "Start the camera")
    expect(page.locator("#curtain")).to_contain_text("The camera was refused. Allow it")
    drop(page, "#camera", film)
    expect(page.locator("#curtain")).to_contain_text("The take is over.")
    expect(page.locator("#fps")).not_to_be_empty()
    expect(page.locator("#start")).to_have_text("Play the video")

    page.click("nav >> text=Teach")
    press(page, "New")
    expect(page.locator("#notice")).to_contain_text("The library is now")
    page.fill("#lesson-name", "from a file")
    press(page, "Teach it")
    expect(page.locator("#gestures b")).to_have_text(["from a file"])
    upload = service.get("/api/uploads")[0]
    assert upload["files"] == [film.name]
    page.goto("about:blank")
    wait_for(lambda: upload not in service.get("/api/uploads"))


def test_a_stop_lasts_through_choices_a_reload_and_a_dropped_connection(page, visit, camera):
    def assert_stopped_after(change):
        opened.clear()
        change()
        wait_for(lambda: page.wait_for_timeout(20) or opened)
        wait_until_live(page)
        modes.clear()
        wait_for(lambda: page.wait_for_timeout(20) or len(modes) > 3)
        assert set(modes) == {"stopped"}
        expect(page.locator("#safety")).to_contain_text("Stopped.")

    def reload():
        page.reload()
        expect(page.locator("#safety")).to_contain_text("Stopped.")
        press(page, "Start the camera")

    def stop_while_cut_off():
        page.context.set_offline(True)
        page.evaluate("socket.close()")
        expect(page.locator("#outage")).to_contain_text("This page keeps trying")
        expect(page.locator("#notice")).to_contain_text("The connection dropped, which ended the recording.")
        page.click("#stop")
        expect(page.locator("#notice")).to_contain_text("The stop could not be sent")
        expect(page.locator("#safety")).to_contain_text("The robot has not confirmed the stop.")
        page.context.set_offline(False)

    opened, modes = overheard(page)
    visit("imitate")
    without_physics(page)
    page.locator("#start").press("Enter")
    wait_until_live(page)
    page.keyboard.press("Escape")
    expect(page.locator("#safety")).to_contain_text("Stopped.")
    assert_stopped_after(lambda: page.check("#mirror"))
    assert not faces_us(page), "the picture is flipped"
    press(page, "Go on")
    expect(page.locator("#safety")).to_be_hidden()

    press(page, "Record")
    expect(page.locator("#record")).to_have_attribute("aria-pressed", "true")
    assert_stopped_after(stop_while_cut_off)
    expect(page.locator("#outage")).to_be_hidden()
    assert opened[-1]["mirror"]
    assert_stopped_after(lambda: page.click("nav >> text=Teach"))
    assert_stopped_after(reload)
    press(page, "Go on")
    wait_for(lambda: page.wait_for_timeout(20) or modes[-1] == "following")
    expect(page.locator("#safety")).to_be_hidden()
