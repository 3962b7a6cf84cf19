"""A study, as Python callers and the command line run it."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from skewtune.errors import InputError
from skewtune.platform import upload
from skewtune.platform.executors.base import Executor
from skewtune.platform.executors.forked import ForkedExecutor
from skewtune.platform.executors.in_process import InProcessExecutor
from skewtune.platform.executors.replay import ReplayExecutor
from skewtune.platform.planning import frames
from skewtune.platform.planning.cost import estimate_cost, should_use_forks
from skewtune.platform.planning.defaults import with_defaults
from skewtune.platform.planning.extension import apply_overrides, extend_spec, relocate_spec
from skewtune.platform.planning.frames import Datasets
from skewtune.platform.planning.relocation import Paths
from skewtune.platform.planning.replay import build_replay_fields, build_tabulate_fields
from skewtune.platform.planning.rerun import StudyFile
from skewtune.platform.planning.study_plan import StudyPlan, resolve_spec
from skewtune.platform.running import Listener, StudyRun
from skewtune.platform.scheduling.remaining import plan_remaining_work
from skewtune.platform.scheduling.search import check_searcher
from skewtune.platform.tracking.process import check_uri
from skewtune.results.curve_frames import build_curve_frame
from skewtune.results.frames import (
    build_fold_scores_frame,
    build_inner_fold_scores_frame,
    build_results_frame,
)
from skewtune.results.study_results import StudyResults
from skewtune.results.summary import summarize_study
from skewtune.results.trials import iterate_trial_frames
from skewtune.searchers.registry import SEARCHERS
from skewtune.startup import count_usable_cpus
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.spec import Preset, Protocol, StudySpec

Entries = str | Sequence[Any]
# A study sets process-wide state: thread limits, warning filters and Ray's connection. So the
# studies of one process run one at a time.
STUDY_LOCK = threading.RLock()


class StudyDefinition(NamedTuple):
    """A validated spec with what it cannot hold. `Study` takes one in place of its keywords."""

    spec: StudySpec
    tables: Mapping[str, frames.InMemoryTable] = {}  # the in-memory datasets, by name
    directory: StudyDirectory | None = None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        fields, tables = _convert_keywords(fields)
        if fields.get("replay"):
            fields = build_replay_fields(fields)
        if fields.get("tabulate"):
            fields = build_tabulate_fields(fields)
        spec = resolve_spec(StudySpec.parse(fields))
        return cls(with_defaults(spec, given_keys=fields), tables)


class Study:
    """Searches of datasets × models × searchers × seeds, in one directory that can be resumed.

    The keywords are the keys of a study file. One that is None has the default given here.

    Parameters
    ----------
    datasets : str, Path, DataFrame, a list of them, or a dict of them by name
        Catalogue names, `suite:NAME`, files, globs, URIs or DataFrames. An entry of a list may be
        a dict of `source` and its options, such as `{"source": frame, "target": "churn"}`.
        The options `weight` and `fold_column` name its columns of row weights and of test folds.
    models : str or list, default "scl"
        Names, or dicts of `name` with `label`, `preset`, `set` and `trials`.
    searchers : str or list, default "portfolio", or "tpe" where no model has one
        Names, Optuna samplers, or dicts of `name` (or `sampler`) with `label`, `options`, `set`,
        `trials`, `in_flight` and `scheduler`. "tpe/asha" is a searcher with a scheduler.
    seeds : int or list of int, default [0]
        A count means the seeds from 0.
    protocol : str or list of str, default "auto"
        "nested", "holdout", "paper-scl" or "paper-dfsvm". "none" tests nothing.
    folds : int, default 5
        Outer folds of the nested protocol.
    inner_folds : int, optional
        The folds that trials are scored on. By default five, three or one, as rare rows grow.
    fold_factor : int, optional
        Multiplies the default inner folds of "auto". By default 2 from 14 trials, and 3 from 21.
    portfolio : {"derived", "plain"}, default "derived"
        The configs of "auto" from 1,000 rows: with derived features, or with SCL in their place.
    group_copies : bool, default True
        Rows that are copies of each other stay on one side of every split.
    metric : str or callable, default "roc_auc"
        A built-in one, a scikit-learn scorer or its name, or a function of `(y_true, y_pred)` or
        `(y_true, y_score)`, which may be named as "module:function".
    objectives : list of str
        The metric, then "member_steps", "seconds" or further built-in metrics, for a Pareto front.
    preset : str, default "default", or "wide" for the searcher "transfer"
        The search spaces: "default", "paper", "tau" or "wide".
    set : dict
        By parameter: a value, a range such as `"log(0.01, 1)"`, a list, or a domain of Tune's.
    trials : int, default the model's
        For each search.
    time_budget : float or str
        For the whole study: seconds, or text such as "10m".
    patience : int
        A search ends after this many trials with no better score.
    points_to_evaluate : list of dict
        Configs that every search tries first.
    learn_from : str, Path or list
        Directories of earlier studies, which the searcher "transfer" learns from.
    in_flight, pack_size : int
        Trials that a search asks for before it needs a result, and trials trained together.
    scheduler : str or dict
        How losing trials are stopped: "none", "halving", "asha", "hyperband", "median", "racing"
        or "module:Class", or a dict of `name` and `options`. A searcher may have its own.
    halving, ensemble, bagging : bool, default True
        Halve if no scheduler is named; average the best configs; use their fold models.
    min_recall, min_precision, cost_ratio : float
        What the threshold serves. Give at most one of these and `top`.
    top : str, float or int
        The share of rows to flag, as "5%" or 0.05. A count stands for its share of the table.
    deliver : bool, default True
        Save a model from one more search on all rows.
    baseline : bool or "forest", default True
        Test a balanced forest and an early-stopped LightGBM on the same splits, or only the forest.
    explain : bool, default True
        Measure each column's importance and effect, and draw the embedding, for the report.
    tabulate : bool, default False
        Keep every trial's test predictions, for replays.
    replay : str or Path
        A tabulated study's directory, whose scores stand in for training.
    workers : int, default all that fit
        0 runs the study in this process. Any other number runs it on Ray, which by default a
        short study does without.
    resources : dict
        `address`, `workers`, `cpus_per_trial`, `gpus_per_trial` and `trial_timeout`.
    tracking_uri, storage_uri : str
        An MLflow server; an empty place to copy the finished study to.
    name, description, published : str
        For the directory, MLflow and the report. `published` names a paper's table to show.

    Attributes
    ----------
    spec : StudySpec
        The keywords, checked, with globs and suites expanded.
    folder : StudyDirectory or None
        Once it has begun. Its `path` is the directory.

    Examples
    --------
    >>> study = Study(datasets="glass0", models="logistic", trials=8, folds=3, workers=0)
    >>> summary = study.run("glass0-study", record=False)
    >>> study.trials().groupby("fold").size().to_dict()
    {'0': 8, '1': 8, '2': 8, 'final': 8}
    """

    spec: StudySpec
    folder: StudyDirectory | None
    tables: dict[str, frames.InMemoryTable]

    def __init__(
        self,
        datasets: Datasets | StudyDefinition | None = None,
        *,
        models: Entries | None = None,
        searchers: Entries | None = None,
        seeds: int | Sequence[int] | None = None,
        protocol: Protocol | Sequence[Protocol] | None = None,
        folds: int | None = None,
        inner_folds: int | None = None,
        fold_factor: int | None = None,
        group_copies: bool | None = None,
        metric: str | Callable[..., float] | None = None,
        objectives: Sequence[str] | None = None,
        preset: Preset | None = None,
        portfolio: str | None = None,
        set: Mapping[str, Any] | None = None,
        trials: int | None = None,
        time_budget: float | str | None = None,
        patience: int | None = None,
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        learn_from: str | Path | Sequence[str | Path] | None = None,
        in_flight: int | None = None,
        pack_size: int | None = None,
        scheduler: str | Mapping[str, Any] | None = None,
        halving: bool | None = None,
        ensemble: bool | None = None,
        bagging: bool | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        cost_ratio: float | None = None,
        top: str | float | None = None,
        deliver: bool | None = None,
        baseline: bool | str | None = None,
        explain: bool | None = None,
        tabulate: bool | None = None,
        replay: str | Path | None = None,
        workers: int | None = None,
        resources: Mapping[str, Any] | None = None,
        tracking_uri: str | None = None,
        storage_uri: str | None = None,
        name: str | None = None,
        description: str | None = None,
        published: str | None = None,
    ) -> None:
        keywords = {key: value for key, value in locals().items() if value is not None}
        del keywords["self"]
        if not isinstance(datasets, StudyDefinition):
            datasets = StudyDefinition.from_fields(keywords)
        self.spec, self.folder = datasets.spec, datasets.directory
        self.tables = dict(datasets.tables)
        self.command: str | None = None  # the command line that repeats the study, for the report
        self.notices: list[str] = []  # on moved data and stored plug-ins
        self._reading_seconds = 0.0

    @classmethod
    def from_file(cls, path: str | Path, data_path: Paths = (), **overrides: Any) -> Self:
        """The study that a YAML file describes, with any of `Study`'s keywords in its place.

        `data_path` names the files or directories in which to look for data that has moved.
        """
        file = StudyFile.read(Path(path), data_path)
        study = cls.from_fields(apply_overrides(file.fields, overrides))
        study.notices = file.notices
        return study

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """From a dict of keywords, in which a misspelt one is an `InputError`."""
        return cls(StudyDefinition.from_fields(fields))

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """A study that has begun, to look at or to resume."""
        directory = StudyDirectory.open(path)
        with directory.read() as database:
            return cls(StudyDefinition(database.get_spec(), directory=directory))

    def check(self, out: str | Path | None = None) -> None:
        """Raise `InputError` for whatever would stop `run`, and write nothing."""
        directory = None if out is None else StudyDirectory(Path(out).expanduser())
        if directory:
            directory.check_unused()
        upload.check_storage_uri(self.spec.storage_uri, directory)
        with STUDY_LOCK:
            _ = self.inputs

    def run(
        self, out: str | Path | None = None, listener: Listener | None = None, record: bool = True
    ) -> dict[str, Any]:
        """Run in a new directory, by default `studies/NAME`, and return the summary.

        `listener` is called whenever there is progress. Without `record` there is neither an
        MLflow record nor a report.
        """
        self.check(out)
        if record:
            check_uri(self.spec.tracking_uri)
        self.folder = StudyDirectory.create(out, self.spec.name or "study")
        try:
            return self._run_in_new_directory(listener, record)
        except InputError:
            self.folder.discard_if_unused()  # so that the corrected command can use the same --out
            raise

    def extend(self, **changes: Any) -> None:
        """Add `datasets`, `models`, `searchers` or `seeds`, for `resume` to run.

        It also takes a new `trials`, `time_budget`, `workers`, `resources`, `tracking_uri` or
        `storage_uri`. DataFrames, sampler objects and a `metric` object are not stored: after
        `open`, give them again. `data_path` is as for `from_file`.
        """
        changes, tables = _convert_keywords(changes)
        if self.folder:
            self.spec, changes, notices = relocate_spec(self.spec, changes, self.folder)
            self.notices += notices
        self.spec, self.tables = extend_spec(self.spec, changes), self.tables | tables
        self.__dict__.pop("inputs", None)

    def resume(
        self,
        listener: Listener | None = None,
        retry_failed: bool = False,
        record: bool = True,
        **changes: Any,
    ) -> dict[str, Any]:
        """Continue the study, after any `changes` that `extend` takes."""
        self.extend(**changes)
        upload.check_storage_uri(self.spec.storage_uri, self._get_directory())
        if record:
            check_uri(self.spec.tracking_uri, self.folder)
        return self._run(listener, retry_failed, record)

    def estimate_cost(self, retry_failed: bool = False) -> dict[str, Any]:
        """What `--dry-run` prints: the work that `run` or `resume` would do, and its time."""
        with STUDY_LOCK:
            inputs = self.inputs
            if self.folder:
                inputs = plan_remaining_work(inputs, self.folder, retry_failed)
            return estimate_cost(self.spec, inputs)

    def summary(self) -> dict[str, Any]:
        """What `summary.json` would hold now."""
        directory = self._get_directory()
        with directory.read() as database:
            return summarize_study(database) | {"folder": str(directory.path)}

    def results(self) -> pd.DataFrame:
        """A row for each dataset, model and searcher, with its test figures."""
        return build_results_frame(self.summary())

    def trials(self) -> pd.DataFrame:
        """A row for each trial, as in `trials.csv`."""
        with self._get_directory().read() as database:
            blocks = list(iterate_trial_frames(database))
        return pd.concat([block for block in blocks if len(block)] or blocks, ignore_index=True)

    def get_fold_scores(self) -> pd.DataFrame:
        """A row for each test fold of each method and seed, as in `fold-scores.csv`."""
        with self._get_directory().read() as database:
            return build_fold_scores_frame(database)

    def get_inner_fold_scores(self) -> pd.DataFrame:
        """A row for each inner fold of each trial, as in `inner-fold-scores.csv`."""
        with self._get_directory().read() as database:
            return build_inner_fold_scores_frame(database)

    def get_curves(self, kind: str = "best_score") -> pd.DataFrame:
        """A row for each point, as in `curves/KIND.csv`.

        `kind` is "best_score", "searchers", "roc", "calibration", "parameters" or
        "partial_dependence".
        """
        with self._get_directory().read() as database:
            return build_curve_frame(StudyResults(database), kind)

    @cached_property
    def inputs(self) -> StudyPlan:
        """The datasets and the plan. Asking for them checks all that can be checked without Ray."""
        started = time.monotonic()
        inputs = StudyPlan.from_spec(self.spec, self.tables)
        self.spec = inputs.spec
        searches = [search for plan in inputs.plans for search in plan.searches if search.trials]
        for search in {search.searcher.title: search for search in searches}.values():
            if search.searcher.options or search.searcher.algorithm not in SEARCHERS:
                check_searcher(search)
        self._reading_seconds = time.monotonic() - started
        return inputs

    def _get_directory(self) -> StudyDirectory:
        if self.folder is None:
            raise InputError("this study has not begun; `run` it, or `Study.open` one that has")
        return self.folder

    def _create_executor(self, database: StudyDatabase) -> Executor:
        if self.inputs.table:
            return ReplayExecutor(self.inputs.table, database, self.spec)
        if self.spec.resources.workers == 0:
            return InProcessExecutor(self.spec.resources)
        if should_use_forks(self.spec, self.inputs):
            # In a thread pool, a fork could interrupt another thread's BLAS call.
            if threading.current_thread() is not threading.main_thread():
                return InProcessExecutor(self.spec.resources)
            return ForkedExecutor(count_usable_cpus(), self.spec.resources.trial_timeout)
        from skewtune.platform.executors.tune.executor import TuneExecutor

        return TuneExecutor(self.spec.resources)

    def _run_in_new_directory(self, listener: Listener | None, record: bool) -> dict[str, Any]:
        return self._run(listener, retry_failed=False, record=record)

    def _run(self, listener: Listener | None, retry_failed: bool, record: bool) -> dict[str, Any]:
        with STUDY_LOCK:
            inputs = self.inputs
            # Reading counts against a time budget, but a pause between `check` and `run` does not.
            started, self._reading_seconds = time.monotonic() - self._reading_seconds, 0.0
            run = StudyRun(
                self.spec, self._get_directory(), self.command, listener, record, started
            )
            summary = run.execute(inputs, self._create_executor, retry_failed)
        notices, self.notices = self.notices, []
        return summary | {"notices": [*notices, *summary["notices"]]}


def _convert_keywords(
    keywords: Mapping[str, Any],
) -> tuple[dict[str, Any], dict[str, frames.InMemoryTable]]:
    """The keys of a study file, and the tables that no file can hold."""
    fields = dict(keywords)
    tables: dict[str, frames.InMemoryTable] = {}
    if "datasets" in fields:
        fields["datasets"], tables = frames.extract_tables(fields["datasets"])
    if "workers" in fields:
        workers = fields.pop("workers")
        fields["resources"] = dict(fields.get("resources", {})) | {"workers": workers}
    return fields, tables
