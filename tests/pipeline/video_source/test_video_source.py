import threading
import time
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from kinemime.common.errors import InputError
from kinemime.pipeline.video_source import LiveFrames, read_frames
from kinemime.pipeline.video_source import webcam as camera
from kinemime.pipeline.video_source.decoding import MonotonicTimestamps, video_duration


def write_video(path, milliseconds, codec="libx264", rotation=0, hflip=False, vflip=False, **options):
    """Noise with a white top left corner. The stamps are set on the packets, since encoders refuse bad ones."""
    random = np.random.default_rng(0)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 30, {"bf": "0", "x265-params": "log-level=none:bframes=0"})
        stream.width, stream.height, stream.time_base = 96, 64, Fraction(1, 1000)
        stream.set_display_rotation(rotation, hflip, vflip)
        packets = []
        for _ in milliseconds:
            image = random.integers(0, 100, (64, 96, 3), np.uint8)
            image[:16, :16] = 255
            packets += stream.encode(av.VideoFrame.from_ndarray(image, "bgr24"))
        for packet, stamp in zip(packets + stream.encode(), milliseconds, strict=True):
            packet.time_base, packet.pts, packet.dts, packet.duration = Fraction(1, 1000), stamp, stamp, 33
            container.mux(packet)
    return path


def times_of(path):
    return np.array([frame.time for frame in read_frames(path)])


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_phones_video_is_turned_as_opencv_turns_it(tmp_path, rotation):
    path = write_video(tmp_path / "phone.mov", [0, 33], "libx265", rotation)
    ours, theirs = next(read_frames(path)).image_bgr, cv2.VideoCapture(str(path)).read()[1]
    assert ours.shape == theirs.shape == ((96, 64, 3) if rotation % 180 else (64, 96, 3))
    assert np.abs(ours.astype(int) - theirs).mean() < 5


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
@pytest.mark.parametrize("flip", ["hflip", "vflip"])
def test_a_flip_comes_after_the_turn(tmp_path, rotation, flip):
    stored = next(read_frames(write_video(tmp_path / "stored.mov", [0, 33]))).image_bgr
    path = write_video(tmp_path / "shown.mov", [0, 33], rotation=rotation, **{flip: True})
    for frame in read_frames(path):
        assert frame.time or (frame.image_bgr == np.flip(np.rot90(stored, rotation // 90), int(flip == "hflip"))).all()
        assert frame.size == ((64, 96) if rotation % 180 else (96, 64))


def test_a_tilt_turns_the_picture_within_its_frame(tmp_path):
    stored = next(read_frames(write_video(tmp_path / "stored.mov", [0, 33]))).image_bgr
    shown = next(read_frames(write_video(tmp_path / "shown.mov", [0, 33], rotation=30))).image_bgr
    assert np.abs(shown - ndimage.rotate(stored.astype(float), 30, reshape=False, order=1)).mean() < 2


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_a_video_may_start_late(tmp_path, name):
    path = write_video(tmp_path / name, range(5000, 6000, 33))
    assert times_of(path) == pytest.approx(np.arange(31) * 0.033, abs=1e-3)
    assert video_duration(path) == pytest.approx(1, abs=0.1)


def test_a_cut_off_video_that_starts_late_is_still_refused(tmp_path):
    path = write_video(tmp_path / "a.mkv", range(5000, 8000, 33))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut off.* of its 3\.0 s"):
        times_of(path)


def pq_signal(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg_signal(nits):
    """With BT.2100's own OOTF, which goes by luminance."""
    scene = nits / 1000 * (nits @ (0.2627, 0.678, 0.0593) / 1000)[..., None] ** (1 / 1.2 - 1)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(abs(12 * scene - 0.28467)) + 0.55991)


@pytest.mark.parametrize(("transfer", "signal"), [("smpte2084", pq_signal), ("arib-std-b67", hlg_signal)])
def test_hdr_gives_the_colours_that_went_into_it(tmp_path, transfer, signal):
    colours = np.array([(30, 30, 30), (128, 128, 128), (190, 140, 120), (90, 130, 170), (110, 160, 100), (400,) * 3])
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    red, green, blue = signal(203 * (colours / 255) ** 2.4 @ np.transpose(to_2020)).T
    luma = 0.2627 * red + 0.678 * green + 0.0593 * blue
    planes = np.rint([64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746])
    frame = av.VideoFrame(192, 32, "yuv420p10le")
    frame.pts = 0
    for plane, row in zip(frame.planes, planes.astype("<u2"), strict=True):
        plane.update(np.tile(np.resize(row.repeat(plane.width // 6), plane.line_size // 2), plane.height))
    with av.open(path := tmp_path / "hdr.mov", "w") as container:
        tags = {"color_trc": transfer, "color_primaries": "bt2020", "colorspace": "bt2020nc"}
        stream = container.add_stream("libx265", 30, tags | {"x265-params": "log-level=none:lossless=1:bframes=0"})
        stream.width, stream.height, stream.pix_fmt = 192, 32, "yuv420p10le"
        container.mux([*stream.encode(frame), *stream.encode()])
    seen = next(read_frames(path)).image_bgr[16, 16::32, ::-1]
    assert np.abs(seen[:-1] - colours[:-1]).max() < 9
    assert 235 < seen[-1].min() < 255  # a highlight is compressed, and not clipped


def test_a_variable_rate_keeps_its_times(tmp_path):
    stamps = [0, 33, 50, 150, 167, 900, 933]
    assert times_of(write_video(tmp_path / "a.mp4", stamps)) == pytest.approx(np.divide(stamps, 1000), abs=1e-3)


def test_negative_and_repeated_stamps_give_rising_times(tmp_path):
    path = write_video(tmp_path / "a.mkv", [-66, -33, 0, 0, 0, 100, 133], avoid_negative_ts="disabled")
    times = times_of(path)
    assert len(times) == 7 and times[0] == 0 and (np.diff(times) > 1e-3).all()


def test_a_looped_video_carries_on_in_time(tmp_path):
    path = write_video(tmp_path / "a.ts", range(0, 660, 33))
    path.write_bytes(path.read_bytes() * 3)
    assert times_of(path) == pytest.approx(np.arange(60) * 0.033, abs=0.01)


@given(st.lists(st.none() | st.floats(-1e5, 1e5) | st.sampled_from([0.0, 0.033, 0.066]), min_size=1))
def test_any_stamps_give_times_that_rise_from_zero(stamps):
    times = list(map(MonotonicTimestamps(1 / 30).time_of, stamps))
    assert times[0] == 0 and (np.diff(times) > 1e-4).all()


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.mov", {})]
)
def test_a_cut_off_video_is_refused(tmp_path, name, options):
    path = write_video(tmp_path / name, range(0, 3000, 33), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"{name}.* cut off"):
        times_of(path)


@pytest.mark.parametrize("content", [b"", b"time,x\n0,1\n" * 99, b"ffconcat version 1.0\nfile other.mp4\n"])
def test_what_is_not_a_video_is_refused(tmp_path, content):
    write_video(tmp_path / "other.mp4", [0, 33])
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4 is not a video"):
        times_of(tmp_path / "a.mp4")


def test_a_slow_reader_gets_the_newest_frames_and_the_rest_are_counted(tmp_path):
    path, taken = write_video(tmp_path / "a.mp4", range(0, 600, 10)), []
    with LiveFrames(path) as frames:
        time.sleep(0.1)
        started = time.monotonic()
        for frame in frames:
            taken.append(frame.time)
            assert frame.arrived >= started + frame.time - 1e-3
            time.sleep(0.05)
    assert frames.dropped > 30 and len(taken) + frames.dropped == 60
    assert taken[-1] == pytest.approx(0.59) and (np.diff(taken) > 0).all()


@pytest.fixture
def server():
    """A network camera of the usual kind, which sends JPEG after JPEG."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/video":
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for grey in range(10, 210, 10):
                jpeg = cv2.imencode(".jpg", np.full((48, 64, 3), grey, np.uint8))[1].tobytes()
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
                self.wfile.write(jpeg + b"\r\n")
                time.sleep(0.06)
            return None

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{http.server_port}"
        http.shutdown()


def test_a_stream_is_read_on_the_clock_of_its_arrival(server):
    seen = []
    with pytest.raises(InputError, match="broke off"), LiveFrames(f"http://{server}/video") as frames:
        seen.extend(frames)
    assert abs(seen[-1].image_bgr.mean() - 200) < 3 and (np.diff([frame.time for frame in seen]) > 0).all()
    assert seen[-1].time - seen[-5].time == pytest.approx(seen[-1].arrived - seen[-5].arrived, abs=0.05)


def test_a_missing_stream_is_named_without_its_secrets(server):
    with pytest.raises(InputError, match=f"http://{server}/other cannot be opened") as error:
        LiveFrames(f"http://me:secret@{server}/other?token=secret").__enter__()
    assert "secret" not in str(error.value)


@pytest.fixture
def webcam(monkeypatch):
    class Webcam:
        opens, pictures, released = True, 0, False

        def isOpened(self):
            return self.opens

        def set(self, *_):
            pass

        def read(self):
            time.sleep(0.01)
            self.pictures -= 1
            return self.pictures >= 0, np.zeros((48, 64, 3), np.uint8)

        def release(self):
            self.released = True

    device = Webcam()
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: device)
    monkeypatch.setattr(camera, "_READ_TIMEOUT", 0.05)
    monkeypatch.setattr(camera, "_PROMPT_SECONDS", 0)
    return device


@pytest.mark.parametrize(
    ("opens", "pictures", "message"),
    [(False, 0, "no camera 63|Camera 63 cannot be opened"), (True, 0, "Another program"), (True, 9, "Plug it back in")],
)
def test_a_missing_busy_or_unplugged_camera_gets_its_message(webcam, opens, pictures, message):
    webcam.opens, webcam.pictures, seen = opens, pictures, []
    with pytest.raises(InputError, match=message), LiveFrames("63") as frames:
        seen.extend(frames)
    assert webcam.released and bool(seen) == bool(pictures)


def test_leaving_turns_the_camera_off(webcam):
    webcam.pictures = 10**6
    with LiveFrames(0) as frames:
        next(frames)
    assert webcam.released
