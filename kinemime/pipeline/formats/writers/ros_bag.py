"""Writes a ROS 2 bag as one MCAP file, with `/joint_states`, and the base link's pose on `/tf`."""

from pathlib import Path

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.motion.robot_motion import RobotMotion


def write_ros_bag(motion: RobotMotion, base_link: str, path: Path) -> None:
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    make = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    topics = {"/joint_states": "sensor_msgs/msg/JointState", "/tf": "tf2_msgs/msg/TFMessage"}
    stamps = np.rint((motion.time - min(motion.time[0], 0)) * 1e9).astype(np.int64).tolist()  # ROS has no negative time
    names = list(motion.joint_names)
    no_effort = np.empty(0)
    with atomic_write(path) as draft:
        folder = draft.with_name("bag")
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
            connections = [bag.add_connection(topic, kind, typestore=store) for topic, kind in topics.items()]
            for frame, stamp in enumerate(stamps):
                header = make["Header"](make["Time"](*divmod(stamp, 10**9)), "world")
                w, x, y, z = motion.root_wxyz[frame]
                pose = make["Transform"](make["Vector3"](*motion.root_pos[frame]), make["Quaternion"](x, y, z, w))
                joints = (np.ascontiguousarray(rows[frame]) for rows in (motion.joint_pos, motion.joint_vel))
                messages = (
                    make["JointState"](header, names, *joints, no_effort),
                    make["TFMessage"]([make["TransformStamped"](header, base_link, pose)]),
                )
                for connection, message in zip(connections, messages, strict=True):
                    bag.write(connection, stamp, store.serialize_cdr(message, connection.msgtype))
        next(folder.glob("*.mcap")).rename(draft)
