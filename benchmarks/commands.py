"""Milliseconds a frame through each command, at several sizes, with start-up left out."""

import contextlib
import io
import logging
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore

from md2e_core.backends.self_check import check_picture
from md2e_core.bag.writing import BagWriter
from md2e_core.cli import main as md2e
from md2e_core.cli.benchmark import SIZES
from md2e_core.evaluation.tables import table
from md2e_core.messages.outputs import image_fields
from md2e_core.picture.files import write_picture

FEW, MANY = 2, 22
COMMANDS = {
    "infer, folder": "infer {0}/pictures -o {0}/out1",
    "infer, video": "infer {0}/video.mp4 -o {0}/out2",
    "bag": "bag {0}/bag -o {0}/out3",
    "evaluate": "evaluate {0}",
}


def write_inputs(folder: Path, width: int, height: int, count: int) -> None:
    (folder / "pictures").mkdir()
    rgb, types = check_picture((height, width)), get_typestore(Stores.ROS2_HUMBLE).types
    write_picture(folder / "depth.png", np.full((height, width), 2000, np.uint16))
    video = cv2.VideoWriter(
        str(folder / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (width, height)
    )
    with BagWriter(folder / "bag", "mcap") as bag:
        for number in range(count):
            rgb = np.roll(rgb, 2, 1)
            write_picture(folder / f"pictures/{number}.jpg", rgb)
            video.write(rgb[..., ::-1])
            stamp = types["builtin_interfaces/msg/Time"](1, number * 33_000_000)
            bag.add(
                "/image",
                "Image",
                number,
                types["std_msgs/msg/Header"](stamp, "optical"),
                image_fields(rgb, "rgb8"),
            )
    video.release()
    rows = (f"pictures/{number}.jpg,depth.png,1000" for number in range(count))
    (folder / "index.csv").write_text("\n".join(["image,depth,depth_scale", *rows]))


def seconds(width: int, height: int, count: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        write_inputs(Path(scratch), width, height, count)
        ends = [time.perf_counter()]
        for command in COMMANDS.values():
            if md2e([word.format(scratch) for word in command.split()]):
                raise RuntimeError(f"md2e {command} failed")
            ends.append(time.perf_counter())
    return np.diff(ends)


def main() -> None:
    logging.disable(logging.INFO)
    columns = []
    for size in SIZES:
        seconds(*size, FEW)  # Builds the engine.
        columns.append(1000 * (seconds(*size, MANY) - seconds(*size, FEW)) / (MANY - FEW))
    print(
        table(["ms a frame", *(f"{w}x{h}" for w, h in SIZES)], zip(COMMANDS, *columns, strict=True))
    )


if __name__ == "__main__":
    main()
