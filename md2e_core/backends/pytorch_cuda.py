"""The torch backend on a GPU: upload, shrink, infer and download in one CUDA graph."""

import logging
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from md2e_core.backends.protocol import Prediction
from md2e_core.model.network import Network
from md2e_core.model.spec import OUTPUTS
from md2e_core.picture.resize import Shape, resize_matrices

log = logging.getLogger("md2e")


class Pipeline(nn.Module):
    """From a picture's bytes to the network's outputs, with no work on the host."""

    def __init__(self, network: Network, picture: Shape, shape: Shape, half: bool) -> None:
        super().__init__()
        self.network, self.picture, self.use_half = network, picture, half
        rows, columns = map(torch.from_numpy, resize_matrices(picture, shape))
        self.rows, self.columns = nn.Buffer(rows), nn.Buffer(columns)

    @torch.no_grad()
    def forward(self, rgb: Tensor) -> dict[str, Tensor]:
        planes = self.rows @ rgb.permute(2, 0, 1).float() @ self.columns.T
        image = (planes.permute(1, 2, 0)[None] + 0.5).byte()
        with torch.autocast(rgb.device.type, torch.float16, self.use_half, cache_enabled=False):
            return dict(zip(OUTPUTS, self.network(image).outputs(), strict=True))


class _Recording:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline.cuda()  # The graph reads its buffers.
        self._picture = torch.zeros((*pipeline.picture, 3), dtype=torch.uint8).pin_memory()
        self._graph: torch.cuda.CUDAGraph | None = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # Also puts the stream back, as a failed capture does not.
            # One-time work, such as choosing kernels, must be over before the capture.
            self._results = {
                k: v.cpu().pin_memory() for k, v in pipeline(self._picture.cuda()).items()
            }
            try:
                with torch.cuda.graph(
                    self._graph, stream=stream, capture_error_mode="thread_local"
                ):
                    self._enqueue()
            except RuntimeError as error:
                self._graph = None
                log.warning("running without a CUDA graph, which is slower: %s", error)

    def _enqueue(self) -> None:
        for name, value in self._pipeline(self._picture.cuda(non_blocking=True)).items():
            self._results[name].copy_(value, non_blocking=True)

    def __call__(self, rgb: np.ndarray) -> Prediction:
        self._picture.numpy()[:] = rgb
        (self._graph.replay if self._graph else self._enqueue)()
        torch.cuda.current_stream().synchronize()
        return Prediction.of({name: value.numpy() for name, value in self._results.items()})


class CudaEngine:
    def __init__(self, network: Network, shape: Shape, half: bool) -> None:
        self._recording = lru_cache(4)(
            lambda size: _Recording(Pipeline(network, size, shape, half))
        )

    def __call__(self, rgb: np.ndarray) -> Prediction:
        return self._recording(rgb.shape[:2])(rgb)

    def __del__(self) -> None:
        del self._recording
        torch.cuda.empty_cache()  # Otherwise torch keeps the freed memory from other processes.
