"""macOS asks the user before a camera opens. The complaints are those of OpenCV's AVFoundation backend."""

import os
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.pipeline.video_source import webcam as camera

ASKING = b"OpenCV: not authorized to capture video (status 0), requesting...\n"
DENIED = b"OpenCV: camera access has been denied.\n"
MISSING = b"OpenCV: out device of bound (0-0): 3\n"


@pytest.fixture
def complaints(monkeypatch):
    """One for each try that fails. Then the camera opens."""
    waiting = []

    def video_capture(number):
        opens = not waiting
        if waiting:
            os.write(2, waiting.pop(0))
        picture = np.zeros((48, 64, 3), np.uint8)
        return SimpleNamespace(
            isOpened=lambda: opens, set=lambda *_: True, read=lambda: (True, picture), release=lambda: None
        )

    monkeypatch.setattr(cv2, "VideoCapture", video_capture)
    monkeypatch.setattr(camera, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(camera, "_RETRY_SECONDS", 0)
    return waiting


def test_the_camera_opens_once_the_prompt_is_answered(complaints, capfd):
    complaints += [ASKING] * 5
    assert next(camera.capture(0))[1].shape == (48, 64, 3)
    os.write(2, b"later")
    assert (printed := capfd.readouterr().err).endswith("later") and "OpenCV" not in printed


@pytest.mark.parametrize(("last", "words"), [(DENIED, "System Settings"), (MISSING, "plugged in")])
def test_a_refusal_or_a_missing_camera_ends_the_wait_at_once(complaints, last, words):
    complaints += [ASKING, last]
    with pytest.raises(InputError, match=words):
        next(camera.capture(3))


def test_a_prompt_that_nobody_answers_is_not_waited_for_for_ever(complaints, monkeypatch):
    monkeypatch.setattr(camera, "_PROMPT_SECONDS", -1)
    complaints += [ASKING]
    with pytest.raises(InputError, match="permission"):
        next(camera.capture(0))
