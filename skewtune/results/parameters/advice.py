"""Analyzes each searched parameter over datasets, and recommends a value for a new one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from skewtune.results.methods import Method
from skewtune.results.parameters.response import (
    Response,
    compute_importances,
    find_highest,
    fit_responses,
)
from skewtune.results.parameters.scale import Scale
from skewtune.results.parameters.significance import combine_z_scores, run_effect_tests
from skewtune.results.parameters.trial_samples import ParameterTrials, collect_parameter_trials
from skewtune.results.statistics import ALPHA
from skewtune.storage.database import StudyDatabase

PRIMARY_PARAMETER = "tau"
# Residual degrees of freedom. Below these, importances are noise and real slopes look flat.
MIN_DEGREES_FOR_IMPORTANCE, MIN_DEGREES_FOR_FLAT_RANGE = 10, 30


@dataclass(frozen=True)
class DatasetResponse:
    choices: list[tuple[Hashable, Any]]  # of each search: its split, and the value that it chose
    response: Response | None
    importance: float | None
    z_score: float | None  # of the test for an effect
    degrees_of_freedom: int

    @property
    def values(self) -> list[Any]:
        return [value for _, value in self.choices]


@dataclass(frozen=True, eq=False)
class Parameter:
    key: str  # in the summary: its name, qualified if another family searches one too
    name: str
    model: str
    family: str
    on_test: bool
    scale: Scale
    datasets: dict[str, DatasetResponse]
    tested_count: int = 1  # how many parameters the study tests, for Bonferroni's correction

    @cached_property
    def p_value(self) -> float | None:
        """The corrected p-value of no effect on any dataset. None with too few trials."""
        p = combine_z_scores([d.z_score for d in self.datasets.values() if d.z_score is not None])
        return None if p is None else min(1.0, p * self.tested_count)

    @property
    def has_effect(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA

    def get_flat_indices(self, dataset: str) -> np.ndarray | None:
        """Indices into `scale`. None where the trials support no claim either way."""
        analysis = self.datasets[dataset]
        if analysis.response is None or analysis.degrees_of_freedom < MIN_DEGREES_FOR_FLAT_RANGE:
            return None
        is_narrower = len(analysis.response.flat) < analysis.response.tried.sum()
        return None if is_narrower and not self.has_effect else analysis.response.flat

    @cached_property
    def responses(self) -> dict[str, Response]:
        return {
            name: analysis.response for name, analysis in self.datasets.items() if analysis.response
        }

    @cached_property
    def importance(self) -> float | None:
        shares = [
            analysis.importance
            for analysis in self.datasets.values()
            if analysis.importance is not None
        ]
        return fmean(shares) if shares and self.has_effect else None

    @cached_property
    def recommended(self) -> Any:
        """The value with the best mean score over the datasets.

        Where the trials are too few for a curve, it is the median of the datasets' choices.
        """
        if self.responses:
            return self.scale.values[_find_best_mean_index(list(self.responses.values()))]
        return self.scale.compute_median(
            [self.scale.compute_median(d.values) for d in self.datasets.values()]
        )

    @cached_property
    def leave_one_out(self) -> dict[str, tuple[Any, float]]:
        """By dataset: the value that the other datasets recommend, and its loss against tuning."""
        estimates = {}
        for dataset, response in self.responses.items():
            others = [other for name, other in self.responses.items() if name != dataset]
            if others and response.curves_without_split:
                index = _find_best_mean_index(others)
                estimates[dataset] = self.scale.values[index], self._estimate_loss(dataset, index)
        return estimates

    def _estimate_loss(self, dataset: str, fixed: int) -> float:
        """Read both values from a curve that was fitted without the split that made the choice.

        A search's best score is biased upward, and so is a curve that was fitted to it.
        """
        curves = self.responses[dataset].curves_without_split
        return fmean(
            curves[split][self.scale.index(value)] - curves[split][fixed]
            for split, value in self.datasets[dataset].choices
        )


def analyze_parameters(methods: Sequence[Method], database: StudyDatabase) -> list[Parameter]:
    """Every parameter that a finished search has chosen a value of.

    τ comes first, and then each family's, from the most important down.
    """
    if (refit := database.get_spec().refit) and refit.configs:
        return []  # a refit's configs were given, not searched
    families = [
        list(_analyze_family(family_trials))
        for family_trials in collect_parameter_trials(methods, database)
    ]
    tested_count = sum(parameter.p_value is not None for family in families for parameter in family)
    parameters: list[Parameter] = []
    for family in families:
        corrected = [replace(parameter, tested_count=tested_count) for parameter in family]
        parameters += sorted(corrected, key=lambda parameter: -(parameter.importance or 0))
    parameters.sort(key=lambda parameter: parameter.name != PRIMARY_PARAMETER)
    for qualifier in ("family", "model"):
        counts = Counter(parameter.key for parameter in parameters)
        parameters = [
            _qualify_key(parameter, qualifier) if counts[parameter.key] > 1 else parameter
            for parameter in parameters
        ]
    return parameters


def _qualify_key(parameter: Parameter, qualifier: str) -> Parameter:
    if qualifier == "model" and parameter.model != parameter.family:
        return replace(parameter, key=f"{parameter.model}: {parameter.key}")
    return replace(parameter, key=f"{parameter.family}.{parameter.name}")


def _analyze_family(family_trials: ParameterTrials) -> Iterator[Parameter]:
    by_name: dict[str, dict[str, DatasetResponse]] = defaultdict(dict)
    for dataset in family_trials.searches:
        sample = family_trials.build_sample(dataset)
        tests = run_effect_tests(sample, family_trials.scales)
        curves = fit_responses(sample, family_trials.scales) if tests.z_scores else {}
        has_shares = tests.degrees_of_freedom >= MIN_DEGREES_FOR_IMPORTANCE
        shares = compute_importances(curves) if has_shares else {}
        for name, scale in family_trials.scales.items():
            choices = family_trials.list_choices(dataset, name)
            if choices and len(scale.values) > 1:
                by_name[name][dataset] = DatasetResponse(
                    choices,
                    curves.get(name),
                    shares.get(name),
                    tests.z_scores.get(name),
                    tests.degrees_of_freedom,
                )
    for name, datasets in by_name.items():
        subject = family_trials.model, family_trials.family, family_trials.on_test
        yield Parameter(name, name, *subject, family_trials.scales[name], datasets)


def _find_best_mean_index(datasets: Sequence[Response]) -> int:
    """Only values that were tried on most of `datasets` are candidates."""
    tried_counts = np.sum([response.tried for response in datasets], axis=0)
    mean = np.mean([response.curve for response in datasets], axis=0)
    return find_highest(mean, 2 * tried_counts > tried_counts.max())
