"""The scores that a threshold is fitted on. They are stored, so that `refit` need not train."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skewtune.metrics import WeightedLabels
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.goal import Goal
from skewtune.models.inference.top_share import Probe, fit_top_share_threshold

PROBE = "probe_"


@dataclass(frozen=True)
class ThresholdData:
    """Computed from one selection's training rows only."""

    truth: WeightedLabels
    scores: np.ndarray  # out of fold
    probe: Probe  # the fitted model's scores. Only the goal `top` needs them, so it may be empty

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "ThresholdData | None":
        if "out_of_fold_scores" not in arrays:
            return None
        truth = WeightedLabels(arrays["out_of_fold_y"], arrays.get("out_of_fold_weights"))
        probe = {key.removeprefix(PROBE): arrays[key] for key in arrays if key.startswith(PROBE)}
        return cls(truth, arrays["out_of_fold_scores"], probe)

    def get_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"out_of_fold_y": self.truth.y, "out_of_fold_scores": self.scores}
        if self.truth.weights is not None:
            arrays["out_of_fold_weights"] = self.truth.weights
        return arrays | {PROBE + name: array for name, array in self.probe.items()}

    def supports(self, goal: Goal) -> bool:
        return goal.top is None or bool(self.probe)

    def fit_decision(self, goal: Goal) -> Decision:
        return Decision.fit(self.truth.y, self.scores, goal, self.truth.weights)

    def adjust_for_top_share(self, fitted: Decision, goal: Goal) -> Decision:
        """Return `fitted`, with its threshold moved if `goal.top` sets the share to flag."""
        if goal.top is None:
            return fitted
        return fit_top_share_threshold(fitted, goal.top, (self.truth, self.scores), self.probe)
