"""Discretizes a searched parameter, so that a curve over its values is an array."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median, median_low
from typing import Any

import numpy as np

from skewtune.space import Choice, Dimension, Range

POINT_COUNT = 41
# A curve is a sum of this many sigmoids. Unlike a Fourier basis, they do not ring at a jump.
BASIS_COUNT = 11
# Gives two options about the same prior variance of difference as the two ends of a range.
OPTION_WEIGHT = 2.0
# Positive values that span more than this ratio are read on a log axis.
LOG_SCALE_RATIO = 50


@dataclass(frozen=True, eq=False)
class Scale:
    values: list[Any]  # ascending, if they are ordered
    ordered: bool
    log: bool = False
    continuous: bool = False  # so a value between two choices can be used too

    @classmethod
    def from_dimension(cls, dimensions: Sequence[Dimension]) -> "Scale":
        """Covers all of `dimensions`, since datasets and searchers need not share a space."""
        ranges = [dimension for dimension in dimensions if isinstance(dimension, Range)]
        values = [value for dimension in dimensions for value in _list_values(dimension)]
        if not all(map(is_number, values)):
            return cls(list({repr(value): value for value in values}.values()), ordered=False)
        low, high = min(values), max(values)
        log = low > 0 and (
            high > LOG_SCALE_RATIO * low or any(dimension_range.log for dimension_range in ranges)
        )
        if all(math.isfinite(dimension_range.n_points) for dimension_range in ranges):
            return cls(sorted(set(values)), ordered=True, log=log)
        return cls(
            _round_distinctly(_list_values(Range(low, high, log=log))), True, log, continuous=True
        )

    def index(self, value: Any) -> int | None:
        """The index of the nearest value, or None if `value` is not on the scale."""
        if not self.ordered:
            return self._indices.get(repr(value))
        return bisect_left(self._midpoints, value) if is_number(value) else None

    def compute_median(self, choices: Sequence[Any]) -> Any:
        """The median, or the mode of unordered options."""
        if self.ordered:
            return median(choices) if self.continuous else median_low(choices)
        mode, _ = Counter(map(repr, choices)).most_common(1)[0]
        return next(choice for choice in choices if repr(choice) == mode)

    @cached_property
    def basis(self) -> np.ndarray:
        """(value_count, basis_count): the basis functions of a curve."""
        if not self.ordered:
            return OPTION_WEIGHT * np.eye(len(self.values))
        positions = np.arange(len(self.values), dtype=float)
        if self.continuous:  # rounding has left them a little uneven
            positions = np.log(self.values) if self.log else np.array(self.values, dtype=float)
        positions = (positions - positions[0]) / (np.ptp(positions) or 1)
        centres = np.linspace(0, 1, BASIS_COUNT)
        return np.tanh((positions[:, None] - centres) * BASIS_COUNT) / 2

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {repr(value): index for index, value in enumerate(self.values)}

    @cached_property
    def _midpoints(self) -> list[float]:
        return [(below + above) / 2 for below, above in pairwise(self.values)]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _list_values(dimension: Dimension) -> list[Any]:
    if isinstance(dimension, Choice):
        return list(dimension.options)
    return [dimension.at(float(quantile)) for quantile in np.linspace(0, 1, POINT_COUNT)]


def _round_distinctly(points: list[float]) -> list[float]:
    """Round to the fewest digits that keep `points` distinct, since one is recommended."""
    low, *inner, high = points
    for digits in range(2, 10):
        rounded = [low, *(float(f"{point:.{digits}g}") for point in inner), high]
        if all(below < above for below, above in pairwise(rounded)):
            return rounded
    return points
