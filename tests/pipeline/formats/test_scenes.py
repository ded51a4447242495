"""What FBX and glTF scenes say beyond their keys' values."""

import json

import numpy as np
import pytest

from kinemime.pipeline.formats.readers.fbx import read_skeleton
from kinemime.pipeline.formats.readers.fbx_curves import curve_track
from kinemime.pipeline.formats.readers.fbx_records import FbxRecord
from kinemime.pipeline.formats.readers.reader_table import load
from tests.pipeline.formats.recordings import BONES, Recording, fbx_records, save_gltf, save_text_fbx

TAKE = Recording(20)


def named(records, wanted):
    for record in records:
        yield from [record] if record[0] == wanted else named(record[2], wanted)


def row(name, *values):
    return "P", [name, "", "", "", *values], []


def assert_is_the_take(motion):
    np.testing.assert_allclose(motion.time, TAKE.time, atol=1e-6)
    for joint in ("left_wrist", "head", "right_knee"):
        np.testing.assert_allclose(motion.path(joint), TAKE.joints()[joint], atol=1e-4)


@pytest.mark.parametrize(
    ("version", "time_code", "ticks"), [(1004, 0, 141120000), (1004, 127, 46186158000), (1003, 0, 46186158000)]
)
def test_the_header_picks_the_unit_of_time(tmp_path, version, time_code, ticks):
    records = fbx_records(TAKE)
    for _, values, _ in named(records, "KeyTime"):
        values[0] = np.rint(TAKE.time * ticks).astype(np.int64)
    header = [("FBXHeaderVersion", [version], []), ("OtherFlags", [], [("TCDefinition", [time_code], [])])]
    save_text_fbx(TAKE, path := tmp_path / "a.fbx", [("FBXHeaderExtension", [], header), *records])
    assert_is_the_take(load(path))


@pytest.mark.parametrize("said_by", ["model", "template"])
def test_an_inactive_rotation_space_is_ignored(tmp_path, said_by):
    records = fbx_records(TAKE)
    curves = {values[0]: below for _, values, below in named(records, "AnimationCurve")}
    for (_, (key, *_), (properties,)), turn in zip(named(records, "Model"), TAKE.turns.values(), strict=True):
        properties[2].extend([row("Lcl Rotation", 0, 0, 0), *[row("RotationActive", 0)] * (said_by == "model")])
        for axis, degrees in enumerate(turn.as_euler("xyz", degrees=True).T):
            curves[key + 11 + axis][1][1][0] = degrees
    template = (
        "PropertyTemplate",
        ["FbxNode"],
        [("Properties70", [], [row("RotationActive", int(said_by == "model"))])],
    )
    save_text_fbx(
        TAKE, path := tmp_path / "a.fbx", [("Definitions", [], [("ObjectType", ["Model"], [template])]), *records]
    )
    assert_is_the_take(load(path))


@pytest.mark.parametrize(("inherit_type", "forearm"), [(1, 50), (2, 25)])
def test_a_bone_may_ignore_its_parents_scale(tmp_path, inherit_type, forearm):
    records = fbx_records(TAKE)
    properties = dict(zip(BONES, (below[0][2] for _, _, below in named(records, "Model")), strict=True))
    properties["LeftArm"].append(row("Lcl Scaling", 2, 2, 2))
    properties["LeftForeArm"].append(row("InheritType", inherit_type))
    save_text_fbx(TAKE, path := tmp_path / "a.fbx", records)
    skeleton, _ = read_skeleton(path, None)
    lengths = [np.linalg.norm(skeleton.rest[skeleton.names.index(name), :3]) for name in ("LeftForeArm", "LeftHand")]
    assert lengths == pytest.approx([58, forearm])


def curve(times, values, flags):
    arrays = {"KeyTime": times, "KeyValueFloat": values, "KeyAttrFlags": flags, "KeyAttrRefCount": [1] * len(flags)}
    arrays["KeyAttrDataFloat"] = np.zeros(4 * len(flags), np.float32)
    return curve_track(FbxRecord("", children=[FbxRecord(name, [array]) for name, array in arrays.items()]), 1)


@pytest.mark.parametrize("flag", [0x2, 0x102])
@pytest.mark.parametrize("drift", [-4e-5, 4e-5])
def test_stepped_keys_at_rounded_times_keep_their_frames(flag, drift):
    time = np.arange(5) / 60
    assert curve(time + drift, range(5), [flag] * 5).at(time)[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_each_span_is_joined_as_its_key_says():
    track = curve(range(5), [0, 1, 2, 3, 4], [0x2, 0x102, 0x4, 0x408, 0x4])
    assert track.at(np.arange(4) + 0.25)[:, 0] == pytest.approx([0, 2, 2.25, 3 + 5 / 32])


def test_automatic_tangents_follow_the_keys_and_may_be_clamped():
    assert curve(range(4), [0, 1, 4, 9], [0x108] * 4).at(np.array([1.5]))[0, 0] == pytest.approx(1.5**2)
    assert curve(range(4), [0, 5, 5, 0], [0x6108] * 4).at(np.array([1.5]))[0, 0] == pytest.approx(5)


@pytest.mark.parametrize("place", ["beside the rig", "on the chest"])
def test_a_mesh_named_head_is_no_head(tmp_path, place):
    save_gltf(TAKE, path := tmp_path / "a.gltf")
    document = json.loads(path.read_text())
    nodes = document["nodes"]
    if place == "beside the rig":
        nodes[-1]["children"].insert(0, len(nodes))
    else:
        nodes[1]["children"].insert(0, len(nodes))
        document["skins"] = [{"joints": list(range(len(BONES)))}]
    nodes.append({"name": "Knight_Head", "mesh": 0})
    path.write_text(json.dumps(document))
    assert_is_the_take(load(path))
