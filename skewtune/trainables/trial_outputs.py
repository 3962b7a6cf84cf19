"""What a trial returns in addition to its score and its out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewtune.models.inference.ensemble import EncodedAverage, average_scores
from skewtune.models.members import Scorer, TrainingSet
from skewtune.trainables.folds import Fold


class TrialOutputs:
    """No additional output. `models` has one model per inner fold, then one per extra set."""

    def get_extra_training_sets(self) -> list[TrainingSet]:
        return []

    def predict_test(self, models: Sequence[Scorer], folds: Sequence[Fold]) -> np.ndarray | None:
        return None

    def select_kept_models(self, models: Sequence[Scorer]) -> Sequence[Scorer]:
        return ()


class FoldModels(TrialOutputs):
    """The models of the inner folds, for a bagged ensemble."""

    def select_kept_models(self, models: Sequence[Scorer]) -> Sequence[Scorer]:
        return models


@dataclass(frozen=True)
class RefitTestPredictions(TrialOutputs):
    """Test predictions of one more model, which is fitted on all the training rows."""

    test: Fold

    def get_extra_training_sets(self) -> list[TrainingSet]:
        return [self.test.train]

    def predict_test(self, models: Sequence[Scorer], folds: Sequence[Fold]) -> np.ndarray:
        return models[-1].predict_proba(self.test.x)


@dataclass(frozen=True)
class BaggedTestPredictions(TrialOutputs):
    """The mean test predictions of the fold models. `test.x` is not encoded."""

    test: Fold

    def predict_test(self, models: Sequence[Scorer], folds: Sequence[Fold]) -> np.ndarray:
        pairs = zip(folds, models, strict=True)
        members = [EncodedAverage(fold.encoder, [model]) for fold, model in pairs]
        return average_scores([member.predict_proba(self.test.x) for member in members])
