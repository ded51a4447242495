"""Suits, JSON lines and iterators as live sources. Every sender here is the test's own, on loopback."""

import itertools
import json
import struct
import sys
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from pythonosc.osc_message import ParseError
from scipy.spatial.transform import Rotation

from kinemime import InputError
from kinemime.pipeline.live.pose_sources import TrackingSettings, source_list
from kinemime.pipeline.live.pose_streams import natnet, vmc
from kinemime.pipeline.live.pose_streams.choice import any_live_source
from tests.movements import performed, waving
from tests.pipeline.live import suits
from tests.pipeline.live.suits import bundled, local_bones, vmc_messages, world_bones

WAVE = performed(*waving(1))


@pytest.fixture
def every_frame(monkeypatch):
    for module in (vmc, natnet):
        monkeypatch.setattr(module, "SHORTEST_FRAME_SECONDS", 0.0)


def opened(source):
    return any_live_source(source_list(source), TrackingSettings())


def place(pose, joint):
    return pose.positions[pose.joints.index(joint)]


def assert_in_posture(pose, turn_degrees=0):
    turn = Rotation.from_euler("z", turn_degrees, degrees=True)
    for (start, end), direction in suits.DIRECTIONS.items():
        bone = place(pose, end) - place(pose, start)
        assert np.allclose(bone / np.linalg.norm(bone), turn.apply(direction), atol=0.01), (start, end)
    assert 0.85 < place(pose, "left_hip")[2] < 0.95


def first(observations, is_seen):
    return next(each for each in itertools.islice(observations, 600) if each.pose.seen == is_seen)


@pytest.mark.usefixtures("every_frame")
@pytest.mark.parametrize("has_offsets", [True, False])
@pytest.mark.parametrize("packing", ["single", "bundle", "nested"])
def test_vmc_gives_a_pose_for_each_frame_however_it_is_packed(packing, has_offsets):
    # A quarter turn to the right, which is positive in Unity, and 2 m to the right.
    messages = vmc_messages(local_bones(), has_offsets=has_offsets, root=(2.0, 0.0, 0.0, 0.0, 0.5**0.5, 0.0, 0.5**0.5))
    nested = [bundled([bundled(messages[:5]), bundled(messages[5:9])]), bundled(messages[9:])]
    packets = {"single": messages, "bundle": [bundled(messages)], "nested": nested}[packing]
    feed = vmc.VmcFeed("127.0.0.1", 1)
    poses = [pose for packet in packets * 3 for pose in feed.read(packet.dgram)]
    assert len(poses) == 3 and np.allclose(place(poses[-1], "pelvis")[:2], (0, -2), atol=1e-3)
    assert_in_posture(poses[-1], -90)


@pytest.mark.usefixtures("every_frame")
def test_vmc_bones_that_are_not_sent_are_unseen_and_so_is_a_sender_that_has_lost_track():
    armless = {name: bone for name, bone in local_bones().items() if "Arm" not in name and "Hand" not in name}
    feed = vmc.VmcFeed("127.0.0.1", 1)
    frame = bundled(vmc_messages(armless))
    *_, pose = (pose for _ in range(2) for pose in feed.read(frame.dgram))
    assert np.isnan(place(pose, "left_elbow")).all() and np.isfinite(place(pose, "left_shoulder")).all()
    (pose,) = feed.read(bundled([*vmc_messages(armless), suits.osc("/VMC/Ext/OK", 1, 3, 0, 0)]).dgram)
    assert not pose.seen


@pytest.mark.usefixtures("every_frame")
def test_a_vmc_suit_with_pinned_hips_squats_and_one_with_free_hips_jumps():
    feed = vmc.VmcFeed("127.0.0.1", 1)
    bent = {
        f"{side}{bone}": (x, 0, 0) for side in ("Left", "Right") for bone, x in (("UpperLeg", -90), ("LowerLeg", 90))
    }
    frames = [vmc_messages(local_bones(posture)) for posture in ({}, {}, bent, {})]
    frames.append(vmc_messages(local_bones({}), root=(0.0, 0.3, 0.0, 0.0, 0.0, 0.0, 1.0)))
    heights = [place(pose, "pelvis")[2] for frame in frames for pose in feed.read(bundled(frame).dgram)]
    assert np.allclose(np.subtract(heights, heights[0]), (0, 0, -0.43, 0, 0.3), atol=0.01)


def test_a_vmc_sender_comes_sends_garbage_and_falls_silent():
    address = "127.0.0.1", suits.free_port()
    frame = bundled(vmc_messages(local_bones())).dgram
    endless = frame[:16] + struct.pack(">i", -4)
    with opened(f"vmc://:{address[1]}") as source, suits.udp_socket() as sender:
        with pytest.raises(InputError, match="Cannot listen"), opened(f"vmc://:{address[1]}"):
            pass
        observations = iter(source)
        times = [first(observations, False).pose.time]
        with suits.repeating(lambda: [sender.sendto(packet, address) for packet in (b"\xff" * 99, endless, frame)]):
            assert_in_posture(pose := first(observations, True).pose)
        times += [pose.time, first(observations, False).pose.time]
    assert times == sorted(set(times)) and any("not OSC" in note for note in source.notes)


def connected(version):
    feed = natnet.NatNetFeed("127.0.0.1", 1)
    feed._request = feed._join = lambda *arguments: None
    feed.read(suits.server_info(version))
    feed.read(suits.descriptions(version))
    return feed


@pytest.mark.usefixtures("every_frame")
@pytest.mark.parametrize("version", [(2, 10), (3, 0), (4, 1), (4, 2)])
@pytest.mark.parametrize("is_local", [False, True])
@pytest.mark.parametrize("up", ["y", "z"])
def test_natnet_in_each_of_motives_settings(version, is_local, up):
    bones = local_bones() if is_local else world_bones(local_bones())
    if up == "z":
        tilt = Rotation.from_euler("x", 90, degrees=True)
        bones = {name: (tilt.apply(at), tilt * turn * tilt.inv()) for name, (at, turn) in bones.items()}
    feed = connected(version)
    pose = feed.read(suits.natnet_frame(version, [bones], 12.5))
    assert pose.time == 12.5
    assert_in_posture(pose, -90 if up == "z" else 0)
    assert not feed.read(suits.natnet_frame(version, [bones], is_tracked=False)).seen


@pytest.mark.parametrize("is_multicast", [False, True])
def test_natnet_finds_how_motive_sends_and_follows_the_named_skeleton(is_multicast):
    if is_multicast and sys.platform != "linux":
        pytest.skip("multicast on loopback is set up for Linux")
    skeletons = {"Ann": world_bones(local_bones({})), "Left Bob": world_bones(local_bones())}
    with suits.motive(skeletons, group=("239.255.7.7", suits.free_port()) if is_multicast else None) as port:
        with opened(f"natnet://:{port}/Left%20Bob") as source:
            assert_in_posture(first(source, True).pose)
        with pytest.raises(InputError, match="Ann, Left Bob"), opened(f"natnet://:{port}/Eve"):
            pass


def test_a_motive_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(natnet, "_CONNECT_SECONDS", 0.1)
    with (
        suits.udp_socket() as mute,
        pytest.raises(InputError, match="does not answer"),
        opened(f"natnet://:{mute.getsockname()[1]}"),
    ):
        pass


@pytest.mark.usefixtures("every_frame")
def test_damaged_packets_raise_only_what_the_feeds_catch():
    random = np.random.default_rng(0)
    frame = suits.natnet_frame((4, 1), [world_bones(local_bones())])
    motive = connected((4, 1))
    receiver = vmc.VmcFeed("127.0.0.1", 1)
    for _ in range(100):
        for packet in (suits.descriptions((4, 1)), frame, bundled(vmc_messages(local_bones())).dgram):
            damaged = np.frombuffer(packet, np.uint8).copy()
            damaged[random.integers(len(packet), size=2)] = random.integers(256, size=2)
            with suppress(struct.error, ParseError, UnicodeDecodeError, InputError):
                list(receiver.read(damaged.tobytes())) if packet.startswith(b"#") else motive.read(damaged.tobytes())
    motive.read(suits.descriptions((4, 1)))
    assert_in_posture(motive.read(frame))


@pytest.mark.parametrize("source", ["vmc://39539", "vmc://:70000", "vmc://:1/x", "natnet://:1?up=x", ["-", 0]])
def test_a_bad_address_is_refused(source):
    with pytest.raises(InputError, match=r"Write|alone"):
        opened(source)


def test_a_recording_plays_at_its_own_speed_and_its_times_rise_through_a_loop():
    with opened([*WAVE, *WAVE]) as source:
        observations = list(source)
    times = np.array([observation.pose.time for observation in observations])
    assert len(times) + source.dropped == 2 * len(WAVE) and (np.diff(times) > 0).all() and 2 <= times[-1] < 2.5
    assert np.ptp([observation.arrived for observation in observations] - times) < 0.4
    assert "must rise" in source.notes[0]


def test_a_live_sender_is_caught_up_with_after_a_backlog():
    def tracker():
        began = time.monotonic() - 20  # it has waited for us, with its poses piling up
        for frame in range(640):
            time.sleep(max(began + frame / 30 - time.monotonic(), 0))
            yield replace(WAVE.pose(0), time=frame / 30)

    with opened(tracker()) as source:
        assert list(source)[-1].pose.time == pytest.approx(639 / 30, abs=0.5) and source.dropped > 500


def test_an_iterators_error_is_raised():
    with opened(iter([WAVE.pose(0), "pose"])) as source, pytest.raises(InputError, match="not str"):
        list(source)


def line(pose, axes=(0, 1, 2)):
    return json.dumps(
        {"time": pose.time, "joints": dict(zip(pose.joints, pose.positions[:, axes].tolist(), strict=True))}
    )


@pytest.fixture
def piped(tmp_path, monkeypatch):
    def read(*lines):
        (path := tmp_path / "poses.jsonl").write_text("\n".join(lines))
        with path.open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            with opened("-") as source:
                return [observation.pose for observation in source], source.notes

    return read


def test_json_lines_skip_what_is_no_pose(piped):
    poses, (note,) = piped("tracker 1.0", line(WAVE.pose(0)), "", "x" * 100_000, '{"joints": 1}', line(WAVE.pose(5)))
    assert poses[-1].time == WAVE.time[5] and np.array_equal(
        place(poses[-1], "right_wrist"), WAVE.path("right_wrist")[5]
    )
    assert "Line 1 is no pose" in note and "4 times" in note


def test_json_lines_in_other_axes_or_without_a_pose_are_reported(piped):
    assert "with y up" in piped(line(WAVE.pose(0), (1, 2, 0)))[1][0]
    with pytest.raises(InputError, match=r"Standard input: Line 1 .*no joint 'wrist'"):
        piped('{"joints": {"wrist": [0, 0, 1]}}')
