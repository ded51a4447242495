"""What the socket tells every client, under `live` and `serve` alike. A page gets more; see `page_messages`."""

import math
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from kinemime.common.geometry import Array
from kinemime.pipeline.live.events import LiveEvent
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service.client_errors import without_keywords

JsonObject = dict[str, Any]

# A client that gives a `key` gets these, so that it can tell a quiet socket from a dead one.
HEARTBEAT: JsonObject = {"type": "heartbeat"}
HEARTBEAT_SECONDS = 2.0


@cache
def hello(mode: Literal["live", "serve"]) -> JsonObject:
    return {"type": "hello", "mode": mode, "version": version("kinemime")}


def status_json(status: LiveStatus) -> JsonObject:
    places = status.people.places if status.people else {}
    return {
        "type": "status",
        "time": status.pose.time,
        "joint_pos": _numbers(status.joint_pos),
        "root_pos": _numbers(status.root_pos),
        "root_wxyz": _numbers(status.root_wxyz),
        "cues": {
            cue.part: {"primitive": cue.primitive, "start": cue.start, "confidence": _number(cue.confidence)}
            for cue in status.cues
        },
        "gesture": status.gesture,
        "confidence": _number(status.gesture_confidence),
        "fps": _number(status.fps),
        "delay": _number(status.delay),
        "notes": list(status.notes),
        "safety": safety_json(status.safety) if status.safety else None,
        "answer": asdict(status.answer) if status.answer else None,
        "people": [{"number": number, "x": round(x, 4), "y": round(y, 4)} for number, (x, y) in places.items()],
        "followed": status.people.followed if status.people else None,
    }


def event_json(event: LiveEvent) -> JsonObject:
    return {"type": "event", **event.as_json()}


def safety_json(safety: SafetyStatus) -> JsonObject:
    return vars(safety) | {"reason": without_keywords(safety.reason)} if safety.reason else vars(safety)


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _numbers(values: Array | None) -> list[float] | None:
    return None if values is None else values.round(5).tolist()
