"""Reads the table that `skewtune tabulate` recorded, for a replay."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from skewtune.errors import InputError
from skewtune.metrics import WeightedLabels
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import PAPER, Report, Trial


class FoldKey(NamedTuple):
    dataset: str
    model: str
    fold: str


@dataclass(frozen=True)
class RecordedFold:
    inner: list[WeightedLabels]
    test: WeightedLabels
    # For each family and config of the design: its trial under each training seed.
    trials: dict[str, list[list[Trial]]]
    is_bagged: bool  # its fold models predicted the test rows, with no further fit


class RecordedTable:
    """Includes only finished folds, so a table can be replayed while it is being recorded."""

    def __init__(self, path: str | Path) -> None:
        self._directory = StudyDirectory.open(path)
        self._selections: dict[FoldKey, list[int]] = defaultdict(list)
        self.protocols: dict[str, str] = {}  # by dataset
        self.plans: dict[FoldKey, dict[str, dict[str, Any]]] = {}  # the stored plans, by family
        self.reports: dict[FoldKey, tuple[Report, ...]] = {}  # of a trial that has the most
        with self._directory.read() as database:
            self.spec, self.datasets = database.get_spec(), database.get_datasets()
            if not self.spec.tabulate:
                raise InputError(f"{path} cannot be replayed; `skewtune tabulate` records a table")
            for selection_id, key, result in database.iterate_selections():
                if result and result.status == "ok" and result.test:
                    fold_key = FoldKey(key.dataset, key.model, key.fold)
                    self._selections[fold_key].append(selection_id)
                    self.protocols[key.dataset] = key.protocol
                    searches = database.get_searches(selection_id)
                    self.plans[fold_key] = {family: plan for _, family, plan, _ in searches}
                    if fold_key not in self.reports:
                        trials = [t for search, *_ in searches for t in database.get_trials(search)]
                        all_reports = [trial.reports for trial in trials]
                        self.reports[fold_key] = max(all_reports, key=len, default=())
            self.fingerprints = {name: database.get_fingerprint(name) for name in self.protocols}
        if not self._selections:
            raise InputError(f"{path} has no finished fold yet; `skewtune resume` it")

    def compute_digest(self, dataset: str) -> str:
        """Changes when more of the dataset is recorded, which would change what a seed replays."""
        # Replays store this digest, so the hashed text must not change.
        folds = ", ".join(
            f"(Place(dataset={key.dataset!r}, model={key.model!r}, fold={key.fold!r}), "
            f"{selections}, {[plan['trials'] for plan in self.plans[key].values()]})"
            for key, selections in self._selections.items()
            if key.dataset == dataset
        )
        identity = f"({self.datasets[dataset]['digest']!r}, [{folds}])"
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    def list_folds(self, dataset: str, model: str) -> list[str]:
        return [fold_key.fold for fold_key in self._selections if fold_key[:2] == (dataset, model)]

    def open_database(self) -> StudyDatabase:
        """Open the database for `load_fold`. Keep it open: each opening may migrate a copy."""
        return self._directory.read()

    def load_fold(self, fold_key: FoldKey, database: StudyDatabase) -> RecordedFold:
        n_classes = len(self.datasets[fold_key.dataset]["description"]["labels"])
        by_number: dict[str, dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for selection in self._selections[fold_key]:
            for search, family, *_ in database.get_searches(selection):
                for trial in database.get_trials(search):
                    loaded = database.load_predictions(search, trial, n_classes)
                    if fold_key.fold == PAPER:
                        loaded = replace(loaded, test_predictions=loaded.predictions)
                    if loaded.predictions is not None or trial.status != "ok":  # not a repeat
                        by_number[family][trial.number].append(loaded)
        arrays = database.get_arrays(selection)
        test = WeightedLabels(arrays["y"], arrays.get("weights"))
        trials = {
            family: list(by_trial_number.values()) for family, by_trial_number in by_number.items()
        }
        if fold_key.fold == PAPER:  # Its trials are scored on the test rows, with no further fit.
            return RecordedFold([test], test, trials, is_bagged=True)
        inner = WeightedLabels(arrays["inner_y"], arrays.get("inner_weights"))
        folds = inner.split(arrays["inner_sizes"].tolist())
        return RecordedFold(folds, test, trials, bool(arrays.get("is_bagged")))
