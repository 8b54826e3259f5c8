"""`resize.py` as graphs, so that a GPU shrinks the picture and enlarges the depth itself."""

import numpy as np
from onnx import TensorProto

from md2e_core.backends.graph import Graph, picture, tensor
from md2e_core.picture.resize import BLEND_LIMIT, Shape, nearest_cells, resize_matrices


def shrink_graph(source: Shape, target: Shape) -> Graph:
    """`resize_image`, from `picture` to `image`. TensorRT 10 has no antialiased Resize."""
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


def enlarge_graph(source: Shape, target: Shape) -> Graph:
    """`enlarge_depth`, from `depth` to `enlarged`."""
    graph = Graph([tensor("depth", source)], [tensor("enlarged", target)])
    planes = graph.add("Unsqueeze", "depth", np.array([0]))
    blended = graph.add("Resize", planes, "", "", np.array([1, 1, *target]), mode="linear")
    nearest = "depth"
    for axis in (0, 1):
        chosen = nearest_cells(source[axis], target[axis])
        nearest = graph.add("Gather", nearest, chosen, axis=axis + 1)
    low, high = (graph.add("Mul", nearest, np.float32(BLEND_LIMIT**power)) for power in (-1, 1))
    blended = graph.add("Squeeze", blended, np.array([0]))
    graph.add("Min", graph.add("Max", blended, low), high, output="enlarged")
    return graph
