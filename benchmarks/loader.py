"""Augmented VGA samples a second on one core, and start-up against the size of the index."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import cv2
import torch

from md2e_core.data.readers import Source, list_samples
from md2e_core.data.render.frames import write_frames
from md2e_core.evaluation.tables import table
from md2e_core.train.batches import Batches
from md2e_core.train.recipe import Recipe

BATCHES = 200


def start_up(folder: Path, rows: int) -> list[object]:
    header, first = (folder / "index.csv").read_text().splitlines()[:2]
    (index := folder / f"{rows}.csv").write_text(
        "\n".join([header, *(f"{n}{first}" for n in range(rows))])
    )
    start = time.perf_counter()
    list_samples(Source(path=index))
    seconds = time.perf_counter() - start
    tracemalloc.start()
    list_samples(Source(path=index))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [rows, seconds, peak / 1e6]


def main() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        write_frames(folder := Path(scratch) / "frames", 0, 18, 640, 480)
        recipe = Recipe(data=(Source(path=folder),), steps=1, train_tokens=(391,))
        batches, start = Batches(recipe, Path(), 2), time.perf_counter()
        count = sum(len(batches[number][0].rgb) for number in range(BATCHES))
        print(f"{count / (time.perf_counter() - start):.0f} samples a second")
        print(
            table(
                ["Rows", "Start-up, s", "Peak memory, MB"],
                [start_up(folder, rows) for rows in (10_000, 100_000)],
            )
        )


if __name__ == "__main__":
    main()
