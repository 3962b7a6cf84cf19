"""Opens a study's experiment, in the study's own database or at another tracking URI."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import mlflow
from mlflow import MlflowClient

from skewtune.platform.tracking.experiment import StudyExperiment
from skewtune.platform.tracking.process import build_local_uri
from skewtune.platform.tracking.run_index import RunIndex
from skewtune.platform.tracking.runs import KEY_TAG, STUDY_TAG, get_study_id
from skewtune.platform.tracking.stores import recovery
from skewtune.platform.tracking.stores.base import Store
from skewtune.platform.tracking.stores.client import ClientStore
from skewtune.platform.tracking.stores.database import DatabaseStore, find_tagged_experiment
from skewtune.platform.tracking.stores.recovery import Notify
from skewtune.platform.tracking.stores.relocation import Relocation, copy_registry, update_locations
from skewtune.platform.tracking.stores.schema import has_tested_revision
from skewtune.platform.tracking.stores.template import create_client
from skewtune.platform.tracking.uris import is_http_uri
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory


class Connection(NamedTuple):
    client: MlflowClient
    experiment: StudyExperiment
    store: Store


def open_connection(
    directory: StudyDirectory, database: StudyDatabase, uri: str, notify: Notify
) -> Connection:
    """`notify` receives a message for the user if the study's database is migrated or rebuilt."""
    artifact_uri = (directory.path / "artifacts").as_uri()
    if uri == build_local_uri(directory):
        return _open_study_database(directory.mlflow_file, database, artifact_uri, notify)
    client = MlflowClient(uri)
    # Without a server, MLflow would put artifacts in the process's working directory.
    location = None if is_http_uri(uri) else artifact_uri
    experiment = StudyExperiment(client, database, shared=True, artifacts=location)
    return Connection(client, experiment, ClientStore(client, experiment.id))


def _open_study_database(
    file: Path, database: StudyDatabase, artifact_uri: str, notify: Notify
) -> Connection:
    recovery.rename_if_damaged(file, notify)
    if file.exists():
        # Before the migration, which may lead to a revision where SQL cannot update them.
        experiment_id = find_tagged_experiment(file, STUDY_TAG, get_study_id(database))
        if experiment_id and has_tested_revision(file):
            update_locations(file, experiment_id, artifact_uri)
        recovery.upgrade_schema(file, notify)
    connection = _open_with_client(file, database, artifact_uri)
    experiment = connection.experiment
    if has_tested_revision(file):
        update_locations(file, experiment.id, artifact_uri)  # It may have been untagged.
        return connection._replace(store=DatabaseStore(file, experiment.id, artifact_uri))
    relocation = Relocation(experiment.artifact_location, artifact_uri)
    if relocation.is_same_directory:
        return connection
    backup = _rebuild_moved_database(file, database, connection, relocation)
    notify(
        f"The study has moved, and skewtune cannot update paths in the schema of MLflow "
        f"{mlflow.__version__}, so {file} is rebuilt with its registered models. "
        f"Your notes, runs and logged models remain in the old file, {backup.name}."
    )
    return _open_with_client(file, database, artifact_uri)


def _open_with_client(file: Path, database: StudyDatabase, artifact_uri: str) -> Connection:
    client = create_client(file)
    experiment = StudyExperiment(client, database, shared=False, artifacts=artifact_uri)
    return Connection(client, experiment, ClientStore(client, experiment.id))


def _rebuild_moved_database(
    file: Path, database: StudyDatabase, old: Connection, relocation: Relocation
) -> Path:
    """Replace `file` by one with its registry and no runs. Return the backup's path."""
    runs = old.store.iterate_runs((KEY_TAG,))
    active_keys = [run.tags.get(KEY_TAG, "") for run in runs if not run.deleted]
    # The index keeps only deleted and purged runs, so the mirror creates all the others.
    index_tags = RunIndex(get_study_id(database), old.experiment.tags).to_tags(active_keys)
    with TemporaryDirectory() as temporary_directory:
        replacement = Path(temporary_directory, file.name)
        new = _open_with_client(replacement, database, relocation.new_uri)
        new.experiment.set_tags(index_tags)
        copy_registry(old.client, new.client, relocation)
        return recovery.replace_database(file, replacement, "moved")
