import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinemime.common.batch_geometry import degrees_between
from kinemime.common.errors import InputError
from kinemime.motion.channels import REST, SLICES
from kinemime.motion.features import extract_features
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.body.keyframes import Track
from kinemime.pipeline.formats.readers.reader_table import load
from tests.pipeline.formats.recordings import BONES, Recording, save_amc, save_bvh, save_gltf, smpl_angles


@pytest.fixture
def read(tmp_path):
    def through_bvh(take, scale=100, **options):
        save_bvh(take, tmp_path / "take.bvh", scale)
        return load(tmp_path / "take.bvh", **options)

    return through_bvh


def features(motion):
    return extract_features(motion).values


def test_a_person_at_ease_reads_as_rest(read):
    values = features(read(Recording(still=True)))[0]
    for part in ("trunk", "head", *(f"{s}_{p}" for s in ("left", "right") for p in ("arm", "hand", "leg", "foot"))):
        np.testing.assert_allclose(values[SLICES[part]], REST[SLICES[part]], atol=0.01, err_msg=part)


def test_head_and_hand_turns_come_through(read):
    take = Recording()
    values, wave = features(read(take)), np.sin(2 * np.pi * take.time)
    np.testing.assert_allclose(values[:, SLICES["head"]][:, 2], 0.5 * wave, atol=0.02)
    np.testing.assert_allclose(values[:, SLICES["left_hand"]][:, 2], 0.6 * wave, atol=0.2)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_the_rest_pose_does_not_matter(read):
    np.testing.assert_allclose(features(read(Recording().with_bones_along_x())), features(read(Recording())), atol=1e-3)


def test_bones_without_names_are_found_by_their_shape(read):
    take = Recording()
    take.names = {name: f"Bone{index:03}" for index, name in enumerate(BONES)}
    np.testing.assert_allclose(read(take).positions, read(Recording()).positions, atol=1e-6)


@pytest.mark.parametrize(("scale", "unit"), [(1, "metres"), (1000, "millimetres"), (39.37, "inches"), (7, "unknown")])
def test_the_unit_comes_from_the_body(read, scale, unit):
    motion = read(Recording(), scale)
    assert unit in motion.notes[0]
    np.testing.assert_allclose(motion.path("left_wrist"), Recording().joints()["left_wrist"], atol=1e-3)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
@pytest.mark.parametrize(("turn", "up"), [((90, 0, 0), "z"), ((180, 0, 0), "-y"), ((0, 0, -90), "x")])
def test_the_up_axis_comes_from_the_body(read, turn, up):
    take, tilt = Recording(), Rotation.from_euler("xyz", turn, degrees=True)
    take.turns["Hips"], take.travel = tilt * take.turns["Hips"], tilt.apply(take.travel)
    motion = read(take)
    assert f"with {up} up" in motion.notes[0]
    np.testing.assert_allclose(motion.path("head")[:, 2], Recording().joints()["head"][:, 2], atol=1e-3)


def test_a_person_who_lies_throughout_is_not_stood_up(read):
    take = Recording(still=True)
    take.turns["Hips"], take.travel = Rotation.from_euler("x", [[90]] * 60, degrees=True), take.travel * (1, 0.15, 1)
    assert read(take).path("head")[:, 2].max() < 0.3


def test_a_handstand_stays_upside_down(read):
    take = Recording(still=True)
    take.turns["Hips"], take.travel = Rotation.from_euler("x", [[180]] * 60, degrees=True), take.travel * (1, 0.75, 1)
    assert read(take).path("left_ankle")[0, 2] > 1.4


def test_a_calibration_pose_makes_no_jerk(read):
    take = Recording()
    for name, turn in take.turns.items():
        take.turns[name] = Rotation.concatenate([Rotation.identity(1), turn[1:]])
    motion = read(take)
    assert len(motion) == 60
    np.testing.assert_allclose(motion.path("left_wrist"), Recording().joints()["left_wrist"], atol=0.03)


def test_frames_of_nan_are_bridged(read, tmp_path):
    read(Recording())
    lines = (path := tmp_path / "take.bvh").read_text().split("\n")
    lines[-20] = " ".join(["nan"] * len(lines[-20].split()))
    path.write_text("\n".join(lines))
    np.testing.assert_allclose(load(path).path("left_wrist"), Recording().joints()["left_wrist"], atol=0.01)


def test_three_and_six_channel_joints_match_values_worked_out_by_hand(tmp_path):
    turns, moves = "Zrotation Xrotation Yrotation", "Xposition Yposition Zposition"
    (path := tmp_path / "arm.bvh").write_text(
        f"""HIERARCHY
        ROOT Chest {{ OFFSET 0 0 0 CHANNELS 6 {moves} {turns}
          JOINT LeftArm {{ OFFSET 20 0 0 CHANNELS 3 {turns}
            JOINT LeftForeArm {{ OFFSET 30 0 0 CHANNELS 6 {moves} {turns}
              JOINT LeftHand {{ OFFSET 25 0 0 CHANNELS 3 {turns} End Site {{ OFFSET 9 0 0 }} }} }} }} }}
        MOTION
        Frames: 1
        Frame Time: 0.0083333
        0 140 10  0 0 0   -90 0 0   32 0 0  0 0 -90   0 0 0
        """
    )
    motion = load(path)
    places = [motion.path(f"left_{joint}")[0] for joint in ("shoulder", "elbow", "wrist")]
    np.testing.assert_allclose(places, [(0.1, 0.2, 1.4), (0.1, 0.2, 1.08), (0.35, 0.2, 1.08)], atol=1e-9)


def test_a_mapping_overrides_what_is_worked_out(read, tmp_path):
    (mapping := tmp_path / "map.toml").write_text('unit = 0.011\n[joints]\nneck = "Spine"')
    assert read(Recording(), mapping=mapping).path("neck")[0, 0] == pytest.approx(0.33)
    mapping.write_text('[joints]\nneck = "Nape"')
    with pytest.raises(InputError, match=r"no bone 'Nape'.*LeftForeArm"):
        read(Recording(), mapping=mapping)


def test_an_amc_never_takes_another_persons_skeleton(tmp_path):
    save_amc(Recording(), path := tmp_path / "02_01.amc")
    other = path.with_suffix(".asf").rename(tmp_path / "05.asf")
    with pytest.raises(InputError, match=r"Put 02\.asf beside it"):
        load(path)
    assert len(load(path, body=other)) == 60


def test_one_of_several_animations_is_picked_by_name(tmp_path):
    save_gltf(Recording(), path := tmp_path / "take.gltf")
    document = json.loads(path.read_text())
    whole = document["animations"][0]
    document["animations"].append(whole | {"name": "glide", "channels": whole["channels"][:1]})
    path.write_text(json.dumps(document))
    assert (
        np.ptp(load(path, take="glide").path("left_wrist")[:, 2]) < 1e-6 < np.ptp(load(path).path("left_wrist")[:, 2])
    )
    with pytest.raises(InputError, match="Choose from: 0, glide"):
        load(path, take="run")


def test_rotation_keys_are_joined_the_short_way_at_a_steady_speed():
    keys = np.roll(Rotation.from_euler("z", [[0], [120]], degrees=True).as_quat(), 1, axis=1) * [[1], [-1]]
    between = Track(np.array([0.0, 1.0]), keys).at(np.array([0.25]))
    assert Rotation.from_quat(np.roll(between, -1, axis=1)).as_rotvec(degrees=True)[0] == pytest.approx((0, 0, 30))


@pytest.mark.parametrize("layout", ["smplx", "estimator", "matrices"])
def test_smpl_layouts_give_the_same_arms_on_our_own_skeleton(read, tmp_path, layout):
    angles = smpl_angles(take := Recording())
    turns = Rotation.from_rotvec(angles.reshape(-1, 3)).as_matrix().reshape(60, 24, 3, 3)
    arrays = {
        "smplx": {"poses": np.hstack([angles[:, :22].reshape(60, -1), np.zeros((60, 99))]), "trans": take.travel},
        "estimator": {"global_orient": angles[:, 0], "body_pose": angles[:, 1:22].reshape(60, -1)},
        "matrices": {"global_orient": turns[:, :1], "body_pose": turns[:, 1:]},
    }
    np.savez(tmp_path / "take.npz", fps=50, extra=np.array([{}]), **arrays[layout])
    assert arm_error_degrees(read(take), load(tmp_path / "take.npz")).mean() < 8


def test_real_takes_agree_across_formats(data):
    mocap = data / "mocap"
    for first, second, skipped, degrees in (
        ("cmu/02_01.amc", "cmu/02_01.bvh", 1, 0.5),
        ("formats/bvh/toolbox_walk01.bvh", "formats/csv/toolbox_walk01_pos.csv", 0, 0.1),
        ("formats/bvh/rokoko_casting.bvh", "formats/fbx/rokoko_casting.fbx", 0, 1.0),
    ):
        a, b = load(mocap / first), load(mocap / second)
        forearms = [motion.path("left_wrist") - motion.path("left_elbow") for motion in (a, b)]
        at = np.searchsorted(b.time, a.time - 1e-3).clip(0, len(b) - 1 - skipped) + skipped
        assert np.median(degrees_between(forearms[0], forearms[1][at])) < degrees, second


def test_every_real_file_gives_a_person_on_the_floor(data):
    paths = [path for path in (data / "mocap").rglob("*.*") if path.suffix != ".asf" and path.stem != "legs_only"]
    for path in paths:
        motion = load(path)
        hip, knee = motion.path("left_hip"), motion.path("left_knee")
        assert 0.25 < np.nanmedian(np.linalg.norm(hip - knee, axis=1)) < 0.55, path
        assert 0.5 < np.nanpercentile(hip[:, 2], 90) < 1.3, path
    with pytest.raises(InputError, match="no upper body"):
        load(data / "mocap/formats/c3d/legs_only.c3d")
