"""Grid search."""

import math
from typing import Any

import numpy as np
from ray.tune.search import Searcher

from skewtune.searchers.base import Position, PositionSearcher
from skewtune.space import Choice, Dimension


class GridSearch(PositionSearcher):
    """The smallest even grid of at least `size` points, in a seeded, shuffled order.

    If asked for more points, it continues with finer grids until a finite space is exhausted.

    Parameters
    ----------
    space, metric, mode, seed, points_to_evaluate
        As for `RandomSearch`.
    size : int
        The minimum number of points in the first grid.

    Examples
    --------
    >>> from ray import tune
    >>> config = tune.TuneConfig(search_alg=GridSearch(size=20), metric="score", mode="max")
    """

    last_chosen_by = "design"

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        *,
        size: int = 50,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate)
        self._size = size
        self._counts: list[int] = []
        self._remaining_indices: list[int] = []
        self._seen: set[str] = set()

    def _propose(self, trial_id: str) -> Position | str:
        dimensions = list(self._dimensions.values())
        while self._remaining_indices or self._refine_grid(dimensions):
            indices = np.unravel_index(self._remaining_indices.pop(), self._counts)
            position = list(map(_compute_position, dimensions, map(int, indices), self._counts))
            if (values := repr(self._decode_position(position))) not in self._seen:
                self._seen.add(values)
                return position
        return Searcher.FINISHED

    def _refine_grid(self, dimensions: list[Dimension]) -> bool:
        """Build the next grid. Returns False if no finer grid exists."""
        size = max(self._size, 2 * math.prod(self._counts)) if self._counts else self._size
        counts = [
            int(dimension.n_points) if isinstance(dimension, Choice) else 1
            for dimension in dimensions
        ]
        while refinable := [
            index
            for index, dimension in enumerate(dimensions)
            if counts[index] < dimension.n_points
        ]:
            if math.prod(counts) >= size:
                break
            counts[min(refinable, key=counts.__getitem__)] += 1
        if counts == self._counts and self._seen:
            return False
        self._counts = counts
        # Choices alone can make a grid too large to list.
        n_points = math.prod(counts)
        self._remaining_indices = self._rng.choice(
            n_points, min(n_points, 10**6), replace=False
        ).tolist()
        return True


def _compute_position(dimension: Dimension, index: int, count: int) -> float:
    """A grid includes a range's bounds, unless it has one point or all of the range's values."""
    return (index + 0.5) / count if count in (1, dimension.n_points) else index / (count - 1)
