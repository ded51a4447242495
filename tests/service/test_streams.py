import json
import re
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import Robot
from kinemime.service.limits import LIMITS
from tests import gestures
from tests.movements import performed, waving
from tests.places import REPOSITORY
from tests.service.running import joints_of, wait_for

WAVE = performed(*waving(4))


def body_of(statuses, robot="adonis"):
    robot = Robot.load(robot)
    time, pos, root, wxyz = (
        np.array([s[key] for s in statuses]) for key in ("time", "joint_pos", "root_pos", "root_wxyz")
    )
    return body_motion(robot, RobotMotion(time, robot.joint_names, pos, 0 * pos, root, wxyz))


def frames_imitated(service):
    return float(re.search(r'kinemime_stage_seconds_count{stage="imitate"} (.*)', service.http.get("/metrics").text)[1])


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def test_poses_give_cues_and_joint_targets_that_follow_them(service):
    with service.socket() as socket:
        statuses = [socket.show(pose) for pose in WAVE]
    assert [status["time"] for status in statuses] == WAVE.time.tolist()
    assert statuses[-1]["gesture"] == "wave" and statuses[-1]["cues"]["right_arm"]["primitive"] in (
        "oscillation",
        "wave",
    )
    # Each target is for the time of the next pose.
    errors = arm_error_degrees(WAVE.between(1, 9), body_of(statuses), lag=-1 / 30)
    assert np.mean(errors) < 2
    assert frames_imitated(service) >= len(WAVE)


def test_frames_raise_the_same_arm_and_the_mirror_the_other_and_no_picture_is_kept(service):
    from tests.pipeline.tracking import scenes

    scenes.need_models()
    frames = [
        (frame.time, jpeg(frame.image_bgr))
        for frame in scenes.frames_of(scenes.FRONT, (scenes.raising_right_hand(fps=10), "coral"))
    ]
    before = set(service.data.rglob("*"))
    for mirror, up, down in ((False, "right", "left"), (True, "left", "right")):
        with service.stream(mirror=mirror) as stream:
            for seconds, picture in frames:
                stream.say("frame", time=seconds)
                stream.connection.send(picture)
                status = stream.hear("status", time=seconds)
        assert status["pose"]["right_wrist"][2] > status["pose"]["left_wrist"][2] + 0.4
        robot = body_of([status])
        assert robot.path(f"{up}_wrist")[0, 2] > robot.path(f"{down}_wrist")[0, 2] + 0.4
    assert set(service.data.rglob("*")) == before


def test_bad_messages_are_explained_and_the_stream_goes_on(service):
    def pose(**facts):
        return json.dumps({"type": "pose", "time": 9, "joints": {}} | facts)

    with service.stream() as stream:
        for message, words in (
            (b"\xff\xd8\xff cut short", "whole JPEG"),
            (cv2.imencode(".png", np.zeros((2000, 2000), np.uint8))[1].tobytes(), "Scale it down"),
        ):
            stream.connection.send(message)
            assert words in stream.hear("error")["message"]
        stream.say("open", source="poses")
        stream.show(WAVE.pose(5))
        for message, words in (
            ("hello", "not JSON"),
            ('{"type": "dance"}', "'open'"),
            (pose(joints={"tail": [0, 0, 0]}), "no joint 'tail'"),
            (pose(joints={"head": [0, 0]}), "joints.head"),
            (pose(time=0), "must rise"),
            (pose(note="x" * LIMITS.pose_bytes), "bytes"),
            (b"picture", "takes no frames"),
            ('{"type": "teach", "name": "a", "library": "starter"}', "built in"),
        ):
            stream.connection.send(message)
            assert words in stream.hear("error")["message"]
        stream.connection.send(pose(joints={"head": [float("nan")] * 3, "neck": None, "chest": [1e300, None, 0]}))
        assert np.isfinite(stream.hear("status", time=9)["joint_pos"]).all()


def test_a_client_that_sends_too_fast_loses_old_poses_and_one_that_reads_nothing_holds_nobody_up(service):
    with service.stream(source="poses") as hasty, service.stream(source="poses") as other:
        joints = joints_of(WAVE.pose(0))
        messages = [json.dumps({"type": "pose", "time": index / 30, "joints": joints}) for index in range(301)]
        for message in messages:
            hasty.connection.send(message)
        assert [other.show(pose)["dropped"] for pose in WAVE.between(0, 0.3)] == [0] * 10
        assert hasty.hear("status", time=10)["dropped"] > 0


def test_on_demand_a_client_hears_only_of_the_poses_that_it_asks_about(service):
    with service.stream(source="poses", on_demand=True) as stream:
        before = frames_imitated(service)
        stream.say("pose", time=0, joints={})
        wait_for(lambda: frames_imitated(service) > before)
        stream.say("next")
        assert stream.show(WAVE.pose(30))["time"] == 1


def test_one_stream_too_many_is_refused_and_the_others_go_on(service):
    service.wait_ready()
    wait_for(lambda: not service.get("/api/service")["streams"])
    room = service.get("/api/service")["limits"]["pose_streams_per_core"]
    with ExitStack() as stack, service.socket() as extra:
        streams = [stack.enter_context(service.stream(source="poses")) for _ in range(room)]
        extra.say("open", source="poses")
        assert f"{room} of poses" in extra.hear("error", code="full")["message"]
        assert all(stream.show(WAVE.pose(0)) for stream in streams)
        streams[0].connection.close()
        wait_for(lambda: service.get("/api/service")["streams"] < len(streams))
        extra.say("open", source="poses")
        extra.hear("opened")


def test_a_gesture_is_taught_recognized_and_followed_through_a_rename(service):
    library = service.post("/api/libraries", name="Class")["id"]
    shown = gestures.one_after_another(*(gestures.gesture("salute", seed) for seed in (1, 2, 3)), gestures.resting(1))
    poses, clock = mannequin_motion(shown.time, shown.values), iter(np.arange(1e5) / 30)

    def show(stream, pose):
        stream.say("pose", time=next(clock), joints=joints_of(pose))
        return stream.hear("status")

    def named(stream):
        return {show(stream, pose)["gesture"] for pose in poses.between(0, 3)} - {None}

    with service.stream(source="poses", library=None) as stream:
        stream.say("teach", name="hi", library=library, repetitions=3)
        progress = wait_for(lambda: show(stream, poses.pose(0))["lesson"])
        assert progress.items() >= {"name": "hi", "shown": 0, "wanted": 3, "advice": ""}.items()
        for pose in poses:
            stream.say("pose", time=next(clock), joints=joints_of(pose))
            if (news := stream.hear())["type"] != "status":
                break
        else:
            news = stream.hear("learned")
        assert news == {"type": "learned", "name": "hi", "library": library}
        assert service.get(f"/api/libraries/{library}")["gestures"][0]["examples"] == 3
        assert wait_for(lambda: named(stream)) == {"hi"}
        service.post(f"/api/libraries/{library}/rename", old="hi", new="hello")
        wait_for(lambda: named(stream) == {"hello"})


def test_a_recording_is_kept_even_if_its_client_just_leaves(service):
    known = len(service.get("/api/jobs"))
    with service.stream(source="poses") as stream:
        stream.say("record")
        assert all(stream.show(pose)["recording"] for pose in WAVE.between(1, 3))
    job = service.ended(wait_for(lambda: service.get("/api/jobs")[: -known or None])[0])
    assert job["result"]["frames"] == 61 and service.output(job, "pose.csv").startswith(b"time,pelvis_x")


def test_the_servers_camera_has_one_client_and_an_upload_plays_to_its_end(service, wave):
    with service.stream(source="camera", view=True) as watcher, service.socket() as other:
        other.say("open", source="camera")
        assert "camera" in other.hear("error", code="busy")["message"]
        watcher.say("next")
        assert "actor" in watcher.opened and "left_wrist" in watcher.hear("status")["points"]
        other.say("open", source="upload", upload=service.upload(wave))
        other.say("next")
        assert "right_wrist" in other.hear("status")["pose"] and other.hear("ended")


def test_streams_end_with_a_worker_that_dies_and_open_on_its_successor(service):
    with service.stream(source="poses") as stream:
        service.stream_worker.kill()
        assert "died" in stream.hear("ended")["reason"]
        service.wait_ready()
        stream.say("open", source="poses")
        assert stream.show(WAVE.pose(0))


def test_a_frame_over_the_limit_closes_the_socket(service):
    with service.socket() as socket, pytest.raises(ConnectionClosed):
        socket.connection.send(bytes(LIMITS.frame_bytes + 1))
        socket.hear()


def test_the_manuals_client_runs(service, wave, tmp_path, monkeypatch, capsys):
    (tmp_path / wave.name).write_bytes(wave.read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KINEMIME_LINK", service.url)
    manual = (REPOSITORY / "docs/service.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert np.load(tmp_path / "wave.npz")["joint_pos"].shape == (91, 20) and "wave" in capsys.readouterr().out
