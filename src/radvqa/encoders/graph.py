"""An ONNX graph under construction, with its weights as NumPy arrays."""

import io
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from radvqa._util.arrays import Array
from radvqa.encoders.runtime import INPUT, TENSOR_FILE

OPSET = 20  # the first with Gelu
IR_VERSION = 9  # that opset's; onnx would write its newest, which ONNX Runtime may not know yet
CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's own operators
MOST_INLINE_VALUES = 256  # shapes and axes must stay in the graph, for ONNX Runtime to infer sizes
ALIGNMENT = 64  # a cache line, and a multiple of every element's size


@dataclass
class OnnxGraph:
    """Values are known by their names. Nodes are in an order in which they can run."""

    input: onnx.ValueInfoProto
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    tensors: dict[str, Array] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    @classmethod
    def taking(cls, dtype: type, shape: list[int | str]) -> OnnxGraph:
        return cls(helper.make_tensor_value_info(INPUT, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))

    @classmethod
    def of(cls, model: onnx.ModelProto) -> OnnxGraph:
        graph = model.graph
        tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        return cls(graph.input[0], list(graph.node), tensors, [output.name for output in graph.output])

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Append a node, and return its output. An input is a value's name, or else a constant."""
        output = output or f"{operator}.{len(self.nodes)}.{len(self.tensors)}"
        names = [each if isinstance(each, str) else f"{output}.{position}" for position, each in enumerate(inputs)]
        self.tensors |= {name: np.asarray(each) for name, each in zip(names, inputs) if not isinstance(each, str)}
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def pruned(self) -> OnnxGraph:
        """Without the nodes that no output needs, which ONNX Runtime would run all the same."""
        needed, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(_values_read(node))
                nodes.append(node)
        return replace(self, nodes=nodes[::-1])

    def serialise(self) -> tuple[bytes, bytes]:
        """The graph, and the content of the one file that holds its large tensors."""
        content = io.BytesIO()
        used = {name for node in self.nodes for name in node.input}
        initializers = [_stored(name, tensor, content) for name, tensor in self.tensors.items() if name in used]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "encoder", [self.input], outputs, initializers)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString(), content.getvalue()


def _values_read(node: onnx.NodeProto) -> list[str]:
    """The branches of an exported `If` read values that are not among its inputs."""
    inner = [each for attribute in node.attribute for each in attribute.g.node]
    return [*filter(None, node.input), *(name for each in inner for name in _values_read(each))]


def _stored(name: str, tensor: Array, content: io.BytesIO) -> onnx.TensorProto:
    if tensor.size <= MOST_INLINE_VALUES:
        return numpy_helper.from_array(tensor, name)
    content.write(bytes(-content.tell() % ALIGNMENT))
    place = {"location": TENSOR_FILE, "offset": content.tell(), "length": content.write(tensor.tobytes())}
    return onnx.TensorProto(
        name=name,
        dims=tensor.shape,
        data_type=helper.np_dtype_to_tensor_dtype(tensor.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
        external_data=[onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in place.items()],
    )
