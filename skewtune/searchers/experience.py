"""Recorded searches on other datasets: the packaged record, and users' own studies."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data.fingerprint import compute_fingerprint, have_common_rows
from skewtune.data.loading import load_dataset, load_from_frame
from skewtune.data.options import DataOptions
from skewtune.errors import InputError
from skewtune.metrics import SCORE_METRICS
from skewtune.space import Config
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import BASELINES

RECORD_FILE = "record.json.gz"
# More configs add little information about one dataset, and are slow to smooth.
MAX_CONFIGS = 300


@dataclass(frozen=True, eq=False)
class RecordedSearch:
    """How one family's configs scored on one table."""

    table: str  # for display only: datasets are matched by `fingerprint`
    fingerprint: list[int]
    n_rows: int
    n_rare: int
    family: str
    searched: list[str]
    configs: list[Config]
    scores: list[float]  # each minus the mean of its search, since folds differ in level


@dataclass(frozen=True)
class Experience:
    """The recorded searches that `TransferSearch` learns from, and the size of its own table.

    Attributes
    ----------
    lessons : tuple
        The recorded searches: how configs scored on each of the other tables.
    n_rows, n_rare : int
        The rows that the search learns from, and those of the rarest class.

    Examples
    --------
    >>> experience = Experience.for_table(X, y, learn_from=["studies/customers"])
    >>> experience.n_rows == len(y)
    True
    """

    lessons: tuple[RecordedSearch, ...]
    n_rows: int
    n_rare: int

    @classmethod
    def for_table(
        cls, X: Any, y: Any, model: str = "scl", learn_from: Sequence[str | Path] = ()
    ) -> "Experience":
        """Load the packaged record and `learn_from`, except tables that share rows with `X`."""
        dataset = load_from_frame(pd.DataFrame(X), y, DataOptions(source="table")).dataset
        searches = SearchArchive.from_studies(learn_from).find_searches(
            model, compute_fingerprint(dataset)
        )
        return cls(searches, len(dataset.y), int(np.bincount(dataset.y).min()))


class SearchArchive:
    def __init__(self, user_searches: Sequence[RecordedSearch] = ()) -> None:
        self._user_searches = user_searches
        self._unrelated: dict[tuple[int, ...], list[RecordedSearch]] = {}

    @classmethod
    def from_studies(cls, directories: Sequence[str | Path]) -> "SearchArchive":
        return cls(
            [
                recorded
                for directory in directories
                for recorded in load_recorded_searches(directory)
            ]
        )

    def find_searches(self, family: str, fingerprint: Sequence[int]) -> tuple[RecordedSearch, ...]:
        """The searches of datasets that share no rows with `fingerprint`, even transitively."""
        key = tuple(fingerprint)
        if key not in self._unrelated:
            unrelated, pending = set(self._fingerprints), [key]
            while pending:
                current = pending.pop()
                found = {other for other in unrelated if have_common_rows(current, other)}
                unrelated -= found
                pending += found
            self._unrelated[key] = [
                recorded for recorded in self._searches if tuple(recorded.fingerprint) in unrelated
            ]
        return tuple(recorded for recorded in self._unrelated[key] if recorded.family == family)

    @cached_property
    def _searches(self) -> list[RecordedSearch]:
        return [*load_shipped_searches(), *self._user_searches]

    @cached_property
    def _fingerprints(self) -> set[tuple[int, ...]]:
        return {tuple(recorded.fingerprint) for recorded in self._searches}


@cache
def load_shipped_searches() -> list[RecordedSearch]:
    record = json.loads(
        gzip.decompress(resources.files(__package__).joinpath(RECORD_FILE).read_bytes())
    )
    return [RecordedSearch(**fields) for fields in record]


def load_recorded_searches(path: str | Path) -> list[RecordedSearch]:
    """Load one record for each dataset, family and space of a study, finished or not."""
    with StudyDirectory.open(path).read() as database:
        if database.get_spec().replay:
            raise InputError(
                f"learn_from cannot use the replay {path}; give the table that it replayed"
            )
        scored_configs: dict[tuple, dict[str, list[tuple[Config, float]]]] = defaultdict(dict)
        for source, config, score in _iterate_centred_scores(database):
            scored_configs[source].setdefault(repr(config), []).append((config, score))
        if not scored_configs:
            raise InputError(f"{path} has no search to learn from")
        fingerprints = {
            name: _load_fingerprint(database, name)
            for name in {source[0] for source in scored_configs}
        }
        descriptions = {
            name: dataset["description"] for name, dataset in database.get_datasets().items()
        }
    searches = []
    for (name, family, searched), by_config in scored_configs.items():
        repeats = list(by_config.values())[:: len(by_config) // MAX_CONFIGS + 1]
        configs = [repeated[0][0] for repeated in repeats]
        scores = [fmean(score for _, score in repeated) for repeated in repeats]
        counts = descriptions[name]["classes"].values()
        size = sum(counts), min(counts)
        searches.append(
            RecordedSearch(name, fingerprints[name], *size, family, list(searched), configs, scores)
        )
    return searches


def _iterate_centred_scores(database: StudyDatabase) -> Iterator[tuple[tuple, Config, float]]:
    """In a recorded table, a score is the mean of the inner one and the held-out one."""
    spec, datasets = database.get_spec(), database.get_datasets()
    metric = SCORE_METRICS.get(spec.objective) if spec.tabulate else None
    for selection, key, _ in database.iterate_selections():
        labels = database.get_arrays(selection).get("y") if metric else None
        n_classes = len(datasets[key.dataset]["description"]["labels"]) if metric else 0
        for search, family, plan, _ in database.get_searches(selection):
            scored_configs = []
            for trial in database.get_trials(search):
                if trial.score is None or family in BASELINES:
                    continue
                scores = [trial.score]
                if metric and labels is not None:
                    test_predictions = database.load_predictions(
                        search, trial, n_classes
                    ).test_predictions
                    scores += [] if test_predictions is None else [metric(labels, test_predictions)]
                scored_configs.append((trial.config, fmean(scores)))
            if len(scored_configs) > 1:
                centre = fmean(score for _, score in scored_configs)
                source = key.dataset, family, tuple(plan["searched"])
                yield from ((source, config, score - centre) for config, score in scored_configs)


def _load_fingerprint(database: StudyDatabase, name: str) -> list[int]:
    if stored := database.get_fingerprint(name):
        return stored
    # Without a fingerprint, a search could learn from its own dataset, so compute one.
    options = next(dataset for dataset in database.get_spec().datasets if dataset.name == name)
    target = database.get_datasets()[name]["description"]["target"]
    loaded = load_dataset(options.model_copy(update={"target": target, "test": None}))
    return loaded.whole_fingerprint or compute_fingerprint(loaded.dataset)
