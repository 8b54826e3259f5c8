"""Time each stage on this machine, with start-up time and memory."""

import itertools
import json
import re
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from md2e_core import DepthEstimator, DepthStream
from md2e_core.backends.self_check import check_picture
from md2e_core.cli import options
from md2e_core.evaluation.tables import table
from md2e_core.outputs.clouds import CloudSettings, coloured_cloud, without_floor
from md2e_core.outputs.scan import Scanner
from md2e_core.picture.resize import Shape
from md2e_core.system.hardware import description
from md2e_core.system.results import Results

SIZES = [(320, 240), (640, 480), (1920, 1080), (3840, 2160)]
WARM_UP = 5
PAN_FRAMES, PAN_STEP = 15, 1 / 160  # Each way, and in widths a frame: about 11 degrees a second.
MOUNT = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1.2], [0, 0, 0, 1]])  # Level, 1.2 m up.
# Its own peak is read by the child: getrusage would report the parent's, inherited at the fork.
FIRST_DEPTH = """
import json, sys, numpy, md2e_core
md2e_core.DepthEstimator(*json.loads(sys.argv[1]))(numpy.zeros((480, 640, 3), numpy.uint8)).depth
print(open("/proc/self/status").read())
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--size", nargs="+", type=options.size, default=SIZES, metavar="WxH")
    parser.add_argument(
        "--frames", type=options.positive, default=100, help="timed frames a size (default: 100)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options.add_estimator(parser)


def panning(shape: Shape) -> list[np.ndarray]:
    """A 30 Hz video that can be looped. A still picture would flatter a stream."""
    height, width = shape
    step = max(1, round(PAN_STEP * width))
    wide = check_picture((height, width + PAN_FRAMES * step))
    places = [*range(PAN_FRAMES), *range(PAN_FRAMES, 0, -1)]
    return [wide[:, place * step : place * step + width] for place in places]


def _stages(stream: DepthStream, scanner: Scanner, rgb: np.ndarray, stamp: float) -> Iterator[str]:
    """Does one frame's work, alone and then in a stream, naming each stage as it ends."""
    frame = stream.estimator(rgb)
    yield "resize and network"
    _ = frame.depth
    yield "enlarge"
    frame = stream.step(rgb, stamp, mount=MOUNT)
    _ = frame.depth
    yield "depth, in a stream"
    masked = frame.masked_depth()
    yield "mask"
    coloured_cloud(masked, rgb, frame.camera, CloudSettings())
    yield "cloud"
    coloured_cloud(without_floor(frame, masked), rgb, frame.camera, CloudSettings())
    yield "obstacles"
    scanner(frame)
    yield "scan"


def _time_stages(
    estimator: DepthEstimator, shape: Shape, frames: int
) -> dict[str, dict[str, float]]:
    times, stream, scanner = defaultdict(list), DepthStream(estimator), Scanner()
    video = itertools.islice(itertools.cycle(panning(shape)), WARM_UP + frames)
    for number, rgb in enumerate(map(np.ascontiguousarray, video)):
        start = last = time.perf_counter()
        for stage in _stages(stream, scanner, rgb, number / 30):
            now = time.perf_counter()
            times[stage].append(now - last)
            if stage == "enlarge":
                times["depth, in all"].append(now - start)
            last = now
    return {
        stage: {
            "mean_ms": 1000 * float(np.mean(seconds[WARM_UP:])),
            "median_ms": 1000 * float(np.median(seconds[WARM_UP:])),
            "p95_ms": 1000 * float(np.percentile(seconds[WARM_UP:], 95)),
        }
        for stage, seconds in times.items()
    }


def _warm_start(arguments: Namespace) -> dict[str, float]:
    settings = [
        arguments.model,
        arguments.backend,
        arguments.precision,
        arguments.threads,
        arguments.setting,
    ]
    start = time.perf_counter()
    status = subprocess.check_output(
        [sys.executable, "-c", FIRST_DEPTH, json.dumps(settings)], text=True
    )
    return {
        "first_depth_s": time.perf_counter() - start,
        "peak_memory_mb": int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024,
    }


def run(arguments: Namespace) -> None:
    if arguments.json:
        Results(arguments.json.parent).check([arguments.json.name])
    estimator = options.estimator(arguments)
    estimator(check_picture((480, 640)))
    start = _warm_start(arguments)
    sizes = {
        f"{w}x{h}": _time_stages(estimator, (h, w), arguments.frames) for w, h in arguments.size
    }
    print(
        f"{description()}; {estimator.model.path.name} on {estimator.backend} "
        f"{estimator.precision}, setting {arguments.setting}"
    )
    print(
        f"A warm start gives its first depth in {start['first_depth_s']:.2f} s and "
        f"{start['peak_memory_mb']:.0f} MB.\n"
    )
    stages = next(iter(sizes.values()))
    rows = (
        [
            stage,
            *("{mean_ms:.1f} / {p95_ms:.1f}".format(**times[stage]) for times in sizes.values()),
        ]
        for stage in stages
    )
    print(table(["Mean / 95th percentile, ms", *sizes], rows))
    if arguments.json:
        what = {
            "hardware": description(),
            "model": estimator.model.path.name,
            "backend": estimator.backend,
            "precision": estimator.precision,
            "setting": arguments.setting,
        }
        with Results(arguments.json.parent).replacing([arguments.json.name]) as new:
            figures = json.dumps(what | start | {"sizes": sizes}, indent=2)
            (new / arguments.json.name).write_text(figures)
