"""Answers lookups with ROS 1's tf2, as Debian's python3-tf2 has it. JSON in, JSON out."""

import json
import sys

import tf2_py
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from rospy import Time


def answers(links, questions):
    buffer = tf2_py.BufferCore()
    for static, time, parent, child, shift, turn in links:
        link = TransformStamped(child_frame_id=child)
        link.header.stamp, link.header.frame_id = Time(0, time), parent
        link.transform.translation, link.transform.rotation = Vector3(*shift), Quaternion(*turn)
        (buffer.set_transform_static if static else buffer.set_transform)(link, "test")
    for target, source, time in questions:
        try:
            found = buffer.lookup_transform_core(target, source, Time(0, time)).transform
        except tf2_py.TransformException:
            yield None
        else:
            t, q = found.translation, found.rotation
            yield [t.x, t.y, t.z], [q.x, q.y, q.z, q.w]


print(json.dumps([list(answers(*case)) for case in json.load(sys.stdin)]))
