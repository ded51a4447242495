"""Post-training 8-bit quantization of a network's backbone, where most of its time goes.

Rounding each weight to the nearest level puts joints many centimetres out. So each rounding error is propagated to the
weights that are still to be rounded, in the way that changes the layer's output least, and the mean error that remains
goes into the bias. The calibration inputs are images of random shapes, so no recording is involved.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from kinemime.common.onnx_runtime import open_session

_CALIBRATION_IMAGES = 24
_HEADROOM = 1.15  # over the range that the random images reach
_RELU6_MAX = 6.0
# Without VNNI, x86 adds pairs of products in 16 bits, so full 8-bit weights could overflow. Depthwise layers do not.
_WEIGHT_LEVELS = 63
_DEPTHWISE_LEVELS = 127
_DAMPING = 0.05
_SMALLEST_MAP = 7  # the layers after this are cheap, and the most sensitive


def quantized(network: bytes, float_layers: int) -> bytes:
    """The ONNX network with its trunk in 8 bits, but for the first few layers, which are faster as floats."""
    model = onnx.load_from_string(network)
    _Quantizer(model.graph, feature_statistics(model)).run(float_layers)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def _calibration_images(side: int) -> Iterator[NDArray[np.uint8]]:
    """Overlapping strokes of every size, which have a photograph's statistics."""
    random = np.random.default_rng(0)
    for _ in range(_CALIBRATION_IMAGES):
        image = np.full((side, side, 3), 128, np.uint8)
        saturation = random.uniform(10, 50)
        for size in np.geomspace(side, 3, int(random.integers(30, 200))):
            start = random.uniform(0, side, 2)
            ends = np.array([start, start + random.normal(0, size, 2)], int).tolist()
            colour = (random.uniform(10, 245) + random.normal(0, saturation, 3)).tolist()
            cv2.line(image, ends[0], ends[1], colour, max(int(size * random.uniform(0.1, 0.7)), 1), cv2.LINE_AA)
        yield cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 1.2))  # type: ignore[misc]


class _Activations:
    """The range of one feature map over the calibration images, and samples of its values."""

    def __init__(self) -> None:
        self.low = 0.0
        self.high = 0.0
        self.side = 0
        self.samples: list[NDArray] = []  # each (positions, channels)

    def add(self, values: NDArray) -> None:
        self.low = min(self.low, float(values.min()))
        self.high = max(self.high, float(values.max()))
        self.side = values.shape[2]
        step = max(values.shape[2] // 8, 1)
        self.samples.append(values[0, :, step // 2 :: step, step // 2 :: step].reshape(values.shape[1], -1).T.copy())


def feature_statistics(model: onnx.ModelProto) -> dict[str, _Activations]:
    """The activations of each feature map over the calibration images, by the map's name."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    kinds = ("Conv", "Clip", "Relu", "Add", "MaxPool", "Pad", "DequantizeLinear")
    activations = {node.output[0]: _Activations() for node in model.graph.node if node.op_type in kinds}
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in activations)
    session = open_session(probe.SerializeToString(), threads=1)
    for image in _calibration_images(session.get_inputs()[0].shape[1]):
        for statistics, values in zip(activations.values(), session.run(None, {"picture": image[None]}), strict=True):
            statistics.add(values)
    return activations


def _rounded(weights: NDArray, inputs: NDArray) -> NDArray:
    """(outputs, inputs) weights rounded to integers. Each column compensates for the errors of those before it."""
    covariance = np.cov(inputs, rowvar=False)
    covariance += np.eye(len(covariance)) * _DAMPING * covariance.diagonal().mean()
    propagation = np.linalg.cholesky(np.linalg.inv(covariance)).T
    propagation /= propagation.diagonal()[:, None].copy()
    columns = weights.T.astype(np.float64)
    errors = np.zeros(weights.T.shape)
    for index in range(len(columns)):
        wanted = columns[index] - propagation[:index, index] @ errors[:index]
        columns[index] = np.rint(wanted).clip(-_WEIGHT_LEVELS, _WEIGHT_LEVELS)
        errors[index] = wanted - columns[index]
    return columns.T


class _Quantizer:
    """Rewrites the nodes in order. A value is quantized or dequantized when a node first needs that."""

    def __init__(self, graph: onnx.GraphProto, activations: dict[str, _Activations]) -> None:
        self._graph = graph
        self._activations = activations
        self._weights = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._bytes: dict[str, list[str]] = {}  # for a value that exists as bytes: their name, scale and zero
        self._only_as_bytes: set[str] = set()

    def run(self, float_layers: int) -> None:
        nodes = list(self._graph.node)
        # Nodes are in the order that the outputs need them, so these are the ones that lead to the first output.
        backbone = {
            node.output[0] for node in takewhile(lambda node: node.output[0] != self._graph.output[0].name, nodes)
        }
        rectifiers = {node.input[0]: node for node in nodes if node.op_type == "Clip"}
        layers = 0
        fused = set()
        for node in nodes:
            name = node.output[0]
            layers += node.op_type == "Conv"
            if (
                node.op_type == "Conv"
                and layers > float_layers
                and name in backbone
                and self._activations[name].side >= _SMALLEST_MAP
            ):
                name = rectifiers.get(name, node).output[0]
                fused.add(name)
                self._convolve(node, name, rectified=name != node.output[0])
            elif node.op_type == "Add" and all(term in self._only_as_bytes for term in node.input):
                terms = [part for term in node.input for part in self._bytes[term]]
                self._emit("QLinearAdd", [*terms, *self._choose_scale(name)], name, domain="com.microsoft")
            elif node.op_type == "Pad" and name in backbone and node.input[0] in self._only_as_bytes:
                source, *scale_and_zero = self._bytes[node.input[0]]
                self._bytes[name] = [f"{name}_bytes", *scale_and_zero]
                self._emit("Pad", [source, node.input[1]], name, mode="edge")
            elif name not in fused:
                for needed in sorted(self._only_as_bytes.intersection(node.input)):
                    self._only_as_bytes.remove(needed)
                    self._nodes.append(helper.make_node("DequantizeLinear", self._bytes[needed], [needed]))
                self._nodes.append(node)
        used = {name for node in self._nodes for name in node.input}
        del self._graph.node[:], self._graph.initializer[:]
        self._graph.node.extend(self._nodes)
        self._graph.initializer.extend(
            numpy_helper.from_array(values, name) for name, values in self._weights.items() if name in used
        )

    def _constant(self, values: Any, kind: type) -> str:
        name = f"quantized_{len(self._weights)}"
        self._weights[name] = np.array(values, kind)
        return name

    def _choose_scale(self, name: str, rectified: bool = False) -> list[str]:
        """Chooses the value's scale and zero point. Saturation at 0 and 6 does the work of a fused ReLU6."""
        low, high = (
            (0.0, _RELU6_MAX)
            if rectified
            else (self._activations[name].low * _HEADROOM, self._activations[name].high * _HEADROOM)
        )
        scale = (high - low) / 255
        scale_and_zero = [self._constant(scale, np.float32), self._constant(round(-low / scale), np.uint8)]
        self._bytes[name] = [f"{name}_bytes", *scale_and_zero]
        return scale_and_zero

    def _emit(self, kind: str, inputs: list[str], name: str, **attributes: Any) -> None:
        self._nodes.append(helper.make_node(kind, inputs, [self._bytes[name][0]], **attributes))
        if kind != "QuantizeLinear":
            self._only_as_bytes.add(name)

    def _convolve(self, node: onnx.NodeProto, name: str, rectified: bool) -> None:
        source = node.input[0]
        weights = self._weights[node.input[1]]
        bias = self._weights[node.input[2]]
        if source not in self._bytes:
            self._emit("QuantizeLinear", [source, *self._choose_scale(source, source.startswith("Clip"))], source)
        inputs = np.concatenate(self._activations[source].samples)
        rows = weights.reshape(len(weights), -1)
        depthwise = weights.shape[1] == 1
        source_scale = self._weights[self._bytes[source][1]]
        # The floor keeps the bias of a nearly dead channel within 32 bits.
        scales = np.abs(rows).max(axis=1) / (_DEPTHWISE_LEVELS if depthwise else _WEIGHT_LEVELS)
        scales = np.maximum(scales, np.abs(bias) / source_scale / 1e9 + 1e-9)
        levels = np.rint(rows / scales[:, None]) if depthwise else _rounded(rows / scales[:, None], inputs)
        residual = rows - levels * scales[:, None]
        bias = bias + (residual.sum(axis=1) * inputs.mean(axis=0) if depthwise else residual @ inputs.mean(axis=0))
        constants = [
            self._constant(levels.reshape(weights.shape), np.int8),
            self._constant(scales, np.float32),
            self._constant(np.zeros(len(scales)), np.int8),
            *self._choose_scale(name, rectified),
            self._constant(np.rint(bias / scales / source_scale), np.int32),
        ]
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        self._emit("QLinearConv", [*self._bytes[source], *constants], name, **attributes)
