import struct

import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.channels import SLICES
from kinemime.motion.features import extract_features
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers.c3d import read_markers
from kinemime.pipeline.formats.readers.reader_table import load
from tests.pipeline.formats.recordings import Recording, keypoints, save_bvh, write_c3d, write_trc

# Plug-in Gait's markers: the bone that each is on, and where, for the left side.
SKIN = {
    "FHD": ("Head", (0.06, 0.14, 0.09)),
    "BHD": ("Head", (0.06, 0.105, -0.08)),
    "ASI": ("Hips", (0.12, 0.08, 0.06)),
    "PSI": ("Hips", (0.04, 0.09, -0.12)),
    "SHO": ("Spine", (0.18, 0.25, 0)),
    "ELB": ("*ForeArm", (0, 0.04, 0)),
    "WRA": ("*Hand", (0, 0, 0.04)),
    "WRB": ("*Hand", (0, 0, -0.04)),
    "FIN": ("*Hand", (0.08, 0.015, 0)),
    "KNE": ("*Leg", (0.055, 0, 0)),
    "ANK": ("*Foot", (0.04, 0, 0)),
    "HEE": ("*Foot", (0, -0.02, -0.07)),
    "TOE": ("*Foot", (0, -0.035, 0.13)),
}


def skin_markers(take):
    poses, found = take.world(), {}
    for side, sign in (("Left", 1), ("Right", -1)):
        for label, (bone, offset) in SKIN.items():
            place, turn = poses[bone.replace("*", side)]
            found[side[0] + label] = 1000 * (place + turn.apply(np.multiply(offset, (sign, 1, 1))))
    return list(found), np.stack(list(found.values()), axis=1)


def raw_c3d(path, labels, points, residuals=0):
    """The smallest C3D there is, with its frame count wrapped to 16 bits as some tools leave it."""
    header = struct.pack("<BBHHHHHfHHf", 2, 0x50, len(labels), 0, 1, len(points) % 65536, 0, -1, 4, 0, 50)
    names = "".join(label.ljust(12) for label in labels).encode()
    group = struct.pack("<bb5sHB", 5, -1, b"POINT", 3, 0)
    parameter = struct.pack("<bb6sHbBBB", 6, 1, b"LABELS", 0, -1, 2, 12, len(labels)) + names
    rows = np.concatenate([points, np.broadcast_to(residuals, points.shape[:2])[..., None]], axis=2).astype("<f4")
    data = header.ljust(512, b"\0") + (bytes([1, 0x50, 2, 84]) + group + parameter).ljust(1024, b"\0") + rows.tobytes()
    path.write_bytes(data + bytes(-len(data) % 512))


def test_joints_are_found_under_markers_on_the_skin(tmp_path):
    write_c3d(tmp_path / "take.c3d", *skin_markers(take := Recording()))
    save_bvh(take, tmp_path / "take.bvh")
    markers, skeleton = load(tmp_path / "take.c3d"), load(tmp_path / "take.bvh")
    for joint, path in take.joints().items():
        if "_" in joint:
            assert np.linalg.norm(markers.path(joint) - path, axis=1).max() < 0.02, joint
    difference = np.degrees(np.abs(extract_features(markers).values - extract_features(skeleton).values))
    for part in ("trunk", "head", "left_hand", "right_hand", "left_foot", "right_foot"):
        assert difference[:, SLICES[part]].max() < 5, part


@pytest.mark.parametrize("gap", ["nan", "zeros", "residual"])
def test_gaps_are_filled_when_short_and_unseen_when_long(tmp_path, gap):
    labels, points = keypoints(take := Recording())
    lost = np.zeros(points.shape[:2], bool)
    lost[5:10, labels.index("Lwrist")] = lost[25:50, labels.index("Lwrist")] = True
    points[lost] = {"nan": np.nan, "zeros": 0, "residual": 7}[gap]
    raw_c3d(tmp_path / "take.c3d", labels, points, -1.0 * lost * (gap == "residual"))
    wrist = load(tmp_path / "take.c3d").path("left_wrist")
    np.testing.assert_allclose(wrist[:25], take.joints()["left_wrist"][:25], atol=0.02)
    assert np.isnan(wrist[25:50]).all()


def test_a_lost_pelvis_marker_is_rebuilt_from_the_others(tmp_path):
    labels, points = skin_markers(take := Recording())
    points[10:50, labels.index("LASI")] = np.nan
    write_trc(tmp_path / "take.trc", labels, points)
    np.testing.assert_allclose(load(tmp_path / "take.trc").path("left_hip"), take.joints()["left_hip"], atol=0.015)


@pytest.mark.parametrize("save", [raw_c3d, write_c3d])
def test_a_c3d_of_70000_frames_is_read_whole(tmp_path, save):
    labels, points = keypoints(Recording(50))
    arm = [labels.index(name) for name in ("Lshoulder", "Lelbow", "Lwrist")]
    save(tmp_path / "long.c3d", [labels[index] for index in arm], np.tile(points[:, arm], (1400, 1, 1)))
    assert len(load(tmp_path / "long.c3d")) == 70000


@pytest.mark.parametrize("names", [["Wrist", "Shoulder", "Finger", "Elbow"], ["M1", "M2", "M3", "M4"]])
@pytest.mark.parametrize("facing", [(1, 1, 1), (-1, 1, -1)])
def test_four_markers_on_an_arm_are_enough_whichever_way_it_faces(tmp_path, names, facing):
    labels, points = skin_markers(Recording())
    arm = points[:, [labels.index(name) for name in ("LWRA", "LSHO", "LFIN", "LELB")]]
    write_trc(tmp_path / "arm.trc", names, arm * facing)
    motion = load(tmp_path / "arm.trc")
    assert set(motion.joints) == {"right_shoulder", "right_elbow", "right_wrist", "right_hand"}
    np.testing.assert_allclose(motion.path("right_hand"), arm[:, 2, [2, 0, 1]] / 1000, atol=1e-6)


def test_a_mapping_names_what_cannot_be_recognized(tmp_path):
    labels, points = keypoints(take := Recording())
    write_trc(path := tmp_path / "take.trc", [f"M{index}" for index in range(5)], points[:, 2:7])
    with pytest.raises(InputError, match=r"M0, M1.*`mapping=`"):
        load(path)
    assert labels[4:7] == ["Lshoulder", "Lelbow", "Lwrist"]
    (mapping := tmp_path / "map.toml").write_text(
        '[joints]\nleft_shoulder = "M2"\nleft_elbow = "M3"\nleft_wrist = "M4"\nhead = ["M0", "M1"]'
    )
    motion, joints = load(path, mapping=mapping), take.joints()
    np.testing.assert_allclose(motion.path("head"), (joints["neck"] + joints["head"]) / 2, atol=1e-6)


def test_one_of_two_people_is_followed(tmp_path):
    (labels, moving), (_, still) = keypoints(Recording()), keypoints(Recording(still=True))
    both = [f"{person}:{label}" for person in ("Ann", "Bo") for label in labels]
    write_trc(path := tmp_path / "two.trc", both, np.hstack([moving, still]))
    assert np.ptp(load(path).path("left_wrist")[:, 2]) > 0.3
    assert np.ptp(load(path, take="Bo").path("left_wrist")[:, 2]) < 1e-6


def test_left_handed_axes_do_not_turn_the_arms_backwards(tmp_path):
    labels, points = keypoints(Recording())
    write_trc(tmp_path / "right.trc", labels, points)
    write_trc(tmp_path / "left.trc", labels, points * (1, 1, -1))
    assert arm_error_degrees(load(tmp_path / "right.trc"), load(tmp_path / "left.trc")).max() < 1e-3


def test_real_c3d_files_read_as_ezc3d_reads_them(data):
    import ezc3d

    for path in (data / "mocap/formats/c3d").iterdir():
        ours, theirs = read_markers(path, ReadOptions()), ezc3d.c3d(str(path))
        assert ours.labels == theirs["parameters"]["POINT"]["LABELS"]["value"]
        np.testing.assert_allclose(ours.points, theirs["data"]["points"][:3].T, atol=1e-3)


def test_real_markers_agree_with_the_skeleton_that_was_fitted_to_them(data):
    markers, skeleton = load(data / "mocap/formats/c3d/cmu_02_05.c3d"), load(data / "mocap/cmu/02_05.amc")
    assert np.nanmean(arm_error_degrees(skeleton, markers)) < 10


def test_motives_export_is_read_from_its_markers_and_not_its_bones(tmp_path):
    labels, points = keypoints(take := Recording())
    names = ["Ann:LShoulder"] * 7 + [
        f"Ann:{label}".replace("shoulder", "ShoulderTop") for label in labels for _ in "xyz"
    ]
    markers = len(names) - 7
    head = [
        "Format Version,1.23,Length Units,Millimeters\n",
        ",Type" + ",Bone" * 7 + ",Bone Marker" * markers,
        ",Name," + ",".join(names),
        "," + ",Rotation" * 4 + ",Position" * (3 + markers),
        "Frame,Time (Seconds),X,Y,Z,W" + ",X,Y,Z" * (1 + len(labels)),
    ]
    rows = np.c_[np.arange(60), take.time, np.ones((60, 7)), points.reshape(60, -1)]
    np.savetxt(path := tmp_path / "motive.csv", rows, delimiter=",", header="\n".join(head), comments="")
    np.testing.assert_allclose(load(path).path("left_shoulder"), take.joints()["left_shoulder"], atol=1e-6)


def assert_joints_within(motion, take, metres):
    for joint, path in take.joints().items():
        if "_" in joint:
            assert np.linalg.norm(motion.path(joint) - path, axis=1).max() < metres, joint


@pytest.mark.parametrize("markers", [skin_markers, keypoints])
@pytest.mark.parametrize("seed", range(3))
def test_a_body_is_found_among_shuffled_markers_with_no_labels(tmp_path, markers, seed):
    labels, points = markers(take := Recording())
    order = np.random.default_rng(seed).permutation(len(labels))
    write_trc(tmp_path / "take.trc", [f"M{index}" for index in range(len(labels))], points[:, order])
    motion = load(tmp_path / "take.trc")
    assert_joints_within(motion, take, 0.03)
    assert "distances decided" in str(motion.notes)


@pytest.mark.parametrize("unknown", [("SHO",), ("ELB", "WRA", "WRB"), ("KNE", "ANK", "ASI", "PSI")])
def test_geometry_fills_in_for_labels_that_no_table_lists(tmp_path, unknown):
    labels, points = skin_markers(take := Recording())
    labels = [f"{label[0]}_Q{index}" if label[1:] in unknown else label for index, label in enumerate(labels)]
    write_trc(tmp_path / "take.trc", labels, points)
    assert_joints_within(load(tmp_path / "take.trc"), take, 0.03)


@pytest.mark.parametrize("unknown", ["shoulder", "elbow", "wrist"])
def test_one_unknown_joint_of_an_arm_is_found_without_the_legs(tmp_path, unknown):
    labels, points = keypoints(take := Recording())
    names = [label.replace(unknown, "_Q") for label in labels[:7]]
    write_trc(tmp_path / "take.trc", names, points[:, :7])
    joint = f"left_{unknown}"
    np.testing.assert_allclose(load(tmp_path / "take.trc").path(joint), take.joints()[joint], atol=1e-6)


@pytest.mark.parametrize("kind", ["noise", "legs"])
def test_markers_that_make_no_body_are_refused(tmp_path, kind):
    labels, points = skin_markers(Recording())
    legs = [index for index, label in enumerate(labels) if label[1:] in ("ASI", "PSI", "KNE", "ANK", "HEE", "TOE")]
    points = points[:, legs] if kind == "legs" else np.random.default_rng(0).normal(0, 400, points.shape)
    write_trc(tmp_path / "take.trc", [f"M{index}" for index in range(points.shape[1])], points)
    with pytest.raises(InputError, match="no upper body"):
        load(tmp_path / "take.trc")
