"""Our whole call against the peers' bare networks, timed in turns on this machine.

Needs `pip install transformers ultralytics onnxruntime`. Peers get random weights, which time the
same. On the CPU they run in FP32 on OpenVINO and on ONNX Runtime, and the faster is reported.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from md2e_core import DepthEstimator
from md2e_core.backends import cpu
from md2e_core.backends.choice import obstacle
from md2e_core.backends.self_check import check_picture
from md2e_core.evaluation.tables import table
from md2e_core.system.files import cache_folder
from md2e_core.system.hardware import description

DEPTH_ANYTHING, YOLO = "Depth Anything V2 Small", "YOLO26n-depth"
PEERS = [(DEPTH_ANYTHING, 518, 686), (DEPTH_ANYTHING, 238, 322), (YOLO, 576, 768), (YOLO, 256, 320)]
SECONDS_A_TURN = 0.4
Run = Callable[[], object]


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


def _exported(name: str, height: int, width: int) -> Path:
    path = cache_folder() / f"peer-{name}-{height}x{width}.onnx"
    if not path.exists():
        import torch

        torch.onnx.export(
            _network(name).eval(),
            (torch.rand(1, 3, height, width),),
            path,
            external_data=False,
            verbose=False,
        )
    return path


def _cpu_runs(name: str, height: int, width: int) -> dict[str, Run]:
    import onnxruntime

    path, image = (
        _exported(name, height, width),
        np.random.default_rng(0).random((1, 3, height, width), np.float32),
    )
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return {
        "OpenVINO": partial(
            cpu.compiled(path.read_bytes()).create_infer_request().infer,
            image,
            share_inputs=True,
            share_outputs=True,
        ),
        "ONNX Runtime": partial(session.run, None, {session.get_inputs()[0].name: image}),
    }


def _gpu_runs(name: str, height: int, width: int) -> dict[str, Run]:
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

    return {"torch fp16": partial(run, network, image)}


def _our_runs(backend: str, precision: str) -> dict[tuple[str, str], Run]:
    rgb, runs = check_picture((480, 640)), {}
    for label, setting, chosen in (
        ("default", "default", precision),
        ("fast", "fast", precision),
        ("default in FP32", "default", "fp32"),
    ):
        estimator = DepthEstimator(backend=backend, precision=chosen, setting=setting)
        estimator(rgb)
        key = f"md2e {label}, whole call at 480x640", f"{backend} {estimator.precision}"
        runs[key] = partial(lambda own: own(rgb).depth, estimator)
    return dict(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--gpu", action="store_true", help="both sides in torch, on CUDA graphs")
    arguments = parser.parse_args()
    if arguments.gpu and (fault := obstacle("torch", on_gpu=True)):
        parser.error(fault)
    runs = _our_runs("torch", "fp16") if arguments.gpu else _our_runs("cpu", "auto")
    peer_runs = _gpu_runs if arguments.gpu else _cpu_runs
    for name, height, width in PEERS:
        for runtime, run in peer_runs(name, height, width).items():
            runs[f"{name}, {height}x{width}", runtime] = run

    times: dict[tuple[str, str], list[float]] = {key: [] for key in runs}
    for _ in range(arguments.turns):
        for key, run in runs.items():
            time.sleep(0.1)  # Until the last runtime's threads stop spinning.
            run()
            end = time.perf_counter() + SECONDS_A_TURN
            while (start := time.perf_counter()) < end:
                run()
                times[key].append(1000 * (time.perf_counter() - start))
    medians = {key: float(np.median(values)) for key, values in times.items()}
    default, fast = list(medians.values())[:2]
    rows = []
    for name in dict.fromkeys(name for name, _ in medians):
        median, runtime = min(
            (ms, runtime) for (other, runtime), ms in medians.items() if other == name
        )
        rows.append([name, runtime, median, f"{median / default:.2f}", f"{median / fast:.2f}"])
    print(description())
    print(table(["Network", "Runtime", "Median, ms", "÷ default", "÷ fast"], rows))


if __name__ == "__main__":
    main()
