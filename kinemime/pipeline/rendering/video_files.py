"""Encodes RGB images as an H.264 video or a GIF."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import cast

import av
import cv2
import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.pipeline.rendering.pinhole_camera import Size
from kinemime.pipeline.rendering.shading import Image

_GIF_COLOURS = 160
_GIF_NOISE = 5  # levels of 255
_BT601 = 6  # FFmpeg's number for the colour matrix that OpenCV converts with


def write_mp4(path: Path, images: Iterable[Image], size: Size, fps: float) -> None:
    with atomic_write(path) as draft, av.open(str(draft), "w", "mp4", options={"movflags": "faststart"}) as container:
        options = {"preset": "ultrafast", "crf": "21", "x264-params": "cabac=1:deblock=0,0:8x8dct=1"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.width, stream.height = size
        stream.pix_fmt = "yuv420p"
        stream.codec_context.colorspace = _BT601
        for image in images:
            planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(planes, "yuv420p")))
        container.mux(stream.encode())


def write_gif(path: Path, images: Iterable[Image], samples: list[Image], fps: float) -> None:
    """The palette is chosen from `samples`, so the images stream through. Only pixels that change are stored."""
    height, width, _ = samples[0].shape
    rate = Fraction(fps).limit_denominator(100)
    graph = av.filter.Graph()
    for_palette, source = (
        graph.add_buffer(None, width, height, av.VideoFormat("rgb24"), time_base=1 / rate) for _ in range(2)
    )
    choose = graph.add("palettegen", f"max_colors={_GIF_COLOURS}")
    use = graph.add("paletteuse", "dither=none")
    for_palette.link_to(choose)
    source.link_to(use, 0, 0)
    choose.link_to(use, 0, 1)
    use.link_to(graph.add("buffersink"))
    graph.configure()
    for sample in _frames(samples):
        for_palette.push(sample)
    with atomic_write(path) as draft, av.open(str(draft), "w", "gif") as container:
        stream = cast(av.VideoStream, container.add_stream("gif", rate))
        stream.width = width
        stream.height = height
        stream.pix_fmt = "pal8"
        for_palette.push(None)
        for frame in chain(_frames(_denoised(images)), [None]):
            source.push(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())


def _denoised(images: Iterable[Image]) -> Iterator[Image]:
    """A pixel that barely changes stays as it was, since a video's noise would fill most of the file."""
    shown = None
    for image in images:
        if shown is not None:
            still = cv2.inRange(cv2.absdiff(image, shown), np.zeros(3), np.full(3, float(_GIF_NOISE)))
            image = np.asarray(cv2.copyTo(shown, still, image.copy()), np.uint8)
        shown = image
        yield image


def _frames(images: Iterable[Image]) -> Iterator[av.VideoFrame]:
    for number, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts = number
        yield frame
