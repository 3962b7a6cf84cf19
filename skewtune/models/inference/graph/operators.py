"""The ONNX nodes of each kind of traced operation. Each function takes a stack of operations."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from onnx import TensorProto

from skewtune.models.inference.graph.layout import TensorLayout
from skewtune.models.inference.graph.trace import Operation
from skewtune.models.inference.graph.tree_ensemble import add_tree_ensemble

Stack = Sequence[Operation]


def add_stack(layout: TensorLayout, stack: Stack, ids: np.ndarray) -> None:
    """Add the nodes that compute `ids`, the outputs of `stack`."""
    add_nodes = OPERATORS.get(stack[0].name, _add_elementwise)
    layout.assign(ids, add_nodes(layout, stack))


def _join_operands(stack: Stack) -> list[np.ndarray]:
    by_position = zip(*(operation.operands for operation in stack), strict=True)
    return [np.concatenate(operands, axis=-1) for operands in by_position]


def _add_elementwise(layout: TensorLayout, stack: Stack) -> str:
    operands = _join_operands(stack)
    is_broadcast = list(map(layout.are_constant, operands))
    is_broadcast[0] &= not all(is_broadcast)  # One operand must give the result its shape.
    inputs = [
        layout.add_constant(ids) if is_constant else layout.gather(ids)
        for ids, is_constant in zip(operands, is_broadcast, strict=True)
    ]
    return layout.builder.add_node(stack[0].name, *inputs)


def _add_casts(element_types: Sequence[int], layout: TensorLayout, stack: Stack) -> str:
    tensor = layout.gather(*_join_operands(stack))
    for element_type in element_types:
        tensor = layout.builder.add_node("Cast", tensor, to=element_type)
    return tensor


def _add_reduction(layout: TensorLayout, stack: Stack) -> str:
    terms, axes = layout.gather(*_join_operands(stack)), layout.builder.add_constant([0])
    return layout.builder.add_node(stack[0].name, terms, axes, keepdims=0)


def _add_argmax(layout: TensorLayout, stack: Stack) -> str:
    terms = layout.gather(*_join_operands(stack))
    indices = layout.builder.add_node("ArgMax", terms, axis=0, keepdims=0)
    return layout.builder.add_node("Cast", indices, to=TensorProto.DOUBLE)


def _add_matrix_product(layout: TensorLayout, stack: Stack) -> str:
    """The weights are padded with zeros to the largest shape."""
    input_width, output_width = np.max([operation.parameter.shape for operation in stack], axis=0)
    weights = np.zeros((len(stack), output_width, input_width))
    is_output = np.zeros(weights.shape[:2], bool)
    for index, operation in enumerate(stack):
        d_in, d_out = operation.parameter.shape
        weights[index, :d_out, :d_in], is_output[index, :d_out] = operation.parameter.T, True
    inputs = np.stack([np.resize(operation.operands[0], input_width) for operation in stack])
    builder = layout.builder
    product = builder.add_node("MatMul", builder.add_constant(weights), layout.gather(inputs))
    product = builder.add_node("Flatten", product, axis=2)
    if is_output.all():
        return product
    return builder.add_node("Gather", product, builder.add_constant(np.flatnonzero(is_output)))


def _add_lookup(layout: TensorLayout, stack: Stack) -> str:
    """An operation's parameter is a table. Its result is the table's row for each index."""
    tables = [operation.parameter for operation in stack]
    starts = np.cumsum([0, *(table.size for table in tables)])
    indices, offsets = [], []
    for operation, table, start in zip(stack, tables, starts, strict=False):
        (ids,), (row_count, width) = operation.operands, table.shape
        indices.append(ids.repeat(width))
        offsets.append(np.tile(start + row_count * np.arange(width), len(ids)))
    builder = layout.builder
    values = builder.add_constant(
        np.concatenate([table.T.ravel() for table in tables], dtype=float)
    )
    positions = builder.add_node("Cast", layout.gather(np.hstack(indices)), to=TensorProto.INT64)
    positions = builder.add_node(
        "Add", positions, builder.add_constant(np.hstack(offsets)[:, None])
    )
    return builder.add_node("Gather", values, positions)


def _add_smallest_indices(layout: TensorLayout, stack: Stack) -> str:
    """The indices of the smallest values. Of equal values, the first is taken."""
    builder, parts = layout.builder, []
    for operation in stack:
        inputs = layout.gather(*operation.operands), builder.add_constant([len(operation.outputs)])
        attributes = {"axis": 0, "largest": 0}
        parts.append(builder.add_node_with_outputs("TopK", inputs, 2, attributes=attributes)[1])
    indices = builder.add_node("Concat", *parts, axis=0)
    return builder.add_node("Cast", indices, to=TensorProto.DOUBLE)


# Any other name is that of an elementwise ONNX operator.
OPERATORS: dict[str, Callable[[TensorLayout, Stack], str]] = {
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax"), _add_reduction),
    "ToDouble": partial(_add_casts, [TensorProto.DOUBLE]),
    "RoundToFloat32": partial(_add_casts, [TensorProto.FLOAT, TensorProto.DOUBLE]),
    "ArgMax": _add_argmax,
    "MatMul": _add_matrix_product,
    "Lookup": _add_lookup,
    "SmallestIndices": _add_smallest_indices,
    "TreeEnsemble": add_tree_ensemble,
}
