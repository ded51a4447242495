"""Pictures into an H.264 video."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from kinemime.motion.files import whole_file
from kinemime.pipeline.rendering.camera import Size
from kinemime.pipeline.rendering.shading import Image

_BT601 = 6  # FFmpeg's number for the colour matrix that OpenCV converts with


def write_mp4(path: Path, pictures: Iterable[Image], size: Size, fps: float, *, quality: int = 20) -> None:
    """`quality` is x264's constant rate factor: lower is finer."""
    with whole_file(path) as draft, av.open(str(draft), "w", "mp4", options={"movflags": "faststart"}) as container:
        options = {"preset": "superfast", "crf": str(quality)}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        stream.codec_context.colorspace = _BT601
        for picture in pictures:
            planes = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
