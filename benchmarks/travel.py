"""What the robot's odometry does for depth, also where the network's scale is far off."""

import argparse
from pathlib import Path

import numpy as np
from clips import Remembering, read_clip, read_poses

from md2e_core import DepthStream
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.evaluation.tables import table

SCALES = (1, 1.4, 1 / 1.4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help="folders whose index.csv has poses")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    estimator, rows = Remembering(arguments.model), []
    for path in arguments.clips:
        cases = [(DepthStream(estimator, depth_scale=s), used) for s in SCALES for used in (0, 1)]
        errors = [
            [
                depth_errors(
                    stream.step(rgb, stamp, camera, pose=pose if used else None).depth, truth, ""
                )["abs_rel"]
                for stream, used in cases
            ]
            for ((rgb, truth, camera, _), stamp), pose in zip(
                read_clip(path), read_poses(path), strict=True
            )
        ]
        means = np.mean(errors, 0).reshape(-1, 2)
        rows += [
            [path.name, float(scale), *pair] for scale, pair in zip(SCALES, means, strict=True)
        ]
    print(table(["Video", "Scale", "AbsRel without odometry", "with"], rows))


if __name__ == "__main__":
    main()
