"""`md2e finetune` on bags with no depth, scored against the true depth that they leave out."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from clips import read_clip, read_poses
from closed_loop import CAMERA, drive, true_depth
from course import Course
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from md2e_core import DepthEstimator, DepthFrame
from md2e_core.bag.writing import new_bag
from md2e_core.cli import main as md2e
from md2e_core.data.render.library import Library
from md2e_core.data.sample import Sample, Truth
from md2e_core.evaluation.scoring import means, score_samples
from md2e_core.evaluation.tables import table
from md2e_core.messages.outputs import camera_fields, image_fields

STORE = get_typestore(Stores.ROS2_HUMBLE)
HELD_BACK = 0.15  # Less than the command's fifth, which is of the frames that it labelled.


class Moment(NamedTuple):
    stamp: float
    truth: Truth
    links: list[tuple[str, str, np.ndarray]]  # Parent, child and transform.


def driven(room: int, robot: int, library: Library) -> list[Moment]:
    """As the closed loop drives on true depth, with its errors of odometry and mounting."""
    course, moments = Course(room, library), []
    course.rng = np.random.default_rng(robot)  # The same mounting in every room.

    def recorded(
        course: Course, true: np.ndarray, stamp: float, mount: np.ndarray, pose: np.ndarray
    ) -> DepthFrame:
        frame = true_depth(course, true, stamp, mount, pose)
        base = pose @ np.linalg.inv(mount)
        links = [("odom", "base_footprint", base), ("base_footprint", "optical", mount)]
        truth = Truth(course.picture(CAMERA, true), frame.depth, CAMERA)
        moments.append(Moment(stamp, truth, links))
        return frame

    drive(course, recorded)
    return moments


def filmed(path: Path) -> Iterator[Moment]:
    for (truth, stamp), pose in zip(read_clip(path), read_poses(path), strict=True):
        yield Moment(stamp, truth, [("odom", "optical", pose)])


def _make(name: str, *fields: Any) -> Any:
    return STORE.types[name.replace("/", "/msg/")](*fields)


def write(path: Path, moments: list[Moment]) -> None:
    with new_bag(path, "mcap") as bag:
        tf = bag.add_connection("/tf", "tf2_msgs/msg/TFMessage", typestore=STORE)
        for stamp, (rgb, _, camera, _), links in moments:
            assert camera is not None
            time = round(1e9 * (1 + stamp - moments[0].stamp))
            at = _make("builtin_interfaces/Time", *divmod(time, 10**9))
            for parent, child, matrix in links:
                shift = _make("geometry_msgs/Vector3", *matrix[:3, 3])
                turn = Rotation.from_matrix(matrix[:3, :3]).as_quat()
                moved = _make(
                    "geometry_msgs/Transform", shift, _make("geometry_msgs/Quaternion", *turn)
                )
                header = _make("std_msgs/Header", at, parent)
                link = _make("geometry_msgs/TransformStamped", header, child, moved)
                bag.write(
                    tf, time, STORE.serialize_cdr(_make("tf2_msgs/TFMessage", [link]), tf.msgtype)
                )
            header = _make("std_msgs/Header", at, "optical")
            bag.add("/camera_info", "CameraInfo", time + 1, header, camera_fields(camera))
            bag.add("/image", "Image", time + 2, header, image_fields(rgb, "rgb8"))


def error(model: Path | None, moments: list[Moment]) -> float:
    samples = [Sample("", "", "", moment.truth._replace) for moment in moments]
    return means(score_samples(DepthEstimator(model), samples, calibrated=True))["abs_rel"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a new folder for the bags and the run")
    parser.add_argument("--rooms", type=int, nargs="+", default=[60, 61], help="one bag each")
    parser.add_argument("--other-rooms", type=int, nargs="*", default=[62, 63], help="only scored")
    parser.add_argument("--robot", type=int, default=0, help="the seed of its mounting")
    parser.add_argument("--clip", type=Path, help="in place of rooms: an index.csv with poses")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--models", type=Path, help="as for md2e render")
    parser.add_argument("--photographs", type=Path, help="as for md2e render")
    arguments, passed_on = parser.parse_known_args()
    if arguments.clip:
        recordings, others = [list(filmed(arguments.clip))], []
    else:
        library = Library(arguments.models, arguments.photographs)
        recordings, others = (
            [driven(room, arguments.robot, library) for room in rooms]
            for rooms in (arguments.rooms, arguments.other_rooms)
        )
    bags = [arguments.output / f"bag{number}" for number in range(len(recordings))]
    for path, moments in zip(bags, recordings, strict=True):
        write(path, moments)
    run = arguments.output / "run"
    passed_on += ["--model", arguments.model] * bool(arguments.model)
    if status := md2e([str(word) for word in ("finetune", *bags, "-o", run, *passed_on)]):
        raise SystemExit(status)
    parts = {
        "Held-back starts": [m for r in recordings for m in r[: math.floor(HELD_BACK * len(r))]],
        "Other rooms": [moment for moments in others for moment in moments[::4]],
    }
    rows = [
        [name, len(part), error(arguments.model, part), error(run / "model", part)]
        for name, part in parts.items()
        if part
    ]
    print(table(["True depth of", "Frames", "AbsRel before", "after"], rows))


if __name__ == "__main__":
    main()
