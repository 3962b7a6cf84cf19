"""Copies a study database into MLflow incrementally, while the study runs."""

import json
import time
from functools import partial

from skewtune.platform.tracking.addresses import build_view_url
from skewtune.platform.tracking.artifacts import MODEL, Artifacts
from skewtune.platform.tracking.connection import open_connection
from skewtune.platform.tracking.descriptions import Descriptions
from skewtune.platform.tracking.layout import RunHierarchy, TrackedSearch, TrackedSelection
from skewtune.platform.tracking.run_builder import RunBuilder, make_summary_key
from skewtune.platform.tracking.run_index import RunIndex
from skewtune.platform.tracking.runs import RunWriter, get_study_id
from skewtune.platform.tracking.stores.recovery import Notify
from skewtune.platform.tracking.summaries import load_method_summaries
from skewtune.platform.tracking.timeline import Timeline
from skewtune.platform.tracking.uris import is_http_uri
from skewtune.platform.tracking.views import Views
from skewtune.results.conclusion import compose_answer
from skewtune.results.methods import Method, MethodKey, SelectionRecord
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.secrets import remove_secrets

# A run costs a server three round trips. A study that plans more trials gets them as a table.
MAX_TRIAL_RUNS = 5000
TRIAL_BATCH_SIZE = 500


class Mirror:
    """A study's mirror. After an error, close it and make a new one.

    Parameters
    ----------
    directory : StudyDirectory
    database : StudyDatabase
    uri : str
        The tracking URI.
    notify : callable
        Receives a message for the user if the study's database is migrated or rebuilt.
    """

    def __init__(
        self, directory: StudyDirectory, database: StudyDatabase, uri: str, notify: Notify = print
    ) -> None:
        self._directory, self._database, self._uri = directory, database, uri
        self._start_time = time.time()
        client, self._experiment, self._store = open_connection(directory, database, uri, notify)
        self._index = RunIndex(get_study_id(database), self._experiment.tags)
        self._runs = RunWriter(self._store, get_study_id(database), self._index)
        self._commit()
        self._hierarchy = RunHierarchy(database, MAX_TRIAL_RUNS)
        self._timeline = Timeline(database)
        self._run_builder = RunBuilder(database, self._timeline, self._hierarchy.parameter)
        self._descriptions = Descriptions(self._experiment.id, self._hierarchy.spec, self._runs)
        self._artifacts = Artifacts(client, self._experiment, directory, database, self._timeline)
        self._last_trial = 0
        # The state at the time of writing, since an extended study replaces results.
        self._written: dict[int, TrackedSelection] = {}
        self._model_uris: dict[MethodKey, str] = {}
        self._write_description("The study is running, or was stopped.", pages={})

    @property
    def written_run_count(self) -> int:
        return self._runs.written_count

    def sync(self) -> None:
        """Write the new trials and the finished selections."""
        ended = self._database.get_finished_selection_ids() - self._written.keys()
        selections = [self._load_selection(id_) for id_ in sorted(ended)]
        self._write_trials()  # after reading the selections, so that none of their trials is missed
        self._write_selections([selection for selection in selections if self._is_final(selection)])

    def finalize(self) -> None:
        """Write all remaining selections, finished or not, then the report and the answer."""
        self._hierarchy = RunHierarchy(self._database, MAX_TRIAL_RUNS)
        selections = [self._load_selection(id_) for id_ in self._hierarchy.keys]
        self._write_trials()
        self._write_selections(
            [
                selection
                for selection in selections
                if selection != self._written.get(selection.entry.id)
            ]
        )
        summaries = (
            self._runs.get_run_id(make_summary_key(method)) for method in self._hierarchy.methods
        )
        first = next(filter(None, summaries), None)
        if first:
            self._artifacts.store_rerun_files(first)
        pages = self._artifacts.store_report(first) if first else {}
        self._write_description(self._load_answer(), pages | self._artifacts.find_model_page())

    def get_locations(self) -> dict[str, str | None]:
        """`address`, the experiment's URL on a server, and `model_uri` if there is one model."""
        address = None
        if is_http_uri(self._uri):
            address = (
                f"{remove_secrets(self._uri).rstrip('/')}/{build_view_url(self._experiment.id)}"
            )
        uris = list(self._model_uris.values())
        return {"address": address, "model_uri": uris[0] if len(uris) == 1 else None}

    def close(self) -> None:
        self._store.close()

    def _commit(self) -> None:
        """Runs go first: a key that is in the index and has no run is taken to be purged."""
        self._store.commit()
        self._experiment.set_tags(self._index.to_tags())

    def _load_selection(self, id_: int) -> TrackedSelection:
        searches = [TrackedSearch(*row) for row in self._database.get_searches(id_)]
        return TrackedSelection(
            SelectionRecord(id_, self._hierarchy.keys[id_], self._database.get_result(id_)),
            searches,
        )

    def _is_final(self, selection: TrackedSelection) -> bool:
        """False for an extended study's earlier result, which is kept until its new refit ends."""
        result = selection.entry.result
        return result is not None and all(
            search.state and not self._timeline.has_trials_after(result, search.id)
            for search in selection.searches
        )

    def _write_trials(self) -> None:
        if self._hierarchy.lowest_level == "summary":
            return
        while batch := self._database.get_trials_after(self._last_trial, TRIAL_BATCH_SIZE):
            for _, search_id, trial in batch:
                key, search = self._hierarchy.searches[search_id]
                span = self._timeline.add(MethodKey.from_selection(key), search_id, trial)
                if self._hierarchy.lowest_level == "trial":
                    self._runs.write(*self._run_builder.build_trial_run(key, search, trial, span))
            self._last_trial = batch[-1][0]
            self._commit()

    def _write_selections(self, selections: list[TrackedSelection]) -> None:
        for selection in selections:
            self._written[selection.entry.id] = selection
            for search in selection.searches:
                if self._timeline.has_trials(search.id):
                    header, content = self._run_builder.build_search_run(selection.entry, search)
                    self._runs.write(header, content)
                    self._link_best_trials(header.key, [selection._replace(searches=[search])])
        for dataset in dict.fromkeys(entry.key.dataset for entry, _ in selections):
            # A method's cost to the target and its rank depend on the dataset's other methods.
            if all(id_ in self._written for id_ in self._hierarchy.by_dataset[dataset]):
                self._write_summaries(dataset)
        self._commit()

    def _write_summaries(self, dataset: str) -> None:
        entries = [self._written[id_].entry for id_ in self._hierarchy.by_dataset[dataset]]
        with_trials = self._hierarchy.lowest_level == "search"
        for rank, summary in enumerate(load_method_summaries(entries, self._database), start=1):
            if self._hierarchy.lowest_level != "summary":
                self._write_searches_without_trials(summary.result.method)
            model = self._artifacts.compute_model_digest(summary.result)
            header, content = self._run_builder.build_summary_run(summary, rank, model)
            attach = partial(self._artifacts.attach, summary.result, with_trials=with_trials)
            self._runs.write(header, content, attach)
            selections = [self._written[entry.id] for entry in summary.result.method.selections]
            self._link_best_trials(header.key, selections)
            if model and (run := self._runs.get_run_id(header.key)):
                self._model_uris[summary.result.key] = f"runs:/{run}/{MODEL}"

    def _link_best_trials(self, key: str, selections: list[TrackedSelection]) -> None:
        self._runs.set_description(key, self._descriptions.format_best_trials(selections))

    def _write_searches_without_trials(self, method: Method) -> None:
        """Write the baseline's searches, and those that a time budget prevented from starting."""
        self._timeline.add_refits(method)
        for entry in method.selections:
            for search in self._written[entry.id].searches:
                if not self._timeline.has_trials(search.id):
                    self._runs.write(*self._run_builder.build_search_run(entry, search))

    def _load_answer(self) -> str:
        """Reuse the answer in a fresh `summary.json`, since computing it reads every trial."""
        summary = self._directory.path / "summary.json"
        if summary.exists() and summary.stat().st_mtime > self._start_time:
            return json.loads(summary.read_bytes())["answer"]
        return compose_answer(self._database)

    def _write_description(self, text: str, pages: dict[str, str]) -> None:
        """Store the views, and a description with `text` and links to them and to `pages`."""
        views, experiment = Views(self._hierarchy).list_views(), self._experiment
        experiment.set_tags(dict(view.to_tag(experiment.created) for view in views))
        description = self._descriptions.format_experiment(text, views, pages)
        experiment.set_description(remove_secrets(description))
