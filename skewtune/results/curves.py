"""The best score so far, as a function of trial count and of compute."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewtune.storage.records import Trial


@dataclass(frozen=True)
class Curve:
    """One search, with one entry for each trial, in trial order."""

    best: np.ndarray  # NaN until a trial has scored
    seconds: np.ndarray  # cumulative
    member_steps: np.ndarray

    @classmethod
    def from_trials(cls, trials: Sequence[Trial]) -> "Curve":
        scores = np.array([trial.score for trial in trials], dtype=float)
        seconds = np.cumsum([trial.seconds for trial in trials])
        member_steps = np.cumsum([trial.member_steps for trial in trials])
        return cls(np.fmax.accumulate(scores), seconds, member_steps)

    @property
    def trials(self) -> np.ndarray:
        return np.arange(1, len(self.best) + 1)

    def get_best_scores(self, axis: str, positions: np.ndarray) -> np.ndarray:
        """The best score at each of `positions` on `axis`: trials, seconds or member_steps."""
        return np.append(np.nan, self.best)[
            np.searchsorted(getattr(self, axis), positions, "right")
        ]


def average_curves(
    curves: Sequence[Curve], axis: str, point_count: int = 100
) -> tuple[np.ndarray, np.ndarray]:
    """Positions on `axis` where every curve has a score, and each curve's best score there."""
    positions = np.unique(np.concatenate([getattr(curve, axis) for curve in curves]))
    indices = np.linspace(0, len(positions) - 1, min(point_count, len(positions)))
    positions = positions[np.unique(indices.astype(int))]
    values = np.array([curve.get_best_scores(axis, positions) for curve in curves])
    has_score = ~np.isnan(values).any(0)
    return positions[has_score], values[:, has_score]
