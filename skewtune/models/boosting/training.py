"""Pausable boosting, so that all folds of a trial stop at the same number of rounds."""

from dataclasses import asdict, dataclass, field
from typing import Any

import lightgbm
import numpy as np

from skewtune.models.boosting.settings import BoostingSettings
from skewtune.models.deadline import check_deadline
from skewtune.models.fitted import FittedEstimator
from skewtune.models.inference.predictors.base import convert_log_odds
from skewtune.models.members import Member, TrainingSet

# Above this row count, the majority classes are undersampled.
MAX_ROWS = 200_000
# All trials on a fold share its binned rows, so binning must not depend on their settings.
BINNING = {"max_bin": 255, "min_data_in_bin": 1, "feature_pre_filter": False, "verbose": -1}
# By default, LightGBM benchmarks two histogram layouts and uses the faster. They round differently,
# so the layout is fixed.
DETERMINISTIC = {"num_threads": 1, "deterministic": True, "force_col_wise": True}


class BoostingRun:
    def __init__(self, member: Member[BoostingSettings]) -> None:
        self._settings, self._data = member.settings, member.data
        self._subset = subset = member.data.thinned(MAX_ROWS)
        self._classes = np.flatnonzero(subset.counts)
        parameters = asdict(member.settings) | BINNING | DETERMINISTIC
        del parameters["rounds"]
        parameters |= {"bagging_freq": 1, "seed": subset.seed, "objective": "binary"}
        if len(self._classes) > 2:
            parameters |= {"objective": "multiclass", "num_class": len(self._classes)}
        rows = subset.once("binned for boosting", lambda: _build_binned_dataset(subset))
        self._booster = lightgbm.Booster(parameters, rows)
        self._margin_cache = _MarginCache()
        self._n_rounds = 0

    def advance(self, share: float) -> FittedEstimator:
        while self._n_rounds < max(1, round(share * self._settings.rounds)):
            check_deadline()
            self._booster.update()
            self._n_rounds += 1
        # A round in which no split was found leaves no tree.
        n_kept_rounds = self._booster.current_iteration()
        rounds = BoostingRounds(self._booster, n_kept_rounds, self._classes, self._margin_cache)
        thinned_by = self._data.thinned_by(self._subset)
        return FittedEstimator(rounds, self._data.n_classes, thinned_by=thinned_by)


def _build_binned_dataset(data: TrainingSet) -> lightgbm.Dataset:
    _, labels = np.unique(data.y, return_inverse=True)
    parameters = BINNING | DETERMINISTIC | {"seed": data.seed}
    return lightgbm.Dataset(data.x, labels, weight=data.weights, params=parameters).construct()


@dataclass
class _MarginCache:
    """A booster's last margins. When `x` is predicted again, only new trees are evaluated."""

    x: np.ndarray | None = None
    n_rounds: int = 0
    margins: Any = 0.0


@dataclass(frozen=True)
class BoostingRounds:
    """A booster's first rounds, as a classifier."""

    booster: lightgbm.Booster
    n_rounds: int
    classes_: np.ndarray
    margin_cache: _MarginCache = field(default_factory=_MarginCache)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        margin_cache = self.margin_cache
        if margin_cache.x is not x or margin_cache.n_rounds > self.n_rounds:
            margin_cache.x, margin_cache.n_rounds, margin_cache.margins = x, 0, 0.0
        if n_new := self.n_rounds - margin_cache.n_rounds:
            new_margins = self.booster.predict(
                x, margin_cache.n_rounds, n_new, raw_score=True, num_threads=1
            )
            margin_cache.margins = margin_cache.margins + np.reshape(new_margins, (len(x), -1))
            margin_cache.n_rounds = self.n_rounds
        return convert_log_odds(margin_cache.margins)

    def to_text(self) -> str:
        return self.booster.model_to_string(self.n_rounds)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_rounds, (self.to_text(), self.n_rounds, self.classes_)


def _load_rounds(text: str, n_rounds: int, classes: np.ndarray) -> BoostingRounds:
    return BoostingRounds(lightgbm.Booster(model_str=text), n_rounds, classes)
