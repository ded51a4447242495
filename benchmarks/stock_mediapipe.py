"""Stock MediaPipe as a peer. It needs numpy<2, so it runs in an environment and a process of its own.

The environment is made on first use; `KINEMIME_STOCK_PYTHON` names a Python that has mediapipe 0.10.21 already.
"""

import os
import struct
import subprocess
import sys
import time
import venv

import numpy as np

_SIZE = struct.Struct("2i")
_ANSWER = 8 * 33 * 3


class StockPose:
    """`mediapipe.solutions.pose.Pose` with its defaults: the full model, tracking and smoothing."""

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen([_python(), "-P", __file__], **pipes)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def process(self, image_bgr):
        """Its (33, 3) world landmarks or NaN."""
        self._process.stdin.write(_SIZE.pack(*image_bgr.shape[:2]) + image_bgr.tobytes())
        self._process.stdin.flush()
        return np.frombuffer(self._process.stdout.read(_ANSWER)).reshape(33, 3)


def stock_file_seconds(path):
    """By the clock, from the first frame to the last, for the loop that MediaPipe's own examples show."""
    return _file_times(path)[0]


def stock_file_processor_seconds(path):
    return _file_times(path)[1]


def _file_times(path):
    timed = subprocess.run([_python(), "-P", __file__, path], capture_output=True, check=True)
    return [float(seconds) for seconds in timed.stdout.split()]


def _python():
    if named := os.environ.get("KINEMIME_STOCK_PYTHON"):
        return named
    import platformdirs

    folder = platformdirs.user_cache_path("kinemime") / "stock-mediapipe"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        venv.create(folder, clear=True, symlinks=os.name != "nt")
        install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "mediapipe==0.10.21"]
        subprocess.run(install, check=True, stdout=sys.stderr)
        (folder / "ready").touch()
    return python


def _serve():
    import cv2
    from mediapipe.python.solutions.pose import Pose

    with Pose() as pose:
        while header := sys.stdin.buffer.read(_SIZE.size):
            height, width = _SIZE.unpack(header)
            image = np.frombuffer(sys.stdin.buffer.read(height * width * 3), np.uint8).reshape(height, width, 3)
            image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            image.flags.writeable = False  # spares it a copy
            found = pose.process(image).pose_world_landmarks
            points = [(p.x, p.y, p.z) for p in found.landmark] if found else np.full((33, 3), np.nan)
            sys.stdout.buffer.write(np.array(points).tobytes())
            sys.stdout.buffer.flush()


def _time_file(path):
    import cv2
    from mediapipe.python.solutions.pose import Pose

    with Pose() as pose:
        pose.process(np.zeros((64, 64, 3), np.uint8))
        video = cv2.VideoCapture(path)
        started = time.perf_counter(), time.process_time()
        while (image := video.read()[1]) is not None:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            image.flags.writeable = False
            pose.process(image)
        print(time.perf_counter() - started[0], time.process_time() - started[1])


if __name__ == "__main__":
    _time_file(sys.argv[1]) if sys.argv[1:] else _serve()
