"""The store on a full disk, and one that an earlier release wrote."""

import errno
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from kinemime.service.storage.store import Store, StoredRecord
from tests.movements import performed, waving
from tests.service.running import Served, checked

# Release 0.1.0 wrote this store from made-up movements, gave these answers, and was killed with one job still to run.
STORED = Path(__file__).parents[1] / "stored" / "service"


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=220m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError) as full:
        while True:
            filler.write(bytes(1 << 20))
    assert full.value.errno == errno.ENOSPC


def test_things_are_deleted_from_a_disk_that_another_program_keeps_full(small_disk):
    with closing(Store(small_disk / "data")) as store, store.draft() as folder:
        (folder / "a").write_text("shared, so that no deletion frees anything")
        store.put(*(things := [StoredRecord("note", str(number), {}, {"text": folder / "a"}) for number in range(300)]))
    fill(small_disk)
    with closing(Store(small_disk / "data")) as store:
        added = 0
        with suppress(sqlite3.OperationalError):
            while True:
                store.put(StoredRecord("other", "", {"text": "x" * 50_000}, {}))
                added += 1
        for thing in things[1:]:
            fill(small_disk)
            store.delete("note", thing.id)
    with closing(Store(small_disk / "data")) as store:
        assert store.all("note") == things[:1] and len(store.all("other")) == added and (folder / "a").exists()
    with closing(sqlite3.connect(small_disk / "data" / "store.sqlite")) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_ends_a_recording_which_converts_once_something_is_deleted(small_disk, tmp_path):
    poses = list(performed(*waving(3)))
    with Served(small_disk / "data", "--cores", 1, log=tmp_path / "log") as served:
        large = served.upload(("large.bvh", os.urandom(7_000_000)))
        with served.stream(source="poses") as stream:
            stream.say("record")
            assert all(stream.show(pose)["recording"] for pose in poses[:40])
            fill(small_disk)
            frames = next(index for index in range(40, len(poses)) if not stream.show(poses[index])["recording"])
            kept = stream.hear("recorded")
        assert "disk is full" in kept["reason"] and "No space left" in served.ended({"id": kept["job"]})["error"]
        assert served.send_files("/api/uploads", ("more.bvh", b"1")).status_code == 507
        assert served.http.delete(f"/api/uploads/{large}").status_code == 204
        job = served.ended(served.post(f"/api/jobs/{kept['job']}/outputs", formats=[".pose.csv"]))
        assert job["state"] == "done" and job["result"]["frames"] == frames


def test_a_store_of_the_first_release_opens_whole(tmp_path):
    shutil.unpack_archive(STORED / "0.1.0-data.zip", tmp_path / "data")
    then = json.loads((STORED / "0.1.0-answers.json").read_text())
    with Served(tmp_path / "data", "--cores", 1) as served:
        for route, listed in then["lists"].items():
            now = {thing["id"]: thing for thing in served.get(route)}
            assert listed and all(thing.items() <= now[thing["id"]].items() for thing in listed), route
        for url, digest in then["sha256"].items():
            assert hashlib.sha256(served.http.get(url).raise_for_status().content).hexdigest() == digest, url
        assert served.ended({"id": then["queued_job"]})["result"]["frames"] == 19

        (library,) = (each["id"] for each in then["lists"]["/api/libraries"] if each["can_undo"])
        assert served.get(f"/api/libraries/{library}/score", gesture="hello")["cues"][0]["primitive"] == "hello"
        assert served.post(f"/api/libraries/{library}/undo")["gestures"][0]["name"] == "salute"
        (done,) = (job["id"] for job in then["lists"]["/api/jobs"] if job["state"] == "done")
        job = served.ended(checked(served.http.post(f"/api/jobs/{done}/outputs", json={"formats": [".npz"]})))
        assert job["state"] == "done" and served.output(job, "npz")
