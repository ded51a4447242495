"""Lessons, counter-examples, a library's history and reconnecting, as a client of the service sees them."""

import itertools

import pytest
from websockets.exceptions import ConnectionClosed

from kinemime.motion.mannequin import mannequin_motion
from tests.gestures import RIGHT, gesture, learned, one_after_another, resting
from tests.service.running import checked, joints_of, wait_for

CLOCK = itertools.count()


def show(stream, *takes):
    """At 15 poses a second. Gives the names that they got."""
    take = one_after_another(*takes)
    names = set()
    for pose in mannequin_motion(take.time[::2], take.values[::2]):
        stream.say("pose", time=next(CLOCK) / 15, joints=joints_of(pose))
        names.add(stream.hear("status")["gesture"])
    return names - {None}


def begin_lesson(stream, name, library):
    def has_begun():
        stream.say("pose", time=next(CLOCK) / 15, joints={})
        return (stream.hear("status")["lesson"] or {}).get("name") == name

    stream.say("teach", name=name, library=library)
    wait_for(has_begun)


def names_in(service, library):
    return [each["name"] for each in service.get(f"/api/libraries/{library}")["gestures"]]


@pytest.fixture
def saluting(service, tmp_path):
    learned(("salute",)).save(path := tmp_path / "saluting.kmlib")
    return checked(service.send_files("/api/libraries/import", path, field="file"))["id"]


def test_a_lesson_is_cancelled_while_it_is_learned_or_fails_by_name_or_outlasts_its_stream(service):
    library = service.post("/api/libraries", name="Lessons")["id"]
    with service.stream(source="poses", library=None) as stream:
        begin_lesson(stream, "cancelled", library)
        show(stream, gesture("salute"))
        stream.say("finish")
        stream.say("cancel")
        begin_lesson(stream, "still", library)
        show(stream, resting(1))
        stream.say("finish")
        assert "Nothing moved" in stream.hear("error", lesson="still")["message"]
        begin_lesson(stream, "kept", library)
        show(stream, gesture("point"))
        stream.say("finish")
        stream.say("close")
        assert stream.hear("learned")["name"] == "kept"
    assert names_in(service, library) == ["kept"]


def test_not_this_takes_the_name_from_one_movement_and_leaves_it_to_the_gesture(service, saluting):
    other = gesture("salute", 4)
    other.values[:, RIGHT] += (other.values[:, RIGHT] - other.values[0, RIGHT]) * [0.3, 0, 0, -0.4]
    with service.stream(source="poses", library=saluting) as stream:
        stream.say("not_this", name="salute")
        assert "No movement has been called" in stream.hear("error")["message"]
        assert show(stream, resting(1), gesture("salute", 2), resting(2)) == {"salute"}
        stream.say("not_this", name="salute")
        assert "cannot be told apart" in stream.hear("error")["message"]
        assert show(stream, other, resting(2)) == {"salute"}
        stream.say("not_this", name="salute")
        assert stream.hear("corrected")["library"] == saluting
        assert service.get(f"/api/libraries/{saluting}")["to_undo"] == "a counter-example"
        show(stream, resting(1))
        assert not show(stream, other, resting(2))
        assert show(stream, gesture("salute", 5), resting(1)) == {"salute"}


def test_undo_names_its_edit_refuses_another_and_can_be_redone(service, saluting):
    route = f"/api/libraries/{saluting}"
    seen = service.post(f"{route}/rename", old="salute", new="hello")["to_undo"]
    assert seen == "renaming “salute” to “hello”"
    service.post(f"{route}/remove", names=["hello"])  # by another tab
    refusal = service.http.post(f"{route}/undo", params={"expected": seen})
    assert refusal.status_code == 409 and "removing “hello”" in refusal.json()["detail"]
    service.post(f"{route}/undo")
    assert service.post(f"{route}/undo")["to_redo"] == seen and names_in(service, saluting) == ["salute"]
    assert checked(service.http.patch(route, json={"name": "Greetings"}))["name"] == "Greetings"
    assert service.post(f"{route}/redo")["to_redo"] == "removing “hello”"
    assert service.get(f"{route}/score", gesture="hello")["cues"][0]["primitive"] == "hello"
    assert service.post(f"{route}/rename", old="hello", new="hi")["to_redo"] is None
    assert service.http.post(f"{route}/redo").status_code == 409


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        ({"old": "a", "new": "b" * 201}, "“new” is too long. Use 200 characters at most."),
        ({"old": "a", "new": ""}, "“new” is empty. Fill it in."),
        ({"old": "a"}, "“new” is missing."),
        ({"old": "a", "new": 3}, "“new” must be a valid string."),
    ],
)
def test_a_request_of_the_wrong_shape_is_refused_in_a_sentence(service, body, sentence):
    assert service.http.post("/api/libraries/mine/rename", json=body).json()["detail"] == sentence


def test_a_reconnect_takes_back_only_its_own_robot_and_leaves_it_stopped(service):
    with service.socket("tab", "first") as lost:
        lost.say("open", source="poses", control=True)
        lost.hear("opened")
        lost.say("stop")
        lost.hear("safety", mode="stopped")
        for stranger in (("tab", "duplicate"), ("other", "first")):
            with service.socket(*stranger) as socket:
                socket.say("open", source="poses", control=True)
                socket.hear("error", code="busy")
        with service.socket("tab", "first") as again:
            with pytest.raises(ConnectionClosed):
                lost.say("arm")
                lost.hear("never")
            again.say("open", source="poses", control=True)
            assert again.hear("opened")["control"]
            assert again.hear("safety")["mode"] == "stopped"
            again.hear("heartbeat")
            assert service.get("/api/control")["safety"]["mode"] == "stopped"
    service.go_on()
