from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime.calibration.camera.rig import Rig
from kinemime.common.errors import InputError
from tests.calibration.camera.studio import FISHEYE, FRONT, REAR, SIDE, WIDE, pixels_of

POINTS = np.random.default_rng(0).uniform(-0.8, 0.8, (30, 3)) + np.array([0, 0, 1])


def assert_alike(read, true):
    np.testing.assert_allclose(read.project(POINTS), pixels_of(true, POINTS), atol=1e-3)


def test_a_saved_rig_opens_as_it_was(tmp_path):
    Rig((FRONT, REAR), has_floor=True, rms_px=0.2).save(tmp_path / "rig.toml")
    rig = Rig.load(tmp_path / "rig.toml")
    assert [camera.name for camera in rig.cameras] == ["front", "rear"] and rig.has_floor and rig.rms_px == 0.2
    assert_alike(rig.cameras[0], FRONT), assert_alike(rig.cameras[1], REAR)


def test_a_file_as_anipose_writes_it_with_a_mark_and_windows_lines(tmp_path):
    turn = cv2.Rodrigues(REAR.rotation)[0].ravel()
    text = (
        f'[cam_0]\nname = "A"\nsize = [ 640.0, 480,]\nmatrix = {FISHEYE.matrix.tolist()}\nfisheye = true\n'
        f"distortions = {FISHEYE.distortions.tolist()}\nrotation = {turn.tolist()}\n"
        f"translation = {REAR.translation.tolist()}\n\n[metadata]\nadjusted = false\nerror = 3.1\nversion = '1.2'\n"
    )
    (tmp_path / "calibration.TOML").write_text(text, "utf-8-sig", newline="\r\n")
    rig = Rig.load(tmp_path / "calibration.TOML")
    assert not rig.has_floor
    assert_alike(rig.cameras[0], REAR)


def write_storage(path, **entries):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in entries.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("ending", [".yml", ".xml", ".json"])
def test_opencvs_files_of_one_camera_and_of_a_stereo_pair(tmp_path, ending):
    matrix, distortions = WIDE.matrix, WIDE.distortions[None]
    entries = {"image_width": 640, "image_height": 480, "camera_matrix": matrix, "distortion_coefficients": distortions}
    (camera,) = Rig.load(write_storage(tmp_path / f"one{ending}", **entries, image_points=np.ones((40, 54)))).cameras
    assert camera.lens.size == (640, 480)
    assert_alike(replace(FRONT, lens=camera.lens), FRONT)

    second = SIDE.moved(FRONT.rotation, FRONT.position)
    lenses = write_storage(tmp_path / f"intrinsics{ending}", M1=matrix, D1=distortions, M2=matrix, D2=distortions)
    places = write_storage(
        tmp_path / f"extrinsics{ending}", R=second.rotation, T=second.translation[:, None], R1=np.eye(3), R2=np.eye(3)
    )
    for read, true in zip(Rig.load(lenses, places).cameras, (FRONT, SIDE), strict=True):
        np.testing.assert_allclose(read.project(POINTS @ FRONT.rotation.T + FRONT.translation), pixels_of(true, POINTS))


def test_the_yaml_that_ros_writes(tmp_path):
    (tmp_path / "ost.yaml").write_text(
        "image_width: 640\nimage_height: 480\ncamera_name: narrow_stereo\n"
        f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {WIDE.matrix.ravel().tolist()}\ndistortion_model: plumb_bob\n"
        f"distortion_coefficients:\n  rows: 1\n  cols: 5\n  data: {WIDE.distortions.tolist()}\n"
        "rectification_matrix:\n  rows: 3\n  cols: 3\n  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]\n"
    )
    (camera,) = Rig.load(tmp_path / "ost.yaml").cameras
    assert_alike(replace(FRONT, lens=camera.lens), FRONT)


LENS = "[a]\nmatrix = [[500, 0, 320], [0, 500, 240], [0, 0, 1]]\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "", "cameras"),
        ("a.toml", "[a]\nsize = [640, 480]", "a.matrix"),
        ("a.toml", "[a]\nmatrix = [[500, 0, 0], [0, 500, 0], [320, 240, 1]]", "fx, 0, cx"),
        ("a.toml", LENS + "translation = [nan, 0, 0]", "translation"),
        ("a.toml", LENS + "rotation = [[1, 0, 0], [0, 1, 0], [0, 0, -1]]", "rotation"),
        ("a.toml", LENS + '[metadata]\nformat = "kinemime-cameras"\nversion = 2', "version"),
        ("a.toml", 'format = "kinemime-performer"', "kinemime-performer file"),
        ("a.yml", "", "camera_matrix|OpenCV"),
        ("a.yml", "%YAML:1.0\na: " + "[" * 100_000, "nested"),
        ("a.xml", "<opencv_storage><camera_matrix>", "OpenCV"),
        ("a.json", '{"fx": 500}', "no camera_matrix"),
        ("a.npz", "PK", ".toml"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*({cause})"):
        Rig.load(tmp_path / name)


@given(st.sampled_from([FRONT, REAR]), st.integers(0, 3), st.sampled_from([0.5, 1, 2]))
def test_turned_and_scaled_pictures_get_the_same_rays(camera, quarters, zoom):
    pixels, size = pixels_of(camera, POINTS), np.array(camera.lens.size)
    for _ in range(quarters):
        pixels, size = np.column_stack([size[1] - 1 - pixels[:, 1], pixels[:, 0]]), size[::-1]
    turned = camera.for_image_size(tuple(int(side) for side in size * zoom))[quarters // 2]
    rays = turned.rays((pixels + 0.5) * zoom - 0.5)
    np.testing.assert_allclose(np.cross(rays, POINTS - camera.position), 0, atol=3e-4)


def test_videos_find_their_cameras_by_name_before_order():
    rig = Rig(tuple(replace(FRONT, name=name) for name in ("cam_01", "cam_02", "cam_10")))

    def names(*sources):
        return [camera.name for camera in rig.cameras_of(sources) or ()]

    assert names("take3_CAM10.mp4", "take3_cam1.mp4") == ["cam_10", "cam_01"]
    assert names("view2.mp4", "view10.mp4") == ["cam_02", "cam_10"]
    assert names("2", "1", "10") == ["cam_01", "cam_02", "cam_10"]  # devices' numbers are no names
    assert names("left.mp4", "right.mp4") == []
