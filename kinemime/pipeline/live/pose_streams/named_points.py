"""Poses whose joints already have our names: from JSON, and from an iterator in Python."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, BinaryIO, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.motion.body import JOINTS, MAIN_JOINTS, MIN_CONFIDENCE, ORIENTATION_POINTS, Pose
from kinemime.pipeline.live.pose_streams.feed import Feed

# NaN, which Python writes for a joint that is not seen, means the same as null.
Point = Annotated[list[Annotated[float, Field(allow_inf_nan=True)] | None], Field(min_length=3, max_length=4)]

_ROWS = {joint: row for row, joint in enumerate(JOINTS)}
_NOBODY = np.tile((np.nan, np.nan, np.nan, 0.0), (len(JOINTS), 1))
_FURTHEST = 1e6  # metres
_LONGEST_LINE = 1 << 16  # bytes
_MOST_OPENING_FAULTS = 50  # lines before the first pose, such as a program's banner
_EXAMPLE = 'Write a line like {"time": 0.0, "joints": {"left_wrist": [0.1, 0.3, 1.2]}} for each frame.'


def pose_from_points(time: float, points: Mapping[str, Point | None]) -> Pose:
    """With all of `JOINTS`. Each point is x, y and z in metres, and perhaps a confidence."""
    rows = []
    numbers = list[float | None]()
    for joint, point in points.items():
        if joint not in _ROWS:
            choices = (*MAIN_JOINTS, *ORIENTATION_POINTS, "left_index_tip and so on")
            raise UnknownNameError("joint", str(joint)[:40], choices)
        if point and None not in point and math.hypot(*point) < _FURTHEST:  # type: ignore[arg-type]
            rows.append(_ROWS[joint])
            numbers += point if len(point) == 4 else (*point, 1.0)
    table = _NOBODY.copy()
    table[rows] = np.array(numbers).reshape(-1, 4)
    return Pose(time, JOINTS, table[:, :3].copy(), np.minimum(table[:, 3], 1.0))


class _PoseLine(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    type: Literal["pose"] = "pose"  # so that the socket's messages serve as they are
    time: Annotated[float, Field(gt=-1e11, lt=1e11)] | None = None
    joints: dict[str, Point | None]


class _NamedPointsFeed(Feed):
    def poses(self) -> Iterator[Pose]:
        is_checked = False
        for pose in self._read():
            is_checked = is_checked or self._check_axes(pose)
            yield pose

    def _read(self) -> Iterator[Pose]:
        raise NotImplementedError

    def _check_axes(self, pose: Pose) -> bool:
        """Whether there was a body to check. One frame is too little to overrule the sender, so it is only told."""
        from kinemime.pipeline.formats.body.world_frame import NoLimbError, infer_world_frame
        from kinemime.pipeline.formats.read_options import ReadOptions

        seen = np.flatnonzero(pose.confidence >= MIN_CONFIDENCE)
        points = {pose.joints[joint]: pose.positions[joint][None] for joint in seen}
        try:
            frame = infer_world_frame(np.zeros(1), lambda _: points, ReadOptions(level=False), "z", 1.0)
        except NoLimbError:
            return False
        if frame.up_name != "z" or frame.unit != 1 or frame.mirrored:
            axes = f"{frame}{', and left-handed' if frame.mirrored else ''}"
            self.note("axes", f"Its first pose seems to be {axes}. Send metres, with x forward, y left and z up.")
        return True


class IteratorFeed(_NamedPointsFeed):
    name = "The poses"

    def __init__(self, poses: Iterable[Pose]) -> None:
        super().__init__()
        self._poses = poses

    def _read(self) -> Iterator[Pose]:
        for pose in self._poses:
            if not isinstance(pose, Pose):
                raise InputError(f"A source that is an iterator must give Poses, not {type(pose).__name__}.")
            count = len(pose.joints)
            if np.shape(pose.positions) != (count, 3) or np.shape(pose.confidence) != (count,):
                raise InputError(f"A Pose of {count} joints needs positions of ({count}, 3), and {count} confidences.")
            # A copy, since a tracker may fill the same arrays again.
            rows = np.column_stack([pose.positions, pose.confidence]).tolist()
            yield pose_from_points(float(pose.time), dict(zip(pose.joints, rows, strict=True)))


class JsonLinesFeed(_NamedPointsFeed):
    name = "Standard input"
    silence_advice = "Check that the program which writes them flushes each line."

    def open(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(f"{self.name}: Nothing is piped in. {_EXAMPLE}")
        self._descriptor = sys.stdin.fileno()

    def _read(self) -> Iterator[Pose]:
        has_posed = False
        faults: list[str] = []  # until the first pose they wait, since they may add up to an error
        # Not `sys.stdin`, whose lock this thread would still hold when Python ends.
        with open(self._descriptor, "rb", closefd=False) as stream:
            for number, line in enumerate(_lines(stream), 1):
                if not line.strip():
                    continue
                pose = None
                try:
                    pose = _parsed(line)
                except InputError as error:
                    faults.append(f"Line {number} is no pose. {error}")
                has_posed |= pose is not None
                while has_posed and faults:
                    self.note("line", f"{faults.pop(0)} It was skipped.")
                if pose:
                    yield pose
                elif len(faults) >= _MOST_OPENING_FAULTS:
                    break
        if not has_posed:
            raise InputError(f"{self.name}: {faults[0] if faults else 'It is empty.'} {_EXAMPLE}")


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """A line that is too long comes in pieces, none of which is a pose."""
    return iter(lambda: stream.readline(_LONGEST_LINE), b"")


def _parsed(line: bytes) -> Pose:
    try:
        message = _PoseLine.model_validate_json(line.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part)[:40] for part in fault["loc"][:2])
        raise InputError(f"{place}{': ' if place else ''}{fault['msg'][:200]}.") from None
    return pose_from_points(math.nan if message.time is None else message.time, message.joints)
