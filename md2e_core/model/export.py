"""The network as one ONNX graph, of any input size, whose weights are inputs."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from md2e_core.model.network import Network
from md2e_core.model.spec import OPSET, OUTPUTS, PATCH, Architecture


class _Weightless(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.names = list(network.state_dict())
        self.hidden = (network,)  # In a tuple, its parameters stay out of the export.

    def forward(self, image: Tensor, weights: list[Tensor]) -> tuple[Tensor, ...]:
        named = dict(zip(self.names, weights, strict=True))
        return tuple(torch.func.functional_call(self.hidden[0], named, (image,)).outputs())


def export_graph(architecture: Architecture) -> onnx.ModelProto:
    network = Network(architecture).eval().requires_grad_(False)
    # The fused form scales both q and k, which TensorRT up to 10.7 is reported to miscompile.
    network.unfuse_attention()
    module, weights = _Weightless(network).eval(), list(network.state_dict().values())
    rows, columns = (torch.export.Dim(name, min=2, max=200) for name in ("rows", "columns"))
    image = torch.zeros(1, 5 * PATCH, 7 * PATCH, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            (image, weights),
            input_names=["image", *module.names],
            output_names=OUTPUTS,
            dynamic_shapes=({1: PATCH * rows, 2: PATCH * columns}, [None] * len(weights)),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of whoever trained.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # type: ignore[attr-defined]
    del graph.value_info[:]
    return model
