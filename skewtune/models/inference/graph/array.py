"""An array that records NumPy's operations on it in a `Trace`, instead of computing them.

It stands for a batch of one row, and the recorded operations apply to each row of any batch. Traced
code must therefore not combine rows, or branch on values except to skip work (see `any`).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from skewtune.models.inference.graph.trace import INPUT, Trace

# The ONNX operator of each ufunc, by the type of its result.
_ARITHMETIC: dict[np.ufunc, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.true_divide: "Div"},
    **{np.maximum: "Max", np.minimum: "Min", np.negative: "Neg", np.absolute: "Abs"},
    **{np.exp: "Exp", np.log: "Log", np.sqrt: "Sqrt", np.tanh: "Tanh", np.floor: "Floor"},
}
_PREDICATES: dict[np.ufunc, str] = {
    **{np.equal: "Equal", np.less: "Less", np.greater: "Greater"},
    **{np.greater_equal: "GreaterOrEqual", np.isnan: "IsNaN", np.isinf: "IsInf"},
}
_LOGICAL: dict[np.ufunc, str] = {np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"}


class TracedArray(NDArrayOperatorsMixin):
    """Holds an id in place of each value, so NumPy itself does the indexing and broadcasting.

    Its values are booleans or float64, which also represents integers.
    """

    def __init__(self, trace: Trace, ids: np.ndarray, is_boolean: bool = False) -> None:
        self.trace, self.ids, self.is_boolean = trace, ids, is_boolean

    @classmethod
    def start_trace(cls, width: int) -> "TracedArray":
        """Return the (1, width) input of a new trace."""
        trace = Trace()
        return cls(trace, trace.record(INPUT, (), width)[None])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ids.shape

    @property
    def ndim(self) -> int:
        return self.ids.ndim

    def __len__(self) -> int:
        return len(self.ids)

    def __array__(self, *arguments: Any, **options: Any) -> np.ndarray:
        raise TypeError("a traced array has no values to convert to an ndarray")

    def __bool__(self) -> bool:
        raise TypeError("a traced array has no values to branch on")

    def __getitem__(self, key: Any) -> "TracedArray":
        return self._with_ids(self.ids[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(key, TracedArray):
            self.ids[...] = _select(key, values, self).ids
        else:
            self.ids[key] = self.to_numeric_ids(values)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, dtype: Any = None
    ) -> Any:
        if method != "__call__":
            return NotImplemented
        if ufunc in _LOGICAL:
            result = self._apply(_LOGICAL[ufunc], [one.ids for one in inputs], is_boolean=True)
        elif name := _ARITHMETIC.get(ufunc) or _PREDICATES.get(ufunc):
            result = self._apply(name, map(self.to_numeric_ids, inputs), ufunc in _PREDICATES)
        elif ufunc in _FUNCTIONS:
            result = _FUNCTIONS[ufunc](*inputs)
        else:
            return NotImplemented
        return _store(result, out and out[0])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](*arguments, **options)

    def to_numeric_ids(self, values: Any) -> np.ndarray:
        """Return the ids of `values`, a constant or a traced array, as float64."""
        if not isinstance(values, TracedArray):
            return self.trace.record_constant(values)
        return self._apply("ToDouble", [values.ids]).ids if values.is_boolean else values.ids

    def any(self) -> bool:
        """Return True, as some row may be true. Code may use it only to skip needless work."""
        return True

    def argmax(self, axis: int) -> "TracedArray":
        return self._reduce("ArgMax", axis)

    def astype(self, dtype: type) -> "TracedArray":
        """Round to float32, or a non-negative value to an integer."""
        name = {np.float32: "RoundToFloat32", np.int64: "Floor"}[dtype]
        return self._apply(name, [self.to_numeric_ids(self)])

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        result: Any = self if min is None else np.maximum(self, min)
        return _store(result if max is None else np.minimum(result, max), out)

    def max(self, axis: int, keepdims: bool = False) -> "TracedArray":
        return self._reduce("ReduceMax", axis, keepdims)

    def sum(self, axis: int, keepdims: bool = False) -> "TracedArray":
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: int) -> "TracedArray":
        return self._reduce("ReduceMean", axis)

    def take(self, indices: np.ndarray, axis: int) -> "TracedArray":
        return self._with_ids(self.ids.take(indices, axis))

    def transpose(self, *axes: int) -> "TracedArray":
        return self._with_ids(self.ids.transpose(*axes))

    def record(self, name: str, width: int, parameter: Any, variant: int = 0) -> "TracedArray":
        """Apply an operator that maps all of the row's values to `width` new ones."""
        operands = (self.to_numeric_ids(self).ravel(),)
        outputs = self.trace.record(name, operands, width, parameter, variant)
        return TracedArray(self.trace, outputs[None])

    def _with_ids(self, ids: np.ndarray) -> "TracedArray":
        return TracedArray(self.trace, ids, self.is_boolean)

    def _apply(self, name: str, operand_ids: Any, is_boolean: bool = False) -> "TracedArray":
        operands = np.broadcast_arrays(*operand_ids)
        ids = self.trace.record(name, tuple(map(np.ravel, operands)), operands[0].size)
        return TracedArray(self.trace, ids.reshape(operands[0].shape), is_boolean)

    def _reduce(self, name: str, axis: int, keepdims: bool = False) -> "TracedArray":
        terms = np.moveaxis(self.to_numeric_ids(self), axis, 0)
        if len(terms) == 1 and name != "ArgMax":
            ids = terms[0].copy()
        else:
            operands = (terms.reshape(len(terms), -1),)
            ids = self.trace.record(name, operands, terms[0].size, variant=len(terms))
            ids = ids.reshape(terms.shape[1:])
        return TracedArray(self.trace, np.expand_dims(ids, axis) if keepdims else ids)


def _store(result: TracedArray, out: TracedArray | None) -> TracedArray:
    if out is None:
        return result
    out.ids[...] = result.ids
    return out


def _select(condition: TracedArray, if_true: Any, if_false: Any) -> TracedArray:
    branches = map(condition.to_numeric_ids, (if_true, if_false))
    return condition._apply("Where", [condition.ids, *branches])


def _join(join: Callable[..., np.ndarray], parts: Any, **options: Any) -> TracedArray:
    traced = next(part for part in parts if isinstance(part, TracedArray))
    return TracedArray(traced.trace, join(list(map(traced.to_numeric_ids, parts)), **options))


def _fill_like(
    array: TracedArray, value: float, dtype: Any = None, order: str = "K", shape: Any = None
) -> TracedArray:
    return TracedArray(array.trace, array.to_numeric_ids(np.full(shape or array.shape, value)))


def _multiply_matrices(left: TracedArray, weights: np.ndarray) -> Any:
    if not len(weights):
        return _fill_like(left, 0, shape=(1, weights.shape[1]))
    return left.record("MatMul", weights.shape[1], weights)


def _raise_to_power(base: Any, exponent: int) -> Any:
    return base * base if exponent == 2 else NotImplemented


def _test_membership(array: Any, members: Any) -> Any:
    members = members if len(members) else [np.nan]
    return (array[..., None] == np.asarray(members)).max(-1) > 0


def _copy_where(destination: TracedArray, source: Any, where: TracedArray) -> None:
    destination[where] = source


def _compute_norm(array: Any, axis: int, keepdims: bool = False) -> Any:
    return np.sqrt((array * array).sum(axis, keepdims))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{join: partial(_join, join) for join in (np.hstack, np.column_stack, np.stack)},
    np.matmul: _multiply_matrices,
    np.power: _raise_to_power,
    np.floor_divide: lambda dividend, divisor: np.floor(dividend / divisor),
    np.remainder: lambda dividend, divisor: dividend - dividend // divisor * divisor,
    np.where: _select,
    np.copyto: _copy_where,
    np.isin: _test_membership,
    np.linalg.norm: _compute_norm,
    np.full_like: _fill_like,
    np.ones_like: partial(_fill_like, value=1),
    np.zeros_like: partial(_fill_like, value=0),
    np.empty_like: partial(_fill_like, value=0),
}
