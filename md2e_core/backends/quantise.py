"""Static INT8 with SmoothQuant, from the activation statistics that a model carries.

Statistics are (3, channels): minimum, maximum and mean. Kernels are (outputs, inputs, taps).
"""

import numpy as np
import onnx

from md2e_core.backends.graph import HEAVY_LAYERS, Graph
from md2e_core.model.folder import Tensors

SMOOTHING = 0.65  # 0 leaves the spread between channels in the inputs; 1 moves it to the weights.
HEAD_WIDTH = 64  # In every DINOv2.
# In ViT-L's last blocks, neurons that seldom fire are strong, and clipping them moves the scale.
UNQUANTISED = {f"encoder.blocks.{number}.mlp.fc2" for number in range(18, 24)}
ON_TOKENS = ("encoder.", "decoder.reassemble.")  # Matrix products of (1, tokens, width).


def quantise(graph: Graph, calibration: Tensors, vnni: bool) -> None:
    """Without `vnni`, OpenVINO is slow at INT8 matrix products, and quick at convolutions."""
    quantiser = _Quantiser(graph, calibration, vnni)
    nodes = iter(graph.take_nodes())
    for node in nodes:
        if vnni and node.name.endswith(".attn.qkv"):
            attended = quantiser.attention(node)
            node = next(later for later in nodes if later.name.endswith(".attn.proj"))
            node.input[0] = attended
        if node.name.startswith(HEAVY_LAYERS) and node.name in calibration.keys() - UNQUANTISED:
            quantiser.layer(node, convolve=not vnni and node.name.startswith(ON_TOKENS))
        else:
            graph.nodes.append(node)


class _Quantiser:
    def __init__(self, graph: Graph, calibration: Tensors, vnni: bool) -> None:
        self.graph, self.calibration, self.vnni = graph, calibration, vnni

    def layer(self, node: onnx.NodeProto, convolve: bool) -> None:
        """Append the node, quantised. With `convolve`, a matrix product becomes a convolution."""
        weight, linear = self.graph.constants[node.input[1]], node.op_type == "MatMul"
        kernel = weight.T[..., None] if linear else weight.reshape(*weight.shape[:2], -1)
        shape = (*kernel.shape, 1) if convolve else None if linear else weight.shape
        # A grouped convolution gains nothing.
        if kernel.shape[1] == self.calibration[node.name].shape[1]:
            node.input[0], kernel, mean = self._activation(node, kernel)
            node.input[1], drift = self._weights(kernel, mean, shape)
            bias = f"{node.name}.bias"
            self.graph.constants[bias] = self.graph.constants[bias] + drift
        if convolve:
            self._convolution(node, *weight.shape)
        else:
            self.graph.nodes.append(node)

    def _convolution(self, product: onnx.NodeProto, inputs: int, outputs: int) -> None:
        add, (tokens, weights) = self.graph.add, product.input
        column = add("Reshape", tokens, np.array([1, -1, 1, inputs]))
        planes = add("Conv", add("Transpose", column, perm=(0, 3, 1, 2)), weights)
        column = add("Transpose", planes, perm=(0, 2, 3, 1))
        add("Reshape", column, np.array([1, -1, outputs]), output=product.output[0])

    def attention(self, qkv: onnx.NodeProto) -> str:
        """Self-attention with INT8 queries and keys, laid out so that OpenVINO fuses it.

        The probabilities stay in FP32: spread over hundreds of tokens, most would round to zero.
        """
        add = self.graph.add
        tokens, kernel, mean = self._activation(
            qkv, self.graph.constants[qkv.input[1]].T[..., None]
        )
        kernels, biases = np.split(kernel, 3), np.split(self.graph.constants[f"{qkv.name}.bias"], 3)
        queries, keys, _ = np.split(self.calibration[f"{qkv.name}.output"], 3, axis=1)
        # Neither shifting all keys nor trading size between query and key changes the softmax.
        centre, key_reach = (keys[0] + keys[1]) / 2, (keys[1] - keys[0]) / 2 + 1e-6
        query_reach = np.abs(queries[:2]).max(0) + 1e-6
        head_reach = (query_reach * key_reach).reshape(-1, HEAD_WIDTH).max(1)
        balance = np.sqrt(key_reach / query_reach)
        unit = np.sqrt(head_reach).repeat(HEAD_WIDTH)
        gains = balance / unit, 1 / balance / unit, np.ones_like(unit)
        biases[1] = biases[1] - centre

        parts, orders = [], ((0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3))
        for name, part, bias, gain, order in zip(
            "qkv", kernels, biases, gains, orders, strict=True
        ):
            weights, drift = self._weights(part * gain[:, None, None], mean)
            values = add("Add", add("MatMul", tokens, weights), bias * gain + drift)
            if name != "v":
                values = self._rounded(values, np.float32(1 / 127), np.int8(0))
            heads = add("Reshape", values, np.array([1, -1, len(head_reach), HEAD_WIDTH]))
            parts.append(add("Transpose", heads, perm=order))
        logits = add(
            "Mul",
            add("MatMul", parts[0], parts[1]),
            head_reach[None, :, None, None] / HEAD_WIDTH**0.5,
        )
        attended = add("MatMul", add("Softmax", logits, axis=-1), parts[2])
        return add(
            "Reshape", add("Transpose", attended, perm=orders[0]), np.array([1, -1, len(unit)])
        )

    def _rounded(self, name: str, step: np.float32, zero: np.generic) -> str:
        whole = self.graph.add("QuantizeLinear", name, step, zero)
        return self.graph.add("DequantizeLinear", whole, step, zero)

    def _activation(
        self, node: onnx.NodeProto, kernel: np.ndarray
    ) -> tuple[str, np.ndarray, np.ndarray]:
        """The quantised input, and the kernel and mean input that go with it."""
        name, statistics = node.input[0], self.calibration[node.name]
        if node.name.endswith(".fc2"):  # A neuron that was quiet in calibration may yet fire.
            statistics = statistics.copy()
            statistics[1] = np.maximum(statistics[1], np.median(statistics[1]))
        if node.op_type == "MatMul":
            reach = np.abs(statistics[:2]).max(0)
            reach = np.maximum(reach, 0.1 * np.median(reach) + 1e-6)
            smooth = reach**SMOOTHING / (np.abs(kernel).max((0, 2)) + 1e-6) ** (1 - SMOOTHING)
            kernel, statistics = kernel * smooth[:, None], statistics / smooth
            name = self.graph.add("Mul", name, 1 / smooth)
        low, high = statistics.min(initial=0), statistics.max(initial=0)
        step = np.float32((high - low) / 255 + 1e-12)
        return self._rounded(name, step, np.uint8(round(-low / step))), kernel, statistics[2]

    def _weights(
        self, kernel: np.ndarray, mean: np.ndarray, shape: tuple[int, ...] | None = None
    ) -> tuple[str, np.ndarray]:
        """As a convolution's `shape` or else a matrix, and what rounding took from each output."""
        reach = np.abs(kernel).max((1, 2), keepdims=True)
        if not self.vnni:  # x86 then adds each two neighbouring inputs' products in 16 bits.
            pairs = kernel[:, :-1:2] + kernel[:, 1::2]
            reach = np.maximum(reach, np.abs(pairs).max((1, 2), keepdims=True))
        steps = reach / 127 + 1e-12
        whole = np.rint(kernel / steps)
        stored = (whole.reshape(shape) if shape else whole[..., 0].T).astype(np.int8)
        zeros = np.zeros(len(steps), np.int8)
        name = self.graph.add(
            "DequantizeLinear", stored, steps.ravel(), zeros, axis=0 if shape else 1
        )
        return name, (kernel - whole * steps).sum(2) @ mean
