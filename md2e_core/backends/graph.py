"""The exported graph with its weights filled in and its shape fixed. No torch."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from md2e_core.backends.cpu import evaluate
from md2e_core.model.folder import GRAPH, ModelFolder, Tensors
from md2e_core.model.spec import MAPS, OPSET
from md2e_core.picture.resize import Shape

HEAVY_LAYERS = ("encoder.blocks.", "decoder.")  # Those worth a lower precision.

IR_VERSION = 8  # The oldest that holds this opset, so that old parsers take it.


class Graph:
    """Nodes in running order, and constants as NumPy arrays."""

    def __init__(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: Tensors = {}
        self._made = 0

    def _new_name(self) -> str:
        self._made += 1
        return f"md2e_{self._made}"

    def constant(self, value: np.ndarray | np.generic) -> str:
        name = self._new_name()
        self.constants[name] = np.asarray(value)
        return name

    def add(
        self,
        operator: str,
        *inputs: str | np.ndarray | np.generic,
        output: str = "",
        **attributes: object,
    ) -> str:
        """Append a node, and return its output's name."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or self._new_name()
        self.nodes.append(
            helper.make_node(operator, names, [output], output, None, None, None, **attributes)
        )
        return output

    def take_nodes(self) -> list[onnx.NodeProto]:
        """Empty the graph, for a pass that puts the nodes back with changes."""
        nodes, self.nodes = self.nodes, []
        return nodes

    def serialize(self) -> bytes:
        used = sorted({name for node in self.nodes for name in node.input} & self.constants.keys())
        initializers = [numpy_helper.from_array(self.constants[name], name) for name in used]
        graph = helper.make_graph(self.nodes, "md2e", self.inputs, self.outputs, initializers)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return bytes(model.SerializeToString())


def tensor(
    name: str, shape: Sequence[int], kind: int = onnx.TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, [1, *shape])


def picture(name: str, shape: Shape) -> onnx.ValueInfoProto:
    return tensor(name, (*shape, 3), onnx.TensorProto.UINT8)


def network_graph(folder: ModelFolder, shape: Shape) -> Graph:
    """The FP32 network. A node that applies `LAYER.weight` is named LAYER."""
    stored, weights = (
        onnx.load(folder.path / GRAPH, load_external_data=False).graph,
        folder.weights(),
    )
    maps = [side // folder.spec.architecture.output_stride for side in shape]
    outputs = [tensor(each.name, maps if each.name in MAPS else ()) for each in stored.output]
    graph = Graph([picture("image", shape)], outputs)
    graph.constants = {
        value.name: numpy_helper.to_array(value) for value in stored.initializer
    } | weights
    layers = {name: name.removesuffix(".weight") for name in weights if name.endswith(".weight")}
    for node in stored.node:
        if node.op_type == "Transpose" and node.input[0] in layers:
            graph.constants[node.output[0]] = weights[node.input[0]].T
            layers[node.output[0]] = layers[node.input[0]]
            continue
        if node.op_type in ("MatMul", "Conv"):
            node.name = layers.get(node.input[1], node.name)
        graph.nodes.append(node)
    _fold_constants(graph, shape)
    return graph


def _fold_constants(graph: Graph, shape: Shape) -> None:
    """Compute once all that depends on the shape alone: positions, the DFT, the SQE's bins."""
    fixed, live = {"", *graph.constants}, []
    for node in graph.nodes:
        if node.op_type == "Shape" or fixed.issuperset(node.input):
            fixed.update(node.output)
        else:
            live.append(node)
    needed = sorted(
        {name for node in live for name in node.input if name} & fixed - graph.constants.keys()
    )
    # As inputs, the weights are neither copied nor folded by OpenVINO's slow reference kernels.
    used = sorted({name for node in graph.nodes for name in node.input} & graph.constants.keys())
    large = {name: graph.constants[name] for name in used if graph.constants[name].size > 4096}
    inputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, value.shape)
        for name, value in large.items()
    ]
    probe = Graph([*graph.inputs, *inputs], list(map(helper.make_empty_tensor_value_info, needed)))
    probe.nodes, probe.constants = (
        graph.nodes,
        {name: graph.constants[name] for name in used if name not in large},
    )
    graph.constants |= evaluate(
        probe.serialize(), large | {"image": np.zeros((1, *shape, 3), np.uint8)}, needed
    )
    graph.nodes = live
