"""The fixed design that `tabulate` trains. It is the same for every dataset and seed."""

from typing import Any

import numpy as np

from skewtune.searchers.base import Position, PositionSearcher


class DesignSearch(PositionSearcher):
    """A Sobol sequence, of which every prefix covers the space evenly. It ignores `seed`."""

    last_chosen_by = "design"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._design = np.empty((0, 0))
        self._n_proposed = 0

    def _propose(self, trial_id: str) -> Position:
        if self._n_proposed == len(self._design):
            self._design = sample_sobol(len(self._dimensions), max(64, 2 * self._n_proposed))
        self._n_proposed += 1
        return self._design[self._n_proposed - 1].tolist()


def sample_sobol(n_dimensions: int, n_points: int) -> np.ndarray:
    """`n_points` is a power of two."""
    from scipy.stats import qmc

    return qmc.Sobol(n_dimensions, seed=0).random(n_points)
