"""A batch skips an output only if converting again would give the same."""

import base64
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trimesh

from kinemime import Robot, convert_file
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.settings import Settings
from kinemime.robots.robot.profile import write_profile
from tests.gestures import learned
from tests.pipeline.formats.recordings import SAVERS, Recording, save_bvh
from tests.robots.bodies import edited


def batch(source, out, ending=".npz", **settings):
    result = convert_batch([source], out, [ending], Settings(**settings), workers=1)
    assert not result.failed
    return result


def change(path, old, new):
    """As a copy from an archive might: the size and the date stay."""
    status, content = path.stat(), path.read_bytes()
    assert old in content and len(old) == len(new)
    path.write_bytes(content.replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def assert_noticed(edit, source, ending=".npz", **settings):
    """Judged by a conversion of its own, which knows nothing of the batch."""
    out = source.parent / "out"
    batch(source, out, ending, **settings)
    assert batch(source, out, ending, **settings).skipped
    edit()
    [done] = batch(source, out, ending, **settings).converted
    convert_file(source, fresh := source.parent / "fresh" / f"take{ending}", **settings)
    assert fresh.read_bytes() == Path(done.outputs[0]).read_bytes()


@pytest.fixture
def source(tmp_path):
    save_bvh(Recording(20), tmp_path / "take.bvh")
    return tmp_path / "take.bvh"


def test_a_changed_input_and_mapping(source):
    assert_noticed(lambda: change(source, b"0.02", b"0.04"), source, ".pose.csv")
    (mapping := source.with_name("mapping.toml")).write_text('up = "y"')
    assert_noticed(lambda: change(mapping, b'"y"', b'"x"'), source, ".pose.csv", mapping=mapping)


def test_a_changed_skeleton_and_a_nearer_one(tmp_path):
    SAVERS["take.amc"](Recording(20), source := tmp_path / "take.amc")
    skeleton = source.with_suffix(".asf").rename(tmp_path / "ta.asf")
    assert_noticed(lambda: skeleton.write_text(skeleton.read_text() + "\n# edited"), source, ".pose.csv")
    assert_noticed(lambda: SAVERS["take.amc"](Recording(20), source), source, ".pose.csv")


def test_a_changed_gltf_buffer(tmp_path):
    def buffer_of(recording):
        SAVERS["take.gltf"](recording, whole := tmp_path / "whole.gltf")
        document = json.loads(whole.read_text())
        (tmp_path / "take.bin").write_bytes(base64.b64decode(document["buffers"][0]["uri"].partition(",")[2]))
        return document | {"buffers": [{"uri": "take.bin"}]}

    (source := tmp_path / "take.gltf").write_text(json.dumps(buffer_of(Recording(20))))
    assert_noticed(lambda: buffer_of(Recording(20, still=True)), source, ".pose.csv")


def test_a_changed_urdf_behind_a_profile_and_a_changed_mesh(source, tmp_path):
    def mesh_for_head(robot):
        geometry = robot.find("link[@name='head']/collision/geometry")
        geometry.clear()
        geometry.append(geometry.makeelement("mesh", {"filename": "head.stl"}))

    def make_head(size):
        trimesh.creation.box([size] * 3).export(tmp_path / "head.stl")
        os.utime(tmp_path / "head.stl", (1e9, 1e9))

    make_head(0.1)
    urdf = edited(tmp_path, mesh_for_head, "adonis")
    small = Robot.load(urdf)
    write_profile(small.profile.model_copy(update={"urdf": urdf.name}), profile := tmp_path / "robot.toml")
    assert_noticed(lambda: make_head(0.2), source, robot=str(profile))
    assert (
        Robot.load(profile).collision_model["capsule_radius"].sum()
        > small.collision_model["capsule_radius"].sum() + 0.02
    )
    assert_noticed(lambda: change(urdf, b'velocity="15', b'velocity="01'), source, robot=str(profile))


def test_a_changed_urdf_beside_a_joint_table(source, tmp_path):
    def rename(robot):
        for joint in robot.findall("joint"):
            joint.set("name", f"my_{joint.get('name')}")

    urdf = edited(tmp_path, rename, "adonis")
    convert_file(source, table := tmp_path / "mine.joints.csv", robot=str(urdf))
    assert_noticed(lambda: change(urdf, b'velocity="15', b'velocity="14'), table, ".pose.csv")


def test_a_changed_library_and_another_kinemime(source, monkeypatch):
    learned(["point"], 1).save(library := source.with_name("a.kmlib"))
    assert_noticed(lambda: learned(["salute"], 1).save(library), source, library=str(library))
    assert_noticed(
        lambda: monkeypatch.setattr("kinemime.pipeline.convert.recipes._package_digest", lambda: "newer"), source
    )


def test_an_output_that_was_emptied_damaged_or_made_for_another_robot(source, tmp_path):
    output = tmp_path / "out" / "take.npz"
    assert_noticed(lambda: output.write_bytes(b""), source)
    assert_noticed(lambda: convert_file(source, output, robot="avatar"), source)
    assert not list(tmp_path.rglob("*.old"))
    assert_noticed(lambda: change(output, b"joint_pos", b"joint_poz"), source)


@pytest.mark.parametrize("ending", [".npz", ".lerobot"])
def test_a_new_date_is_no_change(source, ending):
    batch(source, out := source.parent / "out", ending)
    source.touch()
    assert batch(source, out, ending).skipped


def test_an_input_that_changed_while_it_was_converted_is_not_done(source, monkeypatch):
    from kinemime.pipeline.convert import batch as module

    def convert_changed(*arguments):
        change(source, b"Time: 0.02", b"Time: 0.04")
        return convert(*arguments)

    convert = module.convert
    with monkeypatch.context() as patch:
        patch.setattr(module, "convert", convert_changed)
        batch(source, out := source.parent / "out", ".pose.csv")
    change(source, b"Time: 0.04", b"Time: 0.02")
    assert batch(source, out, ".pose.csv").converted


def test_two_batches_into_one_folder_leave_no_mix(source, tmp_path, caplog):
    sources = [source, *(source.with_name(f"{number}.bvh") for number in range(2))]
    for copy in sources[1:]:
        shutil.copy(source, copy)
    others = []

    def into_out(robot, **options):
        return convert_batch(sources, tmp_path / "out", [".npz"], Settings(robot=robot), workers=1, **options)

    def start_another_after_the_first(stage, done, total):
        if done == 1:
            others.append(thread.submit(into_out, "avatar"))
            while "Waiting" not in caplog.text and not others[0].done():
                threading.Event().wait(0.01)

    with ThreadPoolExecutor(1) as thread:
        into_out("adonis", progress=start_another_after_the_first)
    assert len(others[0].result().converted) == 3
    names = {tuple(np.load(path)["joint_names"]) for path in (tmp_path / "out").glob("*.npz")}
    assert names == {Robot.load("avatar").joint_names}
