"""How much true depth the scene mask takes from real pictures, by source, and what it costs."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from md2e_core.data.readers import Source, list_samples
from md2e_core.evaluation.tables import table
from md2e_core.picture.resize import resize_map
from md2e_core.picture.scene import find_scene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="an index.csv or its folder")
    frames = defaultdict(list)
    for sample in list_samples(Source(path=parser.parse_args().data)):
        rgb, depth, *_ = sample.load()
        start = time.thread_time()
        scene = find_scene(rgb)
        taken, known = time.thread_time() - start, np.isfinite(depth)
        unseen = np.full(depth.shape, bool(scene.problem))
        if scene.unseen is not None:
            unseen = resize_map(scene.unseen.view(np.uint8), depth.shape, cv2.INTER_NEAREST) > 0
        for source in (sample.source, "all"):
            frames[source].append((known.sum(), (known & unseen).sum(), 1000 * taken))
    rows = []
    for source in sorted(frames, key=lambda name: (name == "all", name)):
        known, removed, taken = np.transpose(frames[source])
        shares = 100 * removed.sum() / known.sum(), 100 * (removed / known).max()
        rows.append([source, len(known), *shares, np.median(taken)])
    print(table(["Source", "Frames", "Removed, %", "In the worst frame", "Median CPU, ms"], rows))


if __name__ == "__main__":
    main()
