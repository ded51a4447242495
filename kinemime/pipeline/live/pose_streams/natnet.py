"""Receives a skeleton from OptiTrack's Motive, over NatNet. The `natnet` library decodes the packets.

The sockets are ours, since the library's client has to be told the transmission type, and prints to standard output.
"""

import math
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from ipaddress import IPv4Address

import numpy as np
from natnet import DataFrame, NatNetClient, Version
from natnet.data_descriptions import MarkerSetDescription, RigidBodyDescription, SkeletonDescription
from natnet.data_frame import Skeleton as SkeletonFrame
from natnet.packet_buffer import PacketBuffer
from natnet.server_info import ServerInfo

from kinemime.common import clock
from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, Pose
from kinemime.pipeline.live.pose_streams.datagrams import SHORTEST_FRAME_SECONDS, DatagramFeed
from kinemime.pipeline.live.pose_streams.streamed_skeleton import StreamedSkeleton, bone_row, in_world

DEFAULT_PORT = 1510

_HEADER = struct.Struct("<HH")  # a message's kind and size
_TRANSMISSION = struct.Struct("<QH?4s")  # from NatNet 3: the clock's rate, the data port, is it multicast, the group
_DEFAULT_GROUP = ("239.255.42.99", 1511)
_GREETING = b"Ping".ljust(264, b"\0")  # with no version, so that Motive streams in its own
_DESCRIPTIONS = {0: MarkerSetDescription, 1: RigidBodyDescription, 2: SkeletonDescription}
_MOST_BONES = 200
_BONE_ID = 0xFFFF  # in a frame, the high bits are the skeleton's
_CONNECT_SECONDS = 3.0
_REQUEST_SECONDS = 1.0
_STREAMING_ADVICE = "In Motive's Streaming settings, enable NatNet and Skeletons, and choose the interface to use."


class NatNetFeed(DatagramFeed):
    silence_advice = _STREAMING_ADVICE

    def __init__(self, host: str, port: int, skeleton: str = "", up: str | None = None) -> None:
        """It follows the `skeleton` of this name, or else the first."""
        super().__init__()
        self.name = f"natnet://{host}:{port}"
        self._host = host
        self._port = port
        self._wanted = skeleton
        self._up = up
        self._version: Version | None = None
        self._skeletons: list[SkeletonDescription] | None = None
        self._performer: _Performer | None = None
        self._posed_at = -math.inf
        self._requested_at = -math.inf

    def open(self) -> None:
        try:
            self._connect()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        try:
            self._server = socket.gethostbyname(self._host)
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                probe.connect((self._server, self._port))  # sends nothing, and finds the interface that leads there
                self._interface = probe.getsockname()[0]
        except (OSError, UnicodeError) as error:
            raise InputError(f"{self.name}: Cannot reach it ({error}). Give the address of Motive's machine.") from None
        self._commands = self.bind(self._interface, 0)
        deadline = clock.now() + _CONNECT_SECONDS
        while self._skeletons is None and clock.now() < deadline:
            list(self._exchange())
        if self._version is None:
            raise InputError(f"{self.name}: Motive does not answer. {_STREAMING_ADVICE}")
        if self._wanted and self._skeletons and not self._performer:
            names = [skeleton.name for skeleton in self._skeletons]
            raise InputError(f"{self.name}: {UnknownNameError('skeleton', self._wanted, names)}")

    def poses(self) -> Iterator[Pose]:
        self.discard_waiting()
        while not self.is_closed.is_set():
            yield from self._exchange()

    def _exchange(self) -> Iterator[Pose]:
        if (now := clock.now()) - self._requested_at >= _REQUEST_SECONDS:
            self._requested_at = now
            # Motive forgets its clients when it restarts, and its answer leads on to the descriptions.
            is_streaming = now - self._posed_at < _REQUEST_SECONDS
            self._request(NatNetClient.NAT_KEEPALIVE if is_streaming else NatNetClient.NAT_CONNECT)
        for datagram, sender in self.receive():
            try:
                if sender == self._server and (pose := self.read(datagram)):
                    yield pose
            except (struct.error, UnicodeDecodeError):
                self.note("garbage", f"A packet was not NatNet {self._version or ''}, and was skipped.")
            except InputError as error:
                self.note("skeleton", str(error))

    def _request(self, kind: int) -> None:
        content = _GREETING if kind == NatNetClient.NAT_CONNECT else b""
        with suppress(OSError):  # while the network is down, its silence is reported
            self._commands.sendto(_HEADER.pack(kind, len(content)) + content, (self._server, self._port))

    def read(self, datagram: bytes) -> Pose | None:
        packet = _BoundedPacket(datagram)
        kind, _ = packet.read(_HEADER)
        if kind == NatNetClient.NAT_SERVERINFO:
            self._on_server_info(packet)
        elif self._version is None:
            return None
        elif kind == NatNetClient.NAT_MODELDEF:
            self._on_descriptions(list(_skeleton_descriptions(packet, self._version)))
        elif kind == NatNetClient.NAT_FRAMEOFDATA and clock.now() - self._posed_at >= SHORTEST_FRAME_SECONDS:
            return self._on_frame(DataFrame.read_from_buffer(packet, self._version))
        return None

    def _on_server_info(self, packet: PacketBuffer) -> None:
        version = ServerInfo.read_from_buffer(packet, self._version).nat_net_protocol_version
        group: tuple[str, int] | None = _DEFAULT_GROUP  # an older Motive does not say, so both ways are listened to
        if version.major >= 3:
            _, port, is_multicast, address = packet.read(_TRANSMISSION)
            group = (str(IPv4Address(address)), port) if is_multicast else None
        self._version = version
        if group and len(self._sockets) == 1 and IPv4Address(group[0]).is_multicast:
            self._join(*group)
        self._request(NatNetClient.NAT_REQUEST_MODELDEF)

    def _join(self, group: str, port: int) -> None:
        member = self.bind(self._interface if sys.platform == "win32" else group, port, is_shared=True)
        membership = socket.inet_aton(group) + socket.inet_aton(self._interface)
        try:
            member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        except OSError as error:
            raise InputError(f"Cannot join its multicast group ({error.strerror}). Set Motive to Unicast.") from None

    def _on_descriptions(self, skeletons: list[SkeletonDescription]) -> None:
        self._skeletons = skeletons
        if not skeletons:
            self.note("none", f"It streams no skeleton. {_STREAMING_ADVICE}")
        elif not self._wanted:
            self._wanted = skeletons[0].name  # and no other later, which would be another person
            if len(skeletons) > 1:
                self.note("several", f"It follows {self._wanted}. Add /NAME to its address to follow another skeleton.")
        described = next((skeleton for skeleton in skeletons if skeleton.name == self._wanted), None)
        if not (self._performer and self._performer.description == described):
            self._performer = _Performer(described, self._up, self.note) if described else None

    def _on_frame(self, frame: DataFrame) -> Pose | None:
        """None if the performer is not in it as described. Then the descriptions are soon asked for again."""
        if (performer := self._performer) is None:
            return None
        for skeleton in frame.skeletons or ():
            if skeleton.id_num == performer.description.id_num and (pose := performer.pose(frame, skeleton)):
                self._posed_at = clock.now()
                return pose
        return None


class _BoundedPacket(PacketBuffer):
    """The library trusts a packet's counts, and takes a 64-bit number for a C long."""

    def read_string(self, max_length: int | None = None, static_length: bool = False) -> str:
        self._need(1)
        return super().read_string(max_length or 256, static_length)

    def read_float32_array(self, count: int) -> tuple[float, ...]:
        self._need(4 * count)
        return super().read_float32_array(count)

    def read_uint64(self) -> int:
        return self.read("<Q")[0]

    def _need(self, size: int) -> None:
        if self.pointer + size > len(self.data):
            raise struct.error


def _skeleton_descriptions(packet: PacketBuffer, version: Version) -> Iterator[SkeletonDescription]:
    """Other kinds of asset are not decoded: the library misreads force plates, and new versions add kinds."""
    has_sizes = version >= Version(4, 1)
    for _ in range(packet.read_uint32()):
        kind = _DESCRIPTIONS.get(packet.read_uint32())
        size = packet.read_uint32() if has_sizes else 0
        start = packet.pointer
        if kind is SkeletonDescription or (kind and not has_sizes):
            if isinstance(description := kind.read_from_buffer(packet, version), SkeletonDescription):
                yield description
        elif not has_sizes:
            return  # the skeletons come before the rest
        if has_sizes:
            packet.pointer = start + size


class _Performer:
    def __init__(self, description: SkeletonDescription, up: str | None, note: Callable[[str, str], None]) -> None:
        self.description = description
        self._note = note
        self._up = up
        bones = _parents_first(description)
        self._ids = [bone.id_num & _BONE_ID for bone in bones]
        self._names = [(bone.name or "").removeprefix(f"{description.name}_") for bone in bones]
        rows = {bone.id_num: row for row, bone in enumerate(bones)}
        self._parents = [rows.get(bone.parent_id, -1) for bone in bones]
        self._children = np.flatnonzero(np.array(self._parents) >= 0)
        self._lengths = np.linalg.norm([bone.pos for bone in bones], axis=1)[self._children]
        self._skeleton: StreamedSkeleton | None = None
        self._flags_tracking = False

    def pose(self, frame: DataFrame, skeleton: SkeletonFrame) -> Pose | None:
        """None if the frame has other bones than the description."""
        time = frame.suffix.timestamp
        bodies = {body.id_num & _BONE_ID: body for body in skeleton.rigid_bodies}
        if bodies.keys() != set(self._ids):
            return None
        # The flag counts only once it has been set, in case a version leaves it unset on bones.
        is_tracked = any(body.tracking_valid for body in bodies.values())
        self._flags_tracking |= is_tracked
        rows = [bone_row(bodies[bone].pos, bodies[bone].rot) for bone in self._ids]
        if None in rows or (self._flags_tracking and not is_tracked):
            return Pose.nobody(time, JOINTS)
        bones = np.array(rows)
        if self._is_local(bones[:, :3]):
            bones = in_world(self._parents, bones)
        if self._skeleton is None:
            self._skeleton = StreamedSkeleton(self._names, self._parents, bones, self._up)
            if not self._up and (up := self._skeleton.frame.up_name) != "y":
                self._note("up", f"It seems to stream with {up} up. To settle that, add ?up=y or ?up=z to its address.")
        return self._skeleton.pose(time, bones)

    def _is_local(self, positions: Array) -> bool:
        """No packet gives Motive's Skeleton Coordinates. Only the right reading gives the described bones' lengths."""
        own = positions[self._children]
        readings = np.linalg.norm([own, own - positions[self._parents][self._children]], axis=2)
        as_local, as_global = np.abs(readings - self._lengths).sum(axis=1)
        return bool(as_local < as_global)


def _parents_first(description: SkeletonDescription) -> list[RigidBodyDescription]:
    bones = description.rigid_body_descriptions
    ids = {bone.id_num for bone in bones}
    is_sound = 0 < len(ids) == len(bones) <= _MOST_BONES
    ordered = [bone for bone in bones if is_sound and bone.parent_id not in ids]
    for parent in ordered:
        ordered += [bone for bone in bones if bone.parent_id == parent.id_num]
    if not is_sound or len(ordered) < len(bones):
        raise InputError(f"The bones of {description.name[:40]!r} make no skeleton. Create it again in Motive.")
    return ordered
