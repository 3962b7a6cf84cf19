"""The record types of the study database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from skewtune.space import Config

Status = Literal["ok", "stopped", "failed", "not applicable"]  # "stopped" by a scheduler

# How a trial's config was chosen. "searcher" is for a plug-in that does not report it.
ChosenBy = Literal["given", "portfolio", "random", "design", "model", "evolution", "searcher"]

# Special fold names: all rows, for the final model, and a paper's protocol.
FINAL, PAPER = "final", "paper"
BASELINE = "baseline"  # as a model's name: a balanced random forest at fixed settings
BOOSTED_BASELINE = "baseline-lightgbm"
BASELINES = (BASELINE, BOOSTED_BASELINE)
NO_SEARCHER = "none"
# A searcher's name, and a prefix as in "portfolio+random": the initial configs come first.
PORTFOLIO = "portfolio"
# The objectives that are attributes of a trial, and are minimized.
COSTS = ("member_steps", "seconds")

# One score for each inner fold, or None where it is undefined. Higher is better.
FoldScores = tuple[float | None, ...]


class SelectionKey(NamedTuple):
    """Identifies one model selection: a method applied to one training set."""

    dataset: str
    model: str
    searcher: str
    protocol: str
    seed: int
    fold: str  # an outer fold's number, FINAL or PAPER

    @property
    def on_test(self) -> bool:
        return self.fold == PAPER


class RowIdentifiers(NamedTuple):
    """The values by which a user identifies the rows of a dataset."""

    numbers: list[int]  # row numbers in the source file, from 1
    columns: dict[str, list[str | None]]  # the identifier columns and the group column


class Report(NamedTuple):
    """A trial's intermediate result, as a `Scheduler` receives it.

    Attributes
    ----------
    share : float
        The share of its training length that the trial has reached.
    fold_scores : tuple of float or None
        The metric on each inner fold so far, or None where it is undefined. A loss is negated.
    score : float
        Their mean, or minus infinity if none is defined.

    Examples
    --------
    >>> Report(1 / 3, (0.5, None, 1.0)).score
    0.75
    """

    share: float
    fold_scores: FoldScores

    @property
    def score(self) -> float:
        defined = [score for score in self.fold_scores if score is not None]
        return sum(defined) / len(defined) if defined else -math.inf


@dataclass(frozen=True)
class Trial:
    number: int
    asked: Config  # what the searcher suggested
    config: Config  # as scored: with the fixed parameters and the best training length
    status: Status
    score: float | None = None  # higher is better, so a loss is negated
    seconds: float = 0.0  # its share of its trial batch's time
    member_steps: int = 0
    error: str | None = None
    retried: bool = False  # It was reported to its searcher as failed, and is again on resume.
    job: int | None = field(default=None, compare=False)  # None for a repeated config
    chosen_by: ChosenBy | None = field(default=None, compare=False)  # None if not recorded
    fold_scores: FoldScores = ()
    reports: tuple[Report, ...] = ()
    objective_scores: dict[str, float] = field(default_factory=dict)  # of the further metrics
    # The validation rows' scores, concatenated by fold. The database loads them on request.
    predictions: np.ndarray | None = field(default=None, repr=False, compare=False)
    # Only in a recorded table: the test rows' scores from a fit on all the training rows.
    test_predictions: np.ndarray | None = field(default=None, repr=False, compare=False)
    # The pickled fold models, for the ensemble. They are not stored in the database.
    models: bytes | None = field(default=None, repr=False, compare=False)

    def get_objective_scores(self, further_objectives: Sequence[str]) -> list[float] | None:
        """Return `score` and the further objectives, all to be maximized. None if one is absent."""
        known = self.objective_scores | {name: -getattr(self, name) for name in COSTS}
        if self.score is None or any(name not in known for name in further_objectives):
            return None
        return [self.score, *(known[name] for name in further_objectives)]


@dataclass(frozen=True)
class SearchState:
    n_trials: int
    budget: int
    thinking_seconds: float  # spent in the searcher
    cut: bool  # stopped by the time budget


@dataclass(frozen=True)
class SelectionResult:
    """The result of one model selection."""

    status: Status
    error: str | None = None
    best: dict[str, Any] = field(default_factory=dict)  # family, trial, config and inner score
    # For each family: its name, weight, inner score alone, and the configs that were refitted.
    ensemble: list[dict[str, Any]] = field(default_factory=list)
    test: list[dict[str, float | None]] = field(default_factory=list)  # metrics by test fold
    bootstrap_sd: dict[str, float | None] = field(default_factory=dict)  # if there is one fold
    confusion: list[list[float]] = field(default_factory=list)  # [true class][predicted class]
    decision: dict[str, Any] = field(default_factory=dict)
    importance: list[float] = field(default_factory=list)  # one for each column of the dataset
    effects: list[dict[str, Any]] = field(default_factory=list)  # of the final model's columns
    seconds: float = 0.0  # of the refit
    # Only in a replay: after each trial, the test score of the trials chosen so far.
    held_out_curve: list[float] = field(default_factory=list, repr=False)
    job: int | None = field(default=None, compare=False)  # of the refit
    model: str | None = None  # the model file, relative to the study directory
    # Of that file: model_bytes, and latency_ms for one record if the study has `explain`.
    model_costs: dict[str, float] = field(default_factory=dict, compare=False)
    # Of test rows: rows, y, probabilities, uncalibrated, predicted, and weights if they have any.
    # Of a t-SNE sample: map_y, map_inputs and map_embedding. Of training rows, the scores that
    # the threshold was set from. The database loads them on request.
    arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class TaskExecution:
    """A worker's execution of one task: a trial batch or a refit."""

    worker: str
    node: str
    device: str
    started: float
    seconds: float
    n_trials: int
    gpus: float = 0.0  # the share of a GPU that its worker held
