"""Small ROS bags."""

from rosbags.typesys import Stores, get_typestore

from md2e_core.bag.writing import BagWriter
from md2e_core.messages.outputs import camera_fields, image_fields
from md2e_core.picture.files import to_uint16

STORE = get_typestore(Stores.ROS2_HUMBLE)


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def header(time, frame_id="optical"):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(time, 10**9)), frame_id)


def write_rgbd(path, truths, storage="mcap", depth_frame="optical"):
    with BagWriter(path, storage) as writer:
        for number, (rgb, depth, camera) in enumerate(truths):
            time = 10**9 + number * 10**8
            writer.add("/cam/image_raw", "Image", time, header(time), image_fields(rgb, "rgb8"))
            writer.add(
                "/cam/camera_info", "CameraInfo", time + 1, header(time), camera_fields(camera)
            )
            late = time + 4 * 10**6
            writer.add(
                "/cam/depth",
                "Image",
                late,
                header(late, depth_frame),
                image_fields(to_uint16(depth), "16UC1"),
            )
    return path
