"""Small ROS bags, videos and calibrations."""

import av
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


OPTICAL = (-0.5, 0.5, -0.5, 0.5)  # The optical frame in a body frame, as x, y, z and w.


def link(time, parent, child, shift=(0, 0, 0), turn=(0, 0, 0, 1)):
    pose = make("geometry_msgs/Vector3", *shift), make("geometry_msgs/Quaternion", *turn)
    transform = make("geometry_msgs/Transform", *pose)
    return make("geometry_msgs/TransformStamped", header(time, parent), child, transform)


def write_tf(writer, topic, time, *links):
    message = make("tf2_msgs/TFMessage", list(links))
    made = [c for c in writer.connections if c.topic == topic]
    connection = (
        made[0] if made else writer.add_connection(topic, message.__msgtype__, typestore=STORE)
    )
    writer.write(connection, time, STORE.serialize_cdr(message, message.__msgtype__))


def write_video(path, pictures, codec="mjpeg"):
    with path.open("wb") as file, av.open(file, "w", path.suffix[1:]) as container:
        stream = container.add_stream(codec, 30)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture.copy(), "rgb24")))
        container.mux(stream.encode())
    return path


OST_YAML = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [995.0, 0., 311.2,
         0., 995.0, 245.3,
         0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.1, 1e-05, 0.0, 0.0, 0.0]
"""
