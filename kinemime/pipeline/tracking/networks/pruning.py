"""Prunes two parts of the body network that cost a quarter of its time and change its output by less than its noise.

The border of its input lies outside the circle round the body, so the early layers skip it. The heatmap's finest level
moves a peak by a few tenths of a pixel, so the heatmap ends one level coarser.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kinemime.pipeline.tracking.networks.quantization import feature_statistics

_SMALLEST_CROPPED_MAP = 16  # cells a side; coarser feature maps have no whole cell in the border
_PEAK_BIAS = 0.3  # what the finest level adds at a peak, over its mean, before the sigmoid


def pruned(network: bytes, border: int) -> bytes:
    """The ONNX network for an input without `border` pixels at each side. Outputs still refer to the whole input."""
    model = onnx.load_from_string(network)
    _coarsen_heatmap(model)
    _crop_border(model, border)
    return model.SerializeToString()


def _coarsen_heatmap(model: onnx.ModelProto) -> None:
    """The network ends in conv(resize(coarse) + fine). The mean of `fine` goes into the bias."""
    graph = model.graph
    nodes = list(graph.node)
    weights = {weight.name: weight for weight in graph.initializer}
    first = max(index for index, node in enumerate(nodes) if node.op_type == "Resize")
    last = next(index for index, node in enumerate(nodes) if node.output[0] == graph.output[2].name)
    resize = nodes[first]
    total = nodes[last - 1]
    convolution = nodes[last]
    fine = np.concatenate(feature_statistics(model)[total.input[1]].samples).mean(axis=0)
    kernel, bias = (numpy_helper.to_array(weights[name]) for name in convolution.input[1:])
    weights[convolution.input[2]].raw_data = (bias + kernel[:, :, 0, 0] @ fine + _PEAK_BIAS).tobytes()
    convolution.input[0] = resize.input[0]
    del graph.node[first:last]


def _crop_border(model: onnx.ModelProto, border: int) -> None:
    """Computes the early feature maps without the border, and edge-pads them where later layers read them."""
    graph = model.graph
    input_shape = model.graph.input[0].type.tensor_type.shape.dim
    shapes = {v.name: v.type.tensor_type.shape.dim for v in onnx.shape_inference.infer_shapes(model).graph.value_info}
    nodes = list(graph.node)
    early = {}
    for node in nodes:
        if (cells := shapes[node.output[0]][2].dim_value) < _SMALLEST_CROPPED_MAP:
            break
        early[node.output[0]] = border * cells // input_shape[1].dim_value
    # The last block that begins among the early maps is strided, and its sampling grid must not shift.
    boundary = max(index for index, node in enumerate(nodes[: len(early)]) if node.op_type == "Add") + 1
    shared = {name for node in nodes[boundary:] for name in node.input} & {node.output[0] for node in nodes[:boundary]}
    for node in nodes[boundary:]:
        node.input[:] = [f"{name}_whole" if name in shared else name for name in node.input]
    for name in sorted(shared):
        graph.initializer.append(numpy_helper.from_array(np.array([0, 0, 1, 1] * 2) * early[name], f"{name}_rim"))
        graph.node.insert(boundary, helper.make_node("Pad", [name, f"{name}_rim"], [f"{name}_whole"], mode="edge"))
    side = input_shape[1].dim_value - 2 * border
    input_shape[1].dim_value = side
    input_shape[2].dim_value = side
