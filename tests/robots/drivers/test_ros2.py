"""The ROS 2 driver against its stand-in, and its bytes against rosbags."""

from contextlib import ExitStack

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from kinemime.motion.errors import InputError, KinemimeError
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.drivers.ros2 import driver as ros2
from kinemime.robots.drivers.ros2 import messages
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
    (point,) = read.points
    assert read.joint_names == ["left_elbow", "left_shoulder_pitch"] and read.header.stamp.sec == 0
    assert point.positions.tolist() == hold.position[:2].tolist() and point.velocities.size == point.effort.size == 0
    assert (point.time_from_start.sec, point.time_from_start.nanosec) == (0, 30_000_000)


def test_states_that_rosbags_wrote_are_taken_by_name_whatever_they_lack(split):
    def state(names, *columns):
        columns = (np.array(column, float) for column in columns)
        return received(messages.JointState, ros("sensor_msgs/JointState", header("x"), names, *columns))

    with stand_in("ros2", split) as peer, open_driver(peer.choice, split) as driver:
        column = driver.joint_names.index
        driver._take_joints(state(["wheel", "neck_yaw", "left_elbow"], [9, 0.25, 0.5], [9, 1, 2], [9, 3, np.nan]))
        assert (driver.position[column("left_elbow")], driver.velocity[column("left_elbow")]) == (0.5, 2)
        assert driver.torque[[column("neck_yaw"), column("left_elbow")]].tolist() == [3, 0]
        driver._take_joints(state(["left_elbow", "neck_yaw"], [np.nan, 0.3], [], []))
        driver._take_joints(state(["neck_yaw"], [], [5], []))
        driver._take_joints(state(["wheel"], [1], [], []))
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
        driver._take_imu(imu("neck"))
        assert driver.inertial == pytest.approx([*np.roll(base.as_quat(), 1), *spin, *10 * spin])
        driver._take_imu(imu("imu_link"))
        assert "'imu_link', which the URDF lacks" in driver.fault


def test_it_refuses_to_send_where_no_controller_listens(split, hobby, monkeypatch):
    monkeypatch.setattr(ros2, "_MATCH_SECONDS", 0.1)
    with stand_in("ros2", split) as peer, open_driver(peer.choice, hobby) as driver:
        with pytest.raises(KinemimeError, match=f"No controller listens on {ros2.USUAL_TOPIC}"):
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
