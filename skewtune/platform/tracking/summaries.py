"""Loads the results behind one dataset's summary runs, with the functions that the report uses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from skewtune.results.efficiency import SearchHistory, load_search_histories
from skewtune.results.method_results import MethodResult, load_method_results
from skewtune.results.methods import SelectionRecord, group_by_method
from skewtune.results.parameters.scale import is_number
from skewtune.results.parameters.trial_samples import ParameterTrials, collect_parameter_trials
from skewtune.results.pareto import ParetoFront, compute_pareto_front
from skewtune.results.protocol_results import ProtocolResults, group_by_protocol
from skewtune.results.searcher_costs import SearcherCost, compute_searcher_costs
from skewtune.storage.database import StudyDatabase


@dataclass(frozen=True)
class MethodSummary:
    result: MethodResult
    cost: SearcherCost | None  # None without a scored trial
    chosen_values: dict[str, Any]  # of the searched parameters
    pareto_front: ParetoFront | None
    families: list[ParameterTrials]

    def list_trial_scores(self, parameter: str) -> list[tuple[float, float]]:
        """Each scored trial's value of `parameter`, and its score, in the order of the searches."""
        return [
            (value, trial.score)
            for family in self.families
            for search in family.searches[self.result.key.dataset]
            if parameter in search.searched
            for trial in search.trials
            if trial.score is not None
            if is_number(value := (trial.asked | trial.config).get(parameter, ""))
        ]


def load_method_summaries(
    selections: Iterable[SelectionRecord], database: StudyDatabase
) -> list[MethodSummary]:
    """`selections` are all of one dataset. The order is the report's: by protocol, best first."""
    results = load_method_results(group_by_method(selections), database)
    return [
        summary
        for protocol_results in group_by_protocol(results, database.get_spec())
        for summary in _summarize_protocol(protocol_results, database)
    ]


def _summarize_protocol(
    protocol_results: ProtocolResults, database: StudyDatabase
) -> Iterator[MethodSummary]:
    (dataset,) = protocol_results.datasets
    results = protocol_results.list_ranked_results(dataset)
    histories: dict[str, list[SearchHistory]] = defaultdict(list)
    for result in results:
        histories[result.key.model] += load_search_histories(
            result.method, database, protocol_results.metric
        )
    costs = {
        model: compute_searcher_costs(group, protocol_results.spec)
        for model, group in histories.items()
    }
    for result in results:
        cost = costs[result.key.model].get(result.key.searcher)
        front = compute_pareto_front(result.method, database)
        families = list(collect_parameter_trials([result.method], database))
        yield MethodSummary(result, cost, _find_chosen_values(result, families), front, families)


def _find_chosen_values(result: MethodResult, families: list[ParameterTrials]) -> dict[str, Any]:
    """The saved model's values or, without one, the medians over seeds and folds."""
    if result.model_file:
        config = result.best_config or {}
        return {name: config.get(name) for trials in families for name in trials.scales}
    # If several families search the same name, the chosen family's value is written last.
    chosen_family = result.chosen.family if result.chosen else None
    return {
        name: scale.compute_median([value for _, value in choices])
        for trials in sorted(families, key=lambda trials: trials.family == chosen_family)
        for name, scale in trials.scales.items()
        if (choices := trials.list_choices(result.key.dataset, name))
    }
