"""The graph in two parts, as OpenVINO takes one floating-point precision for a whole graph."""

from onnx import TensorProto, helper

from md2e_core.backends.cpu import output_shapes
from md2e_core.backends.graph import HEAVY_LAYERS, Graph


def split(graph: Graph) -> tuple[bytes, bytes]:
    """The encoder and decoder; then the heads and the SQE, which BF16 is too coarse for."""
    cut = 1 + max(i for i, node in enumerate(graph.nodes) if node.name.startswith(HEAVY_LAYERS))
    early, late = graph.nodes[:cut], graph.nodes[cut:]
    passed = sorted(
        {name for node in early for name in node.output}
        & {name for node in late for name in node.input}
    )
    body = Graph(graph.inputs, list(map(helper.make_empty_tensor_value_info, passed)))
    body.nodes, body.constants = early, graph.constants
    shapes = output_shapes(first := body.serialize())
    heads = Graph(
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in passed],
        graph.outputs,
    )
    heads.nodes, heads.constants = late, graph.constants
    return first, heads.serialize()
