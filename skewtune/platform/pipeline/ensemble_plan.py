"""Fits ensemble weights, calibration and threshold on out-of-fold predictions alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skewtune.metrics import WeightedLabels
from skewtune.models.inference import ensemble
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.ensemble import WeightedComponent
from skewtune.models.inference.goal import Goal
from skewtune.platform.pipeline.trace import NullTrace, Trace
from skewtune.storage.records import SelectionResult, Trial
from skewtune.trainables import auto
from skewtune.trainables.base import Trainable
from skewtune.trainables.folds import score_predictions


@dataclass(frozen=True)
class TopTrials:
    """One family's best trials, best first. A config that was never run has no score."""

    family: str
    trainable: Trainable
    trials: list[Trial]
    trace: Trace = field(default_factory=NullTrace)


def find_best_family(finalists: Sequence[TopTrials]) -> TopTrials:
    return max(finalists, key=lambda one: one.trials[0].score or 0.0)


@dataclass(frozen=True)
class EnsemblePlan:
    finalists: Sequence[TopTrials]  # with several families, one entry for each trial
    blends: list[WeightedComponent]  # one for each finalist, without fitted models
    decision: Decision
    scores: np.ndarray | None  # the ensemble's out-of-fold scores

    @classmethod
    def fit(
        cls, finalists: Sequence[TopTrials], folds: Sequence[WeightedLabels], goal: Goal
    ) -> "EnsemblePlan":
        """`folds` has each inner fold's held-out rows."""
        if finalists[0].trials[0].predictions is None:  # a single config with raw scores
            return cls(finalists, [WeightedComponent(1.0, None)], Decision(), None)
        truth = WeightedLabels.concatenate(folds)
        priors = [1.0]
        if len(finalists) > 1:
            alone = [(one, trial) for one in finalists for trial in one.trials]
            priors = [auto.PRIORS[one.family] / len(one.trials) for one, _ in alone]
            finalists = [replace(one, trials=[trial]) for one, trial in alone]
        predictions = [[trial.predictions for trial in one.trials] for one in finalists]
        blends, scores = ensemble.fit_ensemble_weights(truth.y, predictions, priors, truth.weights)
        return cls(finalists, blends, Decision.fit(truth.y, scores, goal, truth.weights), scores)

    @property
    def weighted_components(self) -> list[tuple[TopTrials, WeightedComponent]]:
        """The finalists that have a nonzero weight, each with its component."""
        pairs = zip(self.finalists, self.blends, strict=True)
        return [(one, blend) for one, blend in pairs if blend.weight]

    def combine_test_predictions(self) -> np.ndarray:
        """Return the ensemble's test scores, from its trials' recorded test predictions."""
        contributions = [
            blend.compute_contribution([trial.test_predictions for trial in one.trials])
            for one, blend in self.weighted_components
        ]
        return np.sum(contributions, axis=0)

    def build_result(self, folds: Sequence[WeightedLabels], goal: Goal) -> SelectionResult:
        first = find_best_family(self.finalists)
        trial = first.trials[0]
        best = {
            "family": first.family,
            "trial": trial.number,
            "config": trial.config,
            "score": trial.score,
        }
        families = dict.fromkeys(one.family for one in self.finalists)
        items = [self._describe_family(family, folds, goal) for family in families]
        return SelectionResult("ok", best=best, ensemble=items, decision=self.decision.describe())

    def _describe_family(
        self, family: str, folds: Sequence[WeightedLabels], goal: Goal
    ) -> dict[str, Any]:
        pairs = zip(self.finalists, self.blends, strict=True)
        of_family = [(one, blend) for one, blend in pairs if one.family == family]
        weighted = [(one, blend) for one, blend in of_family if blend.weight]
        trials = [trial for one, _ in weighted or of_family for trial in one.trials]
        alone = None
        if trials[0].score is not None:
            alone = score_predictions(
                goal, folds, ensemble.average_scores([trial.predictions for trial in trials])
            )
        weight = sum(blend.weight for _, blend in of_family)
        configs = [trial.config for trial in trials]
        return {"family": family, "weight": weight, "score": alone, "configs": configs}
