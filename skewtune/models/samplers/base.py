"""The oversamplers' base class: input conversion, seeding, and appending synthetic rows."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from imblearn.over_sampling.base import BaseOverSampler
from scipy import sparse
from sklearn.utils import check_random_state

SamplingStrategy = float | str | Mapping[Any, int] | Callable[..., Mapping[Any, int]]
Seed = int | np.random.RandomState | None


class SyntheticOverSampler(BaseOverSampler):
    """Appends the rows from `_generate_rows` to the input, preserving its type and dtype."""

    def __init__(
        self, *, sampling_strategy: SamplingStrategy = "auto", random_state: Seed = None
    ) -> None:
        super().__init__(sampling_strategy=sampling_strategy)
        self.random_state = random_state

    @abstractmethod
    def _generate_rows(
        self, x: np.ndarray, y: np.ndarray, counts: dict[Any, int], rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return `counts[label]` synthetic rows per class, in order. `x` is dense float64."""

    def _fit_resample(self, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        dense = X.toarray() if sparse.issparse(X) else X
        counts = {label: int(n) for label, n in self.sampling_strategy_.items() if n > 0}
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        blocks = self._generate_rows(np.asarray(dense, dtype=np.float64), y, counts, rng)
        if X.dtype.kind != "f":  # a cast alone would truncate
            blocks = [block.round() for block in blocks]
        rows = np.concatenate([dense, *(block.astype(X.dtype) for block in blocks)])
        labels = np.concatenate([y, *(np.full(n, label, y.dtype) for label, n in counts.items())])
        return (type(X)(rows) if sparse.issparse(X) else rows), labels
