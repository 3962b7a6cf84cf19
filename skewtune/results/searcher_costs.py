"""What each searcher reached and spent, for the report's cost table and MLflow's summary runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from skewtune.results.efficiency import Efficiency, SearchHistory, compute_efficiencies
from skewtune.results.searcher_ranking import Axis, SearcherRanking
from skewtune.storage.spec import StudySpec


@dataclass(frozen=True)
class SearcherCost:
    efficiency: Efficiency
    # Infinite if the target is not reached. Empty if the searcher is not compared with another.
    to_target: dict[Axis, float]


def compute_searcher_costs(
    histories: Iterable[SearchHistory], spec: StudySpec
) -> dict[str, SearcherCost]:
    """By searcher, for `histories` under one protocol. Failed selections are excluded."""
    histories = [history for history in histories if not history.has_failed]
    ranking = SearcherRanking.from_histories(histories, spec)
    costs = {}
    for efficiency in compute_efficiencies(histories):
        searcher = efficiency.searcher
        to_target: dict[Axis, float] = {}
        if ranking and searcher in ranking.searchers:
            to_target["trials"] = ranking.compute_cost_to_target(searcher, "trials")
            to_target["seconds"] = ranking.compute_cost_to_target(searcher, "seconds")
        costs[searcher] = SearcherCost(efficiency, to_target)
    return costs
