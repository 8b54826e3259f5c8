"""The error of the estimated field of view, on pictures and their centre crops at one size."""

import argparse
from pathlib import Path

import numpy as np

from md2e_core import DepthEstimator
from md2e_core.data.readers import Source, list_samples
from md2e_core.picture.resize import resize_image

ZOOMS = (1.0, 1.25, 1.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with an index.csv")
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    estimator, pairs = DepthEstimator(arguments.model), []
    for sample in list_samples(Source(path=arguments.data, only=arguments.sources)):
        rgb, _, camera, _ = sample.load()
        for zoom in ZOOMS if camera else ():
            assert camera is not None
            height = int(min(camera.height, camera.width * 3 / 4) / zoom)
            width = height * 4 // 3
            top, left = (camera.height - height) // 2, (camera.width - width) // 2
            estimate = estimator(
                resize_image(rgb[top : top + height, left : left + width], (480, 640))
            ).camera
            pairs.append(
                (estimate.horizontal_fov, camera.cropped(left, top, width, height).horizontal_fov)
            )
    estimated, true = np.transpose(pairs)
    print(f"mean error {np.abs(estimated - true).mean():.1f} degrees, over {len(true)} pictures")
    print(f"the best constant's {np.abs(np.median(true) - true).mean():.1f}")


if __name__ == "__main__":
    main()
