"""How often a report's tests, intervals and headline are wrong when there is nothing to find.

    python -m benchmarks.null_studies record DIRECTORY
    python -m benchmarks.null_studies searchers DIRECTORY
    python -m benchmarks.null_studies power DIRECTORY
    python -m benchmarks.null_studies parameters DIRECTORY

`record` tabulates an SVM on 20 datasets and replays a pool of random searches. The other commands
form studies from disjoint searches of that pool, and analyse them as a report does.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skewtune import Study
from skewtune.reporting.parameter_figures import compute_trend
from skewtune.results.conclusion import format_answer
from skewtune.results.statistics import ALPHA
from skewtune.results.study_results import StudyResults
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import SearchState, SelectionKey, SelectionResult, Trial
from skewtune.storage.spec import SearcherSpec

DATASETS = [
    *("abalone9-18", "appendicitis", "australian", "bupa", "cleveland-0_vs_4", "crx", "ecoli1"),
    *("ecoli2", "ecoli3", "glass0", "glass1", "glass2", "glass6", "haberman", "ionosphere"),
    *("pima", "vehicle1", "vehicle3", "yeast-1_vs_7", "yeast-2_vs_4"),
]
# Six searchers with 50 seeds take 6 * 17 searches of each of three folds.
POOL_SEED_COUNT = 306
# Only a headline that claims a difference between searchers has one of these.
CLAIMS = ("significantly ahead", "ranks first", "the speed-up over")

Rates = dict[str, bool | float]


class Shape(NamedTuple):
    dataset_count: int
    seed_count: int
    study_count: int  # how many studies are formed


SHAPES = [
    *(Shape(1, 12, 100), Shape(2, 2, 200), Shape(2, 50, 60), Shape(4, 4, 100)),
    *(Shape(7, 4, 200), Shape(12, 12, 100), Shape(20, 50, 40)),
]


@dataclass(frozen=True)
class Search:
    trials: list[Trial]
    result: SelectionResult


class Pool:
    """The searches of a replay of one searcher, by dataset and fold."""

    def __init__(self, directory: Path) -> None:
        self.searches: dict[str, dict[str, list[Search]]] = defaultdict(lambda: defaultdict(list))
        with StudyDirectory.open(directory).read() as database:
            self.spec, self.datasets = database.get_spec(), database.get_datasets()
            for selection_id, self.key, result in database.iterate_selections():
                ((search_id, self.family, self.plan, self.state),) = database.get_searches(
                    selection_id
                )
                search = Search(database.get_trials(search_id), result)
                self.searches[self.key.dataset][self.key.fold].append(search)

    def draw_searches(
        self, shape: Shape, labels: Sequence[str], rng: np.random.Generator
    ) -> dict[SelectionKey, Search]:
        """Without replacement. As in a replay, the seeds take the recorded folds in turn."""
        drawn = {}
        for dataset in rng.choice(list(self.searches), shape.dataset_count, replace=False).tolist():
            folds = sorted(self.searches[dataset])
            orders = {f: rng.permutation(len(self.searches[dataset][f])).tolist() for f in folds}
            for label, seed in product(labels, range(shape.seed_count)):
                fold = folds[seed % len(folds)]
                key = self.key._replace(dataset=dataset, searcher=label, seed=seed, fold=fold)
                drawn[key] = self.searches[dataset][fold][orders[fold].pop()]
        return drawn


class SampledDatabase:
    """The part of `StudyDatabase` that `StudyResults` reads, over searches held in memory."""

    def __init__(
        self, pool: Pool, searches: dict[SelectionKey, Search], searched: Sequence[str] = ()
    ) -> None:
        """`searched` names the parameters to analyse."""
        self._pool, self._keys, self._searches = pool, list(searches), list(searches.values())
        self._plan = pool.plan | {"searched": list(searched)}

    def get_spec(self) -> Any:
        labels = dict.fromkeys(key.searcher for key in self._keys)
        searchers = [SearcherSpec(name="random", label=label) for label in labels]
        return self._pool.spec.model_copy(update={"searchers": searchers})

    def get_datasets(self) -> dict[str, Any]:
        return {key.dataset: self._pool.datasets[key.dataset] for key in self._keys}

    def iterate_selections(self) -> Iterator[tuple[int, SelectionKey, SelectionResult]]:
        return ((index, key, self._searches[index].result) for index, key in enumerate(self._keys))

    def get_searches(self, selection: int) -> list[tuple[int, str, dict[str, Any], SearchState]]:
        return [(selection, self._pool.family, self._plan, self._pool.state)]

    def get_arrays(self, selection: int) -> dict[str, np.ndarray]:
        """A replay stores none."""
        return {}

    def get_trials(self, search: int) -> list[Trial]:
        return self._searches[search].trials

    def count_trials(self) -> dict[str, int]:
        return {"ok": sum(len(search.trials) for search in self._searches)}

    def get_metadata(self, name: str, default: Any = None) -> Any:
        return default

    def list_failure_causes(self) -> list[Any]:
        return []

    def iterate_executions(self) -> list[Any]:
        return []


def record_pool(
    directory: Path,
    datasets: Sequence[str] = DATASETS,
    seed_count: int = POOL_SEED_COUNT,
    trial_count: int = 30,
    config_count: int = 48,
) -> None:
    table = {"models": ["svm"], "preset": "default", "trials": config_count, "seeds": 1}
    Study(datasets, tabulate=True, workers=0, **table).run(directory / "table", record=False)
    pool = {"searchers": ["random"], "seeds": seed_count, "trials": trial_count}
    Study(replay=str(directory / "table"), **pool).run(directory / "pool", record=False)


def find_searcher_errors(pool: Pool, shape: Shape, rng: np.random.Generator) -> Rates:
    """Of one study of two, three, four or six copies of random search: what it wrongly claims."""
    labels = ["random", *(f"copy{index}" for index in range(1, rng.choice([2, 3, 4, 6])))]
    study_results = StudyResults(SampledDatabase(pool, pool.draw_searches(shape, labels, rng)))
    ranking, comparison = study_results.searcher_ranking, study_results.protocols[0].comparison
    intervals = [one.interval for one in ranking.speed_ups.values() if one.interval]
    errors = {
        "headline": any(claim in format_answer(study_results) for claim in CLAIMS),
        "speed-up": any(not low <= 1 <= high for low, high in intervals),
        "Wilcoxon with Holm": min(comparison.pairs.values()) < ALPHA,
    }
    if comparison.friedman:
        errors["Friedman"] = comparison.friedman.p < ALPHA
        errors["critical difference"] = (
            np.ptp(comparison.mean_ranks) > comparison.critical_difference
        )
    for measure in ("regret", "rank"):
        band_keys = product(("trials", "seconds"), ("validation", "held out"))
        bands = [ranking.compute_band(axis, measure, rows) for axis, rows in band_keys]
        errors[f"{measure} bands"] = np.mean(
            [
                band.half_width is not None and (np.ptp(band.mean, 0) > 2 * band.half_width).any()
                for band in bands
            ]
        )
    return errors


def merge_searches(first: Search, second: Search) -> Search:
    """A search whose every trial is the better of two random ones, so it needs half as many."""
    pairs = zip(first.trials, second.trials, strict=True)
    trials = [max(pair, key=lambda trial: trial.score) for pair in pairs]
    winner = max(first, second, key=lambda search: search.result.best["score"])
    return Search(trials, replace(winner.result, held_out_curve=[]))


def detect_speed_up(pool: Pool, shape: Shape, rng: np.random.Generator) -> Rates:
    """Of one study of random search, two copies and a searcher that needs half the trials."""
    drawn = pool.draw_searches(shape, ["random", "copy1", "copy2", "double", "partner"], rng)
    searches = {key: search for key, search in drawn.items() if key.searcher != "partner"}
    for key, search in searches.items():
        if key.searcher == "double":
            searches[key] = merge_searches(search, drawn[key._replace(searcher="partner")])
    ranking = StudyResults(SampledDatabase(pool, searches)).searcher_ranking
    speed_up = ranking.speed_ups["double"]
    return {
        "detected": speed_up.is_faster,
        "interval misses 2": not speed_up.interval[0] <= 2 <= speed_up.interval[1],
        "2 is called detectable": (ranking.find_detectable_speed_up("copy1") or np.inf) <= 2,
    }


def shuffle_configs(
    searches: dict[SelectionKey, Search], rng: np.random.Generator
) -> dict[SelectionKey, Search]:
    """Each dataset's recorded configs exchange their scores, so no parameter has an effect.

    A config still scores alike on every fold, which is the harder case for a test.
    """
    configs: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for key, search in searches.items():
        configs[key.dataset] |= {repr(trial.config): trial.config for trial in search.trials}
    substitutes = {
        dataset: dict(zip(by_text, rng.permutation(list(by_text.values())), strict=True))
        for dataset, by_text in configs.items()
    }
    shuffled = {}
    for key, search in searches.items():
        substitute = substitutes[key.dataset]
        trials = [replace(t, config=substitute[repr(t.config)]) for t in search.trials]
        best = search.result.best | {"config": substitute[repr(search.result.best["config"])]}
        shuffled[key] = Search(trials, replace(search.result, best=best))
    return shuffled


def find_parameter_errors(pool: Pool, shape: Shape, rng: np.random.Generator) -> Rates:
    """Of one study in which no parameter has an effect: what it wrongly claims."""
    searches = pool.draw_searches(shape, ["random"], rng)
    real = StudyResults(SampledDatabase(pool, searches, pool.plan["searched"]))
    study_results = StudyResults(
        SampledDatabase(pool, shuffle_configs(searches, rng), pool.plan["searched"])
    )
    entries, leading = study_results.parameter_summaries.values(), study_results.parameters[0]
    trends = [compute_trend(leading, amounts) for amounts in rng.random((2, shape.dataset_count))]
    return {
        "effect or importance": any(one.has_effect or one.importance for one in entries),
        "narrower flat range": any(
            on.flat and not on.flat_throughout for one in entries for on in one.datasets.values()
        ),
        "trend": any(trend and trend[1] < ALPHA for trend in trends),
        "real effect detected": any(parameter.has_effect for parameter in real.parameters),
    }


def measure_rates(
    analyse_study: Callable[[Pool, Shape, np.random.Generator], Rates],
    pool: Pool,
    shapes: Sequence[Shape],
) -> pd.DataFrame:
    """A row for each shape and one for all, with each outcome's share of the studies."""
    rng = np.random.default_rng(0)
    method_results = pd.DataFrame(
        {"shape": f"{shape.dataset_count} x {shape.seed_count}"} | analyse_study(pool, shape, rng)
        for shape in shapes
        for _ in range(shape.study_count)
    ).set_index("shape")
    method_results = method_results.astype(float)
    rates = method_results.groupby("shape", sort=False).mean()
    rates.loc["all"] = method_results.mean()
    return rates


if __name__ == "__main__":
    command, output_directory = sys.argv[1], Path(sys.argv[2])
    if command == "record":
        record_pool(output_directory)
    else:
        analyses = {
            "searchers": find_searcher_errors,
            "power": detect_speed_up,
            "parameters": find_parameter_errors,
        }
        measured = measure_rates(analyses[command], Pool(output_directory / "pool"), SHAPES)
        print((100 * measured).round(1).to_string())
