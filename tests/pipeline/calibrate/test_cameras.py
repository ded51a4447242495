"""Calibration from photographs of the boards that it prints."""

import json

import cv2
import numpy as np
import pypdfium2
import pytest

from kinemime import Rig, calibrate_camera
from kinemime.calibration.camera.board_image import print_board
from kinemime.calibration.camera.boards import Board, find_corners
from kinemime.calibration.camera.rig import RigCamera, matrix_from_rodrigues
from kinemime.common.errors import InputError
from kinemime.pipeline.calibrate import board_views
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.pipeline.video_source import Frame
from tests.calibration.camera.studio import WIDE, board_poses, degrees_apart, photographs

LEFT = RigCamera("left", WIDE)
RIGHT = RigCamera("right", WIDE, matrix_from_rodrigues(np.array([0.03, 0.4, 0.05])), np.array([-0.21, 0.01, 0.05]))
A4 = 0.297


def paper(folder, board):
    """The printed page as another program draws it, and its squares' millimetres."""
    side = print_board(Board.parse(board), folder / "board.pdf")
    return pypdfium2.PdfDocument(folder / "board.pdf")[0].render(1.5, grayscale=True).to_numpy().squeeze().copy(), side


def album(folder, pictures):
    folder.mkdir()
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{folder.name}{number}.PNG"), picture)
    return folder


def assert_is_the_lens(lens):
    np.testing.assert_allclose(lens.matrix, WIDE.matrix, atol=4)
    assert lens.distortions[0] == pytest.approx(WIDE.distortions[0], abs=0.03)


def test_the_command_measures_a_lens_and_draws_it(kinemime, tmp_path):
    folder = album(tmp_path / "é <b>", photographs(paper(tmp_path, "9x6")[0], A4, board_poses(10), LEFT))
    run = kinemime("calibrate", "camera", folder, "--board", "9x6", "-o", tmp_path / "camera.toml", "--json")
    facts = json.loads(run.stdout)
    assert facts["rms_px"] < 0.2 and (facts["fx"], facts["fy"]) == pytest.approx(WIDE.focal, abs=4)
    assert_is_the_lens(Rig.load(tmp_path / "camera.toml").cameras[0].lens)
    assert "Lens of é &lt;b&gt;" in (tmp_path / "camera.html").read_text("utf-8")
    again = kinemime("calibrate", "camera", tmp_path / "camera.toml", "-o", tmp_path / "camera.toml")
    assert again.returncode == 2 and "a file of its own" in again.stderr


def test_two_cameras_are_placed_in_metres_even_with_one_upside_down(tmp_path):
    page, side = paper(tmp_path, "9x6")
    upside_down = RIGHT.for_image_size(WIDE.size)[1]
    folders = [album(tmp_path / c.name, photographs(page, A4, board_poses(9), c)) for c in (LEFT, upside_down)]
    (folders[1] / "right3.PNG").unlink()
    second = calibrate_camera(*folders, board="9x6", square_mm=side).rig.cameras[1]
    assert degrees_apart(second.rotation, upside_down.rotation) < 1
    np.testing.assert_allclose(second.position, RIGHT.position, atol=0.006)


def test_charuco_videos_that_start_apart_place_known_lenses(tmp_path):
    page, side = paper(tmp_path, "charuco:7x5")
    keys = board_poses(5, tilt_degrees=20, distance=0.45)
    path = [[*cv2.Rodrigues(turn)[0].ravel(), *middle] for turn, middle in keys]
    steps = np.array([np.interp(np.linspace(0, 4, 24), range(5), column) for column in np.transpose(path)]).T
    poses = [(matrix_from_rodrigues(step[:3]), step[3:]) for step in steps]
    for camera, first in ((LEFT, 0), (RIGHT, 5)):
        pictures = (np.dstack([255 - grey] * 3) for grey in photographs(page, A4, poses[first:], camera))
        write_mp4(tmp_path / f"{camera.name}.mp4", pictures, WIDE.size, 10)
    Rig((LEFT,)).save(tmp_path / "lens.toml")
    videos = tmp_path / "left.mp4", tmp_path / "right.mp4"
    second = calibrate_camera(*videos, tmp_path / "lens.toml", board="charuco:5x7", square_mm=side).rig.cameras[1]
    assert degrees_apart(second.rotation, RIGHT.rotation) < 1
    np.testing.assert_allclose(second.position, RIGHT.position, atol=0.006)


def test_live_it_says_what_is_missing_and_stops_when_nothing_is(tmp_path, monkeypatch):
    page = paper(tmp_path, "9x6")[0]
    corners = [(np.eye(3), np.array([x, y, 0.6])) for x in (-0.2, 0, 0.2) for y in (-0.14, 0, 0.14)]
    pictures = photographs(page, A4, [*board_poses(6, distance=0.42), *corners, *board_poses(30, 1)], LEFT)

    class Feed(list):
        __enter__, __exit__ = lambda self: self.steps, lambda *_: None
        steps = ([Frame(0.2 * n, np.dstack([grey] * 3), 0)] for n, grey in enumerate(pictures))

    monkeypatch.setattr(board_views, "MultiCameraFrames", Feed)
    said = []
    result = calibrate_camera(sources=[0], board="9x6", say=said.append)
    assert said[0].startswith("Tilt") and any("top left" in line for line in said) and next(Feed.steps)
    assert_is_the_lens(result.rig.cameras[0].lens)


@pytest.mark.parametrize(
    ("poses", "board", "cause"),
    [
        (board_poses(1) * 4, "9x6", "needs 3 different views"),
        (board_poses(6, tilt_degrees=0), "9x6", "focal length open. Tilt"),
        (board_poses(1), "8x8", "No chessboard of 8x8"),
        (board_poses(1), "nine", 'board="nine"'),
        (board_poses(1), None, "which board"),
    ],
)
def test_pictures_that_cannot_determine_a_lens_are_refused(tmp_path, poses, board, cause):
    folder = album(tmp_path / "a", photographs(paper(tmp_path, "9x6")[0], A4, poses, LEFT))
    with pytest.raises(InputError, match=cause):
        calibrate_camera(folder, board=board)


def test_a_board_for_a_screen_shows_every_corner(tmp_path):
    print_board(board := Board.parse("charuco:4x6"), tmp_path / "board.png")
    assert len(find_corners(board, cv2.imread(str(tmp_path / "board.png"), cv2.IMREAD_GRAYSCALE)).ids) == 15


@pytest.mark.parametrize(("source", "board", "focal"), [("chessboard", "9x6", 533), ("charuco/board.mp4", "4x5", 885)])
def test_real_boards_give_the_published_lenses(data, source, board, focal):
    rig = calibrate_camera(data / "camera" / source, board=board).rig
    assert rig.rms_px < 0.3 and rig.cameras[0].lens.focal == pytest.approx([focal, focal], rel=0.025)
