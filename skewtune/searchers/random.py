"""Random search."""

from typing import Any

import numpy as np

from skewtune.searchers.base import Position, PositionSearcher
from skewtune.searchers.domains import KeyPath
from skewtune.searchers.paired_draws import derive_seed


class RandomSearch(PositionSearcher):
    """Draws every parameter from its range, independently.

    Parameters
    ----------
    space : dict, optional
        Tune's domains: uniform, log, integer and categorical. By default, the Tuner's.
    metric : str, optional
    mode : {"max", "min"}, optional
        Both are the Tuner's by default.
    seed : int, optional
        Of a random state of its own.
    points_to_evaluate : list of dict, optional
        Configs to try first.
    paired : bool
        With a seed, a parameter's random values do not depend on the other parameters.

    Examples
    --------
    >>> from ray import tune
    >>> config = tune.TuneConfig(search_alg=RandomSearch(seed=0), metric="score", mode="max")
    """

    last_chosen_by = "random"

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        *,
        paired: bool = True,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate)
        self._paired_seed = seed if paired else None
        self._generators: dict[KeyPath, np.random.Generator] = {}

    def _propose(self, trial_id: str) -> Position:
        return [self._get_generator(path).random() for path in self._dimensions]

    def _get_generator(self, path: KeyPath) -> np.random.Generator:
        if self._paired_seed is None:
            return self._rng
        if path not in self._generators:
            self._generators[path] = np.random.default_rng(derive_seed(self._paired_seed, path))
        return self._generators[path]
