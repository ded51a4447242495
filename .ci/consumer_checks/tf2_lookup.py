"""Run by the system's Python. Reads a JSON list of transforms, and prints each one's position as tf2 looks it up."""

import json
import sys

import rospy
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from tf2_py import BufferCore

buffer = BufferCore(rospy.Duration(3600))
positions = []
for parent, child, seconds, position, xyzw in json.load(sys.stdin):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    message.header.stamp = rospy.Time.from_sec(1 + seconds)  # to tf2, time 0 means the latest
    message.transform.translation = Vector3(*position)
    message.transform.rotation = Quaternion(*xyzw)
    buffer.set_transform(message, "bag")
    found = buffer.lookup_transform_core(parent, child, message.header.stamp).transform.translation
    positions.append([found.x, found.y, found.z])
print(json.dumps(positions))
