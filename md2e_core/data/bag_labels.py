"""Depth labels for a recording that has none: a teacher's, corrected by what the robot measured."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from md2e_core.bag.camera import RecordedCamera
from md2e_core.bag.reading import IMAGE_TYPES, Bag, choose_topic, open_bag, topics_of
from md2e_core.data.labelling import Labelling
from md2e_core.data.model_labels import LONGER_SIDE, frame_labels
from md2e_core.data.sample import Truth
from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator
from md2e_core.frame import DepthFrame
from md2e_core.messages.pipeline import refusal
from md2e_core.messages.settings import Settings
from md2e_core.picture.resize import resize_image
from md2e_core.picture.upright import turned, turned_camera
from md2e_core.scale.evidence import Evidence, GainMap, Reading, Shape
from md2e_core.system.note_tally import NoteTally

LABELLED, MEASURED = "model-labelled", "measured"  # The two sources in the index.
VOUCHES_FOR = 1.0  # Seconds after a reading. Later, the scale is the teacher's own again.
MAX_DEVIATION = 0.15  # Of a reading that counts.
MIN_MOVE = 0.03  # Metres or radians from the last label. A parked robot teaches one view.
EXACT = 0.8
EARLY = 0.9  # Of the period, as times of recording are uneven.
OTHER_LENS = 0.1  # In log focal length.


def measured_depth(frame: DepthFrame, evidence: Sequence[Evidence]) -> np.ndarray:
    """Float32 metres at the prediction's size: the floor, ranges and triangulated corners alone."""
    depth = np.full(frame.prediction.depth.shape, np.nan, np.float32)
    gains = {each.name: each.log_gain for each in evidence if isinstance(each, Reading)}
    for each in evidence:
        if isinstance(each, GainMap) and frame.mount is not None:
            depth = np.where(each.exact > EXACT, frame.mounted().to_floor, depth)
        elif isinstance(each, Shape):
            cells = tuple((each.places[:, :2] * depth.shape).astype(int).T)
            depth[cells] = np.exp(each.places[:, 2] + each.offsets + gains[each.name])
    return depth


def _as_trained(truth: Truth, rotation: int) -> Truth:
    """Upright, and no larger than training needs."""
    rgb, depth, camera, ground = truth
    assert camera is not None
    step = math.ceil(max(depth.shape) / LONGER_SIDE)
    thinned = (slice(step // 2, None, step),) * 2
    shrink = min(1, LONGER_SIDE / max(camera.shape))
    camera = camera.resized(round(camera.width * shrink), round(camera.height * shrink))
    return Truth(
        turned(resize_image(rgb, camera.shape), rotation),
        turned(depth[thinned], rotation),
        turned_camera(camera, rotation),
        None if ground is None else turned(ground[thinned], rotation),
    )


def _frames(
    bag: Bag, teacher: DepthEstimator, how: Labelling, notes: NoteTally
) -> Iterator[tuple[float, DepthFrame, Sequence[Evidence]]]:
    """Each picture's time of recording, its frame, and the evidence that was believed."""
    images = choose_topic(bag, how.image_topic, IMAGE_TYPES, "--image-topic", depth=False)
    scans = topics_of(bag, ["sensor_msgs/msg/LaserScan"])
    anchors = how.anchors or [topic for topic in scans if not bag.is_from_md2e(topic)]
    camera = RecordedCamera(bag, teacher, images, how.camera_info, anchors)
    settings, due = Settings(how.camera, how.lens, how.stream), -math.inf
    progress = tqdm(bag.messages(), f"labelling {bag.path.name}", bag.message_count, disable=None)
    for connection, time, data in progress:
        try:
            if connection.topic in camera.topics:
                camera.hear(connection.topic, bag.deserialize(data, connection.msgtype))
            elif connection.topic == images and time / 1e9 >= due:
                due = time / 1e9 + EARLY / how.label_rate
                result = camera.pipeline(bag.deserialize(data, connection.msgtype), settings)
                notes.add(result.outputs.frame.notes)
                yield time / 1e9, result.outputs.frame, camera.pipeline.stream.evidence
        except InputError as error:
            notes.add([refusal(connection.topic, error)])


def _stands(pose: np.ndarray | None, last: np.ndarray | None) -> bool:
    return pose is not None and last is not None and bool(abs(pose - last).max() < MIN_MOVE)


def _labels(path: Path, teacher: DepthEstimator, how: Labelling) -> Iterator[tuple[Truth, str]]:
    notes, read_at, last_pose, count = NoteTally(), -math.inf, None, 0
    with open_bag(path) as bag:
        for time, frame, evidence in _frames(bag, teacher, how, notes):
            if any(isinstance(e, Reading) and e.deviation < MAX_DEVIATION for e in evidence):
                read_at = time
            usable = time - read_at <= VOUCHES_FOR and not frame.carried
            if not usable or _stands(frame.pose, last_pose) or not (labels := frame_labels(frame)):
                continue
            last_pose, count = frame.pose, count + 1
            yield _as_trained(labels, frame.rotation), LABELLED
            if np.isfinite(measured := measured_depth(frame, evidence)).any():
                yield (
                    _as_trained(Truth(frame.rgb, measured, frame.camera), frame.rotation),
                    MEASURED,
                )
    notes.say(f"{path}: ")
    if not count:
        raise InputError(
            f"nothing in {path} measures scale: it needs depth, or TF from the camera to "
            f"{how.camera.ground_frame!r} with the floor in view, or to {how.camera.odom_frame!r} "
            "while it drives, or a scan"
        )
    logging.getLogger("md2e").info("labelled %d pictures of %s", count, path)


def bag_labels(how: Labelling) -> Iterator[tuple[Truth, dict[str, object]]]:
    """Frames for `write_index`. What was measured in a picture follows that picture's labels."""
    teacher, lenses = DepthEstimator(how.teacher), list[float]()
    for number, path in enumerate(how.bags):
        focals = []
        for truth, source in _labels(path, teacher, how):
            focals.append(truth.camera.fx / truth.camera.width if truth.camera else math.nan)
            yield truth, {"source": source, "scene": number}
        lenses.append(math.log(np.median(focals)))
        if abs(lenses[-1] - lenses[0]) > OTHER_LENS:
            raise InputError(
                f"{path} has another field of view than {how.bags[0]}: give one camera's bags, "
                "with its CameraInfo or --horizontal-fov"
            )
