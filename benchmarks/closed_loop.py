"""A simulated robot drives by our scan alone, beside the same robot with true depth."""

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from course import CROSSING, HEIGHT, Course, Place, mount_at
from navigator import Navigator, cell_of, points_of

from md2e_core import Camera, DepthEstimator, DepthFrame, DepthStream, Scanner, ScanSettings
from md2e_core.backends.protocol import Prediction
from md2e_core.data.render.library import Library
from md2e_core.evaluation.tables import table

CAMERA = Camera.from_fov(322, 238, 80)
PERIOD, PATIENCE, ARRIVED = 0.2, 40.0, 0.25  # Seconds, seconds and metres.
WHEEL_ERROR, SLIP = 0.03, 0.05  # Of each run, and of each step.
PASSED = 0.6  # Metres from a person's mark.
# The picture's true pose, its stamp, and the mount and pose that the robot believes.
Sensor = Callable[[Course, np.ndarray, float, np.ndarray, np.ndarray], DepthFrame]


class Run(NamedTuple):
    outcome: str
    seconds: float
    lingered: float  # The longest that a passer-by's mark stayed while in view, in seconds.
    picture: np.ndarray  # From above.


def true_depth(
    course: Course, true: np.ndarray, _: float, mount: np.ndarray, pose: np.ndarray
) -> DepthFrame:
    camera = CAMERA.resized(CAMERA.width // 2, CAMERA.height // 2)
    depth = np.minimum(course.depth(camera, true), np.float32(100))
    floor = true[2, 3] + depth * (camera.rays() @ true[2, :3]) < 0.01
    zero = np.zeros_like(depth)
    prediction = Prediction(depth, zero, zero, zero + 0.01, floor.astype(np.float32), 0, 1, 0, 0)
    frame = DepthFrame(np.zeros((*camera.shape, 3), np.uint8), camera, prediction)
    return replace(frame, mount=mount, pose=pose)


def ours(estimator: DepthEstimator) -> Sensor:
    stream = DepthStream(estimator)
    return lambda course, true, stamp, mount, pose: stream.step(
        course.picture(CAMERA, true), stamp, CAMERA, mount=mount, pose=pose
    )


def _left_behind(course: Course, navigator: Navigator, robot: Place, odometry: Place) -> np.ndarray:
    """Boolean: marks in view on the way that the person has walked, with nothing near them."""
    cells = np.argwhere(navigator.marked)
    ahead, aside = (
        np.linalg.inv(odometry.matrix)[:2]
        @ np.pad(points_of(cells), ((0, 0), (0, 2)), constant_values=(0, 1)).T
    )
    x, y = robot.matrix[:2, :2] @ (ahead, aside) + np.array(robot[:2])[:, None]
    walked = (abs(y - CROSSING) < 0.3) & (x > -1.3) & (x < course.person[0] - PASSED)
    in_view = abs(np.degrees(np.arctan2(aside, ahead))) < CAMERA.horizontal_fov / 2 - 3
    left = np.zeros(navigator.marked.shape, bool)
    for cell, *place in zip(*(part[walked & in_view] for part in (cells, x, y)), strict=True):
        left[tuple(cell)] = course.clearance(*place) > PASSED
    return left


def drive(course: Course, sensor: Sensor) -> Run:
    rng = np.random.default_rng(course.rng.integers(2**32))
    height, pitch = rng.uniform(0.15, 0.5), math.radians(rng.uniform(5, 15))
    mount = mount_at(height, pitch)
    real = mount_at(
        height + rng.uniform(-0.005, 0.005), pitch + math.radians(rng.uniform(-0.5, 0.5))
    )
    robot = odometry = course.start
    wheels, navigator, scanner = rng.normal(1, WHEEL_ERROR, 2), Navigator(course.goal), Scanner()
    outcome, ages, lingered, way = "stuck", np.zeros(navigator.marked.shape), 0.0, []
    for stamp in np.arange(0, PATIENCE, PERIOD):
        frame = sensor(course, robot.matrix @ real, stamp, mount, odometry.matrix @ mount)
        scan = scanner(frame, settings=ScanSettings(robot_height=HEIGHT))
        navigator.see(scan, odometry)
        ages = (ages + PERIOD) * _left_behind(course, navigator, robot, odometry)
        lingered = max(lingered, ages.max())
        step = np.multiply(navigator.command(scan, odometry), PERIOD)
        robot, odometry = robot.after(*step), odometry.after(*step * rng.normal(wheels, SLIP))
        course.walk(robot, PERIOD)
        way.append(odometry[:2])
        if (hit := course.touches(robot)) or math.dist(odometry[:2], course.goal) < ARRIVED:
            outcome = "collided" if hit else "arrived"
            break
    picture = cv2.cvtColor(255 - 255 * navigator.marked, cv2.COLOR_GRAY2BGR)
    picture[tuple(cell_of(np.array(way)).T)] = (0, 160, 0) if outcome == "arrived" else (0, 0, 255)
    return Run(outcome, float(stamp), lingered, picture[::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the number of the first room")
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--models", type=Path, help="as for md2e render")
    parser.add_argument("--photographs", type=Path, help="as for md2e render")
    parser.add_argument("--picture", type=Path, help="where to draw each run's map and way")
    arguments = parser.parse_args()
    estimator = DepthEstimator(arguments.model, threads=arguments.threads)
    library = Library(arguments.models, arguments.photographs)
    runs: dict[str, list[Run]] = {"true": [], "ours": []}
    for number in range(arguments.first, arguments.first + arguments.runs):
        for name, sensor in (("true", true_depth), ("ours", ours(estimator))):
            runs[name].append(drive(Course(number, library), sensor))
        print(number, *(f"{name}: {each[-1][:3]}" for name, each in runs.items()), flush=True)
    rows = [
        [
            name,
            *(
                sum(run.outcome == kind for run in each)
                for kind in ("arrived", "collided", "stuck")
            ),
            *np.quantile([run.lingered for run in each], (0.5, 0.9, 1)),
        ]
        for name, each in runs.items()
    ]
    print(
        table(
            ["Depth", "Arrived", "Collided", "Stuck", "Marks left, median s", "90%", "worst"], rows
        )
    )
    if arguments.picture:
        maps = np.vstack([np.hstack([run.picture for run in each]) for each in runs.values()])
        cv2.imwrite(str(arguments.picture), maps)


if __name__ == "__main__":
    main()
