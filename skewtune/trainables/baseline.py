"""The baselines: untuned models, with calibration and a threshold for the study's goal."""

from collections.abc import Sequence

from skewtune.data.dataset import Dataset
from skewtune.models.balanced_forest import BalancedForest
from skewtune.models.members import Member, Scorer
from skewtune.space import Config, Space
from skewtune.storage.records import BASELINE, BOOSTED_BASELINE
from skewtune.trainables.base import Trainable


class _BaselineForest(Trainable):
    takes_weights = True

    def space(self, preset: str, dataset: Dataset) -> Space:
        return {"n_estimators": 300}

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        return 0.12 + 5e-5 * n_rows

    def fit(self, members: Sequence[Member[Config]], device: str) -> list[BalancedForest]:
        return [BalancedForest.fit(one.data, one.settings["n_estimators"]) for one in members]


class _BaselineBooster(Trainable):
    takes = "trees"
    takes_weights = True

    def space(self, preset: str, dataset: Dataset) -> Space:
        return {}

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        return 0.01 + n_rows * (1e-5 + 5e-7 * n_columns)

    def fit(self, members: Sequence[Member[Config]], device: str) -> list[Scorer]:
        from skewtune.models.boosting.baseline import fit_early_stopped

        return [fit_early_stopped(member.data) for member in members]


BASELINE_TRAINABLES = {BASELINE: _BaselineForest(), BOOSTED_BASELINE: _BaselineBooster()}
