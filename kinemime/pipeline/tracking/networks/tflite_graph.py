"""Turns a TensorFlow Lite network into an ONNX one. It knows just the operators that MediaPipe's networks use."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_CHANNELS_FIRST = (0, 3, 1, 2)
_CHANNELS_LAST = (0, 2, 3, 1)


def to_onnx(flatbuffer: bytes, outputs: Sequence[str], black_level: float) -> bytes:
    """The part of the network that leads to the named outputs. Its input is one BGR image of bytes.

    `black_level` is the value that the network expects for black; white is 1. Feature maps come out channels first.
    """
    return _Translation(flatbuffer).model(outputs, black_level).SerializeToString()


class _Translation:
    """Works backwards from the outputs, so that what they do not need is left out."""

    def __init__(self, flatbuffer: bytes) -> None:
        self._model = tflite.Model.GetRootAsModel(flatbuffer, 0)
        self._graph = self._model.Subgraphs(0)
        operators = map(self._graph.Operators, range(self._graph.OperatorsLength()))
        self._producers = {operator.Outputs(0): operator for operator in operators}
        self._names: dict[int, str] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def model(self, outputs: Sequence[str], black_level: float) -> onnx.ModelProto:
        input_tensor = self._graph.Inputs(0)
        planes = self._node("Transpose", ["picture"], perm=_CHANNELS_FIRST)
        rgb = self._node("Gather", [planes, np.array([2, 1, 0])], axis=1)
        self._names[input_tensor] = self._node(
            "DequantizeLinear", [rgb, np.array((1 - black_level) / 255, np.float32), np.array(0, np.uint8)]
        )
        if black_level:
            self._names[input_tensor] = self._node(
                "Add", [self._names[input_tensor], np.array(black_level, np.float32)]
            )
        by_name = {self._graph.Tensors(index).Name().decode(): index for index in self._graph.OutputsAsNumpy()}
        names = [self._value(by_name[name]) for name in outputs]
        graph = helper.make_graph(
            self._nodes,
            "network",
            [helper.make_tensor_value_info("picture", onnx.TensorProto.UINT8, self._shape(input_tensor))],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names],
            self._weights,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def _node(self, kind: str, inputs: Sequence[str | NDArray], **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                self._weights.append(numpy_helper.from_array(given, f"weight_{len(self._weights)}"))
                given = self._weights[-1].name
            names.append(given)
        self._nodes.append(helper.make_node(kind, names, [f"{kind}_{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def _shape(self, tensor: int) -> list[int]:
        return self._graph.Tensors(tensor).ShapeAsNumpy().tolist()

    def _kind(self, tensor: int) -> str:
        if tensor not in self._producers:
            return ""
        return tflite.opcode2name(self._model.OperatorCodes(self._producers[tensor].OpcodeIndex()).BuiltinCode())

    def _constant(self, tensor: int) -> NDArray:
        if self._kind(tensor) in ("DEQUANTIZE", "DENSIFY"):
            return self._constant(self._producers[tensor].Inputs(0)).astype(np.float32)
        stored = self._graph.Tensors(tensor)
        values = self._model.Buffers(stored.Buffer()).DataAsNumpy().view(_TYPES[stored.Type()])
        if stored.Sparsity():
            return _densified(values, self._shape(tensor), stored.Sparsity())
        return values.reshape(self._shape(tensor))

    def _value(self, tensor: int) -> str:
        if tensor not in self._names:
            translate: Callable[[Any], str] = getattr(self, f"_{self._kind(tensor).lower()}")
            self._names[tensor] = translate(self._producers[tensor])
        return self._names[tensor]

    def _activated(self, value: str, options: Any) -> str:
        kinds = tflite.ActivationFunctionType
        activations = {
            kinds.NONE: lambda: value,
            kinds.RELU: lambda: self._node("Relu", [value]),
            kinds.RELU6: lambda: self._node("Clip", [value, np.array(0, np.float32), np.array(6, np.float32)]),
        }
        return activations[options.FusedActivationFunction()]()

    def _convolution(self, operator: Any, options: Any, weights: NDArray, groups: int) -> str:
        source = operator.Inputs(0)
        padding: dict[str, Any] = {"auto_pad": "SAME_UPPER"} if options.Padding() == tflite.Padding.SAME else {}
        if not padding and self._kind(source) == "PAD":
            margins = self._constant(self._producers[source].Inputs(1))
            source = self._producers[source].Inputs(0)
            padding = {"pads": margins[1:3].T.ravel().tolist()}
        inputs: list[str | NDArray] = [self._value(source), weights, self._constant(operator.Inputs(2))]
        strides = options.StrideH(), options.StrideW()
        return self._activated(self._node("Conv", inputs, group=groups, strides=strides, **padding), options)

    def _conv_2d(self, operator: Any) -> str:
        weights = self._constant(operator.Inputs(1)).transpose(_CHANNELS_FIRST)
        return self._convolution(operator, _options(operator, tflite.Conv2DOptions), weights, 1)

    def _depthwise_conv_2d(self, operator: Any) -> str:
        weights = self._constant(operator.Inputs(1)).transpose(3, 0, 1, 2)
        return self._convolution(operator, _options(operator, tflite.DepthwiseConv2DOptions), weights, len(weights))

    def _fully_connected(self, operator: Any) -> str:
        source, weights, bias = operator.InputsAsNumpy()
        product = self._node("Gemm", [self._value(source), self._constant(weights), self._constant(bias)], transB=1)
        return self._activated(product, _options(operator, tflite.FullyConnectedOptions))

    def _add(self, operator: Any) -> str:
        total = self._node("Add", [self._value(tensor) for tensor in operator.InputsAsNumpy()])
        return self._activated(total, _options(operator, tflite.AddOptions))

    def _pad(self, operator: Any) -> str:
        margins = self._constant(operator.Inputs(1))[list(_CHANNELS_FIRST)].T.ravel().astype(np.int64)
        return self._node("Pad", [self._value(operator.Inputs(0)), margins])

    def _max_pool_2d(self, operator: Any) -> str:
        options = _options(operator, tflite.Pool2DOptions)
        size = (options.FilterHeight(), options.FilterWidth())
        strides = (options.StrideH(), options.StrideW())
        return self._node("MaxPool", [self._value(operator.Inputs(0))], kernel_shape=size, strides=strides)

    def _mean(self, operator: Any) -> str:
        return self._node("Flatten", [self._node("GlobalAveragePool", [self._value(operator.Inputs(0))])])

    def _resize_bilinear(self, operator: Any) -> str:
        source = operator.Inputs(0)
        scales = np.array([1, 1, *(self._constant(operator.Inputs(1)) / self._shape(source)[1:3])], np.float32)
        centred = _options(operator, tflite.ResizeBilinearOptions).HalfPixelCenters()
        mode = "half_pixel" if centred else "asymmetric"
        return self._node(
            "Resize", [self._value(source), "", scales], mode="linear", coordinate_transformation_mode=mode
        )

    def _depth_to_space(self, operator: Any) -> str:
        block = _options(operator, tflite.DepthToSpaceOptions).BlockSize()
        return self._node("DepthToSpace", [self._value(operator.Inputs(0))], blocksize=block)

    def _logistic(self, operator: Any) -> str:
        return self._node("Sigmoid", [self._value(operator.Inputs(0))])

    def _reshape(self, operator: Any) -> str:
        source = self._node("Transpose", [self._value(operator.Inputs(0))], perm=_CHANNELS_LAST)
        return self._node("Reshape", [source, np.array(self._shape(operator.Outputs(0)), np.int64)])

    def _concatenation(self, operator: Any) -> str:
        axis = _options(operator, tflite.ConcatenationOptions).Axis()
        return self._node("Concat", [self._value(tensor) for tensor in operator.InputsAsNumpy()], axis=axis)


def _options(operator: Any, kind: type) -> Any:
    options = kind()
    table = operator.BuiltinOptions()
    options.Init(table.Bytes, table.Pos)
    return options


def _densified(values: NDArray, shape: list[int], sparsity: Any) -> NDArray:
    """A sparse tensor is a tree with a level for each axis, then one for each axis inside a block."""
    coordinates = np.zeros((1, 0), np.int64)
    for level in map(sparsity.DimMetadata, range(sparsity.DimMetadataLength())):
        if level.Format() == tflite.DimensionType.DENSE:
            counts = level.DenseSize()
            children = np.tile(np.arange(level.DenseSize()), len(coordinates))
        else:
            counts = np.diff(_indices(level.ArraySegmentsType(), level.ArraySegments()))
            children = _indices(level.ArrayIndicesType(), level.ArrayIndices())
        coordinates = np.column_stack([np.repeat(coordinates, counts, axis=0), children])
    coordinates = coordinates[:, np.argsort(sparsity.TraversalOrderAsNumpy())]
    for inner in range(sparsity.BlockMapLength()):
        axis = sparsity.BlockMap(inner)
        size = sparsity.DimMetadata(len(shape) + inner).DenseSize()
        coordinates[:, axis] = coordinates[:, axis] * size + coordinates[:, len(shape) + inner]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(coordinates[:, : len(shape)].T)] = values
    return dense


def _indices(kind: int, table: Any) -> NDArray[np.int64]:
    vector = (tflite.Int32Vector, tflite.Uint16Vector, tflite.Uint8Vector)[kind - 1]()
    vector.Init(table.Bytes, table.Pos)
    return vector.ValuesAsNumpy().astype(np.int64)
