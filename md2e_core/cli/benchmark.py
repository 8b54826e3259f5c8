"""Time each stage on this machine, with start-up time and memory."""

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
from md2e_core.outputs.clouds import CloudSettings, coloured_cloud
from md2e_core.system.hardware import description
from md2e_core.system.results import Results

SIZES = [(320, 240), (640, 480), (1920, 1080), (3840, 2160)]
WARM_UP = 5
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


def _stages(stream: DepthStream, rgb: np.ndarray, stamp: float) -> Iterator[str]:
    """Does one frame's work, alone and then in a stream, naming each stage as it ends."""
    frame = stream.estimator(rgb)
    yield "resize and network"
    _ = frame.depth
    yield "enlarge"
    frame = stream.step(rgb, stamp)
    _ = frame.depth
    yield "depth, in a stream"
    masked = frame.masked_depth()
    yield "mask"
    coloured_cloud(masked, rgb, frame.camera, CloudSettings())
    yield "cloud"


def _time_stages(
    estimator: DepthEstimator, rgb: np.ndarray, frames: int
) -> dict[str, dict[str, float]]:
    times, stream = defaultdict(list), DepthStream(estimator)
    for number in range(WARM_UP + frames):
        start = last = time.perf_counter()
        for stage in _stages(stream, rgb, number / 30):
            now = time.perf_counter()
            times[stage].append(now - last)
            if stage == "enlarge":
                times["depth, in all"].append(now - start)
            last = now
    return {
        stage: {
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
        f"{w}x{h}": _time_stages(estimator, check_picture((h, w)), arguments.frames)
        for w, h in arguments.size
    }
    print(
        f"{description()}; {estimator.backend} {estimator.precision}, setting {arguments.setting}"
    )
    print(
        f"A warm start gives its first depth in {start['first_depth_s']:.2f} s and "
        f"{start['peak_memory_mb']:.0f} MB.\n"
    )
    stages = next(iter(sizes.values()))
    rows = (
        [
            stage,
            *("{median_ms:.1f} / {p95_ms:.1f}".format(**times[stage]) for times in sizes.values()),
        ]
        for stage in stages
    )
    print(table(["Median / 95th percentile, ms", *sizes], rows))
    if arguments.json:
        what = {
            "hardware": description(),
            "backend": estimator.backend,
            "precision": estimator.precision,
            "setting": arguments.setting,
        }
        with Results(arguments.json.parent).replacing([arguments.json.name]) as new:
            figures = json.dumps(what | start | {"sizes": sizes}, indent=2)
            (new / arguments.json.name).write_text(figures)
