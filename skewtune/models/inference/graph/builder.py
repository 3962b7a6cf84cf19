"""Collects the nodes and constants of an ONNX graph, and names their tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML_DOMAIN = "ai.onnx.ml"
# The first version whose `TreeEnsemble` has double precision, and those released with it.
OPSETS, IR_VERSION = {"": 21, ML_DOMAIN: 5}, 10


class GraphBuilder:
    def __init__(self) -> None:
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        self.model = onnx.ModelProto(
            ir_version=IR_VERSION, opset_import=opsets, producer_name="skewtune"
        )
        self._graph = self.model.graph
        self._graph.name = "skewtune"
        self._tensor_count = 0

    def add_input(self, name: str, dtype: Any, shape: Sequence[int | str]) -> str:
        self._graph.input.append(_describe_tensor(name, dtype, shape))
        return name

    def add_output(self, name: str, tensor: str, dtype: Any, shape: Sequence[int | str]) -> None:
        self._graph.node.add(op_type="Identity", input=[tensor], output=[name])
        self._graph.output.append(_describe_tensor(name, dtype, shape))

    def add_constant(self, values: Any) -> str:
        name = self._make_name()
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def add_node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        """Return the name of the node's output."""
        return self.add_node_with_outputs(operator, inputs, 1, domain, attributes)[0]

    def add_node_with_outputs(
        self,
        operator: str,
        inputs: Sequence[str],
        output_count: int,
        domain: str = "",
        attributes: dict[str, Any] | None = None,
    ) -> list[str]:
        """An int64 array in `attributes` becomes a list of integers, and any other a tensor."""
        outputs = [self._make_name() for _ in range(output_count)]
        node = self._graph.node.add(op_type=operator, input=inputs, output=outputs, domain=domain)
        for name, value in (attributes or {}).items():
            if not isinstance(value, np.ndarray):
                node.attribute.append(helper.make_attribute(name, value))
            elif value.dtype == np.int64:  # `make_attribute` would check the type of each item
                node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value.tolist())
            else:
                node.attribute.append(helper.make_attribute(name, numpy_helper.from_array(value)))
        return outputs

    def _make_name(self) -> str:
        """A column's name has no double space, so no input can have such a name."""
        self._tensor_count += 1
        return f"t  {self._tensor_count}"


def _describe_tensor(name: str, dtype: Any, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)
