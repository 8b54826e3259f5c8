"""What carrying depth between inferred frames costs in accuracy, and whether it hides obstacles."""

import argparse
import copy
from pathlib import Path

import numpy as np
from clips import Clip, Remembering, read_clip

from md2e_core import DepthEstimator, DepthStream
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.evaluation.tables import table

SIDES = (16, 40, 120)  # Pixels.


def accuracy_rows(estimator: DepthEstimator, clip: Clip, name: str) -> list[list[object]]:
    streams = [DepthStream(estimator, network_rate=0), DepthStream(estimator)]
    figures = [
        [
            (
                depth_errors(f.depth, truth, "")["abs_rel"],
                f.carried,
                np.isnan(f.masked_depth()).mean(),
            )
            for f in (stream.step(rgb, stamp, camera) for stream in streams)
        ]
        for (rgb, truth, camera, _), stamp in clip
    ]
    return [
        [name, stream.settings.network_rate, *means]
        for stream, means in zip(streams, np.mean(figures, 0), strict=True)
    ]


def obstacle_row(estimator: DepthEstimator, clip: Clip, side: int) -> list[object]:
    """A square of another frame is pasted into each carried one. Carried depth there is stale."""
    stream, rng, stale = DepthStream(estimator), np.random.default_rng(side), []
    for number, ((rgb, _, camera, _), stamp) in enumerate(clip):
        twin = copy.deepcopy(stream, {id(estimator): estimator, id(stream._claim): stream._claim})
        if not stream.step(rgb, stamp, camera).carried:
            continue
        source, place = (
            tuple(slice(start, start + side) for start in corner)
            for corner in rng.integers(0, np.subtract(rgb.shape[:2], side), (2, 2))
        )
        entered = rgb.copy()
        entered[place] = clip[number - len(clip) // 2][0].rgb[source]
        frame = twin.step(entered, stamp, camera)
        stale.append(frame.carried * np.isfinite(frame.masked_depth()[place]).mean())
    return [side, len(stale), 100 * np.mean(stale), int(np.sum(np.array(stale) > 0.5))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help="folders with an index.csv and stamps")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    estimator = Remembering(arguments.model)
    clips = {path.name: read_clip(path) for path in arguments.clips}
    rows = (row for name, clip in clips.items() for row in accuracy_rows(estimator, clip, name))
    print(table(["Video", "`network_rate`", "AbsRel", "Carried", "Unknown"], rows), end="\n\n")
    first = next(iter(clips.values()))
    header = ["Obstacle's side", "Trials", "Its pixels with stale depth, %", "Mostly missed"]
    print(table(header, (obstacle_row(estimator, first, side) for side in SIDES)))


if __name__ == "__main__":
    main()
