"""A searcher that transfers knowledge from searches on other datasets."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from skewtune import space as spaces
from skewtune.searchers.base import Position, PositionSearcher, get_finite_score
from skewtune.searchers.design import sample_sobol
from skewtune.searchers.experience import Experience
from skewtune.searchers.prior import Prior
from skewtune.space import Config, Dimension

CANDIDATE_COUNT = 128
# A model averages several configs, so a new config improves it if it ranks within this many.
TOP_COUNT = 2
# In a small search, the share of the trials that the model averages.
CHOSEN_SHARE = 0.5


class TransferSearch(PositionSearcher):
    """Starts with the configs that scored best on other tables, then adapts to this one.

    Each trial is the config with the highest expected improvement over the recorded tables. Their
    scores are conditioned on this table's, more strongly the more rare rows it has.

    Parameters
    ----------
    space, metric, mode, seed, points_to_evaluate
        As for `RandomSearch`.
    experience : Experience, optional
        The recorded searches. A study supplies them; elsewhere, use `Experience.for_table`, which
        excludes records of the same table. By default there are none.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skewtune import Experience
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> search = TransferSearch(experience=Experience.for_table(X, y, model="scl"))
    """

    weighs_evidence = True

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        *,
        experience: Experience | None = None,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate)
        self._experience = experience or Experience((), n_rows=1000, n_rare=1000)
        self._candidate_indices: dict[str, int] = {}  # by trial
        self._scores: dict[str, float] = {}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        score = get_finite_score(result, self.metric, error)
        if score is None or trial_id not in self._candidate_indices:
            return
        self._scores[trial_id] = -score if self.mode == "min" else score
        # A resumed study may have scored another config, under an earlier release's record.
        if result and result.get("config", {}).keys() >= self._named_dimensions.keys():
            (self._candidate_indices[trial_id],) = self._find_nearest([result["config"]])

    def choose(self, scored_configs: Sequence[tuple[Config, float]], count: int) -> list[int]:
        """The indices of at most `count` of `scored_configs`, by decreasing posterior mean."""
        tried = self._find_nearest([config for config, _ in scored_configs])
        surfaces = self._prior.compute_posterior(tried, [score for _, score in scored_configs])
        ranked = np.argsort(-self._prior.weights @ surfaces[:, tried], kind="stable")
        return ranked[: min(count, max(2, math.ceil(CHOSEN_SHARE * len(tried))))].tolist()

    def _propose(self, trial_id: str) -> Position:
        prior, tried = self._prior, list(self._candidate_indices.values())
        is_exhausted = len(set(tried)) == len(prior.candidates)
        self.last_chosen_by = "random" if is_exhausted else "model"
        if is_exhausted:
            return self._rng.random(len(self._dimensions)).tolist()
        scored = [self._candidate_indices[trial] for trial in self._scores]
        surfaces = prior.compute_posterior(scored, list(self._scores.values()))
        acquisition = prior.weights @ surfaces
        if len(tried) >= TOP_COUNT:
            incumbent = np.sort(surfaces[:, tried], axis=1)[:, -TOP_COUNT, None]
            acquisition = prior.weights @ np.maximum(surfaces - incumbent, 0) + 1e-3 * acquisition
        # The seed breaks near ties.
        acquisition += (0.02 * np.abs(acquisition) + 1e-9) * self._rng.random(len(acquisition))
        acquisition[tried] = -np.inf
        if len(tried) < prior.n_recorded // 2:  # Unrecorded configs have only interpolated scores.
            acquisition[prior.n_recorded :] = -np.inf
        best = self._candidate_indices[trial_id] = int(acquisition.argmax())
        return [
            dimension.position_of(prior.candidates[best][name])
            for name, dimension in self._named_dimensions.items()
        ]

    def _register_point(self, trial_id: str, position: Position) -> None:
        config = dict(zip(self._named_dimensions, self._decode_position(position), strict=True))
        (self._candidate_indices[trial_id],) = self._find_nearest([config])

    def _find_nearest(self, configs: list[Config]) -> list[int]:
        offsets = (
            spaces.compute_coordinates(self._named_dimensions, configs)[:, None]
            - self._prior.points
        )
        return (offsets**2).sum(2).argmin(1).tolist()

    @property
    def _named_dimensions(self) -> dict[str, Dimension]:
        return {"/".join(path): dimension for path, dimension in self._dimensions.items()}

    @property
    def _prior(self) -> Prior:
        return _build_prior(self._experience, _HashableSpace(self._named_dimensions))


class _HashableSpace(dict[str, Dimension]):
    """A key for the cache. A choice's options need not be hashable."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


@lru_cache(64)
def _build_prior(experience: Experience, dimensions: _HashableSpace) -> Prior:
    """Shared by the seeds of a study."""
    recorded = _list_recorded_configs(experience, dimensions)
    sobol_configs = [
        {
            name: dimension.at(coordinate)
            for (name, dimension), coordinate in zip(dimensions.items(), row, strict=True)
        }
        for row in sample_sobol(len(dimensions), CANDIDATE_COUNT).tolist()
    ]
    distinct = list({repr(config): config for config in recorded + sobol_configs}.values())
    return Prior.from_experience(experience, dimensions, distinct, n_recorded=len(recorded))


def _list_recorded_configs(experience: Experience, dimensions: _HashableSpace) -> list[Config]:
    """The configs within `dimensions` that over two datasets have scored, most frequent first."""
    counts: Counter[str] = Counter()
    configs = {}
    for recorded in experience.lessons:
        if set(recorded.searched) != set(dimensions):
            continue
        for config in recorded.configs:
            if all(dimension.holds(config.get(name)) for name, dimension in dimensions.items()):
                searched = {name: config[name] for name in dimensions}
                configs[repr(searched)] = searched
                counts[repr(searched)] += 1
    return [
        configs[key]
        for key, dataset_count in counts.most_common(CANDIDATE_COUNT)
        if dataset_count > 2
    ]
