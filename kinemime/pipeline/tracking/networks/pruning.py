"""Takes out of the body network two things that cost a quarter of its time and move its answer by less than its noise.

The rim of its region lies outside the circle round the body, so the early layers skip it. And the heatmap's finest
level moves a peak by a few tenths of a pixel, so the heatmap ends one level coarser.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kinemime.pipeline.tracking.networks.quantization import feature_statistics

_LAST_TRIMMED_MAP = 16  # cells a side; coarser maps have no whole cell in the rim
_PEAK_LIFT = 0.3  # what the finest level adds at a peak, over its mean, before the sigmoid


def pruned(network: bytes, rim: int) -> bytes:
    """The network for a picture with `rim` pixels left off each side. Its answers are still about the whole picture."""
    model = onnx.load_from_string(network)
    _coarsen_heatmap(model)
    _leave_out_rim(model, rim)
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
    mixing, bias = (numpy_helper.to_array(weights[name]) for name in convolution.input[1:])
    weights[convolution.input[2]].raw_data = (bias + mixing[:, :, 0, 0] @ fine + _PEAK_LIFT).tobytes()
    convolution.input[0] = resize.input[0]
    del graph.node[first:last]


def _leave_out_rim(model: onnx.ModelProto, rim: int) -> None:
    """The early maps are made without the rim, and get one back, of their own edge, where later layers take them."""
    graph = model.graph
    picture = model.graph.input[0].type.tensor_type.shape.dim
    shapes = {v.name: v.type.tensor_type.shape.dim for v in onnx.shape_inference.infer_shapes(model).graph.value_info}
    nodes = list(graph.node)
    early = {}
    for node in nodes:
        if (cells := shapes[node.output[0]][2].dim_value) < _LAST_TRIMMED_MAP:
            break
        early[node.output[0]] = rim * cells // picture[1].dim_value
    # The last block to begin among the early maps has a stride, which must fall as it did.
    boundary = max(index for index, node in enumerate(nodes[: len(early)]) if node.op_type == "Add") + 1
    taken = {name for node in nodes[boundary:] for name in node.input} & {node.output[0] for node in nodes[:boundary]}
    for node in nodes[boundary:]:
        node.input[:] = [f"{name}_whole" if name in taken else name for name in node.input]
    for name in sorted(taken):
        graph.initializer.append(numpy_helper.from_array(np.array([0, 0, 1, 1] * 2) * early[name], f"{name}_rim"))
        graph.node.insert(boundary, helper.make_node("Pad", [name, f"{name}_rim"], [f"{name}_whole"], mode="edge"))
    picture[1].dim_value = picture[2].dim_value = picture[1].dim_value - 2 * rim
