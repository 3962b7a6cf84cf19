"""The record of the operations that a model applies to one row.

Each scalar of the computation has an integer id. An operation takes arrays of ids, and defines a
range of new ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

INPUT, CONSTANT = "Input", "Constant"


@dataclass(frozen=True, eq=False)
class Operation:
    name: str  # a key of `operators.OPERATORS`, `INPUT` or `CONSTANT`
    operands: tuple[np.ndarray, ...]
    outputs: np.ndarray  # consecutive ids
    parameter: Any = None  # such as a constant's values, or a layer's weights
    variant: int = 0  # only operations with equal names and variants can be stacked


class Trace:
    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.scalar_count = 0
        self._by_key: dict[tuple[Any, ...], Operation] = {}

    def record(
        self,
        name: str,
        operands: tuple[np.ndarray, ...],
        width: int,
        parameter: Any = None,
        variant: int = 0,
    ) -> np.ndarray:
        """Return the `width` ids of the result. A repeated operation is recorded only once."""
        key = (name, width, variant, *map(_make_key, (*operands, parameter)))
        if key not in self._by_key:
            outputs = np.arange(self.scalar_count, self.scalar_count + width)
            operands = tuple(operand.copy() for operand in operands)
            self._by_key[key] = Operation(name, operands, outputs, parameter, variant)
            self.operations.append(self._by_key[key])
            self.scalar_count += width
        return self._by_key[key].outputs.copy()

    def record_constant(self, values: Any) -> np.ndarray:
        values = np.array(values, dtype=np.float64)
        return self.record(CONSTANT, (), values.size, values.ravel()).reshape(values.shape)


def _make_key(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    return id(value)  # The operation keeps the object alive.
