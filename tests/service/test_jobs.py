import io
import json
import zipfile

import numpy as np
import pytest

from kinemime import Library
from kinemime.pipeline.convert.conversion import convert_file
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests import gestures
from tests.movements import performed, wandering
from tests.service.running import Served, checked, wait_for


@pytest.fixture(scope="module")
def long_take(tmp_path_factory):
    """Filming it takes far longer than any test waits."""
    path = tmp_path_factory.mktemp("long") / "long.pose.csv"
    write_pose_table(performed(*wandering(1, seconds=240, fps=15)), path)
    return path


def test_a_job_writes_what_the_command_would_and_more_formats_later(service, wave, tmp_path):
    choices = {"robot": "adonis-biped", "mirror": True, "fps": 20}
    job = service.run(upload=service.upload(wave), formats=["joints.csv", ".report.html"], **choices)
    convert_file(wave, tmp_path / "a.joints.csv", tmp_path / "a.npz", **choices)
    assert service.output(job, "joints.csv") == (tmp_path / "a.joints.csv").read_bytes()
    assert job["result"]["duration"] == 3 and service.get(f"/api/scores/{job['score']}")["fps"] == 20
    report = service.http.get(f"/api/jobs/{job['id']}/outputs/report.html")
    assert report.headers["content-security-policy"].startswith("sandbox") and str(service.data) not in report.text

    more = service.ended(service.post(f"/api/jobs/{job['id']}/outputs", formats=["npz", "lerobot"]))
    assert more["score"] == job["score"] and len(more["outputs"]) == 5
    assert np.array_equal(
        np.load(io.BytesIO(service.output(job, "npz")))["joint_pos"], np.load(tmp_path / "a.npz")["joint_pos"]
    )
    assert "wave.lerobot/meta/info.json" in zipfile.ZipFile(io.BytesIO(service.output(job, "lerobot"))).namelist()


def test_a_bad_file_fails_by_its_own_name_and_bad_orders_are_refused_at_once(service, wave):
    job = service.ended(service.post("/api/jobs", upload=service.upload(("dance.bvh", b"not motion"))))
    assert job["state"] == "failed" and job["error"].startswith("dance.bvh: ")
    upload = service.upload(wave)
    for order, status, words in (
        ({"formats": ["csv"]}, 400, "joints.csv"),
        ({"robot": str(wave)[:40]}, 404, "no robot"),
        ({"library": "../token"}, 404, "no library"),
        ({"input": "../wave.pose.csv"}, 404, "Choose from: wave.pose.csv"),
        ({"driver": "unitree"}, 422, "driver"),
        ({"kind": "learn", "library": "starter"}, 409, "built in"),
    ):
        answer = service.http.post("/api/jobs", json={"upload": upload, **order})
        assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


def test_running_and_waiting_jobs_can_be_cancelled_and_leave_nothing(service, wave, long_take):
    upload, folders = service.upload(long_take), lambda: set((service.data / "things").iterdir())
    before = folders()
    running, waiting = (service.post("/api/jobs", upload=upload, formats=["mp4"]) for _ in range(2))
    wait_for(lambda: service.get(f"/api/jobs/{running['id']}")["progress"])
    assert max(process.nice() for process in service.family) >= min(service.family[0].nice() + 12, 19)
    assert service.get(f"/api/jobs/{waiting['id']}")["state"] == "queued"
    for job in (waiting, running):
        assert service.post(f"/api/jobs/{job['id']}/cancel")["state"] == "cancelled"
    wait_for(lambda: folders() == before)
    done = service.run(upload=service.upload(wave))
    service.post(f"/api/jobs/{done['id']}/outputs", formats=["mp4"])
    assert service.post(f"/api/jobs/{done['id']}/cancel") == done

    for path in (f"uploads/{upload}", f"jobs/{running['id']}"):
        service.http.delete(f"/api/{path}").raise_for_status()
    assert before <= folders(), "a job still holds the upload's file"
    service.http.delete(f"/api/jobs/{waiting['id']}").raise_for_status()
    assert len(before - folders()) == 1


def test_learning_and_recognizing(service, tmp_path):
    library = service.post("/api/libraries", name="Lab")["id"]
    for name in ("salute", "point"):
        takes = [gestures.save(gestures.gesture(name, seed), tmp_path / f"{seed}.pose.csv") for seed in (1, 2, 3)]
        service.run(kind="learn", upload=service.upload(*takes), gesture=name, library=library)
    unseen = service.upload(gestures.save(gestures.gesture("point", 9), tmp_path / "new.pose.csv"))
    assert service.run(kind="recognize", upload=unseen, library=library)["result"]["label"] == "point"
    (tmp_path / "lab.kmlib").write_bytes(service.http.get(f"/api/libraries/{library}/file").content)
    assert [(each.name, each.shown) for each in Library.load(tmp_path / "lab.kmlib").gestures] == [
        ("point", 3),
        ("salute", 3),
    ]


def test_what_was_accepted_survives_a_kill_and_then_runs_on_dask(tmp_path, wave, long_take):
    from distributed import LocalCluster

    with Served(tmp_path / "data", "--cores", 1) as first:
        library = first.post("/api/libraries", name="Kept")
        upload = first.upload(long_take)
        jobs = [
            first.post("/api/jobs", upload=upload, formats=["mp4"]),
            first.post("/api/jobs", upload=first.upload(wave)),
        ]
        wait_for(lambda: first.get(f"/api/jobs/{jobs[0]['id']}")["state"] == "running")
        family = first.family
        first.process.kill()
    wait_for(lambda: all(not each.is_running() or each.status() == "zombie" for each in family))

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Served(tmp_path / "data", "--cores", 1, "--workers", 1, "--scheduler", cluster.scheduler_address) as second,
    ):
        assert second.token == first.token and second.get(f"/api/libraries/{library['id']}") == library
        wait_for(lambda: second.get(f"/api/jobs/{jobs[0]['id']}")["progress"])
        checked(second.http.post(f"/api/jobs/{jobs[0]['id']}/cancel"))
        assert second.ended(jobs[1])["state"] == "done", "the cluster's one worker has dropped the cancelled job"
        assert json.loads(second.output(jobs[1], "score.json"))["duration"] == 3
