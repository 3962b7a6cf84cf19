"""One command's run of a study: the database, MLflow, the report and the upload."""

import shlex
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from skewtune.errors import InputError
from skewtune.platform import upload
from skewtune.platform.executors.base import Executor
from skewtune.platform.planning.frames import IN_MEMORY
from skewtune.platform.planning.provenance import record_provenance
from skewtune.platform.planning.study_plan import StudyPlan
from skewtune.platform.scheduling.budget import TimeBudget
from skewtune.platform.scheduling.execution import execute_study
from skewtune.platform.scheduling.progress import Progress
from skewtune.platform.scheduling.selection import SelectionStore
from skewtune.platform.tracking.process import MirrorProcess
from skewtune.reporting import outputs
from skewtune.results.study_results import StudyResults
from skewtune.results.summary import build_summary
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.provenance import build_rerun_files
from skewtune.storage.secrets import has_secret, remove_secrets
from skewtune.storage.spec import StudySpec
from skewtune.trainables import registry

Listener = Callable[[Progress], None]


@dataclass(frozen=True)
class StudyRun:
    spec: StudySpec
    directory: StudyDirectory
    command: str | None
    listener: Listener | None
    record: bool  # in MLflow, and as a report
    started: float = field(default_factory=time.monotonic)

    def execute(
        self,
        inputs: StudyPlan,
        create_executor: Callable[[StudyDatabase], Executor],
        retry_failed: bool,
    ) -> dict[str, Any]:
        """Run the selections of `inputs` that have no stored result, and return the summary."""
        spec, progress = self.spec, Progress(listener=self.listener)
        budget = TimeBudget(spec.time_budget, self.started, has_report=self.record)
        with self._open_database() as database:
            notices = self._store_spec(database, inputs)
            selections = SelectionStore(spec, self.directory, database, inputs.plans, retry_failed)
            self._write_rerun_files(database)
            with self._start_mirror() as mirroring:
                executor = create_executor(database)
                notices += execute_study(selections, inputs.datasets, executor, progress, budget)
                summary = self._write_summary(database, progress)
        return self._add_run_details(summary, mirroring, notices)

    def publish(self) -> dict[str, Any]:
        """Write the outputs of a study whose database is complete, and return the summary."""
        with self._open_database() as database:
            notices = self._store_spec(database, None)
            with self._start_mirror() as mirroring:
                summary = self._write_summary(database, Progress(listener=self.listener))
        return self._add_run_details(summary, mirroring, notices)

    @contextmanager
    def _open_database(self) -> Iterator[StudyDatabase]:
        try:
            with self.directory.write() as database:
                yield database
            upload.upload_study(self.directory, self.spec.storage_uri)
        except (sqlite3.OperationalError, OSError) as error:
            message = f"the study stopped: {remove_secrets(str(error))}"
            if self._can_resume_by_command():
                command = shlex.join(["skewtune", "resume", str(self.directory.path)])
                message += f". What had finished is kept: `{command}` goes on from there"
            raise InputError(message) from error

    def _can_resume_by_command(self) -> bool:
        """A DataFrame, a sampler object, a metric object and a registered model are not stored."""
        spec = self.spec
        has_objects = (
            spec.metric_object is not None
            or any(options.source.startswith(IN_MEMORY) for options in spec.datasets)
            or any(searcher.given_as_object for searcher in spec.searchers)
            or any(registry.is_registered(model.name) for model in spec.models)
        )
        with suppress(InputError, sqlite3.Error, OSError):
            return not has_objects and self.directory.has_spec()
        return False

    def _start_mirror(self) -> AbstractContextManager[MirrorProcess | None]:
        if not self.record:
            return nullcontext()
        deadline = self.spec.time_budget and self.started + self.spec.time_budget
        return MirrorProcess(self.directory, self.spec.tracking_uri, deadline)

    def _write_summary(self, database: StudyDatabase, progress: Progress) -> dict[str, Any]:
        progress.wait("writing the report")
        self._write_rerun_files(database)  # now with this run's hardware and duration
        results = progress.results = StudyResults(database)
        if not self.record:
            return build_summary(results)
        return outputs.write_results(results, self.directory)

    def _write_rerun_files(self, database: StudyDatabase) -> None:
        for name, text in build_rerun_files(database).items():
            self.directory.replace(name, text.encode())

    def _add_run_details(
        self, summary: dict[str, Any], mirroring: MirrorProcess | None, notices: list[str]
    ) -> dict[str, Any]:
        mlflow = mirroring and mirroring.outcome
        notices = notices + (mirroring.notices if mirroring else [])
        return summary | {"folder": str(self.directory.path), "mlflow": mlflow, "notices": notices}

    def _store_spec(self, database: StudyDatabase, inputs: StudyPlan | None) -> list[str]:
        """Store the spec. Return a notice for each URI that was withheld for its password."""
        spec, command = self.spec, database.get_metadata("command", self.command)
        uris = {"--tracking-uri": spec.tracking_uri, "--storage-uri": spec.storage_uri}
        missing = [
            option for option in database.get_metadata("withheld", []) if uris[option] is None
        ]
        withheld = [option for option, uri in uris.items() if has_secret(uri)]
        with database.transaction():
            if inputs:
                inputs.record(database)
                record_provenance(inputs, database)
            database.set_metadata("spec", spec.to_stored_fields())
            database.set_metadata("id", database.get_metadata("id", uuid.uuid4().hex))
            database.set_metadata("command", command and remove_secrets(command))
            database.set_metadata("withheld", missing + withheld)
        return [
            f"Its {option} held a password and was not stored; resume with it to use it again."
            for option in missing
        ]
