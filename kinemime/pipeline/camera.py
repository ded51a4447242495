"""Pictures from a webcam."""

import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.motion.errors import InputError

# Uncompressed 720p does not fit through USB 2 at 30 fps. A camera that lacks a setting keeps its own.
_SETTINGS = {
    cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),
    cv2.CAP_PROP_FRAME_WIDTH: 1280,
    cv2.CAP_PROP_FRAME_HEIGHT: 720,
    cv2.CAP_PROP_FPS: 30,
}
_PATIENCE = 2.0  # seconds without a picture; cameras miss some while they wake


def capture(number: int) -> Generator[tuple[float, NDArray[np.uint8]], None, None]:
    """Each picture with its time from the first, until the caller stops or the camera fails."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera = cv2.VideoCapture(min(number, 99))  # OpenCV reads the hundreds as a choice of backend
    try:
        if not camera.isOpened():
            raise InputError(_why_not_opened(number))
        for setting, value in _SETTINGS.items():
            camera.set(setting, value)
        image = _next_picture(camera)
        if image is None:
            raise InputError(f"Camera {number} gives no pictures. Another program may be using it: close that one.")
        started, seconds = time.perf_counter(), 0.0
        while image is not None:
            yield seconds, image
            image = _next_picture(camera)
            seconds = time.perf_counter() - started
        raise InputError(f"Camera {number} stopped after {seconds:.0f} s. Plug it back in and start again.")
    finally:
        camera.release()


def _next_picture(camera: Any) -> NDArray[np.uint8] | None:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        delivered, image = camera.read()
        if delivered:
            return image
        time.sleep(0.02)
    return None


def _why_not_opened(number: int) -> str:
    if sys.platform == "linux" and not Path(f"/dev/video{number}").exists():
        others = sorted(device.name.removeprefix("video") for device in Path("/dev").glob("video[0-9]*"))
        way_out = f"Try --source {' or '.join(others)}" if others else "Plug one in"
        return f"There is no camera {number}. {way_out}, or give --source a video file or a stream's URL."
    return (
        f"Camera {number} cannot be opened. Check that it is plugged in, that no other program is using it and that "
        "this one has permission to, or give --source another number, a video file or a stream's URL."
    )
