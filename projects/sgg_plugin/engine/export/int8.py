"""Rounding an ONNX pipeline's frozen networks to 8 bits.

ONNX Runtime's own tool fails on these: it transposes a shared weight twice, and mishandles a
channel that is all zeros.
"""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass, TopologicalSortPass
from onnxruntime import InferenceSession

_MAX_WEIGHT = 63  # with more, sums overflow on x86 processors without VNNI
_FEW_TOKENS = 200
_TRANSFORMER, _RESNET = r"\.layers\.|owlvit.*patch_embedding", r"backbone\.model\."

Ranges = dict[Any, tuple[float, float]]


def to_int8(model: ir.Model, pictures: Sequence[np.ndarray]) -> None:
    """Rewrite the transformers' products and the ResNet, in place.

    Args:
        pictures: inputs (H, W, 3) that show how large the ResNet's activations get.
    """
    add = _NodeAdder(model.graph)
    for node in _nodes(model, _TRANSFORMER, ["MatMul"]):
        if node.inputs[1].is_initializer():
            _round_product(node, add)
    resnet = _nodes(model, _RESNET, ["Conv", "Relu", "MaxPool", "Add"])
    # The runtime fuses a ReLU with the layer before it, so no rounding comes between the two.
    outputs = [node.outputs[0] for node in resnet if node.outputs[0].dtype == ir.DataType.FLOAT]
    activations = [x for x in outputs if x.consumers()[0].op_type != "Relu"]
    _tidy(model)
    _round_resnet(resnet, _ranges(model, [resnet[0].inputs[0], *activations], pictures), add)
    _tidy(model)


class _NodeAdder:
    """Appends a node to a graph and returns its output. An array input becomes a constant."""

    def __init__(self, graph: ir.Graph) -> None:
        self.graph, self.names = graph, (f"int8_{number}" for number in count())

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: int) -> Any:
        values = [x if isinstance(x, ir.Value) else self._constant(x) for x in inputs]
        results = [ir.Value(name=next(self.names)) for _ in range(outputs)]
        self.graph.append(ir.node(operator, values, attributes, outputs=results))
        return results if outputs > 1 else results[0]

    def _constant(self, array: Any) -> ir.Value:
        value = ir.Value(name=next(self.names), const_value=ir.tensor(np.asarray(array)))
        self.graph.register_initializer(value)
        return value


def _nodes(model: ir.Model, module_pattern: str, operators: Sequence[str]) -> list[Any]:
    return [
        node
        for node in model.graph
        if node.op_type in operators
        and re.search(module_pattern, node.metadata_props.get("pkg.torch.onnx.name_scopes", ""))
    ]


def _tidy(model: ir.Model) -> None:
    TopologicalSortPass()(model)
    RemoveUnusedNodesPass()(model)


def _round_product(node: Any, add: _NodeAdder) -> None:
    """A transformer's activations vary too much for a fixed scale, so each call measures them."""
    inputs, weight = node.inputs
    token_count, token_scales = inputs.shape[-2], None
    # One scale for all tokens doubles the error. A scale for each is affordable only for few.
    if isinstance(token_count, int) and token_count <= _FEW_TOKENS:
        token_scales = add("ReduceMax", add("Abs", inputs), np.array([-1], np.int64))
        token_scales = add("Add", token_scales, np.float32(1e-6))
        inputs = add("Div", inputs, token_scales)
    integers, weight_scales = _rounded(weight.const_value.numpy().T)
    rounded, scale, zero = add("DynamicQuantizeLinear", inputs, outputs=3)
    sums = add("Cast", add("MatMulInteger", rounded, integers.T, zero), to=ir.DataType.FLOAT.value)
    product = add("Mul", sums, add("Mul", scale, weight_scales))
    if token_scales is not None:
        product = add("Mul", product, token_scales)
    product.type, product.shape = node.outputs[0].type, node.outputs[0].shape
    ir.convenience.replace_all_uses_with(node.outputs[0], product)


def _ranges(model: ir.Model, values: Sequence[Any], pictures: Sequence[np.ndarray]) -> Ranges:
    model.graph.outputs.extend(values)
    session = InferenceSession(ir.to_proto(model).SerializeToString())
    for value in values:
        model.graph.outputs.remove(value)
    runs = (session.run([x.name for x in values], {"image": picture}) for picture in pictures)
    extremes = np.array([[(x.min(), x.max()) for x in run] for run in runs])
    lows, highs = extremes[..., 0].min(axis=0, initial=0), extremes[..., 1].max(axis=0)
    return dict(zip(values, zip(lows, highs.clip(min=1e-6), strict=True), strict=True))


def _round_resnet(resnet: Sequence[Any], ranges: Ranges, add: _NodeAdder) -> None:
    """Mark each rounding with a pair of nodes, which the runtime folds into integer layers."""
    for pooling in (node for node in resnet if node.op_type == "MaxPool"):
        ranges[pooling.outputs[0]] = ranges[pooling.inputs[0]]  # it is folded only with one scale
    scales = {value: np.float32((high - low) / 255) for value, (low, high) in ranges.items()}
    for convolution in (node for node in resnet if node.op_type == "Conv"):
        inputs, weight, bias = convolution.inputs
        biases = bias.const_value.numpy()
        smallest = np.abs(biases) / scales[inputs] / 2**30  # so that each bias fits in 32 bits
        integers, weight_scales = _rounded(weight.const_value.numpy(), smallest)
        bias_scales = weight_scales * scales[inputs]
        biases = (biases / bias_scales).round().astype(np.int32)
        convolution.replace_input_with(1, add("DequantizeLinear", integers, weight_scales, axis=0))
        convolution.replace_input_with(2, add("DequantizeLinear", biases, bias_scales, axis=0))
    for value, scale in scales.items():
        uses, zero = list(value.uses()), np.uint8(round(-ranges[value][0] / scale))
        restored = add("DequantizeLinear", add("QuantizeLinear", value, scale, zero), scale, zero)
        for node, position in uses:
            node.replace_input_with(position, restored)


def _rounded(weight: np.ndarray, smallest_scale: Any = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """The integers of a weight (outputs, ...), and their scales (outputs,)."""
    rows = weight.reshape(len(weight), -1)
    scales = np.maximum(np.abs(rows).max(axis=1) / _MAX_WEIGHT, smallest_scale).clip(min=1e-12)
    integers = (rows / scales[:, None]).round().astype(np.int8)
    return integers.reshape(weight.shape), scales.astype(np.float32)
