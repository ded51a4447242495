"""Captures images from a webcam, with OpenCV."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common import clock
from kinemime.common.errors import InputError

# Uncompressed 720p does not fit through USB 2 at 30 fps. A camera that lacks a setting keeps its own.
_SETTINGS = {
    cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),
    cv2.CAP_PROP_FRAME_WIDTH: 1280,
    cv2.CAP_PROP_FRAME_HEIGHT: 720,
    cv2.CAP_PROP_FPS: 30,
}
# OpenCV 4.13 moved it, and NumPy 1, which the mediapipe extra needs, gets no later OpenCV than 4.11.
_set_log_level = getattr(cv2.utils, "logging", cv2).setLogLevel
_SILENT = 0
_READ_TIMEOUT = 2.0  # seconds without an image; cameras miss some while they wake
_PROMPT_SECONDS = 60.0  # for the user to answer macOS
_RETRY_SECONDS = 0.5
# What OpenCV's AVFoundation backend prints. Status 1 is a restriction by an administrator.
_DENIED = ("has been denied", "(status 1)")
_UNUSABLE = ("didn't find any", "out device of bound", "not able to use", "AVCaptureDeviceInput")


def capture(number: int) -> Generator[tuple[float, NDArray[np.uint8]], None, None]:
    """Each image with its time from the first, until the caller stops or the camera fails."""
    _set_log_level(_SILENT)
    camera = _open_with_permission(number) if sys.platform == "darwin" else _open(number)
    try:
        if not camera.isOpened():
            raise InputError(_why_not_opened(number))
        for setting, value in _SETTINGS.items():
            camera.set(setting, value)
        image = _next_image(camera)
        if image is None:
            raise InputError(f"Camera {number} gives no pictures. Another program may be using it: close that one.")
        started = clock.now()
        seconds = 0.0
        while image is not None:
            yield seconds, image
            image = _next_image(camera)
            seconds = clock.now() - started
        raise InputError(f"Camera {number} stopped after {seconds:.0f} s. Plug it back in and start again.")
    finally:
        camera.release()


def _open(number: int) -> Any:
    return cv2.VideoCapture(min(number, 99))  # OpenCV reads the hundreds as a choice of backend


def _open_with_permission(number: int) -> Any:
    """On its first use OpenCV has macOS ask the user, and fails without waiting for the answer."""
    deadline = clock.now() + _PROMPT_SECONDS
    has_announced = False
    while True:
        camera, printed_error = _open_capturing_stderr(number)
        if camera.isOpened() or any(words in printed_error for words in _UNUSABLE):
            return camera
        camera.release()
        if clock.now() > deadline or any(words in printed_error for words in _DENIED):
            raise InputError(
                f"Camera {number} cannot be opened without your permission. Allow the camera for your terminal in "
                "System Settings, under Privacy & Security, and start again."
            )
        if not has_announced:
            logging.getLogger("kinemime").info("macOS is asking whether the camera may be used. Waiting for you.")
            has_announced = True
        time.sleep(_RETRY_SECONDS)


def _open_capturing_stderr(number: int) -> tuple[Any, str]:
    """The camera, and what OpenCV printed: it gives the cause of a failure nowhere else."""
    with tempfile.TemporaryFile() as printed:
        standard_error = os.dup(2)
        try:
            os.dup2(printed.fileno(), 2)
            camera = _open(number)
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        printed.seek(0)
        return camera, printed.read().decode(errors="replace")


def _next_image(camera: Any) -> NDArray[np.uint8] | None:
    deadline = clock.now() + _READ_TIMEOUT
    while clock.now() < deadline:
        delivered, image = camera.read()
        if delivered:
            return image
        time.sleep(0.02)
    return None


def _why_not_opened(number: int) -> str:
    if sys.platform == "linux" and not Path(f"/dev/video{number}").exists():
        others = sorted(device.name.removeprefix("video") for device in Path("/dev").glob("video[0-9]*"))
        way_out = f"Try camera {' or '.join(others)}" if others else "Plug one in"
        return f"There is no camera {number}. {way_out}, or give `source=` a video file or a stream's URL."
    return (
        f"Camera {number} cannot be opened. Check that it is plugged in, that no other program is using it and that "
        "this one has permission to, or give `source=` another number, a video file or a stream's URL."
    )
