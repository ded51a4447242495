"""The ROS 2 driver against its stand-in, and its bytes against rosbags."""

import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

import psutil
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from kinemime.common.errors import InputError, KinemimeError
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.drivers.ros2 import ros2_driver as ros2
from kinemime.robots.drivers.ros2 import ros2_messages as messages
from kinemime.robots.drivers.stand_ins.ros2_control import RELEASES, TrajectoryController
from kinemime.robots.drivers.stand_ins.stand_in import LOOPBACK, private_domain, stand_in
from kinemime.robots.robot import Robot
from tests.robots.drivers.rigs import HOBBY, angle, holding, read_until, until

ROS = get_typestore(Stores.ROS2_JAZZY)
CONTROLLERS = """
[ros2]
imu = "imu/data"
[ros2.controllers]
"/left/joint_trajectory" = ["left_elbow", "left_shoulder_pitch"]
"/head/joint_trajectory" = ["neck_yaw"]
"""


def ros(kind, *fields):
    package, name = kind.split("/")
    return ROS.types[f"{package}/msg/{name}"](*fields)


def received(kind, message):
    return kind.deserialize(bytes(ROS.serialize_cdr(message, message.__msgtype__)))


def header(frame=""):
    return ros("std_msgs/Header", ros("builtin_interfaces/Time", 12, 34), frame)


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    path = tmp_path_factory.mktemp("ros") / "split.toml"
    path.write_text(HOBBY.read_text().replace("hobby.urdf", HOBBY.with_suffix(".urdf").as_posix()) + CONTROLLERS)
    return Robot.load(path)


def test_each_controller_gets_its_own_joints_in_bytes_that_rosbags_reads(split):
    with stand_in("ros2", split) as peer, ExitStack() as stack:
        stack.callback((network := dds.Network(LOOPBACK, peer.choice.options["domain"])).close)
        listener = network.reader("rt/left/joint_trajectory", messages.JointTrajectory)
        driver = stack.enter_context(open_driver(peer.choice, split))
        assert not read_until(driver, lambda state: not state.fault).fault and "inertial" in driver.senses
        hold = holding(driver, left_elbow=0.4, neck_yaw=-0.3)
        read_until(driver, lambda state: angle(state, "neck_yaw") < -0.25, hold)
        (message,) = until(lambda: driver.send(hold) and dds.take(listener))
    read = ROS.deserialize_cdr(message.serialize(), "trajectory_msgs/msg/JointTrajectory")
    start, point = read.points
    assert read.joint_names == ["left_elbow", "left_shoulder_pitch"] and read.header.stamp.sec == 0
    assert point.positions.tolist() == hold.position[:2].tolist() and point.velocities.size == point.effort.size == 0
    assert (point.time_from_start.sec, point.time_from_start.nanosec) == (0, 10_000_000)
    assert (start.time_from_start.sec, start.time_from_start.nanosec) == (0, 0)
    assert start.positions.tolist() == point.positions.tolist()


def test_states_that_rosbags_wrote_are_taken_by_name_whatever_they_lack(split):
    def state(names, *columns):
        columns = (np.array(column, float) for column in columns)
        return received(messages.JointState, ros("sensor_msgs/JointState", header("x"), names, *columns))

    with stand_in("ros2", split) as peer, open_driver(peer.choice, split) as driver:
        column = driver.joint_names.index
        driver._on_joint_state(state(["wheel", "neck_yaw", "left_elbow"], [9, 0.25, 0.5], [9, 1, 2], [9, 3, np.nan]))
        assert (driver.position[column("left_elbow")], driver.velocity[column("left_elbow")]) == (0.5, 2)
        assert driver.torque[[column("neck_yaw"), column("left_elbow")]].tolist() == [3, 0]
        driver._on_joint_state(state(["left_elbow", "neck_yaw"], [np.nan, 0.3], [], []))
        driver._on_joint_state(state(["neck_yaw"], [], [5], []))
        driver._on_joint_state(state(["wheel"], [1], [], []))
        assert driver.position[[column("neck_yaw"), column("left_elbow")]].tolist() == [0.3, 0.5]
        assert np.isfinite(driver.velocity).all()


def test_an_imu_on_another_link_is_turned_into_the_bases_frame(split):
    base, neck, spin = Rotation.from_euler("y", 0.3), Rotation.from_euler("z", 1.0), np.array([0.1, 0.2, 0.3])

    def imu(frame):
        turn, none = ros("geometry_msgs/Quaternion", *(base * neck).as_quat()), np.zeros(9)
        rate, force = (ros("geometry_msgs/Vector3", *neck.inv().apply(vector)) for vector in (spin, 10 * spin))
        return received(messages.Imu, ros("sensor_msgs/Imu", header(frame), turn, none, rate, none, force, none))

    with stand_in("ros2", split) as peer, open_driver(peer.choice, split) as driver:
        driver.position[driver.joint_names.index("neck_yaw")] = 1.0
        driver._on_imu(imu("neck"))
        assert driver.inertial == pytest.approx([*np.roll(base.as_quat(), 1), *spin, *10 * spin])
        driver._on_imu(imu("imu_link"))
        assert "'imu_link', which the URDF lacks" in driver.fault


def test_it_refuses_to_send_where_no_controller_listens(split, hobby, monkeypatch):
    monkeypatch.setattr(ros2, "_MATCH_SECONDS", 0.1)
    with stand_in("ros2", split) as peer, open_driver(peer.choice, hobby) as driver:
        with pytest.raises(KinemimeError, match=f"No controller listens on {ros2.DEFAULT_TOPIC}"):
            driver.send(holding(driver))
        assert peer.commands == 0


def test_the_legs_that_a_robot_stands_on_are_left_to_its_own_controller(g1, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "42")
    driver = open_driver(DriverChoice("ros2", LOOPBACK), g1)
    assert driver.balances_itself and len(driver.commanded) == 17 and driver.options.domain == 42
    monkeypatch.setattr(ros2, "controllers", lambda robot: {"/legs": ["left_knee_joint"]})
    with pytest.raises(InputError, match="gantry"):
        open_driver(DriverChoice("ros2", LOOPBACK), g1)


def test_stand_ins_never_share_a_domain():
    with ExitStack() as stack:
        assert len({private_domain(stack) for _ in range(20)}) == 20


def trajectory(names, *points):
    points = [messages.Point(list(angles), [], [], [], messages.Duration(0, round(at * 1e9))) for at, angles in points]
    return messages.JointTrajectory(messages.UNSTAMPED, list(names), points)


@pytest.mark.parametrize(
    ("release", "open_loop_control", "expected"),
    [("humble", False, 0.1), ("iron", True, 0.4), ("jazzy", False, 0.1 + 0.9 / 3), ("kilted", True, 0.4 + 0.6 / 2)],
)
def test_the_stand_in_first_samples_a_lone_point_as_its_release_does(release, open_loop_control, expected):
    controller = TrajectoryController(["a"], np.array([0.4]), release, open_loop_control)
    controller.receive(trajectory(["a"], (0.03, [1.0])))
    controller.update(np.array([0.1]))
    assert controller.setpoint == pytest.approx([expected])


@pytest.fixture(scope="module")
def ramp(hobby):
    """What the driver sends for an elbow that bends by 0.01 rad a period, pauses, and goes on from 0.3 rad further."""
    sent, moment = [], SimpleNamespace(now=0.0)
    with stand_in("ros2", hobby) as peer, open_driver(peer.choice, hobby) as driver:
        read_until(driver, lambda state: not state.fault)
        hold = holding(driver)
        elbow = np.array(driver.commanded) == "left_elbow"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ros2, "clock", SimpleNamespace(now=lambda: moment.now))
            patch.setattr(driver._writers[ros2.DEFAULT_TOPIC], "write", sent.append)
            for period in [*range(20), 50]:
                moment.now = period / 100
                driver.send(replace(hold, position=hold.position + elbow * period / 100))
    return sent, hold.position, elbow


@pytest.mark.parametrize("open_loop_control", [False, True])
@pytest.mark.parametrize("release", RELEASES)
def test_every_release_follows_within_a_period_however_slow_its_joints(ramp, release, open_loop_control):
    sent, found, elbow = ramp
    controller = TrajectoryController(sent[0].joint_names, found, release, open_loop_control)
    for period, message in enumerate(sent[:20]):
        controller.receive(message)
        controller.update(found)
        assert controller.setpoint == pytest.approx(found + elbow * period / 100, abs=0.0101)


def test_after_a_pause_no_trajectory_starts_from_the_old_command(ramp):
    sent, found, elbow = ramp
    assert sent[-1].points[0].positions == pytest.approx(found + elbow * 0.5)


def test_a_second_run_is_refused_and_the_first_goes_on(hobby, monkeypatch):
    monkeypatch.setattr(ros2, "_OTHER_PUBLISHER_TIMEOUT", 600)
    monkeypatch.setattr(ros2, "_MATCH_SECONDS", 0.1)
    with (
        stand_in("ros2", hobby) as peer,
        open_driver(peer.choice, hobby) as first,
        open_driver(peer.choice, hobby) as second,
    ):
        read_until(first, lambda state: not state.fault)
        bent, other = holding(first, left_elbow=0.4), holding(second, left_elbow=0.8)
        until(lambda: first.send(bent) and "Another program" in second.read().fault)
        with pytest.raises(KinemimeError, match=f"Another program .* {ros2.DEFAULT_TOPIC}"):
            second.send(other)
        assert not first.read().fault
        monkeypatch.setattr(ros2, "_OTHER_PUBLISHER_TIMEOUT", 0.1)
        first.stop()
        assert read_until(second, lambda state: not state.fault)


def test_an_idle_publisher_blocks_nothing_and_its_first_message_stops_our_next(hobby, monkeypatch):
    monkeypatch.setattr(ros2, "_OTHER_PUBLISHER_TIMEOUT", 600)
    with stand_in("ros2", hobby) as peer, ExitStack() as stack:
        stack.callback((network := dds.Network(LOOPBACK, peer.choice.options["domain"])).close)
        rival = network.writer(messages.dds_topic(ros2.DEFAULT_TOPIC), messages.JointTrajectory)
        driver = stack.enter_context(open_driver(peer.choice, hobby))
        until(lambda: len(rival.get_matched_subscriptions()) == 2)
        hold = holding(driver)
        read_until(driver, lambda state: peer.commands > 5 and not state.fault, hold)
        rival.write(trajectory(hold.joint_names, (0.5, hold.position)))
        with pytest.raises(KinemimeError, match="Another program"):
            driver.send(hold)


def test_another_run_that_watches_the_topic_is_no_controller(split, hobby, monkeypatch):
    monkeypatch.setattr(ros2, "_MATCH_SECONDS", 0.1)
    with stand_in("ros2", split) as peer, open_driver(peer.choice, hobby), open_driver(peer.choice, hobby) as driver:
        assert "No controller listens" in driver.read().fault


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a bound socket be narrowed.")
@pytest.mark.parametrize("address", ["lo", LOOPBACK])
def test_on_loopback_no_other_interface_is_listened_on(address):
    before = set(psutil.Process().net_connections("inet"))
    with ExitStack() as stack:
        stack.callback(dds.Network(address, private_domain(stack)).close)
        opened = set(psutil.Process().net_connections("inet")) - before
    assert len(opened) >= 3 and {connection.laddr.ip for connection in opened} == {LOOPBACK}


def test_interfaces_go_by_the_names_that_windows_shows(monkeypatch):
    def entry(address, family=socket.AF_INET):
        return SimpleNamespace(family=family, address=address)

    interfaces = {
        "Ethernet 2": [entry("fe80::1", socket.AF_INET6), entry("192.0.2.7")],
        "Réseau": [entry("fe80::2", socket.AF_INET6)],
        "Loopback Pseudo-Interface 1": [entry(LOOPBACK)],
    }
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    assert 'address="192.0.2.7"' in dds.configuration("Ethernet 2") and not dds.is_loopback("Ethernet 2")
    assert dds.is_loopback("Loopback Pseudo-Interface 1") and dds.is_loopback("lo")
    with pytest.raises(InputError, match="no IPv4 address"):
        dds.check_interface("Réseau")
    with pytest.raises(InputError, match="Choose from: Ethernet 2, Réseau"):
        dds.check_interface("eth0")
