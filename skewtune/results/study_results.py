"""A study's results, computed once from its database."""

from functools import cached_property
from typing import Any

from skewtune.results.efficiency import SearchHistory, load_search_histories
from skewtune.results.execution import has_finished, list_device_usage, list_failures
from skewtune.results.method_results import MethodResult, load_method_results
from skewtune.results.methods import Method, MethodKey, load_methods
from skewtune.results.parameters.advice import analyze_parameters
from skewtune.results.parameters.summary import summarize_parameter
from skewtune.results.pareto import ParetoFront, compute_pareto_front
from skewtune.results.protocol_results import ProtocolResults, group_by_protocol
from skewtune.results.searcher_ranking import SearcherRanking, SearcherSummary
from skewtune.storage.database import StudyDatabase


class StudyResults:
    """The source of `summary.json`, the terminal's output and the report."""

    def __init__(self, database: StudyDatabase) -> None:
        self.database, self.spec = database, database.get_spec()
        self.metric = self.spec.objective
        self.is_replayed = self.spec.replay is not None

        datasets = database.get_datasets()
        self.datasets = {name: dataset["description"] for name, dataset in datasets.items()}
        self._has_unreadable_dataset = any(dataset["error"] for dataset in datasets.values())

        methods = load_methods(database)
        self.methods = load_method_results(methods, database)
        self.baselines = [result for result in self.methods if result.method.is_baseline]
        self.tuned_methods = [result for result in self.methods if not result.method.is_baseline]
        self.protocols = group_by_protocol(self.methods, self.spec)
        self.parameters = analyze_parameters(methods, database)
        self.parameter_summaries = {
            parameter.key: summarize_parameter(parameter) for parameter in self.parameters
        }

        self.is_finished = all(has_finished(method, database) for method in methods)
        self.failures = list_failures(methods, database)
        self.devices = list_device_usage(database)
        self.trial_counts = database.count_trials()  # by status
        invocations = database.get_metadata("runs", [])  # the first command, and each `resume`
        self.wall_seconds = sum(invocation.get("seconds", 0) for invocation in invocations)
        latest = invocations[-1] if invocations else {}
        self.hardware, self.versions = latest.get("hardware"), latest.get("versions")
        self.simulation = latest.get("simulated")

        self._histories: dict[MethodKey, list[SearchHistory]] = {}
        self._rankings: dict[str, SearcherRanking | None] = {}

    @property
    def is_ok(self) -> bool:
        """Whether nothing failed, and a tuned method has a complete result."""
        if self._has_unreadable_dataset or any(r.status == "failed" for r in self.methods):
            return False
        return any(result.status == "ok" for result in self.tuned_methods)

    @cached_property
    def searchers(self) -> dict[str, SearcherSummary]:
        """Under the first protocol. Empty unless searchers are compared."""
        return self.summarize_searchers(self.protocols[0]) if self.protocols else {}

    @cached_property
    def pareto_fronts(self) -> dict[MethodKey, ParetoFront]:
        """Empty unless the study has several objectives."""
        if not self.spec.objectives:
            return {}
        fronts = {
            result.key: compute_pareto_front(result.method, self.database)
            for result in self.tuned_methods
        }
        return {key: front for key, front in fronts.items() if front}

    def get_histories(self, method: Method) -> list[SearchHistory]:
        if method.key not in self._histories:
            self._histories[method.key] = load_search_histories(method, self.database, self.metric)
        return self._histories[method.key]

    def rank_searchers(self, protocol_results: ProtocolResults) -> SearcherRanking | None:
        """None unless the study has several searchers."""
        if len(self.spec.searchers) > 1 and protocol_results.protocol not in self._rankings:
            histories = [
                history
                for result in protocol_results.by_method.values()
                for history in self.get_histories(result.method)
            ]
            self._rankings[protocol_results.protocol] = SearcherRanking.from_histories(
                histories, self.spec
            )
        return self._rankings.get(protocol_results.protocol)

    def summarize_searchers(self, protocol_results: ProtocolResults) -> dict[str, SearcherSummary]:
        """With one model, a searcher is a method, and has the rank table's held-out mean rank."""
        if not (ranking := self.rank_searchers(protocol_results)):
            return {}
        comparison = protocol_results.comparison
        ranks = (
            zip(comparison.names, comparison.mean_ranks.tolist(), strict=True) if comparison else ()
        )
        return ranking.summarize(dict(ranks))

    @property
    def searcher_ranking(self) -> SearcherRanking | None:
        """Under the first protocol."""
        return self.rank_searchers(self.protocols[0]) if self.protocols else None

    @property
    def single_result(self) -> MethodResult | None:
        """The first protocol's only tuned method, or None if it has several."""
        method_results = self.protocols[0].by_method.values() if self.protocols else []
        tuned = [result for result in method_results if not result.method.is_baseline]
        return tuned[0] if len(tuned) == 1 else None

    def get_description(self, result: MethodResult) -> dict[str, Any]:
        """The description of the dataset of `result`."""
        return self.datasets[result.key.dataset]
