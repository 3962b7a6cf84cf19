"""A study's searches, pooled by model and family over searchers, seeds and folds."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from skewtune import space
from skewtune.results.methods import Method, get_split_key
from skewtune.results.parameters.scale import Scale
from skewtune.space import Config, Dimension
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import SelectionResult, Trial

ABSENT = -1  # the scale index of a trial that lacks the parameter


@dataclass(frozen=True)
class SearchTrials:
    split: Hashable
    searched: list[str]
    trials: list[Trial]  # at least one has a score
    chosen: Config | None  # None until it has ended


@dataclass(frozen=True)
class TrialSample:
    """One dataset's distinct trials."""

    indices: dict[str, np.ndarray]  # by parameter, (trial_count,): indices into its scale
    scores: np.ndarray  # centred on their split's mean, since splits differ in difficulty
    splits: np.ndarray  # an index into `split_names`
    split_names: list[Hashable]
    failed: np.ndarray


@dataclass
class ParameterTrials:
    """All the searches of one model's family."""

    model: str
    family: str
    on_test: bool
    searches: dict[str, list[SearchTrials]] = field(default_factory=lambda: defaultdict(list))
    dimensions: dict[str, dict[str, Dimension]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def scales(self) -> dict[str, Scale]:
        return {
            name: Scale.from_dimension(list(dimensions.values()))
            for name, dimensions in self.dimensions.items()
        }

    def list_choices(self, dataset: str, name: str) -> list[tuple[Hashable, Any]]:
        """For each finished search of the parameter `name`: its split and its chosen value."""
        return [
            (search.split, search.chosen[name])
            for search in self.searches[dataset]
            if name in search.searched and search.chosen and name in search.chosen
            if self.scales[name].index(search.chosen[name]) is not None
        ]

    def build_sample(self, dataset: str) -> TrialSample:
        """A failed or stopped trial gets its split's worst score, so it is not recommended."""
        by_split: dict[Hashable, dict[str, Trial]] = defaultdict(dict)
        for search in self.searches[dataset]:
            for trial in search.trials:
                # A repeated config has the same score, and is not a new observation.
                by_split[search.split][repr((trial.config, trial.score))] = trial
        trials = [trial for distinct in by_split.values() for trial in distinct.values()]
        splits = np.repeat(range(len(by_split)), [len(distinct) for distinct in by_split.values()])
        scores = np.array([trial.score for trial in trials], dtype=float)
        failed = np.isnan(scores)
        for split in range(len(by_split)):
            rows = splits == split
            scores[rows & failed] = np.nanmin(scores[rows])
            scores[rows] -= scores[rows].mean()
        configs = list(map(_get_full_config, trials))
        indices = {name: _get_indices(configs, name, scale) for name, scale in self.scales.items()}
        return TrialSample(indices, scores, splits, list(by_split), failed)


def collect_parameter_trials(
    methods: Sequence[Method], database: StudyDatabase
) -> Iterator[ParameterTrials]:
    """Searches that were scored on test rows count only where a model has no others."""
    spec = database.get_spec()
    by_family: dict[tuple[str, str, bool], ParameterTrials] = {}
    for method in methods:
        for id_, key, result in method.selections:
            for search, family, plan, state in database.get_searches(id_):
                trials = database.get_trials(search) if plan["searched"] else []
                if not any(trial.score is not None for trial in trials):
                    continue
                subject = key.model, family, method.key.on_test
                family_trials = by_family.setdefault(subject, ParameterTrials(*subject))
                for name in plan["searched"]:
                    definition = plan["space"][name]
                    family_trials.dimensions[name][repr(definition)] = _parse_dimension(definition)
                trials = _drop_inactive_parameters(trials, plan)
                chosen = _get_chosen_config(trials, family, result) if state or result else None
                pooled = SearchTrials(get_split_key(key, spec), plan["searched"], trials, chosen)
                family_trials.searches[key.dataset].append(pooled)
    for (model, family, on_test), family_trials in by_family.items():
        if not on_test or (model, family, False) not in by_family:
            yield family_trials


def _parse_dimension(definition: Any) -> Dimension:
    return (
        space.Choice(tuple(definition))
        if isinstance(definition, list)
        else space.parse_dimension(definition)
    )


def _drop_inactive_parameters(trials: list[Trial], plan: dict[str, Any]) -> list[Trial]:
    """A searcher also suggests values for parameters whose condition does not hold."""
    dimensions = {name: _parse_dimension(plan["space"][name]) for name in plan["searched"]}
    if not any(dimension.when for dimension in dimensions.values()):
        return trials
    full_space = plan["space"] | dimensions
    return [replace(trial, asked=space.select_active(full_space, trial.asked)) for trial in trials]


def _get_chosen_config(trials: list[Trial], family: str, result: SelectionResult | None) -> Config:
    """The result's choice takes precedence, since it may differ from the best-scoring trial."""
    if result and result.best.get("family") == family and result.best["score"] is not None:
        asked = next((t.asked for t in trials if t.number == result.best["trial"]), {})
        return asked | result.best["config"]
    scored = [(trial.score, trial) for trial in trials if trial.score is not None]
    _, best = max(scored, key=lambda pair: pair[0])
    return _get_full_config(best)


def _get_full_config(trial: Trial) -> Config:
    """The scored config, plus suggested keys that were translated, such as `max_steps`."""
    return trial.asked | trial.config


def _get_indices(configs: list[Config], name: str, scale: Scale) -> np.ndarray:
    indices = [scale.index(config[name]) if name in config else None for config in configs]
    return np.array([ABSENT if index is None else index for index in indices])
