"""Collects each camera's views of a board, from images, a video or a live camera."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from kinemime.calibration.camera.boards import Board, Corners, Grey, find_corners, identify_charuco
from kinemime.calibration.camera.coverage import coverage_hints, view_descriptors
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress
from kinemime.pipeline.source_names import source_name
from kinemime.pipeline.video_source import VIDEO_ENDINGS, read_frames
from kinemime.pipeline.video_source.decoding import video_duration
from kinemime.pipeline.video_source.multi_camera import MultiCameraFrames

IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_MAX_IMAGES = 400  # of one camera; more are thinned out
_MIN_FRAME_INTERVAL = 0.095  # seconds between the frames that are searched
_IDENTIFY_INTERVAL = 5  # images between attempts to identify a ChArUco board, once the first have failed
_LIVE_SECONDS = 180.0

Say = Callable[[str], None]  # shows the user a line of guidance


@dataclass(eq=False)
class BoardViews:
    """The board's corners in one camera's images."""

    source: str
    board: Board
    max_gap: float  # seconds; longer gaps between views are not interpolated. 0 for still images
    times: list[float] = field(default_factory=list)
    corners: list[Corners] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)
    searched: int = 0

    @property
    def size(self) -> Size:
        return Counter(self.sizes).most_common(1)[0][0]

    def search(self, seconds: float, grey: Grey) -> None:
        should_identify = not self.corners and (
            self.searched < _IDENTIFY_INTERVAL or not self.searched % _IDENTIFY_INTERVAL
        )
        self.searched += 1
        found = None if self.board.is_charuco and not self.corners else find_corners(self.board, grey)
        if found is None and should_identify:
            board = identify_charuco(self.board, grey)
            if board:
                self.board = board
                found = find_corners(board, grey)
        if found:
            self.times.append(seconds)
            self.corners.append(found)
            self.sizes.append((grey.shape[1], grey.shape[0]))

    def finish(self) -> list[str]:
        """Drop images of another size, and return notes. Raises InputError if the board was never found."""
        if not self.corners:
            raise InputError(
                f"{self.source}: No {self.board} is in any of its {self.searched} images. Count the corners where "
                "four squares meet, and keep the whole board in view and sharp."
            )
        size = self.size
        found = len(self.corners)
        kept = [index for index, each in enumerate(self.sizes) if each == size]
        self.times = [self.times[i] for i in kept]
        self.corners = [self.corners[i] for i in kept]
        dropped = found - len(kept)
        return [f"{self.source}: Left out {dropped} images that are not {size[0]}x{size[1]}."] if dropped else []


def group_recordings(inputs: Sequence[Path]) -> dict[str, list[Path]]:
    """Each camera's video or images, by name. A folder holds one camera's images, or several cameras."""
    cameras: dict[str, list[Path]] = {}
    if loose := [path for path in inputs if path.suffix.lower() in IMAGE_ENDINGS and path.is_file()]:
        cameras[str(loose[0].parent if len(loose) > 1 else loose[0])] = loose
    for path in (path for path in inputs if path not in loose):
        if path.is_dir():
            found = _recordings_in(path)
            if not found:
                raise InputError(f"{path}: This folder holds no images or videos. Use {', '.join(IMAGE_ENDINGS)}.")
            cameras |= found
        elif not path.exists():
            raise InputError(f"{path}: There is no such file. Check the path; for a live camera, use `sources=`.")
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
            step = max(_MIN_FRAME_INTERVAL, (total or 0) / _MAX_IMAGES)
            views = BoardViews(source, board, min(2.2 * step, 0.25))
            images = _frames(files[0], step)
        else:
            stride = len(files) // _MAX_IMAGES + 1
            total = max(instants)
            views = BoardViews(source, board, 0.0)
            images = _images(sorted(zip(instants, files, strict=True))[::stride])
        for seconds, grey in images:
            views.search(seconds, grey)
            progress(f"Searching {Path(source).name}", seconds, total)
        found.append(views)
    return found


def live_views(board: Board, sources: Sequence[int | str | Path], say: Say) -> list[BoardViews]:
    """Guide the user until every camera's coverage is complete, a source ends, or Ctrl-C is pressed."""
    found = [BoardViews(source_name(source), board, 0.25) for source in sources]
    descriptors = [np.empty((0, 5)) for _ in sources]
    last_hint = ""
    with suppress(KeyboardInterrupt), MultiCameraFrames(sources) as feeds:
        deadline = time.monotonic() + _LIVE_SECONDS
        for frames in feeds:
            hints = []
            for index, (views, frame) in enumerate(zip(found, frames, strict=True)):
                if frame and frame.time >= (views.times or [-1])[-1] + _MIN_FRAME_INTERVAL:
                    views.search(frame.time, _grey(frame.image_bgr))
                    new = view_descriptors(
                        views.board, views.corners[len(descriptors[index]) :], Lens.default(frame.size)
                    )
                    descriptors[index] = np.vstack([descriptors[index], new])
                missing = coverage_hints(views.corners, descriptors[index], (views.sizes or [(1, 1)])[-1])
                hints += [f"Camera {views.source}: {hint}" if len(found) > 1 else hint for hint in missing]
            if not hints or time.monotonic() > deadline:
                break
            if hints[0] != last_hint:
                last_hint = hints[0]
                say(last_hint)
    return found


def _recordings_in(folder: Path) -> dict[str, list[Path]]:
    """One camera's images; or else a video for each camera; or else a subfolder of images for each."""
    if images := _images_in(folder):
        return {str(folder): images}
    inside = _visible_files(folder)
    if videos := [file for file in inside if file.suffix.lower() in VIDEO_ENDINGS]:
        return {str(video): [video] for video in videos}
    albums = {str(each): _images_in(each) for each in inside if each.is_dir()}
    return {name: images for name, images in albums.items() if images}


def _images_in(folder: Path) -> list[Path]:
    return [file for file in _visible_files(folder) if file.suffix.lower() in IMAGE_ENDINGS]


def _visible_files(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if path.name[0] != "."), key=_natural_key)


def _natural_key(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name.lower())


def _instants(cameras: Iterable[list[Path]]) -> list[list[int]]:
    """An instant for each image. Images are simultaneous if they have the same running number, or else rank."""
    numbers = []
    ranks = []
    for files in cameras:
        columns = zip(*(map(int, re.findall(r"\d{1,9}", file.stem)) for file in files), strict=False)
        numbers.append(list(max(columns, key=lambda column: len(set(column)), default=())))
        ranks.append(list(range(len(files))))
    are_paired = all(
        len(set(each)) == len(each) > 1 and len(set(each) & set(numbers[0])) > len(each) / 2 for each in numbers
    )
    return numbers if are_paired else ranks


def _images(files: Iterable[tuple[int, Path]]) -> Iterator[tuple[float, Grey]]:
    for instant, path in files:
        # EXIF orientation is ignored, since the intrinsics belong to the sensor's own axes.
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
