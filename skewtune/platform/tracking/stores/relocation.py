"""Updates artifact locations after a study has moved. MLflow stores them as absolute paths."""

from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from skewtune.platform.tracking.pagination import iterate_results
from skewtune.platform.tracking.stores.schema import begin_write, open_database

LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Relocation:
    """The URIs of a study's artifact directory before and after a move."""

    old_uri: str
    new_uri: str

    @property
    def is_same_directory(self) -> bool:
        """True also if one path leads to the other through `..` or a symbolic link."""
        return Path(_to_path(self.old_uri)).resolve() == Path(_to_path(self.new_uri)).resolve()

    def map_location(self, location: str) -> str:
        """Return `location`, a URI or a path, as it is after the move."""
        uris = self.old_uri, self.new_uri
        for old_prefix, new_prefix in (uris, map(_to_path, uris)):
            if f"{location}/".startswith(f"{old_prefix}/"):
                return new_prefix + location.removeprefix(old_prefix)
        return location


def update_locations(file: Path, experiment_id: str, artifact_uri: str) -> None:
    """Rewrite every location below the experiment's with SQL, since the client cannot do so."""
    with closing(open_database(file)) as database, database:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        [(old_uri,)] = database.execute(query, (int(experiment_id),))
        if old_uri == artifact_uri:
            return
        database.create_function("map_location", 1, Relocation(old_uri, artifact_uri).map_location)
        begin_write(database)
        for table, column in LOCATION_COLUMNS:
            database.execute(
                f"UPDATE {table} SET {column} = map_location({column}) WHERE {column} IS NOT NULL"
            )


def copy_registry(source: MlflowClient, target: MlflowClient, relocation: Relocation) -> None:
    """Copy every registered model, with its version numbers, stages, aliases and tags."""
    versions_by_model: dict[str, dict[int, ModelVersion]] = defaultdict(dict)
    for version in iterate_results(source.search_model_versions):
        versions_by_model[version.name][int(version.version)] = version
    for model in iterate_results(source.search_registered_models):
        target.create_registered_model(model.name, model.tags, model.description)
        versions = versions_by_model[model.name]
        for number in range(1, max(versions, default=0) + 1):
            if number in versions:
                location = relocation.map_location(_get_version_location(source, versions[number]))
                _copy_version(target, versions[number], location)
            else:  # A deleted version. MLflow assigns the numbers, and never reuses one.
                target.create_model_version(model.name, relocation.new_uri)
                target.delete_model_version(model.name, str(number))
        for alias, number in model.aliases.items():
            target.set_registered_model_alias(model.name, alias, str(number))


def _copy_version(target: MlflowClient, version: ModelVersion, location: str) -> None:
    copy = target.create_model_version(
        version.name, location, tags=version.tags, description=version.description
    )
    if version.current_stage != copy.current_stage:
        target.transition_model_version_stage(copy.name, copy.version, version.current_stage)


def _get_version_location(client: MlflowClient, version: ModelVersion) -> str:
    """Resolve a `runs:/` URI, since the run will not exist in another database."""
    location = client.get_model_version_download_uri(version.name, version.version)
    if location.startswith("runs:/"):
        run_id, _, path = location.removeprefix("runs:/").partition("/")
        with suppress(MlflowException):  # The run has been purged.
            return f"{client.get_run(run_id).info.artifact_uri}/{path}"
    return location


def _to_path(uri: str) -> str:
    return unquote(uri.removeprefix("file://"))
