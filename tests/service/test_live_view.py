import json
from contextlib import ExitStack
from dataclasses import replace
from queue import Queue
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from kinemime.motion.channels import HEADING, REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.live.answers.grading import Grade, LimbGrade
from kinemime.pipeline.live.events import LiveEvent
from kinemime.pipeline.live.live_status import AnswerStatus, LiveStatus, Nudge
from kinemime.primitives.cue import Cue
from kinemime.robots.robot import Robot
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service.live_view import MAX_VIEWERS, LiveView
from kinemime.service.page_messages import status_message
from tests.service.page.browsing import moved_columns, picture_of
from tests.service.running import wait_for

expect.set_options(timeout=60_000)
NEXT = json.dumps({"type": "next"})


@pytest.fixture
def view():
    with LiveView(Robot.load("adonis")) as view:
        yield view


def status(time=0.0, **changes):
    return LiveStatus(replace(mannequin_motion(np.zeros(1), REST[None]).pose(0), time=time), **changes)


def open_socket(url, **options):
    return connect(url.replace("http:", "ws:").replace("/?", "/socket?"), proxy=None, max_size=None, **options)


def greeted(socket):
    return json.loads(socket.recv(60))["mode"] == "live" and "actor" in facts(socket.recv(60))


def facts(message):
    return json.loads(message[4 : 4 + int.from_bytes(message[:4], "little")])


def test_a_subscriber_is_told_events(view):
    with open_socket(view.url) as socket:
        assert greeted(socket)
        socket.send(json.dumps({"type": "subscribe"}))
        socket.send(NEXT)
        view.show(status())
        socket.recv(60)
        view.tell(LiveEvent("gesture_start", 2.0, "wave", start=1.0))
        told = {"type": "event", "event": "gesture_start", "time": 2.0, "name": "wave", "start": 1.0}
        assert json.loads(socket.recv(60)) == told


def test_the_page_shows_whose_turn_it_is_and_the_grade(view, page):
    grade = Grade("fair", {"left_arm": LimbGrade("fair", 25.2, "higher")}, 1.0, False)
    view.show(status(answer=AnswerStatus("coach", None, "Your turn.", grade)))
    page.goto(view.url)
    expect(page.locator("#answer")).to_have_text("Your turn. Fair left arm 25° off: higher", use_inner_text=True)


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, timeout=60)


def test_each_view_has_its_own_token_on_loopback(view):
    assert urlsplit(view.url).hostname == "127.0.0.1"
    with LiveView(Robot.load("adonis")) as other:
        assert get(f"{view.url.split('?')[0]}?{urlsplit(other.url).query}").status_code == 401


def test_routes_need_the_token_and_our_own_host_and_origin(view):
    base, token = view.url.split("?token=")
    assert get(view.url).status_code == get(base, authorization=f"Bearer {token}").status_code == 200
    assert get(view.url, host="localhost:9000", origin="http://localhost:9000").status_code == 200
    assert {get(url).status_code for url in (base, base + "other", view.url[:-1], view.url + "é")} == {401}
    for host in ("other.example", "127.0.0.1.example", "localhost:1@other.example"):
        assert get(view.url, host=host).status_code == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert get(view.url, origin=origin).status_code == 403


def test_the_socket_needs_them_too(view):
    for url, origin in ((view.url[:-1], None), (view.url, "http://other.example")):
        with pytest.raises(InvalidStatus, match="403"), open_socket(url, origin=origin):
            pass


def test_a_slow_browser_gets_the_newest_frame_and_holds_nobody_up(view):
    with open_socket(view.url) as slow, open_socket(view.url) as quick:
        assert greeted(slow) and greeted(quick)
        for frame in range(20):
            quick.send(NEXT)
            view.show(status(frame))
            assert facts(quick.recv(60))["time"] == frame
        slow.send(NEXT)
        assert facts(slow.recv(60))["time"] == 19


def test_one_viewer_too_many_is_told_so(view):
    with ExitStack() as stack:
        for _ in range(MAX_VIEWERS):
            stack.enter_context(open_socket(view.url)).recv(60)
        with pytest.raises(ConnectionClosed, match="Close one"), open_socket(view.url) as extra:
            extra.recv(60)


def test_the_page_shows_the_run_and_then_its_end(page):
    robot, name = Robot.load("adonis"), "<img src=x onerror=alert(1)>"
    with LiveView(robot) as view:
        page.goto(view.url)
        first = status(
            image_bgr=np.full((720, 1280, 3), (0, 200, 0), np.uint8),
            image_points=np.full((len(status().pose.joints), 2), 0.25),
            cues=[Cue(0, 1, "arms", "oscillation", {"frequency": 1.5}), Cue(0, 1, "head", name)],
            fps=29.8,
            delay=0.0142,
            notes=[name],
        )
        view.show(first)
        expect(page.locator("#link")).to_have_text("Live")
        expect(page.locator(".lane .swatch")).to_have_text(["oscillation 1.5 Hz"] * 2 + ["idle", name])
        expect(page.locator("#notes, #fps, #delay")).to_have_text([name, "30", "14"])
        expect(page.locator("#gesture")).to_be_hidden()
        expect(page.locator("#curtain")).to_be_hidden()
        seen, before = picture_of(page, "#seen"), picture_of(page, "#robot")
        assert seen[len(seen) // 2, seen.shape[1] // 2] == pytest.approx((0, 200, 0), abs=4)

        raised = robot.rest.copy()
        raised[list(robot.anatomy.arms[0].root_joints)] += 0.8
        view.show(replace(first, joint_pos=raised, cues=[]))
        expect(page.locator(".lane .swatch")).to_have_text(["idle"] * 4)
        wait_for(lambda: len(moved_columns(before, picture_of(page, "#robot"))) > 300)
        assert np.median(moved_columns(before, picture_of(page, "#robot"))) > 0.5, "the left arm is on the right"

        view.show(status(1, gesture=name, gesture_confidence=0.9))
        expect(page.locator("#gesture")).to_have_text(f"{name}90% sure")
        assert page.locator("img").count() == 0
    expect(page.locator("#link")).to_have_text("Ended")


def test_a_robot_that_sprints_and_jumps_stays_in_the_picture(page):
    robot = Robot.load("adonis-biped")
    position, wxyz = robot.rest_root
    with LiveView(robot) as view:
        page.goto(view.url)
        view.show(status(0.0, root_pos=position - (0, 0, 50), root_wxyz=wxyz))
        expect(page.locator("#link")).to_have_text("Live")
        empty = picture_of(page, "#robot")
        view.show(status(0.03, root_pos=np.add(position, (0, 6, 0.5)), root_wxyz=wxyz))
        wait_for(lambda: len(moved_columns(empty, picture_of(page, "#robot"))) > 3000)
        columns = moved_columns(empty, picture_of(page, "#robot"))
        assert 0.3 < np.median(columns) < 0.8


def test_the_buttons_push_and_tilt(page, view):
    nudges = Queue()
    page.goto(view.url)
    view.show(status(nudge=nudges.put))
    for name in ("Push sideways", "Tilt the floor", "Tilt the floor"):
        page.get_by_role("button", name=name).click()
    push, tilt, level = (nudges.get(timeout=60) for _ in range(3))
    assert push.push == (0, pytest.approx(75, abs=3)) and tilt.tilt_degrees > 0 and level == Nudge()


class Switches:
    def __init__(self):
        self.safety, self.presses = SafetyStatus("disarmed", hardware=True), []

    def arm(self):
        self.safety = replace(self.safety, mode="counting", reason="", countdown=4.2)
        self.presses.append("arm")

    def halt(self):
        self.safety = replace(self.safety, mode="stopped", reason="Someone pressed stop.")
        self.presses.append("stop")


def test_a_real_robot_is_armed_and_stopped_while_no_frames_come(page, view):
    switches, state, arm = Switches(), page.locator("#safety-state"), page.get_by_role("button", name="Arm the robot")
    page.goto(view.url)
    view.show(status(switches=switches))
    expect(state).to_have_text("Not armed.")
    for stop in (page.locator("#stop").click, lambda: page.keyboard.press("Escape"), lambda: page.keyboard.press(" ")):
        arm.press("Enter")
        expect(state).to_have_text("The robot moves in 5…")
        stop()
        expect(state).to_have_text("Stopped.")
    expect(page.locator("#safety-reason")).to_contain_text("Someone pressed stop.")
    arm.press(" ")  # as from someone who hits Space again and again
    arm.click()
    expect(arm).to_be_hidden()
    assert switches.presses == ["arm", "stop"] * 3 + ["stop", "arm"]


def test_a_stop_before_the_first_frame_is_not_lost(view):
    switches = Switches()
    with open_socket(view.url) as socket:
        assert greeted(socket)
        socket.send(json.dumps({"type": "stop"}))
        socket.send("this is answered after the stop was heard")
        assert json.loads(socket.recv(60))["type"] == "error"
    view.show(status(switches=switches))
    assert switches.presses == ["stop"]


@pytest.mark.parametrize("heading", [0.0, 1.2, 3.0])
def test_a_mocap_performer_is_sent_facing_the_viewer_with_the_robots_heading(heading):
    values = REST.copy()
    values[HEADING] = heading
    turned = np.array([np.cos(heading / 2), 0, 0, np.sin(heading / 2)])
    shown = LiveStatus(mannequin_motion(np.zeros(1), values[None]).pose(0), root_wxyz=turned)
    sent = facts(status_message(Robot.load("adonis"), shown, {}))
    left, right, ankle, toes = (sent["points"][joint] for joint in ("left_hip", "right_hip", "left_ankle", "left_foot"))
    assert left[0] > right[0] + 0.05 and left[2] == pytest.approx(right[2], abs=1e-3) and toes[2] > ankle[2]
    assert sent["heading"] == pytest.approx(heading)
