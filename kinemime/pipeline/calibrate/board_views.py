"""Finds a board in each camera's pictures: in images, a video or live."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from kinemime.calibration.camera.boards import Board, Corners, Grey, find_corners, identified
from kinemime.calibration.camera.coverage import coverage_hints, outlooks
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress
from kinemime.pipeline.source_names import source_name
from kinemime.pipeline.video_source import VIDEO_ENDINGS, read_frames
from kinemime.pipeline.video_source.decoding import video_duration
from kinemime.pipeline.video_source.multi_camera import MultiCameraFrames

IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_MOST_PICTURES = 400  # of one camera; more are thinned out
_STEP = 0.095  # seconds between the frames that are searched, at the least
_TRIES_APART = 5  # pictures, between tries at telling a board's kind once the first have failed
_LIVE_SECONDS = 180.0

Say = Callable[[str], None]


@dataclass(eq=False)
class BoardViews:
    """One camera's."""

    source: str
    board: Board
    gap: float  # the longest time between two views across which the board is known; 0 for separate pictures
    times: list[float] = field(default_factory=list)
    corners: list[Corners] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)
    searched: int = 0

    @property
    def size(self) -> Size:
        return Counter(self.sizes).most_common(1)[0][0]

    def search(self, seconds: float, grey: Grey) -> None:
        is_time_to_try = not self.corners and (self.searched < _TRIES_APART or not self.searched % _TRIES_APART)
        self.searched += 1
        found = None if self.board.is_charuco and not self.corners else find_corners(self.board, grey)
        if found is None and is_time_to_try and (board := identified(self.board, grey)):
            self.board = board
            found = find_corners(board, grey)
        if found:
            self.times.append(seconds)
            self.corners.append(found)
            self.sizes.append((grey.shape[1], grey.shape[0]))

    def settle(self) -> list[str]:
        """Refuses a camera that never saw the board, and drops pictures of an odd size. Returns notes."""
        if not self.corners:
            raise InputError(
                f"{self.source}: No {self.board} is in any of its {self.searched} pictures. Count the corners where "
                "four squares meet, and keep the whole board in view and sharp."
            )
        size = self.size
        found = len(self.corners)
        kept = [index for index, own in enumerate(self.sizes) if own == size]
        self.times = [self.times[i] for i in kept]
        self.corners = [self.corners[i] for i in kept]
        odd = found - len(kept)
        return [f"{self.source}: Left out {odd} pictures that are not {size[0]}x{size[1]}."] if odd else []


def recordings_of(inputs: Sequence[Path]) -> dict[str, list[Path]]:
    """Each camera's video or images, by what to call them. A folder is one camera's, or holds several."""
    cameras: dict[str, list[Path]] = {}
    if loose := [path for path in inputs if path.suffix.lower() in IMAGE_ENDINGS and path.is_file()]:
        cameras[str(loose[0].parent if len(loose) > 1 else loose[0])] = loose
    for path in (path for path in inputs if path not in loose):
        if path.is_dir():
            inside = _listed(path)
            if images := [file for file in inside if file.suffix.lower() in IMAGE_ENDINGS]:
                found = {str(path): images}
            else:
                found = {str(file): [file] for file in inside if file.suffix.lower() in VIDEO_ENDINGS} or {
                    str(folder): images
                    for folder in inside
                    if folder.is_dir() and (images := [f for f in _listed(folder) if f.suffix.lower() in IMAGE_ENDINGS])
                }
            if not found:
                raise InputError(f"{path}: This folder holds no images or videos. Use {', '.join(IMAGE_ENDINGS)}.")
            cameras |= found
        elif not path.exists():
            raise InputError(f"{path}: There is no such file. Check the path; for a live camera, use --source.")
        elif path.suffix.lower() not in VIDEO_ENDINGS:
            raise InputError(f"{path}: This is no image, video or calibration. Give one of those, or a folder.")
        else:
            cameras[str(path)] = [path]
    return cameras


def recorded_views(board: Board, recordings: dict[str, list[Path]], progress: Progress) -> list[BoardViews]:
    found = []
    for source, files, instants in zip(recordings, recordings.values(), _instants(recordings.values()), strict=True):
        if files[0].suffix.lower() in VIDEO_ENDINGS:
            total = video_duration(files[0])
            step = max(_STEP, (total or 0) / _MOST_PICTURES)
            views = BoardViews(source, board, min(2.2 * step, 0.25))
            pictures = _frames(files[0], step)
        else:
            stride = len(files) // _MOST_PICTURES + 1
            total = max(instants)
            views = BoardViews(source, board, 0.0)
            pictures = _images(sorted(zip(instants, files, strict=True))[::stride])
        for seconds, grey in pictures:
            views.search(seconds, grey)
            progress(f"Searching {Path(source).name}", seconds, total)
        found.append(views)
    return found


def live_views(board: Board, sources: Sequence[int | str | Path], say: Say) -> list[BoardViews]:
    """Until the board has been everywhere in every camera, a source ends, or Ctrl-C is pressed."""
    found = [BoardViews(source_name(source), board, 0.25) for source in sources]
    seen = [np.empty((0, 5)) for _ in sources]
    said = ""
    with suppress(KeyboardInterrupt), MultiCameraFrames(sources) as feeds:
        deadline = time.monotonic() + _LIVE_SECONDS
        for frames in feeds:
            hints = []
            for index, (views, frame) in enumerate(zip(found, frames, strict=True)):
                if frame and frame.time >= (views.times or [-1])[-1] + _STEP:
                    views.search(frame.time, _grey(frame.image_bgr))
                    new = outlooks(views.board, views.corners[len(seen[index]) :], Lens.default(frame.size))
                    seen[index] = np.vstack([seen[index], new])
                own = coverage_hints(views.corners, seen[index], (views.sizes or [(1, 1)])[-1])
                hints += [f"Camera {views.source}: {hint}" if len(found) > 1 else hint for hint in own]
            if not hints or time.monotonic() > deadline:
                break
            if hints[0] != said:
                say(said := hints[0])
    return found


def _listed(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if path.name[0] != "."), key=_natural)


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name.lower())


def _instants(cameras: Iterable[list[Path]]) -> list[list[int]]:
    """Several cameras' pictures are of one instant if they have the same running number, or else the same rank."""
    numbers = []
    ranks = []
    for files in cameras:
        columns = zip(*(map(int, re.findall(r"\d{1,9}", file.stem)) for file in files), strict=False)
        numbers.append(list(max(columns, key=lambda column: len(set(column)), default=())))
        ranks.append(list(range(len(files))))
    are_paired = all(
        len(set(own)) == len(own) > 1 and len(set(own) & set(numbers[0])) > len(own) / 2 for own in numbers
    )
    return numbers if are_paired else ranks


def _images(files: Iterable[tuple[int, Path]]) -> Iterator[tuple[float, Grey]]:
    for instant, path in files:
        # A phone notes how it was held, but the lens is the sensor's.
        data = np.fromfile(path, np.uint8)
        flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
        try:
            grey = cv2.imdecode(data, flags)
        except cv2.error:
            grey = None
        if grey is None or min(grey.shape) < 16:
            raise InputError(f"{path}: This image cannot be read. Copy it again, or remove it.")
        yield instant, np.asarray(grey, np.uint8)


def _frames(path: Path, step: float) -> Iterator[tuple[float, Grey]]:
    due = 0.0
    with closing(read_frames(path)) as frames:
        for frame in frames:
            if frame.time >= due:
                due = frame.time + step
                yield frame.time, _grey(frame.image_bgr)


def _grey(image_bgr: Grey) -> Grey:
    return np.asarray(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2GRAY), np.uint8)
