"""Decodes a video file or a network stream with FFmpeg, into upright 8-bit BGR images with increasing times."""

import math
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.pipeline.source_names import source_name
from kinemime.pipeline.video_source.display_matrix import as_displayed, display_matrix
from kinemime.pipeline.video_source.tone_mapping import tone_mapped

TimedImages = Generator[tuple[float, NDArray[np.uint8]], None, None]
DeferredImage = Callable[[], NDArray[np.uint8]]  # converts a decoded frame; any thread may call it, at any time

MAX_PIXELS = 8192 * 8192
_DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
# A title that is not UTF-8 must not stop a video. PyAV 19, which needs Python 3.12, no longer takes this argument.
_LENIENT_TAGS: dict = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
# FFmpeg goes by content, and a playlist named .mp4 would have it open other files and addresses.
_FILE_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,gif,h264,hevc,mpegvideo",
    "protocol_whitelist": "file",
}
_STREAM_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "udp", "tcp", "srt")
# Left alone, FFmpeg studies a stream for five seconds before the first image.
_STREAM_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "0", "tls_verify": "1"}
_NO_TIMESTAMPS = ("mpjpeg", "mjpeg", "h264", "hevc")  # FFmpeg makes up 25 frames a second for these
_RECORDING_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".m3u8")
_INDEXED = ("mov", "matroska")  # their stamps never restart, so a time can be sought; the others are read through
_SEEK_AFTER = 3.0  # seconds
_STREAM_TIMEOUT = 10.0  # seconds
_MAX_SHORTFALL = 0.5  # seconds by which an intact file may end before its header says
_MIN_STEP = 1e-3  # seconds between frames; tables keep times to a tenth of that


def decode_file(path: Path, threads: int, start: float = 0.0, end: float = math.inf) -> TimedImages:
    """The images between two times, each with its seconds. Damage raises an `InputError` after the good frames."""
    with closing(decode_file_deferred(path, threads, start, end)) as images:
        for seconds, image in images:
            yield seconds, image()


def decode_file_deferred(
    path: Path, threads: int, start: float, end: float
) -> Generator[tuple[float, DeferredImage], None, None]:
    """As `decode_file`, but an image's colours are converted only if it is asked for."""
    with _open_file(path) as container:
        stated_duration = _duration(container)
        seconds = None
        try:
            for seconds, image in _images(container, threads, start):
                if seconds > end + _MIN_STEP:
                    return
                yield seconds, image
        except av.FFmpegError:
            intact = False
        else:
            intact = (seconds or 0.0) + 2 * _frame_interval(container) >= (stated_duration or 0.0) - _MAX_SHORTFALL
        if seconds is None and start:
            raise InputError(f"{path} holds no picture after {start:g} s. Choose an earlier `start=`.")
        if seconds is None:
            raise InputError(
                f"{path} holds no picture that can be read: it is cut off, damaged or over 8192 by 8192 pixels. "
                "Copy or export it again."
            )
        if not intact:
            whole = f" of its {stated_duration:.1f} s" if stated_duration else ""
            raise InputError(
                f"{path} is cut off or damaged after {seconds:.1f} s{whole}. Copy it again, or save what is left "
                "with `ffmpeg -i IN -c copy OUT.mp4`."
            )


def decode_stream(url: str) -> TimedImages:
    """Each image with its time in seconds, until the stream ends or fails."""
    name = source_name(url)
    if url.partition("://")[0] not in _STREAM_SCHEMES:
        raise InputError(f"{name} is not a kind of stream that can be read. Use one of: {', '.join(_STREAM_SCHEMES)}.")
    seconds = None
    try:
        with av.open(url, options=_STREAM_OPTIONS | _DECODER_OPTIONS, timeout=_STREAM_TIMEOUT) as container:
            arrivals = MonotonicTimestamps(_MIN_STEP * 2) if container.format.name in _NO_TIMESTAMPS else None
            for seconds, image in _images(container, threads=1) if container.streams.video else ():
                seconds = arrivals.time_of(clock.now()) if arrivals else seconds
                yield seconds, image()
    except av.FFmpegError as error:
        cause = "no answer" if isinstance(error, av.error.ExitError) else error.strerror
        stage = "cannot be opened" if seconds is None else f"broke off after {seconds:.0f} s"
        raise InputError(
            f"The stream {name} {stage} ({cause}). Check the address, the camera and the network."
        ) from None
    if seconds is None:
        raise InputError(f"The stream {name} holds no video. Check the address.")


def is_recording(url: str) -> bool:
    """Whether the server sends this faster than it plays."""
    return url.startswith("http") and PurePosixPath(urlsplit(url).path).suffix.lower() in _RECORDING_SUFFIXES


def video_duration(path: Path) -> float | None:
    """In seconds, as the file's header has it."""
    with _open_file(path) as container:
        return _duration(container)


def count_frames(path: Path, limit: int) -> int:
    """Up to `limit`, without decoding them. A header's own count is often missing or wrong."""
    count = 0
    with _open_file(path) as container, suppress(av.FFmpegError):  # decoding reports the damage
        for packet in islice(container.demux(container.streams.video[0]), limit):
            count += packet.size > 0
    return count


def _open_file(path: Path) -> InputContainer:
    if not path.is_file():
        raise InputError(f"There is no video file {path}. Check the path.")
    try:
        container = av.open(f"file:{path}", options=_FILE_OPTIONS | _DECODER_OPTIONS, **_LENIENT_TAGS)
    except PermissionError:
        raise InputError(f"{path} may not be read. Change its permissions.") from None
    except av.FFmpegError:
        raise InputError(
            f"{path} is not a video, or is cut off before its index. Copy it again, or export it as .mp4."
        ) from None
    if not container.streams.video:
        container.close()
        raise InputError(f"{path} holds no pictures, only sound or data. Give a video.")
    return container


def _duration(container: InputContainer) -> float | None:
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # The file's own length is that of its longest track, which may be the sound.
    if not container.duration or len(container.streams) > 1:
        return None
    # FFmpeg's Matroska muxer states the time of the end, and mkvmerge the length. The shorter reading refuses neither.
    start = max(container.start_time or 0, 0)
    return (container.duration - start if start < container.duration else container.duration) / av.time_base


def _frame_interval(container: InputContainer) -> float:
    stream = container.streams.video[0]
    return max(1 / float(stream.average_rate or stream.guessed_rate or 30), _MIN_STEP)


def _images(container: InputContainer, threads: int, start: float = 0.0) -> Iterator[tuple[float, DeferredImage]]:
    stream = container.streams.video[0]
    stream.thread_count = threads
    stream.thread_type = "AUTO"
    stamps = MonotonicTimestamps(_frame_interval(container))
    converter = _Converter(float(stream.sample_aspect_ratio or 1))
    rotation = None
    layout = None
    for frame in _frames_from(container, start):
        seconds = stamps.time_of(frame.time)
        if seconds < start - _MIN_STEP:
            continue
        if frame.rotation != rotation:
            rotation = frame.rotation
            matrix = display_matrix(frame)
        codec = stream.codec_context
        image = partial(converter.image, frame, codec.color_trc, codec.color_primaries, matrix)
        if layout != (layout := (frame.format.name, frame.colorspace, frame.width, frame.height)):
            converter.colours(frame)  # a layout that FFmpeg cannot convert fails here, as damage does
        yield seconds, image


class _Converter:
    def __init__(self, pixel_aspect: float) -> None:
        self._pixel_aspect = pixel_aspect
        self._reformatter = VideoReformatter()
        self._lock = threading.Lock()

    def colours(self, frame: av.VideoFrame) -> NDArray:
        width = round(frame.width * self._pixel_aspect)
        with self._lock:
            return self._reformatter.reformat(frame, width=width, format="bgr24").to_ndarray()

    def image(self, frame: av.VideoFrame, transfer: int, primaries: int, matrix: Array) -> NDArray[np.uint8]:
        return np.ascontiguousarray(as_displayed(tone_mapped(self.colours(frame), transfer, primaries), matrix))


def _frames_from(container: InputContainer, start: float) -> Iterator[av.VideoFrame]:
    """The first frame, which sets the clock, and then at least those from `start` seconds after it."""
    stream = container.streams.video[0]
    frames = container.decode(stream)
    for first in islice(frames, 1):
        yield first
        if (
            start > _SEEK_AFTER
            and container.format.name.startswith(_INDEXED)
            and first.pts is not None
            and stream.time_base
        ):
            # Frames that are shown just before a key frame may depend on those before it.
            container.seek(first.pts + int((start - 1) / stream.time_base), stream=stream)
            frames = container.decode(stream)
    yield from frames


class MonotonicTimestamps:
    """Times in seconds that increase strictly from 0, from stamps that may be negative, repeated, missing or reset."""

    def __init__(self, frame_interval: float) -> None:
        self._interval = frame_interval
        self._offset: float | None = None
        self._last: float | None = None

    def time_of(self, stamp: float | None) -> float:
        due = 0.0 if self._last is None else self._last + self._interval
        if stamp is None:
            seconds = due
        else:
            if self._offset is None or stamp + self._offset < due - 3 * self._interval:
                self._offset = due - stamp
            seconds = stamp + self._offset
            # Half a step keeps a repeated stamp before the next good one, so the clock does not drift.
            if self._last is not None and seconds < self._last + _MIN_STEP / 2:
                seconds = self._last + self._interval / 2
        self._last = seconds
        return seconds
