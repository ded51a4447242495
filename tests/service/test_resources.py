"""Uploads, libraries, scores, robots and calibrations."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from kinemime.calibration.camera.lens import Lens
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.performer.performer import Performer, Range
from kinemime.common.errors import InputError
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import write_profile
from kinemime.service.limits import LIMITS
from kinemime.service.storage.store import Store, StoredRecord
from kinemime.service.storage.upload_files import file_name
from tests import gestures
from tests.movements import performed, standing
from tests.robots.bodies import as_mjcf
from tests.service.running import checked, wait_for

ODD_NAME = '<b>a/b "ö" ..\\'


@given(st.text() | st.text("./\\:a\0", max_size=400))
def test_any_name_stays_one_file_in_its_folder(tmp_path_factory, given_name):
    folder = tmp_path_factory.getbasetemp() / "names"
    folder.mkdir(exist_ok=True)
    (path := folder / file_name(given_name)).write_bytes(b"")
    assert path.resolve().parent == folder.resolve() and not path.name.startswith(".")


def test_an_upload_keeps_what_belongs_together_and_says_what_it_cannot_use(service):
    files = ("../../takes/02_01.AMC", b"1"), ("02.asf", b"22"), ("notes.txt", b"333")
    upload = checked(service.send_files("/api/uploads", *files))
    assert (upload["files"], upload["inputs"], upload["bytes"]) == (["02_01.AMC", "02.asf"], ["02_01.AMC"], 3)
    for sent, words in (([files[1]], "only a skeleton"), ([files[2]], ".bvh"), ([files[0]] * 2, "Two files")):
        assert words in service.send_files("/api/uploads", *sent).json()["detail"]


def test_a_gltf_cannot_read_a_file_outside_its_upload(service, tmp_path):
    from tests.pipeline.formats import recordings

    recordings.save_gltf(recordings.Recording(), path := tmp_path / "take.gltf")
    document = json.loads(path.read_text())
    document["buffers"][0]["uri"] = "../../token"
    job = service.ended(service.post("/api/jobs", upload=service.upload(("take.gltf", json.dumps(document).encode()))))
    assert job["state"] == "failed" and "is missing from its folder" in job["error"]


def test_library_edits_are_undone_one_by_one(service, tmp_path):
    gestures.learned(("salute", "wave")).save(path := tmp_path / "two.kmlib")
    made = checked(service.send_files("/api/libraries/import", path, field="file"))
    route = f"/api/libraries/{made['id']}"

    def names(library):
        return [gesture["name"] for gesture in library["gestures"]]

    assert names(service.post(f"{route}/rename", old="wave", new=ODD_NAME)) == [ODD_NAME, "salute"]
    assert service.get(f"{route}/score", gesture=ODD_NAME)["cues"][0]["primitive"] == ODD_NAME
    assert service.http.post(f"{route}/rename", json={"old": "salute", "new": ODD_NAME}).status_code == 400
    assert names(service.post(f"{route}/remove", names=["salute"])) == [ODD_NAME]
    assert names(service.post(f"{route}/undo")) == [ODD_NAME, "salute"]
    assert service.post(f"{route}/undo") == made | {"to_redo": f"renaming “wave” to “{ODD_NAME}”"}
    assert service.http.post(f"{route}/undo").status_code == 409
    assert service.http.get(f"{route}/file").content == path.read_bytes()
    assert service.http.post("/api/libraries/starter/remove", json={"names": ["wave"]}).status_code == 409
    damaged = service.send_files("/api/libraries/import", ("bad.kmlib", path.read_bytes()[:999]), field="file")
    assert damaged.json()["detail"].startswith("bad.kmlib: This is not a library")


def test_a_score_is_stored_edited_and_converted_and_a_bad_edit_loses_nothing(service):
    score = service.get("/api/libraries/starter/score", gesture="wave")
    stored = checked(service.http.post("/api/scores", params={"name": ODD_NAME}, json=score))
    route, longer = f"/api/scores/{stored['id']}", score | {"duration": 5.0}
    assert checked(service.http.put(route, json=longer)) == stored | {"duration": 5.0, "name": ODD_NAME, "revision": 1}
    assert service.http.put(route, params={"revision": stored["revision"]}, json=score).status_code == 409
    refused = service.http.put(route, json=score | {"cues": [score["cues"][0] | {"part": "tail"}]})
    assert refused.status_code == 400 and "cue 1" in refused.text and str(service.data) not in refused.text
    assert service.get(route) == longer
    assert service.run(score=stored["id"], formats=["npz"])["result"]["frames"] == 151
    assert len(service.http.post("/api/perform?robot=avatar", json=score).raise_for_status().content) > 1000


def urdf_with_mesh(filename, kind="collision"):
    robot = ElementTree.parse(Robot.load("adonis").urdf).getroot()
    shape = f'<{kind}><geometry><mesh filename="{filename}"/></geometry></{kind}>'
    robot.find("link[@name='head']").append(ElementTree.fromstring(shape))
    robot.append(ElementTree.fromstring(f'<mujoco><compiler meshdir="{filename}"/></mujoco>'))
    return "robot.urdf", ElementTree.tostring(robot)


def test_a_robot_comes_in_a_zip_with_its_mesh_and_profile(service, wave, tmp_path):
    profile = Robot.load("adonis").profile.model_copy(update={"urdf": "../elsewhere/robot.urdf", "neck": []})
    write_profile(profile, tmp_path / "robot.toml")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("lab/urdf/robot.urdf", urdf_with_mesh("package://lab/meshes/Hat.obj")[1])
        archive.writestr("lab/meshes/hat.obj", trimesh.creation.box((0.1, 0.1, 1.0)).export(file_type="obj"))
        archive.write(tmp_path / "robot.toml", "lab/robot.toml")
    robot = checked(service.send_files("/api/robots", ("lab.zip", packed.getvalue())))
    assert (
        robot["height"] > service.get("/api/robots/adonis")["height"] + 0.15
        and robot["parts"]["head"]["joints"] == []
        and str(service.data) not in str(robot)
    )
    assert robot["id"] in [each["id"] for each in service.get("/api/robots")]
    with service.stream(robot=robot["id"], source="poses") as stream:
        assert len(stream.opened["joint_names"]) == 20
    assert service.run(upload=service.upload(wave), robot=robot["id"])["robot"] == robot["id"]


def test_a_urdf_cannot_name_a_file_that_was_not_sent(service, tmp_path):
    trimesh.creation.box((0.1, 0.1, 1.0)).export(outside := tmp_path / "tall.stl")
    trimesh.creation.box((0.1, 0.1, 1.0)).export(service.data / "tall.stl")
    height = service.get("/api/robots/adonis")["height"]
    for name in (outside, outside.as_uri(), "../../tall.stl", "tall.stl"):
        robot = checked(service.send_files("/api/robots", urdf_with_mesh(name)))
        assert robot["height"] == height and "missing, such as tall" in robot["notes"][0]
    before = set(service.data.rglob("*.urdf"))
    checked(service.send_files("/api/robots", urdf_with_mesh(outside, "visual")))
    (kept,) = set(service.data.rglob("*.urdf")) - before
    assert "tall.stl" not in kept.read_text()


def test_an_mjcf_reads_only_the_files_that_were_sent(service, tmp_path):
    pytest.importorskip("mujoco")
    tall = trimesh.creation.box((0.1, 0.1, 3.0))
    tall.export(tmp_path / "tall.stl")
    robot = ElementTree.fromstring(as_mjcf("adonis-biped"))
    ElementTree.SubElement(robot.find(".//body[@name='head']"), "geom", type="mesh", mesh="tall")
    assets = f'<mesh file="tall.stl"/><model name="m" file="{tmp_path}/a.xml"/><hfield name="h" file="{tmp_path}/a"/>'
    robot.append(ElementTree.fromstring(f"<asset>{assets}</asset>"))
    robot.find("compiler").set("meshdir", str(tmp_path))
    (tmp_path / "robot.xml").write_bytes(content := ElementTree.tostring(robot))
    scene = "scene.xml", f'<mujoco><include file="{tmp_path}/robot.xml"/></mujoco>'.encode()
    assert "was not sent" in service.send_files("/api/robots", scene).json()["detail"]
    files = scene, ("robot.xml", content)
    assert checked(service.send_files("/api/robots", *files))["height"] < 2
    mesh = "tall.stl", (tmp_path / "tall.stl").read_bytes()
    assert checked(service.send_files("/api/robots", *files, mesh))["height"] >= 3


def test_the_server_lists_makers_and_expands_no_xacro(service, tmp_path):
    assert {each["id"]: each["from_maker"] for each in service.get("/api/robots")}["g1"]
    include = f'<xacro:include filename="{Robot.load("adonis").urdf}"/>'
    xacro = f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{include}</robot>'.encode()
    for name in ("robot.urdf", "robot.urdf.xacro"):
        assert "does not expand xacro" in service.send_files("/api/robots", (name, xacro)).json()["detail"]


def test_the_store_removes_only_its_own_loose_folders(tmp_path):
    store = Store(tmp_path)
    with store.draft() as kept, store.draft() as dropped:
        (kept / "a").write_text("a")
        store.put(thing := StoredRecord("note", "A", {"size": 1}, {"text": kept / "a"}))
    assert not dropped.exists()
    with pytest.raises(InputError, match="Another service"):
        Store(tmp_path)
    store.close()
    for folder in (dropped, users := kept.with_name("holiday")):
        folder.mkdir()
    store = Store(tmp_path)
    assert store.all("note") == [thing] and set(kept.parent.iterdir()) == {kept, users}
    store.close()


def test_a_store_that_is_newer_or_has_lost_its_database_is_left_alone(tmp_path):
    (tmp_path / "lost/things" / ("0" * 32)).mkdir(parents=True)
    with pytest.raises(InputError, match="Restore it"):
        Store(tmp_path / "lost")
    assert any(Path(tmp_path / "lost/things").iterdir())
    with sqlite3.connect(tmp_path / "store.sqlite") as database:
        database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(InputError, match="Upgrade"):
        Store(tmp_path)


def test_calibrations_reach_jobs_and_streams(service, tmp_path):
    leaning = Performer(bones={"forearm": 0.25}, degrees={"head_yaw": Range(least=-20, neutral=20, most=60)})
    leaning.save(tmp_path / "ada.toml")
    Rig((RigCamera("webcam", Lens.default((640, 480))),)).save(tmp_path / "webcam.toml")
    ada, webcam = (
        checked(service.send_files("/api/calibrations", tmp_path / name, field="file"))
        for name in ("ada.toml", "webcam.toml")
    )
    assert (ada["kind"], webcam["kind"]) == ("performer", "camera")
    refused = service.send_files("/api/calibrations", ("notes.toml", b"a = 1"), field="file")
    assert refused.status_code == 400 and refused.json()["detail"].startswith("notes.toml")

    motion, names = performed(*standing(1.5)), Robot.load("adonis").joint_names
    write_pose_table(motion, tmp_path / "still.pose.csv")
    job = service.run(upload=service.upload(tmp_path / "still.pose.csv"), performer=ada["id"], formats=["npz"])
    with service.stream(source="poses", performer=ada["id"], cameras=webcam["id"]) as stream:
        streamed = [stream.show(pose) for pose in motion][-1]["joint_pos"]
        stream.say("open", performer=webcam["id"])
        assert "not a performer's" in stream.hear("error")["message"]
    for angles in (streamed, np.load(io.BytesIO(service.output(job, "npz")))["joint_pos"][-1]):
        assert np.degrees(angles[names.index("neck_yaw")]) == pytest.approx(-20, abs=1)


def test_the_trash_keeps_files_until_its_time_is_up_or_the_next_start(tmp_path, monkeypatch):
    def trashed(store):
        with store.draft() as folder:
            (folder / "a").write_text("a")
            store.put(record := StoredRecord("note", "A", {"size": 1}, {"text": folder / "a"}))
        store.delete("note", record.id, undoable=True)
        return record

    with closing(Store(tmp_path)) as store:
        kept, left = trashed(store), trashed(store)
        store.restore(kept.id)
        assert store.all("note") == [kept] and left.files["text"].exists()
    monkeypatch.setattr(LIMITS, "undo_seconds", 0.01)
    with closing(Store(tmp_path)) as store:
        assert kept.files["text"].exists() and not left.files["text"].exists()
        expired = trashed(store)
        wait_for(lambda: not expired.files["text"].exists())
