"""A study that is written into its database step by step, on a fake clock, for the mirror."""

from contextlib import closing, contextmanager
from itertools import product

from skewtune.platform.tracking.mirror import Mirror
from skewtune.platform.tracking.process import build_local_uri
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import (
    SearchState,
    SelectionKey,
    SelectionResult,
    TaskExecution,
    Trial,
)
from skewtune.storage.spec import StudySpec

BEGINNING = 1_700_000_000.0
PLAN = {
    "space": {"tau": "log(0.01, 1)"},
    "searched": ["tau"],
    "in_flight": 2,
    "pack_size": 2,
    "seed": 0,
    "options": {},
}


class StagedStudy:
    """All searches share each task, which takes 8 seconds. Each trial takes 0.25 seconds."""

    def __init__(self, path, **fields):
        fields = {"name": "staged", "datasets": ["a"], "searchers": ["tpe", "ga"]} | fields
        self.spec = spec = StudySpec.parse(fields)
        self.folder, self._clock = StudyDirectory.create(path, ""), BEGINNING + 5
        with self._open_transaction() as database:
            database.set_metadata("spec", spec.to_stored_fields())
            database.set_metadata("id", "0123456789abcdef")
            run = {"started": BEGINNING, "hardware": None, "versions": {"ray": "2"}}
            database.set_metadata("runs", [run])
            for dataset in spec.datasets:
                database.set_dataset(
                    dataset.source, "d" * 32, {"classes": {"n": 90, "p": 10}}, None
                )
            keys = [
                SelectionKey(dataset.source, "scl", searcher.title, "holdout", seed, "0")
                for dataset, searcher, seed in product(spec.datasets, spec.searchers, spec.seeds)
            ]
            self.selections = [database.add_selection(key) for key in keys]
        self.plan(4)

    def plan(self, n_trials):
        plan = PLAN | {"trials": n_trials, "size": n_trials}
        with self._open_transaction() as database:
            self.searches = [
                database.set_search(selection_id, "scl", plan) for selection_id in self.selections
            ]

    def train(self, *numbers, status="ok", error=None):
        with self._open_transaction() as database:
            execution_id = self._add_execution(database, len(numbers) * len(self.searches))
            for search, number in product(self.searches, numbers):
                config = {"tau": 1 / (search + number), "steps": execution_id}
                score = 0.5 + search / 100 + number / 50 if status == "ok" else None
                trial = Trial(
                    number, config, config, status, score, 0.25, 100, error, job=execution_id
                )
                database.add_trials(search, [trial])

    def end_searches(self):
        with self._open_transaction() as database:
            for search in self.searches:
                n_trials = len(database.get_trials(search))
                database.end_search(search, SearchState(n_trials, n_trials, 0.125, False))

    def refit(self, model=None):
        """`model` is the first selection's file, within the directory."""
        with self._open_transaction() as database:
            for selection_id, search in zip(self.selections, self.searches, strict=True):
                best = max(database.get_trials(search), key=lambda trial: trial.score or 0)
                chosen = {"trial": best.number, "config": best.config, "score": best.score}
                result = SelectionResult(
                    "ok",
                    best=chosen | {"family": "scl"},
                    test=[{"roc_auc": best.score - 0.1}],
                    decision={"threshold": 0.3},
                    job=self._add_execution(database, 0),
                    model=model if selection_id == self.selections[0] else None,
                )
                database.set_result(selection_id, result)

    def finish(self, model=None):
        self.train(0, 1)
        self.train(2, 3)
        self.end_searches()
        self.refit(model)
        return self

    @contextmanager
    def mirror(self, uri=None):
        with (
            self.folder.read() as database,
            closing(Mirror(self.folder, database, uri or build_local_uri(self.folder))) as mirror,
        ):
            yield mirror

    def finalize(self, uri=None):
        with self.mirror(uri) as mirror:
            mirror.finalize()
            return mirror.get_locations()

    def _add_execution(self, database, n_trials):
        self._clock += 10
        return database.add_execution(
            TaskExecution("w", "node-7", "A10", self._clock, 8.0, n_trials, gpus=0.25)
        )

    @contextmanager
    def _open_transaction(self):
        with self.folder.write() as database, database.transaction():
            yield database
