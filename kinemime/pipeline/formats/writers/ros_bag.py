"""Writes a ROS 2 bag as one MCAP file, with `/joint_states`, and the base link's pose on `/tf`."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.batch_geometry import matrix_from_wxyz, wxyz_from_matrix
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.robot.tree import Tree


def write_ros_bag(motion: RobotMotion, robot: Tree, path: Path) -> None:
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    make = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    topics = {"/joint_states": "sensor_msgs/msg/JointState", "/tf": "tf2_msgs/msg/TFMessage"}
    stamps = np.rint((motion.time - min(motion.time[0], 0)) * 1e9).astype(np.int64).tolist()  # ROS has no negative time
    names = list(motion.joint_names)
    no_effort = np.empty(0)
    fixed_frame, link = _free_joint(robot)
    rotations = matrix_from_wxyz(motion.root_wxyz)
    positions = motion.root_pos + rotations @ robot.origin[link, :3, 3]
    orientations = wxyz_from_matrix(rotations @ robot.origin[link, :3, :3])
    with atomic_write(path) as draft:
        folder = draft.with_name("bag")
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
            connections = [bag.add_connection(topic, kind, typestore=store) for topic, kind in topics.items()]
            for frame, stamp in enumerate(stamps):
                header = make["Header"](make["Time"](*divmod(stamp, 10**9)), fixed_frame)
                w, x, y, z = orientations[frame]
                pose = make["Transform"](make["Vector3"](*positions[frame]), make["Quaternion"](x, y, z, w))
                joints = (np.ascontiguousarray(rows[frame]) for rows in (motion.joint_pos, motion.joint_vel))
                messages = (
                    make["JointState"](header, names, *joints, no_effort),
                    make["TFMessage"]([make["TransformStamped"](header, robot.link_names[link], pose)]),
                )
                for connection, message in zip(connections, messages, strict=True):
                    bag.write(connection, stamp, store.serialize_cdr(message, connection.msgtype))
        next(folder.glob("*.mcap")).rename(draft)


def _free_joint(robot: Tree) -> tuple[str, int]:
    """The fixed frame and the link of the one transform that `robot_state_publisher` leaves to us.

    It publishes every joint of the URDF but a floating or planar one, and tf2 allows a frame only one parent.
    """
    base = robot.link_names[0]
    for joint in ElementTree.fromstring(robot.urdf.read_bytes().lstrip()).findall("joint"):
        parent, child = (joint.findall(role)[0].attrib["link"] for role in ("parent", "child"))
        if parent == base and joint.get("type") in ("floating", "planar"):
            return base, robot.link_index(child)
    return "map" if "world" in robot.link_names else "world", 0
