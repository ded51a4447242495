"""Receives the Virtual Motion Capture protocol: OSC over UDP, with each bone of Unity's humanoid in its parent's frame.

Unity's axes are left-handed, with x to the right, y up and z forward. Reversing x makes them right-handed.
"""

import math
from collections.abc import Iterator

import numpy as np
from pythonosc.osc_bundle import OscBundle
from pythonosc.osc_message import OscMessage, ParseError

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, SIDES, Pose
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, MIRROR_POSE
from kinemime.pipeline.live.pose_streams.datagrams import SHORTEST_FRAME_SECONDS, DatagramFeed
from kinemime.pipeline.live.pose_streams.streamed_skeleton import StreamedSkeleton, bone_row, in_world
from kinemime.pipeline.live.pose_streams.unity_humanoid import HUMANOID

DEFAULT_PORT = 39539

_BONE = "/VMC/Ext/Bone/Pos"
_ROOT = "/VMC/Ext/Root/Pos"
_TIME = "/VMC/Ext/T"
_STATE = "/VMC/Ext/OK"
# Each message that is used, as it starts on the wire: its address, padded to four bytes, and its first types.
_STARTS = tuple(
    address.encode().ljust(len(address) // 4 * 4 + 4, b"\0") + types
    for address, types in ((_BONE, b",sfffffff"), (_ROOT, b",sfffffff"), (_TIME, b",f"), (_STATE, b",i"))
)
_BUNDLE_HEADER = 16  # bytes: its name and its time tag
_LONGEST_MESSAGE = 256  # bytes, of those that are used
_STALE_SECONDS = 1.0  # after which a bone is unseen, and another sender may take over
_SHORTEST_BONE = 1e-3  # metres
_PINNED_METRES = 0.05
_SOLES = [JOINTS.index(f"{side}_{point}") for side in SIDES for point in ("foot", "heel")]
_SOLE_HEIGHT = 0.02  # metres, of those points in a foot that stands
_LIMB_ENDS = ("LowerArm", "Hand", "LowerLeg", "Foot")


class VmcFeed(DatagramFeed):
    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        self.name = f"vmc://{host}:{port}"
        self.silence_advice = f"Have the sender send its bones to port {port}." + (
            " For a sender on another device, listen on vmc://0.0.0.0." if host.startswith("127.") else ""
        )
        self._address = host, port
        self._sender = ""
        self._heard_at = -math.inf
        self._avatar = _Avatar()
        self._time = math.nan
        self._is_tracking = True
        self._frame: set[str] = set()  # the bones that have come since the frame began
        self._last_frame: set[str] = set()
        self._is_told = False  # this frame is whole, and its pose has been given
        self._posed_at = -math.inf

    def open(self) -> None:
        self.bind(*self._address)

    def poses(self) -> Iterator[Pose]:
        self.discard_waiting()
        while not self.is_closed.is_set():
            for datagram, sender in self.receive():
                if clock.now() - self._heard_at > _STALE_SECONDS:
                    self._sender = sender
                if sender != self._sender:
                    self.note("senders", f"{sender} sends here too, and is ignored. Give each performer a port.")
                    continue
                try:
                    yield from self.read(datagram)
                except (ParseError, UnicodeDecodeError):
                    self.note("garbage", "A packet was not OSC, and was skipped. Set the sender's format to VMC.")
                except InputError as error:
                    self.note("skeleton", str(error))

    def read(self, datagram: bytes) -> Iterator[Pose]:
        """The protocol marks no frames. One is whole when it has the last one's bones, or when a bone comes again."""
        for content in _messages(datagram):
            if not content.startswith(_STARTS) or len(content) > _LONGEST_MESSAGE:
                continue
            message = OscMessage(content)
            values = message.params
            if message.address == _TIME and values:
                self._time = values[0]
            elif message.address == _STATE and values:
                self._is_tracking = values[0] != 0 and values[3:4] != [0]
            elif len(values) < 8 or (row := bone_row(values[1:4], values[4:8])) is None:
                self.note("numbers", "A bone came with numbers that are no pose, and was skipped.")
            elif message.address == _ROOT:
                self._avatar.root = row
            elif (name := values[0]) in HUMANOID:
                if name in self._frame:
                    yield from self._tell()
                    self._last_frame = self._frame
                    self._frame = set()
                    self._is_told = False
                self._frame.add(name)
                self._heard_at = clock.now()
                self._avatar.bones[name] = row, self._heard_at
        if self._last_frame and self._frame >= self._last_frame:
            yield from self._tell()

    def _tell(self) -> Iterator[Pose]:
        now = clock.now()
        is_due = not self._is_told and now - self._posed_at >= SHORTEST_FRAME_SECONDS
        self._is_told = True
        if is_due:
            self._posed_at = now
            yield self._avatar.pose(self._time, now) if self._is_tracking else Pose.nobody(self._time, JOINTS)


def _messages(datagram: bytes) -> Iterator[bytes]:
    """Those in any bundles, in order. The library's own walk never ends on an element whose size is negative."""
    if not datagram.startswith((b"/", b"#bundle\0")):
        raise ParseError
    if OscMessage.dgram_is_message(datagram):
        yield datagram
        return
    at = _BUNDLE_HEADER
    while at < len(datagram):
        size = int.from_bytes(datagram[at : at + 4], "big")
        at += 4
        if at + size > len(datagram):
            raise ParseError
        if OscBundle.dgram_is_bundle(datagram[at : at + 8]):
            at += _BUNDLE_HEADER
        else:
            yield datagram[at : at + size]
            at += size


class _Avatar:
    """The latest of each bone, in Unity's axes."""

    def __init__(self) -> None:
        self.root: tuple[float, ...] = tuple(IDENTITY_POSE)
        self.bones: dict[str, tuple[tuple[float, ...], float]] = {}  # each with when it came
        self._layout: tuple[frozenset[str], bool] | None = None
        self._skeleton: StreamedSkeleton | None = None
        self._pinned_at: Array | None = None  # where the hips were first seen
        self._is_pinned = True
        self._floor = 0.0  # its height in the sender's world
        self._posed_at = -math.inf

    def pose(self, time: float, now: float) -> Pose:
        sent = {name: row for name, (row, came) in self.bones.items() if now - came <= _STALE_SECONDS}
        lengths = [math.hypot(*row[:3]) for name, row in sent.items() if name.endswith(_LIMB_ENDS)]
        has_build = min(lengths, default=0.0) > _SHORTEST_BONE
        # After a silence it may be another avatar.
        if (frozenset(sent), has_build) != self._layout or now - self._posed_at > _STALE_SECONDS:
            self._lay_out(frozenset(sent), has_build)
        self._posed_at = now
        local = self._average.copy()
        rows = np.array([sent[name] for name in self._names if name in sent]).reshape(-1, 7) * MIRROR_POSE
        local[self._is_sent, 0 if has_build else 3 :] = rows[:, 0 if has_build else 3 :]
        if "Hips" in sent and any(sent["Hips"][:3]):
            local[0, :3] = rows[0, :3]
        root = np.array([self.root]) * MIRROR_POSE
        bones = in_world([-1, *(parent + 1 for parent in self._parents)], np.concatenate([root, local]))[1:]
        self._skeleton = self._skeleton or StreamedSkeleton(self._names, self._parents, bones, up="y")
        bones[self._is_unseen] = np.nan
        return self._on_floor(self._skeleton.pose(time, bones), bones[0, :3])

    def _on_floor(self, pose: Pose, hips: Array) -> Pose:
        """Inertial suits may pin the hips in place. Until they have moved, it is the feet that stay on the floor."""
        self._pinned_at = hips if self._pinned_at is None else self._pinned_at
        self._is_pinned &= math.dist(hips, self._pinned_at) < _PINNED_METRES
        if self._is_pinned and np.isfinite(soles := pose.positions[_SOLES, 2]).all():
            self._floor = float(soles.min()) - _SOLE_HEIGHT
        pose.positions[:, 2] -= self._floor
        return pose

    def _lay_out(self, sent: frozenset[str], has_build: bool) -> None:
        self._layout = sent, has_build
        self._skeleton = None
        self._pinned_at = None
        self._is_pinned = True
        self._names = [name for name, bone in HUMANOID.items() if bone.is_required or name in sent]
        self._parents = [self._nearest_ancestor(name) for name in self._names]
        self._is_sent = np.array([name in sent for name in self._names])
        # The trunk stands even if it is not sent, and with it the places of the shoulders and hips.
        is_distal = [name.endswith((*_LIMB_ENDS, "Head")) for name in self._names]
        self._is_unseen = ~self._is_sent & is_distal
        self._average = self._average_build()

    def _nearest_ancestor(self, name: str) -> int:
        parent = HUMANOID[name].parent
        while parent and parent not in self._names:
            parent = HUMANOID[parent].parent
        return self._names.index(parent) if parent else -1

    def _average_build(self) -> Array:
        places = np.array([HUMANOID[name].place for name in self._names])
        local = np.tile(IDENTITY_POSE, (len(places), 1))
        local[:, :3] = places - places[self._parents]
        local[0, :3] = places[0]
        return local
