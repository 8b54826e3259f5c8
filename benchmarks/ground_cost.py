"""The time that the floor, odometry and the scan add to a VGA frame, on a rendered drive."""

import argparse
import time

import numpy as np
from clips import Remembering
from course import Course, mount_at

from md2e_core import Camera, DepthStream, Scanner
from md2e_core.data.render.library import Library
from md2e_core.evaluation.tables import table
from md2e_core.system.memory import reuse_large_buffers

CAMERA, MOUNT = Camera.from_fov(640, 480, 80), mount_at(0.3, 0.17)
FRAMES, RATE, SPEED = 60, 30, 0.4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    estimator, course = Remembering(parser.parse_args().model), Course(0, Library())
    reuse_large_buffers()
    plain, grounded, scanner = DepthStream(estimator), DepthStream(estimator), Scanner()
    poses = [course.start.after(n * SPEED / RATE, 0).matrix @ MOUNT for n in range(FRAMES)]
    pictures, times = [course.picture(CAMERA, pose) for pose in poses], []
    for number, (rgb, pose) in enumerate(zip(pictures, poses, strict=True)):
        estimator(rgb)  # So that neither stream pays for the network.
        start = time.perf_counter()
        plain.step(rgb, number / RATE, CAMERA)
        middle = time.perf_counter()
        scanner(grounded.step(rgb, number / RATE, CAMERA, mount=MOUNT, pose=pose))
        times.append(1000 * (time.perf_counter() - middle - (middle - start)))
    print(table(["Added, mean ms", "Worst"], [[np.mean(times[1:]), np.max(times[1:])]]))


if __name__ == "__main__":
    main()
