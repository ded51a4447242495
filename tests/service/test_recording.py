"""A recording outlasts its client, its worker and its server."""

import io
import json

import numpy as np

from kinemime.calibration.performer.performer import Performer, Range
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.movements import performed, waving
from tests.service.running import Served, checked, wait_for

WAVE = performed(*waving(2))


def record(stream):
    stream.say("record")
    assert all(stream.show(pose)["recording"] for pose in WAVE)


def assert_holds_the_wave(served, job):
    table = np.genfromtxt(io.BytesIO(served.output(served.ended(job), "pose.csv")), delimiter=",", names=True)
    np.testing.assert_allclose(table["time"], WAVE.time, atol=1e-5)
    np.testing.assert_allclose(table["right_wrist_z"], WAVE.path("right_wrist")[:, 2], atol=1e-5)


def test_a_recording_outlasts_a_dead_worker_and_a_killed_server(tmp_path):
    with Served(tmp_path / "data", "--cores", 1) as served, served.stream(source="poses") as stream:
        record(stream)
        served.stream_worker.kill()
        assert "died" in stream.hear("ended")["reason"]
        kept = stream.hear("recorded")
        assert "died" in kept["reason"]
        served.wait_ready()
        stream.say("open", source="poses")
        record(stream)
        served.process.kill()
    with Served(tmp_path / "data", "--cores", 1) as served:
        recovered, first = served.get("/api/jobs")
        assert first["id"] == kept["job"] and len(served.get("/api/uploads")) == 2
        for job in (first, recovered):
            assert_holds_the_wave(served, job)


def test_a_recording_is_converted_with_its_streams_choices(service, tmp_path):
    ranges = {"head_yaw": Range(least=-20, neutral=20, most=60), "right_elbow": Range(least=0, neutral=9, most=99)}
    Performer(bones={"forearm": 0.25}, degrees=ranges).save(tmp_path / "ada.toml")
    ada = checked(service.send_files("/api/calibrations", tmp_path / "ada.toml", field="file"))["id"]
    choices = {"performer": ada, "stretch": True, "tolerance_degrees": 9.0, "mirror": True}
    with service.stream(source="poses", **choices) as stream:
        record(stream)
        stream.say("record", on=False)
        kept = stream.hear("recorded", reason=None)

    def cues(job):
        return json.loads(service.output(service.ended(job), "score.json"))["cues"]

    recorded = cues({"id": kept["job"]})
    assert recorded == cues(service.run(upload=kept["upload"], **choices))
    for other in ({"stretch": False}, {"tolerance_degrees": 1.0}):
        assert recorded != cues(service.run(upload=kept["upload"], **choices | other))
    write_pose_table(WAVE, tmp_path / "wave.pose.csv")
    from_file = cues(service.run(upload=service.upload(tmp_path / "wave.pose.csv"), **choices))
    assert [cue["primitive"] for cue in recorded] == [cue["primitive"] for cue in from_file]


def test_a_recording_of_nobody_leaves_nothing(service):
    with service.stream(source="poses") as stream:
        stream.say("record")
        for time in range(3):
            stream.say("pose", time=time, joints={})
            stream.hear("status")
        (table,) = (path for path in service.data.rglob("take *.pose.csv") if path.read_text().count("\n") == 4)
        stream.say("record", on=False)
        assert "Nobody was seen" in stream.hear("error")["message"]
    wait_for(lambda: not table.parent.exists())
