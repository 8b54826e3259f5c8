"""Our whole call and our stream against the peers' bare networks, timed in turns.

The first run needs `pip install transformers ultralytics nncf`, and caches the peers' graphs.
Peers get random weights. On the CPU they run on OpenVINO in each precision that it offers here.
"""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from clips import read_clip

from md2e_core import DepthEstimator, DepthStream
from md2e_core.backends import cpu
from md2e_core.backends.choice import obstacle
from md2e_core.evaluation.tables import table
from md2e_core.picture.resize import resize_image
from md2e_core.system.files import atomic, cache_folder
from md2e_core.system.hardware import description, has_bf16

DEPTH_ANYTHING, YOLO = "Depth Anything V2 Small", "YOLO26n-depth"
PEERS = [(DEPTH_ANYTHING, 238, 322), (YOLO, 256, 320), (DEPTH_ANYTHING, 518, 686), (YOLO, 576, 768)]
SECONDS_A_TURN = 0.3
Frames = list[tuple[np.ndarray, float]]  # With stamps in seconds.


class Entrant(NamedTuple):
    name: str
    precision: str
    run: Callable[[], object]
    frames: int = 1  # In each run.


def _network(name: str) -> Any:
    if name == DEPTH_ANYTHING:
        from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

        return DepthAnythingForDepthEstimation(DepthAnythingConfig())  # Its defaults are Small.
    os.environ["YOLO_OFFLINE"] = "true"  # No usage reports.
    from ultralytics import YOLO as Yolo

    network: Any = Yolo("yolo26n-depth.yaml").model
    network = network.eval().fuse()
    network.model[-1].export = True
    return network


def _exported(name: str, image: np.ndarray) -> Path:
    """A folder with the network as `float.onnx` and, quantised by NNCF, as `int8.xml`."""
    folder = cache_folder() / f"peer-{name}-{image.shape[2]}x{image.shape[3]}"
    if not folder.exists():
        os.environ["NNCF_CI"] = "1"  # No usage reports.
        import nncf
        import torch

        torch.manual_seed(0)
        with atomic(folder) as staged:
            staged.mkdir()
            network, graph = _network(name).eval(), staged / "float.onnx"
            torch.onnx.export(
                network, (torch.from_numpy(image),), graph, external_data=False, verbose=False
            )
            quantised = nncf.quantize(
                cpu.core().read_model(graph),
                nncf.Dataset([image]),
                subset_size=1,
                model_type=nncf.ModelType.TRANSFORMER if name == DEPTH_ANYTHING else None,
            )
            cpu.library().save_model(quantised, staged / "int8.xml", compress_to_fp16=False)
    return folder


def _on_cpu(name: str, height: int, width: int, threads: int) -> list[Entrant]:
    image = np.random.default_rng(0).random((1, 3, height, width), np.float32)
    folder, entrants = _exported(name, image), []
    for precision, file, floats in (
        ("fp32", "float.onnx", "f32"),
        ("bf16", "float.onnx", "bf16"),
        ("int8", "int8.xml", "f32"),
        ("int8", "int8.xml", "bf16"),
    ):
        if floats == "f32" or has_bf16():
            request = cpu.compiled(folder / file, threads, floats).create_infer_request()
            run = partial(request.infer, image, share_inputs=True, share_outputs=True)
            entrants.append(Entrant(f"{name}, {height}x{width}", precision, run))
    return entrants


def _on_gpu(name: str, height: int, width: int) -> list[Entrant]:
    """One CUDA graph in FP16. Unlike ours, it neither uploads nor downloads."""
    import torch

    network = _network(name).eval().requires_grad_(False).cuda().half()
    image = torch.rand(1, 3, height, width).cuda().half()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        network(image)
    with torch.cuda.graph(graph, stream=stream):
        network(image)

    def run(*_read_by_the_graph: object) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return [Entrant(f"{name}, {height}x{width}", "fp16", partial(run, network, image))]


def _single(estimator: DepthEstimator, rgb: np.ndarray) -> None:
    _ = estimator(rgb).depth


def _stream(estimator: DepthEstimator, frames: Frames) -> int:
    """How many of the frames were carried."""
    stream, carried = DepthStream(estimator), 0
    for rgb, stamp in frames:
        frame = stream.step(rgb, stamp)
        _, carried = frame.depth, carried + frame.carried
    return carried


def _ours(frames: Frames, backend: str, threads: int) -> list[Entrant]:
    entrants = []
    for setting in ("default", "fast"):
        estimator = DepthEstimator(backend=backend, threads=threads, setting=setting)
        inferred = len(frames) - _stream(estimator, frames)
        print(f"With {setting}, the network runs on {inferred} of {len(frames)} frames.")
        single, stream = (
            partial(_single, estimator, frames[0][0]),
            partial(_stream, estimator, frames),
        )
        entrants += [
            Entrant(f"md2e {setting}, one picture", estimator.precision, single),
            Entrant(f"md2e {setting}, stream", estimator.precision, stream, len(frames)),
        ]
    return entrants


def _race(entrants: list[Entrant], turns: int, clock: Callable[[], float]) -> list[float]:
    """For each, the median over the turns of its mean time a frame, in ms."""
    times = np.empty((turns, len(entrants)))
    for turn, number in np.ndindex(times.shape):
        _, _, run, frames = entrants[number]
        if frames == 1:
            run()  # Into the caches, as a stream's first frame does for its others.
        start, runs = clock(), 0
        while (elapsed := clock() - start) < SECONDS_A_TURN:
            run()
            runs += 1
        times[turn, number] = 1000 * elapsed / (runs * frames)
    return list(np.median(times, axis=0))


def _report(entrants: list[Entrant], times: list[float], ours: int) -> str:
    """The first so many entrants are `ours`."""
    best = defaultdict[str, dict[str, float]](dict)
    for (name, precision, _, _), ms in zip(entrants, times, strict=True):
        best[name][precision] = min(ms, best[name].get(precision, ms))
    precisions = sorted({each.precision for each in entrants})
    columns = [f"{each}, ms" for each in precisions] + [f"÷ {e.name}" for e in entrants[:ours]]
    rows = (
        [
            name,
            *(f"{own[each]:.1f}" if each in own else "" for each in precisions),
            *(f"{min(own.values()) / ms:.2f}" for ms in times[:ours]),
        ]
        for name, own in best.items()
    )
    return table(["Network", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a 30 Hz video, as an index.csv with timestamps")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--threads", type=int, default=0, help="of each side; 0 for one a core")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not quiet")
    parser.add_argument("--gpu", action="store_true", help="both sides in torch, on CUDA graphs")
    arguments = parser.parse_args()
    if arguments.gpu and (fault := obstacle("torch", on_gpu=True)):
        parser.error(fault)
    frames = [(resize_image(truth.rgb, (480, 640)), at) for truth, at in read_clip(arguments.clip)]
    ours = _ours(frames, "torch" if arguments.gpu else "cpu", arguments.threads)
    peer = _on_gpu if arguments.gpu else partial(_on_cpu, threads=arguments.threads)
    entrants = [*ours, *(entrant for each in PEERS for entrant in peer(*each))]
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print(description())
    print(_report(entrants, _race(entrants, arguments.turns, clock), len(ours)))
    print("Each ratio takes the row's fastest precision. Peers have random weights.")


if __name__ == "__main__":
    main()
