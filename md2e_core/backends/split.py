"""The graph in two parts, as OpenVINO takes one floating-point precision for a whole graph."""

from onnx import NodeProto, TensorProto, helper

from md2e_core.backends.cpu import output_shapes
from md2e_core.backends.graph import Graph


def split(graph: Graph) -> tuple[bytes, bytes]:
    """The layers and all that feeds them; then depth and the SQE, for which BF16 is too coarse."""
    early, late, feeding = list[NodeProto](), list[NodeProto](), set[str]()
    for node in reversed(graph.nodes):
        if node.op_type in ("Conv", "Gemm") or feeding.intersection(node.output):
            feeding.update(node.input)
            early.insert(0, node)
        else:
            late.insert(0, node)
    passed = sorted(
        {name for node in early for name in node.output}
        & {name for node in late for name in node.input}
    )
    layers = Graph(graph.inputs, list(map(helper.make_empty_tensor_value_info, passed)))
    layers.nodes, layers.constants = early, graph.constants
    shapes = output_shapes(first := layers.serialize())
    rest = Graph(
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in passed],
        graph.outputs,
    )
    rest.nodes, rest.constants = late, graph.constants
    return first, rest.serialize()
