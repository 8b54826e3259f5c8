"""Message fields to rclpy messages."""

import sensor_msgs.msg
from std_msgs.msg import Header

from md2e_core.messages.outputs import Fields


def to_message(kind: str, header: Header, fields: Fields) -> object:
    fields = dict(fields)
    data = fields.pop("data", None)
    if kind == "PointCloud2":
        fields["fields"] = [sensor_msgs.msg.PointField(**field) for field in fields["fields"]]
    for name in fields.keys() & {"d", "ranges", "intensities"}:
        fields[name] = fields[name].tolist()
    message = getattr(sensor_msgs.msg, kind)(header=header, **fields)
    if data is not None:
        message.data.frombytes(data.data)  # Assigning would have Humble check every byte.
    return message
