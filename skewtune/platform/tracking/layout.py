"""Derives the levels of MLflow runs and the plotted parameter from a study's plan."""

from collections import defaultdict
from typing import Any, NamedTuple

from skewtune.results.methods import MethodKey, SelectionRecord
from skewtune.space import Range, parse_dimension
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import SearchState, SelectionKey


class TrackedSearch(NamedTuple):
    """A row of `StudyDatabase.get_searches`."""

    id: int
    family: str
    plan: dict[str, Any]
    state: SearchState | None


class TrackedSelection(NamedTuple):
    entry: SelectionRecord
    searches: list[TrackedSearch]


class RunHierarchy:
    """A study's plan, read once.

    Parameters
    ----------
    database : StudyDatabase
    max_trial_runs : int
        A study that plans more trials gets no run for each.

    Attributes
    ----------
    keys : dict
        Each selection's key, by its id.
    by_dataset : dict
        Each dataset's selections' ids.
    searches : dict
        Each search with its selection's key, by its id.
    methods : list of MethodKey
    lowest_level : {"trial", "search", "summary"}
    parameter : str or None
        The one to plot: τ if it is searched, or else the first that is searched over a range.
    is_log_scale : bool
        Whether its axis is logarithmic.
    """

    def __init__(self, database: StudyDatabase, max_trial_runs: int) -> None:
        self.spec = database.get_spec()
        self.keys = {id_: key for id_, key, _ in database.iterate_selections()}
        self.methods = list(dict.fromkeys(map(MethodKey.from_selection, self.keys.values())))
        self.by_dataset: dict[str, list[int]] = defaultdict(list)
        self.searches: dict[int, tuple[SelectionKey, TrackedSearch]] = {}
        for id_, key in self.keys.items():
            self.by_dataset[key.dataset].append(id_)
            for search in map(TrackedSearch._make, database.get_searches(id_)):
                self.searches[search.id] = key, search
        plans = [search.plan for _, search in self.searches.values()]
        self.parameter, self.is_log_scale = _choose_parameter(plans)
        # With a time budget, a search's trial count is estimated by its searcher's `size`.
        n_trials = sum(plan["size" if self.spec.time_budget else "trials"] for plan in plans)
        if self.spec.replay:
            self.lowest_level = "summary"
        elif n_trials > max_trial_runs:
            self.lowest_level = "search"
        else:
            self.lowest_level = "trial"


def _choose_parameter(plans: list[dict[str, Any]]) -> tuple[str | None, bool]:
    if any("tau" in plan["searched"] for plan in plans):
        return "tau", True
    for plan in plans:
        for name in plan["searched"]:
            if isinstance(dimension := parse_dimension(plan["space"][name]), Range):
                return name, dimension.log
    return None, False
