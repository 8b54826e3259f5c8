"""`resize_image` as a graph, so that a GPU shrinks the picture itself."""

import numpy as np
from onnx import TensorProto

from md2e_core.backends.graph import Graph, picture
from md2e_core.picture.resize import Shape, resize_matrices


def shrink_graph(source: Shape, target: Shape) -> Graph:
    """From `picture` to `image`. TensorRT 10 has no antialiased Resize."""
    graph = Graph([picture("picture", source)], [picture("image", target)])
    rows, columns = resize_matrices(source, target)
    planes = graph.add(
        "Transpose", graph.add("Cast", "picture", to=TensorProto.FLOAT), perm=(0, 3, 1, 2)
    )
    planes = graph.add(
        "MatMul", graph.add("MatMul", rows[None, None], planes), columns.T[None, None]
    )
    pixels = graph.add(
        "Floor",
        graph.add("Add", graph.add("Transpose", planes, perm=(0, 2, 3, 1)), np.float32(0.5)),
    )
    graph.add("Cast", pixels, output="image", to=TensorProto.UINT8)
    return graph
