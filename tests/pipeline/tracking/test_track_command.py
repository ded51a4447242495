import json
import os
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.pipeline.tracking.networks import model_files
from tests.movements import waving
from tests.pipeline.tracking.scenes import FRONT


@pytest.fixture(scope="module")
def video(tmp_path_factory, models):
    path = tmp_path_factory.mktemp("video") / "wave.mp4"
    render_performer(mannequin_motion(*waving(1)), path, size=(320, 240), camera=FRONT)
    return path


def test_track_writes_a_row_for_each_frame(kinemime, video, tmp_path):
    done = kinemime("track", video, "-o", tmp_path / "a.pose.csv", "--json", "--hands", "--threads", 2)
    facts, motion = json.loads(done.stdout), load(tmp_path / "a.pose.csv")
    assert facts["frames"] == facts["tracked"] == len(motion) == 31 and facts["seconds"] > 0
    assert np.ptp(motion.path("right_wrist")[:, 1]) > 0.1


def test_a_video_of_nobody_gets_one_message(kinemime, models, tmp_path):
    write_mp4(tmp_path / "wall.mp4", [np.full((240, 320, 3), 200, np.uint8)] * 5, (320, 240), 30)
    done = kinemime("track", tmp_path / "wall.mp4", "-o", tmp_path / "a.pose.csv")
    assert done.returncode == 2 and "Nobody was found in" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "a.pose.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_keeps_what_was_tracked(models, tmp_path):
    render_performer(mannequin_motion(*waving(0.5)), tmp_path / "a.mp4", size=(320, 240), camera=FRONT)
    with av.open(tmp_path / "a.mp4") as source, av.open(tmp_path / "long.ts", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[:-1]:
            packet.stream = stream
            target.mux(packet)
    (tmp_path / "long.ts").write_bytes((tmp_path / "long.ts").read_bytes() * 500)
    command = [sys.executable, "-m", "kinemime", "track", tmp_path / "long.ts", "-o", tmp_path / "a.pose.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "Tracking" in process.stderr.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert "holds that much" in process.stderr.read()
    assert process.returncode == 1 and 0 < len(load(tmp_path / "a.pose.csv")) < 8000


def test_fetched_models_serve_a_machine_with_an_empty_cache(kinemime, models, tmp_path, monkeypatch):
    assert len(json.loads(kinemime("models", "fetch", "-o", tmp_path / "m", "--json").stdout)["files"]) == 3
    monkeypatch.setenv("KINEMIME_MODELS", str(tmp_path / "m"))
    monkeypatch.setattr(model_files, "default_cache_folder", lambda: tmp_path / "cache")
    assert model_files.converted_model(model_files.DETECTOR).is_relative_to(tmp_path / "cache")

    (tmp_path / "m" / model_files.BODY.file_name).write_bytes(b"something else")
    with pytest.raises(InputError, match="is not the file that MediaPipe released"):
        model_files.converted_model(model_files.BODY)


def test_models_that_cannot_be_fetched_get_one_message(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_") or name == "KINEMIME_MODELS"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(model_files, "default_cache_folder", lambda: tmp_path / "cache")
    with pytest.raises(InputError, match=r"could not be fetched.*KINEMIME_MODELS"):
        model_files.fetch_models(tmp_path / "m")
