"""The base class of the built-in searchers, which work on positions in the unit hypercube."""

import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ray.tune.search import Searcher

from skewtune.searchers.domains import from_tune
from skewtune.storage.records import ChosenBy

Position = Sequence[float]


def get_finite_score(result: dict[str, Any] | None, metric: str, error: bool) -> float | None:
    """A trial's score, or None if it failed or gave no finite one."""
    score = None if error or not result else result.get(metric)
    return float(score) if score is not None and math.isfinite(score) else None


class PositionSearcher(Searcher, ABC):
    last_chosen_by: ChosenBy = "searcher"  # how it chose its latest suggestion

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(metric=metric, mode=mode)
        self._dimensions = from_tune(space or {})
        self._rng = np.random.default_rng(seed)
        self._points = list(points_to_evaluate or [])

    @abstractmethod
    def _propose(self, trial_id: str) -> Position | str | None:
        """A position, `Searcher.FINISHED`, or None to wait for results."""

    def _register_point(self, trial_id: str, position: Position) -> None:
        """Register a trial from `points_to_evaluate`, which `_propose` did not produce."""

    def _observe(self, trial_id: str, fitness: float) -> None:
        """Record a result. A higher `fitness` is better in either mode; a failed trial has -inf."""

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._dimensions:
            return False
        self._dimensions = from_tune(config)
        return True

    def suggest(self, trial_id: str) -> Any:
        if self._points:
            return self._build_config(self._complete_point(trial_id, self._points.pop(0)))
        position = self._propose(trial_id)
        if position is None or isinstance(position, str):
            return position
        return self._build_config(self._decode_position(position))

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        score = get_finite_score(result, self.metric, error)
        sign = -1 if self.mode == "min" else 1
        self._observe(trial_id, -math.inf if score is None else sign * score)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(pickle.dumps(self.__dict__))

    def restore(self, checkpoint_path: str) -> None:
        self.__dict__.update(pickle.loads(Path(checkpoint_path).read_bytes()))

    def _decode_position(self, position: Position) -> list[Any]:
        return [
            dimension.at(coordinate)
            for dimension, coordinate in zip(self._dimensions.values(), position, strict=True)
        ]

    def _complete_point(self, trial_id: str, point: dict[str, Any]) -> list[Any]:
        """The point's values, with the midpoint of each dimension that it omits."""
        values, position = [], []
        for (*parents, name), dimension in self._dimensions.items():
            level = point
            for parent in parents:
                level = level.get(parent, {})
            values.append(level.get(name, dimension.at(0.5)))
            position.append(min(max(dimension.position_of(values[-1]), 0.0), 1.0))
        self._register_point(trial_id, position)
        return values

    def _build_config(self, values: list[Any]) -> dict[str, Any]:
        config: dict[str, Any] = {}
        for (*parents, name), value in zip(self._dimensions, values, strict=True):
            level = config
            for parent in parents:
                level = level.setdefault(parent, {})
            level[name] = value
        return config
