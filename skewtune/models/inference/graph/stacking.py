"""Converts a trace to ONNX nodes, with one node for the corresponding operations of all members.

A runtime spends about a microsecond on each node, which for one row is most of the time. An
ensemble's fold models repeat the same operations with other parameters, so those run as one stack.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from skewtune.models.inference.graph.array import TracedArray
from skewtune.models.inference.graph.builder import GraphBuilder
from skewtune.models.inference.graph.layout import TensorLayout
from skewtune.models.inference.graph.operators import add_stack
from skewtune.models.inference.graph.trace import CONSTANT, INPUT, Operation, Trace


def add_traced_nodes(
    builder: GraphBuilder, input_tensor: str, outputs: Sequence[TracedArray]
) -> TensorLayout:
    """Add the nodes that compute `outputs` from `input_tensor`, of shape (width, n_rows)."""
    trace = outputs[0].trace
    layout = TensorLayout(builder, trace, input_tensor)
    for stack in _group_operations(trace, [output.ids for output in outputs]):
        ids = np.concatenate([operation.outputs for operation in stack])
        add_stack(layout, stack, ids)
    return layout


def _group_operations(trace: Trace, outputs: Sequence[np.ndarray]) -> list[list[Operation]]:
    """Return the stacks that `outputs` need, in an order of execution.

    Operations are stacked if their longest paths to an output have the same operators. Those paths
    have equal lengths, so none of the operations depends on another.
    """
    widths = [len(operation.outputs) for operation in trace.operations]
    owners = np.repeat(np.arange(len(widths)), widths)
    # For each operation, the (length, id) of the longest known path from it, without itself.
    paths = {int(index): (0, 0) for ids in outputs for index in owners[ids.ravel()]}
    path_ids: dict[tuple[str, int, int], int] = {}
    stacks = defaultdict(list)
    for index, operation in reversed(list(enumerate(trace.operations))):
        if index not in paths or operation.name in (INPUT, CONSTANT):
            continue
        length, consumer_id = paths[index]
        key = operation.name, operation.variant, consumer_id
        path = length + 1, path_ids.setdefault(key, len(path_ids) + 1)
        stacks[path].append(operation)
        for operand in operation.operands:
            for source in np.unique(owners[operand]).tolist():
                paths[source] = max(paths.get(source, path), path)
    return [stacks[path][::-1] for path in sorted(stacks, reverse=True)]
