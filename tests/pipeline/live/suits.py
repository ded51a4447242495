"""A performer's bones as VMC and NatNet packets, and a stand-in for Motive. The kinematics are scipy's."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import OscMessageBuilder
from scipy.spatial.transform import Rotation

# Each bone by Unity's name: Motive's name, its parent, and its offset in a T-pose, to the left, up and forward.
BONES = {
    "Hips": ("Hip", None, (0, 0.9, 0)),
    "Spine": ("Ab", "Hips", (0, 0.08, 0)),
    "Chest": ("Chest", "Spine", (0, 0.2, 0)),
    "Neck": ("Neck", "Chest", (0, 0.22, 0)),
    "Head": ("Head", "Neck", (0, 0.13, 0.02)),
}
for side, sign in (("Left", 1), ("Right", -1)):
    BONES |= {
        f"{side}Shoulder": (f"{side[0]}Shoulder", "Chest", (0.04 * sign, 0.17, 0)),
        f"{side}UpperArm": (f"{side[0]}UArm", f"{side}Shoulder", (0.14 * sign, 0, 0)),
        f"{side}LowerArm": (f"{side[0]}FArm", f"{side}UpperArm", (0.28 * sign, 0, 0)),
        f"{side}Hand": (f"{side[0]}Hand", f"{side}LowerArm", (0.23 * sign, 0, 0)),
        f"{side}UpperLeg": (f"{side[0]}Thigh", "Hips", (0.09 * sign, 0, 0)),
        f"{side}LowerLeg": (f"{side[0]}Shin", f"{side}UpperLeg", (0, -0.43, 0)),
        f"{side}Foot": (f"{side[0]}Foot", f"{side}LowerLeg", (0, -0.4, 0)),
        f"{side}Toes": (f"{side[0]}Toe", f"{side}Foot", (0, -0.06, 0.13)),
    }
NAMES = list(BONES)
# The left arm points forward, the right forearm up, and the right thigh forward. In right-handed degrees about x, y, z.
POSTURE = {"LeftUpperArm": (0, -90, 0), "RightLowerArm": (0, 0, -90), "RightUpperLeg": (-90, 0, 0)}
DIRECTIONS = {
    ("left_shoulder", "left_wrist"): (1, 0, 0),
    ("left_wrist", "left_hand"): (1, 0, 0),
    ("right_shoulder", "right_elbow"): (0, -1, 0),
    ("right_elbow", "right_wrist"): (0, 0, 1),
    ("right_hip", "right_knee"): (1, 0, 0),
    ("left_hip", "left_ankle"): (0, 0, -1),
    ("right_hip", "left_hip"): (0, 1, 0),
    ("right_ear", "left_ear"): (0, 1, 0),
    ("left_heel", "left_foot"): (1, 0, 0),
}


def local_bones(posture=POSTURE):
    return {
        name: (np.array(offset, float), Rotation.from_rotvec(posture.get(name, (0, 0, 0)), degrees=True))
        for name, (_, _, offset) in BONES.items()
    }


def world_bones(local):
    world = {}
    for name, (offset, rotation) in local.items():
        place, frame = world.get(BONES[name][1], (np.zeros(3), Rotation.identity()))
        world[name] = place + frame.apply(offset), frame * rotation
    return world


def osc(address, *values):
    message = OscMessageBuilder(address)
    for value in values:
        message.add_arg(value)
    return message.build()


def vmc_messages(local, *, has_offsets=True, root=(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)):
    """Unity's x points to the right, and its angles turn the other way."""
    messages = [osc("/VMC/Ext/OK", 1), osc("/VMC/Ext/Root/Pos", "root", *root), osc("/VMC/Ext/Blend/Val", "A", 0.5)]
    for name, (offset, rotation) in local.items():
        numbers = *(offset * (-1, 1, 1) * has_offsets), *(rotation.as_quat() * (1, -1, -1, 1))
        messages.append(osc("/VMC/Ext/Bone/Pos", name, *map(float, numbers)))
    return messages


def bundled(contents):
    bundle = OscBundleBuilder(IMMEDIATELY)
    for content in contents:
        bundle.add_content(content)
    return bundle.build()


def natnet_packet(kind, content):
    return struct.pack("<HH", kind, len(content)) + content


def server_info(version, group=None):
    address, port = group or ("0.0.0.0", 0)
    transmission = struct.pack("<QH?4s", 10**7, port, bool(group), socket.inet_aton(address))
    return natnet_packet(1, b"Motive".ljust(256, b"\0") + bytes([3, 0, 0, 0, *version, 0, 0]) + transmission)


def _sized(version, content):
    return (struct.pack("<I", len(content)) if version >= (4, 1) else b"") + content


def descriptions(version, skeletons=("Ann",)):
    content = struct.pack("<II", 1 + len(skeletons), 0) + _sized(version, b"all\0\1\0\0\0marker\0")
    for number, skeleton in enumerate(skeletons, 1):
        described = f"{skeleton}\0".encode() + struct.pack("<II", number, len(BONES))
        for name, (own_name, parent, offset) in BONES.items():
            ids = NAMES.index(name) + 1, NAMES.index(parent) + 1 if parent else 0
            described += f"{skeleton}_{own_name}\0".encode() + struct.pack("<II3f", *ids, *offset)
            described += struct.pack("<4f", 0, 0, 0, 1) * (version >= (4, 2)) + bytes(4) * (version >= (3, 0))
        content += struct.pack("<I", 2) + _sized(version, described)
    return natnet_packet(5, content)


def natnet_frame(version, skeletons, seconds=0.0, is_tracked=True):
    def section(count=0, content=b""):
        return struct.pack("<I", count) + _sized(version, content)

    bodies = b""
    for number, bones in enumerate(skeletons, 1):
        bodies += struct.pack("<II", number, len(bones))
        for name, (place, rotation) in bones.items():
            bodies += struct.pack("<I7f", number << 16 | NAMES.index(name) + 1, *place, *rotation.as_quat())
            bodies += bytes(4) * (version < (3, 0)) + struct.pack("<fh", 0.001, is_tracked)
    later_sections = 2 + (version >= (2, 11)) + (version >= (4, 1))
    stamps = bytes(24) * (version >= (3, 0)) + bytes(8) * (version >= (4, 1))
    suffix = struct.pack("<IId", 0, 0, seconds) + stamps + bytes(6)
    content = bytes(4) + section() * 3 + section(len(skeletons), bodies) + section() * later_sections + suffix
    return natnet_packet(7, content)


@contextmanager
def udp_socket():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def free_port():
    with udp_socket() as bound:
        return bound.getsockname()[1]


@contextmanager
def repeating(action, seconds=0.02):
    ended = threading.Event()

    def repeat():
        while not ended.wait(seconds):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextmanager
def motive(skeletons, version=(4, 1), group=None):
    """Streams these skeletons' bones, by their names, on loopback. Gives its port."""
    clients = set()

    def serve():
        with suppress(BlockingIOError, ConnectionResetError):
            request, client = server.recvfrom(1024)
            clients.add(client)
            if answer := {0: server_info(version, group), 4: descriptions(version, list(skeletons))}.get(request[0]):
                server.sendto(answer, client)
        for address in [group] if group else clients:
            server.sendto(natnet_frame(version, list(skeletons.values()), time.monotonic()), address)

    with udp_socket() as server:
        server.setblocking(False)
        server.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
        server.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
        with repeating(serve):
            yield server.getsockname()[1]
