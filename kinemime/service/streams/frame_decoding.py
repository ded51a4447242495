"""From what a client sends to a picture or a pose."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from kinemime.common.errors import InputError
from kinemime.motion.body import Pose
from kinemime.pipeline.live.pose_streams.named_points import pose_from_points
from kinemime.service import socket_commands
from kinemime.service.limits import LIMITS
from kinemime.service.request_models import describe_validation_error

_PICTURE_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"RIFF")
_SHORTEST_STEP = 1e-3  # seconds
_SMALLEST_SIDE = 32  # pixels


class ClientClock:
    """Times as the client states them; where it states none, as they arrive."""

    def __init__(self) -> None:
        self._last = -math.inf
        self._arrived = 0.0

    def time_of(self, stated: float | None, arrived: float) -> float:
        if stated is None:
            stated = self._last + max(arrived - self._arrived, _SHORTEST_STEP) if self._arrived else 0.0
        elif stated < self._last + _SHORTEST_STEP / 2:
            raise InputError(
                f"Times must rise by a millisecond or more, but {stated} came after {self._last}. "
                "To start over, open the stream again."
            )
        self._last = stated
        self._arrived = arrived
        return stated


def decode_picture(content: bytes) -> NDArray[np.uint8]:
    try:
        is_known = content.startswith(_PICTURE_STARTS)
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) if is_known else None
    except cv2.error:  # raised from the header alone; see `StreamPool.start`
        raise InputError(
            f"A frame may have {LIMITS.frame_pixels:,} pixels. Scale it down; 640 by 480 will do."
        ) from None
    if image is None or min(image.shape[:2]) < _SMALLEST_SIDE or max(image.shape) > 8192:
        raise InputError(f"A frame must be a whole JPEG, PNG or WebP, of {_SMALLEST_SIDE} to 8192 pixels a side.")
    return np.asarray(image, np.uint8)


def decode_pose(text: str, clock: ClientClock, arrived: float) -> Pose:
    try:
        message = socket_commands.Pose.model_validate_json(text)
    except ValidationError as error:
        raise InputError(describe_validation_error(error.errors())) from None
    pose = pose_from_points(0.0, message.joints)
    return replace(pose, time=clock.time_of(message.time, arrived))
