"""The torch backend: the reference, and the CUDA path where TensorRT is absent."""

from functools import partial
from weakref import WeakValueDictionary

import numpy as np
import torch

from md2e_core.backends.protocol import Engine, Prediction
from md2e_core.backends.pytorch_cuda import CudaEngine
from md2e_core.errors import BackendError
from md2e_core.model.folder import ModelFolder
from md2e_core.model.network import Network
from md2e_core.model.spec import OUTPUTS
from md2e_core.picture.resize import Shape, resize_image

# Each goes with its last engine.
_networks = WeakValueDictionary[tuple[ModelFolder, bool], Network]()


def _network(folder: ModelFolder, half: bool) -> Network:
    if (network := _networks.get((folder, half))) is None:
        network = _networks[folder, half] = Network.load(folder)
        if half:
            network.round_layers(torch.float16)
    return network


def load_engine(folder: ModelFolder, shape: Shape, precision: str, threads: int | None) -> Engine:
    if threads:
        torch.set_num_threads(threads)
    if torch.cuda.is_available():
        half = precision == "fp16"
        return CudaEngine(_network(folder, half), shape, half)
    if precision != "fp32":
        raise BackendError(f"{precision} needs a CUDA device")
    return partial(_run, _network(folder, False), shape)


def _run(network: Network, shape: Shape, rgb: np.ndarray) -> Prediction:
    return predict(network, torch.from_numpy(resize_image(rgb, shape)))


@torch.no_grad()
def predict(network: Network, image: torch.Tensor) -> Prediction:
    """`image` is uint8 (H, W, 3), at the network's size and on its device."""
    outputs = (value.cpu().numpy() for value in network(image[None]).outputs())
    return Prediction.of(dict(zip(OUTPUTS, outputs, strict=True)))
