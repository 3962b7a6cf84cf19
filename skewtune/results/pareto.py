"""The Pareto front of a search with several objectives."""

from dataclasses import dataclass

import numpy as np

from skewtune.metrics import apply_sign
from skewtune.results.methods import Method
from skewtune.space import Config
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import COSTS, SelectionKey, Trial


@dataclass(frozen=True)
class ObjectivePoint:
    family: str
    trial: int
    config: Config
    searched: Config  # the searched parameters of `config`
    values: dict[str, float]  # by objective, with each metric's own sign
    is_optimal: bool  # no trial is as good in every objective and better in one


@dataclass(frozen=True)
class ParetoFront:
    """The trials of one selection, scored on its inner folds."""

    key: SelectionKey
    objectives: tuple[str, ...]
    points: list[ObjectivePoint]  # by descending first objective

    @property
    def optimal_points(self) -> list[ObjectivePoint]:
        return [point for point in self.points if point.is_optimal]


def compute_pareto_front(method: Method, database: StudyDatabase) -> ParetoFront | None:
    """Use the selection that saves the method's model, or else its first one."""
    spec = database.get_spec()
    if not spec.objectives or method.is_baseline:
        return None
    saving = [entry for entry in method.selections if entry.result and entry.result.model]
    selection = (saving or method.selections)[0]
    names = spec.objective, *spec.objectives[1:]
    distinct: dict[tuple[str, str], tuple[list[float], str, Trial]] = {}
    for search, family, *_ in database.get_searches(selection.id):
        for trial in database.get_trials(search):
            if (scores := trial.get_objective_scores(names[1:])) is not None:
                distinct.setdefault((family, repr(trial.config)), (scores, family, trial))
    if not distinct:
        return None
    entries = sorted(distinct.values(), key=lambda entry: entry[0], reverse=True)
    matrix = np.array([scores for scores, *_ in entries])
    points = [
        ObjectivePoint(
            family,
            trial.number,
            trial.config,
            {name: trial.config[name] for name in trial.asked if name in trial.config},
            dict(zip(names, map(_restore_sign, names, scores), strict=True)),
            is_optimal=not ((matrix >= scores).all(1) & (matrix > scores).any(1)).any(),
        )
        for scores, family, trial in entries
    ]
    return ParetoFront(selection.key, names, points)


def _restore_sign(objective: str, score: float) -> float:
    return -score if objective in COSTS else apply_sign(objective, score)
