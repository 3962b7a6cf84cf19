"""Tracks which ONNX tensor holds each scalar of a trace, and gathers operands from them.

A tensor has the shape (n_scalars, n_rows). Selecting or joining scalars then copies contiguous
memory, and a stack of matrix products needs no transposition.
"""

import numpy as np

from skewtune.models.inference.graph.builder import GraphBuilder
from skewtune.models.inference.graph.trace import CONSTANT, Trace

_NO_TENSOR = -1


class TensorLayout:
    def __init__(self, builder: GraphBuilder, trace: Trace, input_tensor: str) -> None:
        self.builder = builder
        self._input_tensor = input_tensor
        self._tensors: list[str] = []
        self.widths: list[int] = []
        # Indexed by a scalar's id.
        self._tensor_indices = np.full(trace.scalar_count, _NO_TENSOR)
        self._offsets = np.zeros(trace.scalar_count, np.int64)
        self._constants = np.zeros(trace.scalar_count)
        self._joined: dict[tuple[str, ...], str] = {}
        self._gathered: dict[tuple[tuple[int, ...], bytes], str] = {}
        self._row_count: str | None = None
        self.assign(trace.operations[0].outputs, input_tensor)
        for operation in trace.operations:
            if operation.name == CONSTANT:
                self._constants[operation.outputs] = operation.parameter

    def assign(self, ids: np.ndarray, tensor: str) -> None:
        """Record that `tensor` holds the scalars `ids`, in that order."""
        self._tensor_indices[ids], self._offsets[ids] = len(self._tensors), np.arange(len(ids))
        self._tensors.append(tensor)
        self.widths.append(len(ids))

    def are_constant(self, ids: np.ndarray) -> bool:
        return bool((self._tensor_indices[ids] == _NO_TENSOR).all())

    def add_constant(self, ids: np.ndarray) -> str:
        """Return a tensor that broadcasts to (len(ids), n_rows)."""
        values = self._constants[ids]
        is_uniform = np.array_equal(values, np.full_like(values, values[0]), equal_nan=True)
        return self.builder.add_constant(values[0] if is_uniform else values[:, None])

    def gather(self, ids: np.ndarray) -> str:
        """Return a tensor of shape (*ids.shape, n_rows)."""
        key = ids.shape, ids.tobytes()
        if key not in self._gathered:
            tensor, offsets, width = self.join(ids)
            if not np.array_equal(offsets, np.arange(width)):
                tensor = self.builder.add_node("Gather", tensor, self.builder.add_constant(offsets))
            self._gathered[key] = tensor
        return self._gathered[key]

    def join(self, ids: np.ndarray) -> tuple[str, np.ndarray, int]:
        """Return a tensor that holds all of `ids`, their offsets in it, and its width."""
        is_constant = self._tensor_indices[ids] == _NO_TENSOR
        indices = np.unique(self._tensor_indices[ids[~is_constant]])
        parts = [self._tensors[index] for index in indices]
        starts = np.cumsum([0, *(self.widths[index] for index in indices)])
        offsets = starts[np.searchsorted(indices, self._tensor_indices[ids])] + self._offsets[ids]
        width = int(starts[-1])
        if is_constant.any():
            values, positions = np.unique(self._constants[ids[is_constant]], return_inverse=True)
            parts.append(self._expand_to_rows(values))
            offsets[is_constant] = width + positions
            width += len(values)
        if len(parts) > 1 and tuple(parts) not in self._joined:
            self._joined[tuple(parts)] = self.builder.add_node("Concat", *parts, axis=0)
        return self._joined.get(tuple(parts), parts[0]), offsets, width

    def _expand_to_rows(self, values: np.ndarray) -> str:
        if self._row_count is None:
            self._row_count = self.builder.add_node("Shape", self._input_tensor, start=1)
        constant = self.builder.add_constant(values[:, None])
        return self.builder.add_node("Expand", constant, self._row_count)
