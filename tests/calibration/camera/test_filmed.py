"""The real networks and the commands, on drawn performers and on recordings."""

import json
import re

import av
import numpy as np
import pytest

from kinemime import Motion, Rig, convert_file, load, track_video
from kinemime.calibration.camera.lens import Lens
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.live.pose_sources import TrackingSettings, live_source
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.pipeline.tracking.multi_view.rig_tracker import RigTracker
from kinemime.pipeline.video_source.multi_camera import MultiCameraFrames
from tests.calibration.camera.studio import arm_error, dancing, placed
from tests.movements import standing
from tests.pipeline.tracking.scenes import LAPTOP, SIZE, frames_of, need_models, raising_right_hand, shifted
from tests.places import REPOSITORY

CAMERAS = {"left": Camera((2.9, -1.5, 1.3), (0, 0, 1.0), 45), "right": Camera((2.7, 1.9, 1.8), (0, 0, 1.0), 45)}
TRUTH = dancing(seconds=3.2)


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    need_models()
    folder, lens = tmp_path_factory.mktemp("take"), Lens.default(SIZE, CAMERAS["left"].focal_pixels(SIZE) / SIZE[0])
    for name, camera in CAMERAS.items():
        render_performer(TRUTH, folder / f"{name}.mp4", size=SIZE, camera=camera, fps=15)
    Rig(tuple(placed(name, camera, lens) for name, camera in CAMERAS.items())).save(folder / "rig.toml")
    return folder


def test_track_triangulates_two_videos(kinemime, take, tmp_path):
    output = tmp_path / "a.pose.csv"
    run = kinemime(
        "track", take / "right.mp4", take / "left.mp4", "--cameras", take / "rig.toml", "-o", output, "--json"
    )
    assert json.loads(run.stdout)["tracked"] == 49
    assert arm_error(TRUTH, load(output)) < 0.6 * arm_error(TRUTH, track_video(take / "left.mp4"))
    assert np.nanmean(np.linalg.norm(load(output).path("left_wrist") - TRUTH.path("left_wrist")[::2], axis=1)) < 0.08


def test_the_examples_of_the_manual_run(take, monkeypatch):
    monkeypatch.chdir(take)
    text = (REPOSITORY / "docs/calibration.md").read_text("utf-8").partition("\n## Stiffness")[0]
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names := {})
    assert arm_error(TRUTH, names["motion"]) < 14 and names["score"].cues


def test_a_view_that_picked_a_bystander_is_searched_again(take, tmp_path):
    performer = dancing(seconds=1)
    bystander = shifted(mannequin_motion(*standing(1)), (1.2, -0.35, 0))
    frames = frames_of(CAMERAS["right"], (performer, "coral"), (bystander, "teal"))
    write_mp4(tmp_path / "right.mp4", (frame.image_bgr[..., ::-1].copy() for frame in frames), SIZE, 30)
    stages = set()
    videos = take / "left.mp4", tmp_path / "right.mp4"
    motion = track_video(*videos, cameras=take / "rig.toml", progress=lambda stage, *_: stages.add(stage))
    assert "Looking for someone else in right.mp4" in stages and arm_error(performer, motion) < 14


def test_live_a_view_lets_go_of_a_bystander(take):
    performer, bystander = dancing(seconds=3.4), shifted(mannequin_motion(*standing(3.4, 10)), (1.2, -0.35, 0))
    performer = Motion.from_poses(list(performer)[::3])
    tracker = RigTracker(Rig.load(take / "rig.toml"), ["left.mp4", "right.mp4"])
    views = (
        frames_of(CAMERAS["left"], (performer, "coral")),
        frames_of(CAMERAS["right"], (performer, "coral"), (bystander, "teal")),
    )
    motion = Motion.from_poses([tracker.track(frames).pose for frames in zip(*views, strict=True)])
    assert arm_error(performer.between(2.4, 4), motion) < 0.7 * arm_error(performer.between(0, 1), motion)


def test_live_sources_are_triangulated(take):
    with live_source(
        [take / "left.mp4", take / "right.mp4"], TrackingSettings(cameras=Rig.load(take / "rig.toml"))
    ) as source:
        poses = [seen.pose for seen in source]
    assert (np.diff([pose.time for pose in poses]) > 0).all() and poses[-1].time > 3 and poses[-1].seen


def test_frames_go_on_when_one_source_breaks_off(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (40, 64, 64, 3), np.uint8)
    write_mp4(tmp_path / "whole.mp4", iter(noise), (64, 64), 40)
    (tmp_path / "cut.mp4").write_bytes((whole := (tmp_path / "whole.mp4").read_bytes())[: len(whole) // 4])
    with MultiCameraFrames([tmp_path / "cut.mp4", tmp_path / "whole.mp4"]) as frames:
        last = [second.time for _, second in frames if second][-1]
    assert last == pytest.approx(39 / 40) and "cut.mp4 is cut off" in frames.notes[0]


def test_a_looped_waist_up_video_moves_the_arm_rests_the_legs_and_says_so(tmp_path):
    need_models()
    render_performer(raising_right_hand(1.0), tmp_path / "a.mp4", size=(848, 480), camera=LAPTOP, look="navy")
    with av.open(tmp_path / "a.mp4") as source, av.open(tmp_path / "a.ts", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[:-1]:
            packet.stream = stream
            target.mux(packet)
    (tmp_path / "a.ts").write_bytes((tmp_path / "a.ts").read_bytes() * 2)
    done = convert_file(tmp_path / "a.ts", tmp_path / "a.joints.csv", robot="avatar")
    table = np.genfromtxt(tmp_path / "a.joints.csv", delimiter=",", names=True)
    assert (np.diff(table["time"]) > 0).all() and table["time"][-1] > 2
    assert all(np.ptp(table[name]) < 0.01 for name in table.dtype.names if "knee" in name)
    assert np.ptp(load(tmp_path / "a.joints.csv", robot="avatar").path("right_wrist")[:, 2]) > 0.3
    assert any("legs are unseen" in note for note in done.notes)


def test_two_real_views_beat_either(data):
    need_models()
    folder = data / "video/balancing"
    motion = track_video(folder / "cam01.mp4", folder / "cam02.mp4", cameras=folder / "calibration.toml")
    reference = load(folder / "reference.csv")
    assert arm_error(reference, motion) < 11.8 and not motion.notes
    assert np.nanmean(np.linalg.norm(motion.path("right_wrist") - reference.path("right_wrist"), axis=1)) < 0.07
