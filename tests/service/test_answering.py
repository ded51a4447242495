import itertools
from dataclasses import replace

import numpy as np

from kinemime import transcribe
from tests.movements import performed, standing, waving
from tests.service.running import checked, joints_of


def test_a_stream_plays_a_stored_score_until_it_is_stopped_and_tells_only_subscribers(service):
    score = transcribe(performed(*waving(20, parts=("left_arm",))))
    stored = checked(service.http.post("/api/scores?name=long", content=score.to_text()))
    rest = performed(*standing(0)).pose(0)
    times = (frame / 15 for frame in itertools.count())
    with service.stream(source="poses") as socket:

        def statuses(count):
            return [socket.show(replace(rest, time=next(times))) for _ in range(count)]

        socket.say("answer", mode="coach", moves=["../../take.score.json"])
        assert "no gesture" in socket.hear("error")["message"]
        socket.say("answer", mode="coach", moves=[{"score": stored["id"]}])
        socket.hear("answering", mode="coach")
        socket.say("pose", time=next(times), joints=joints_of(rest))
        assert socket.hear()["answer"]["playing"] == "long"
        socket.say("pose", time=next(times), joints=joints_of(rest))
        assert socket.hear()["type"] == "status"
        assert np.ptp([status["joint_pos"] for status in statuses(30)], axis=0).max() > 1

        socket.say("subscribe")
        socket.say("stop")
        socket.hear("safety", mode="stopped")
        statuses(1)
        socket.hear("event", event="answer_end", name="long", outcome="interrupted")
        held = statuses(20)
        assert not np.ptp([status["joint_pos"] for status in held], axis=0).any()
        assert held[-1]["answer"]["playing"] is None
    service.http.delete(f"/api/scores/{stored['id']}")
    service.go_on()
