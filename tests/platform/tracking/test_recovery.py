"""A study's own database after an MLflow upgrade, a move of the study, or `mlflow gc`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow.artifacts
import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow_servers import downgrade_schema, purge_deleted_runs
from records import get_mlflow_runs, read_mlflow_content

from skewtune.platform.tracking import run_index
from skewtune.platform.tracking.process import MirrorProcess, build_local_uri, check_uri
from skewtune.platform.tracking.run_index import RunIndex
from skewtune.platform.tracking.stores import database, recovery, relocation, schema
from skewtune.platform.tracking.stores.relocation import Relocation
from skewtune.storage.directory import StudyDirectory

pytestmark = pytest.mark.filterwarnings("ignore:.*transition_model_version_stage")


def execute_sql(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


def get_revision(file):
    return execute_sql(file, "SELECT version_num FROM alembic_version")[0][0]


def get_run_ids(study):
    runs = get_mlflow_runs(study.folder.path)[1]
    return {run.data.tags["skewtune.key"]: run.info.run_id for level in runs for run in runs[level]}


def create_client(study):
    return MlflowClient(build_local_uri(study.folder))


def run_mirror_process(study, uri=None):
    with MirrorProcess(study.folder, uri) as mirroring:
        pass
    assert mirroring.outcome["error"] is None
    return mirroring


def move_study(study, name):
    study.folder = StudyDirectory(study.folder.path.rename(study.folder.path.with_name(name)))


@pytest.fixture
def untested_revision(monkeypatch):
    """Make the installed revision an untested one, and fail any attempt at a direct write."""
    monkeypatch.setattr(schema, "TESTED_REVISIONS", frozenset())
    for module in (database, relocation):
        monkeypatch.setattr(module, "begin_write", lambda _: pytest.fail("direct SQL write"))


def test_an_earlier_revision_is_migrated_with_the_users_data(staged, monkeypatch):
    study = staged("100% done?").finish()
    study.finalize()
    file, expected_run_ids = study.folder.mlflow_file, get_run_ids(study)
    create_client(study).create_registered_model("churn")
    downgrade_schema(build_local_uri(study.folder))
    old_revision = get_revision(file)

    monkeypatch.chdir(study.folder.path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")  # relative, as in the docs
    check_uri(None, study.folder)
    [notice] = run_mirror_process(study).notices
    assert "was migrated" in notice and f"mlflow.db.{old_revision}" in notice
    assert get_revision(file) == recovery.list_known_revisions()[0] != old_revision
    assert get_revision(f"{file}.{old_revision}") == old_revision
    assert get_run_ids(study) == expected_run_ids
    assert create_client(study).get_registered_model("churn").name == "churn"


def set_unknown_revision(study):
    execute_sql(study.folder.mlflow_file, "UPDATE alembic_version SET version_num = 'f00000000000'")


def make_migration_fail(study):
    """The second migration creates a table that exists, after the first has succeeded."""
    downgrade_schema(build_local_uri(study.folder))
    execute_sql(study.folder.mlflow_file, "CREATE TABLE scorer_tags (value)")


@pytest.mark.parametrize("change_schema", [set_unknown_revision, make_migration_fail])
def test_a_database_that_cannot_be_migrated_is_rebuilt_and_kept_unchanged(staged, change_schema):
    reference = staged("reference").finish()
    reference.finalize()
    study = staged().finish()
    shutil.copy(reference.folder.mlflow_file, study.folder.mlflow_file)
    change_schema(study)
    old_content = study.folder.mlflow_file.read_bytes()
    [notice] = run_mirror_process(study).notices
    [backup] = study.folder.path.glob("mlflow.db.*")
    assert "is rebuilt" in notice and backup.name in notice
    assert backup.read_bytes() == old_content
    assert read_mlflow_content(study.folder.path) == read_mlflow_content(reference.folder.path)


def test_an_untested_revision_is_written_through_the_client(staged, request):
    reference, study = staged("reference").finish(), staged().finish()
    reference.finalize()
    request.getfixturevalue("untested_revision")
    study.finalize()
    assert read_mlflow_content(study.folder.path) == read_mlflow_content(reference.folder.path)

    # Another path to the same directory is not a move.
    expected_run_ids = get_run_ids(study)
    study.folder = StudyDirectory(study.folder.path / ".." / "study")
    study.finalize()
    assert get_run_ids(study) == expected_run_ids


def test_sql_writes_stop_if_another_process_migrates_the_database(staged):
    study = staged()
    with study.mirror() as mirror:
        study.train(0, 1)
        set_unknown_revision(study)
        with pytest.raises(sqlite3.NotSupportedError, match="f00000000000"):
            mirror.sync()
    assert execute_sql(study.folder.mlflow_file, "SELECT count(*) FROM runs") == [(0,)]


def register_versions(study, tmp_path):
    """Register a version from each kind of source. Return the id of the logged model."""
    client, run_id = create_client(study), get_run_ids(study)["search/1"]
    file = tmp_path / "weights.txt"
    file.write_text("1 2 3")
    client.log_artifact(run_id, file, "model")
    logged_model = client.create_logged_model("1", "logged", run_id)
    client.log_model_artifact(logged_model.model_id, str(file))
    client.create_registered_model("churn", {"team": "risk"}, "For the audit.")
    sources = [
        "deleted",
        f"{client.get_run(run_id).info.artifact_uri}/model",
        str(study.folder.path / "artifacts" / run_id / "artifacts" / "model"),
        f"runs:/{run_id}/model",
        logged_model.artifact_location,
    ]
    for source in sources:
        client.create_model_version("churn", source, run_id, {"approved": "yes"})
    client.delete_model_version("churn", "1")
    client.set_registered_model_alias("churn", "champion", "3")
    client.transition_model_version_stage("churn", "2", "Production")
    return logged_model.model_id


def assert_versions_are_intact(study, monkeypatch):
    client = create_client(study)
    model = client.get_registered_model("churn")
    assert (model.tags, model.description) == ({"team": "risk"}, "For the audit.")
    assert int(client.get_model_version_by_alias("churn", "champion").version) == 3
    assert client.get_model_version("churn", "2").current_stage == "Production"
    versions = client.search_model_versions()
    assert sorted(int(version.version) for version in versions) == [2, 3, 4, 5]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", build_local_uri(study.folder))
    for version in versions:
        assert version.tags == {"approved": "yes"}
        for uri in (f"models:/churn/{version.version}", version.source):
            directory = mlflow.artifacts.download_artifacts(uri)
            assert Path(directory, "weights.txt").read_text() == "1 2 3"


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_move_keeps_registered_versions_and_logged_models(
    staged, tmp_path, monkeypatch, is_upgraded
):
    study = staged("old name é").finish()
    study.finalize()
    model_id, expected_run_ids = register_versions(study, tmp_path), get_run_ids(study)
    if is_upgraded:  # from a tested revision to an untested one
        downgrade_schema(build_local_uri(study.folder))
        monkeypatch.setattr(schema, "TESTED_REVISIONS", {get_revision(study.folder.mlflow_file)})
    move_study(study, "new name")
    study.finalize()
    assert get_run_ids(study) == expected_run_ids
    assert_versions_are_intact(study, monkeypatch)
    directory = mlflow.artifacts.download_artifacts(f"models:/{model_id}")
    assert Path(directory, "weights.txt").read_text() == "1 2 3"


@pytest.mark.usefixtures("untested_revision")
def test_a_move_under_an_untested_revision_keeps_the_registry(staged, tmp_path, monkeypatch):
    study = staged("old").finish()
    study.folder.report_file.write_text("report")
    study.finalize()
    register_versions(study, tmp_path)
    run_ids = get_run_ids(study)
    create_client(study).delete_run(run_ids.pop("trial/1/0"))
    move_study(study, "new")
    study.finalize()
    study.finalize()
    assert get_run_ids(study).keys() == run_ids.keys()
    assert not (tmp_path / "old").exists()
    [backup] = study.folder.path.glob("mlflow.db.*")
    assert execute_sql(backup, "SELECT name FROM logged_models") == [("logged",)]
    assert_versions_are_intact(study, monkeypatch)


@pytest.mark.parametrize("location", ["file:///a/artifacts-2/x", "/a/artifacts2", "s3://a"])
def test_a_location_outside_the_study_is_not_relocated(location):
    assert (
        Relocation("file:///a/artifacts", "file:///b/artifacts").map_location(location) == location
    )


def test_a_purged_run_is_not_created_again_even_by_an_extension(staged):
    study = staged()
    with study.mirror() as mirror:  # It is interrupted before its final pass.
        study.finish()
        mirror.sync()
    run_ids = get_run_ids(study)
    purged_keys = {"trial/1/0", "search/2", min(run_ids)}
    for key in purged_keys:
        create_client(study).delete_run(run_ids[key])
    purge_deleted_runs(build_local_uri(study.folder))
    assert not get_mlflow_runs(study.folder.path, view=ViewType.DELETED_ONLY)[1]

    study.finalize()
    assert get_run_ids(study) == {key: run_ids[key] for key in run_ids.keys() - purged_keys}
    study.plan(5)
    study.train(4)
    study.end_searches()
    study.refit()
    study.finalize()
    assert get_run_ids(study).keys() == run_ids.keys() - purged_keys | {"trial/1/4", "trial/2/4"}


def test_runs_from_before_the_index_are_added_to_it(staged):
    study = staged().finish()
    study.finalize()
    client, name = create_client(study), f"{run_index.TAG_PREFIX}0000"
    expected_digests = set(client.get_experiment("1").tags[name].split())
    client.delete_experiment_tag("1", name)
    study.finalize()
    assert set(client.get_experiment("1").tags[name].split()) == expected_digests
    assert len(expected_digests) == len(get_run_ids(study)) == 12


def test_a_large_index_fits_mlflows_tags_and_belongs_to_one_study():
    index, keys = RunIndex("study", {}), [f"trial/1/{number}" for number in range(5000)]
    for key in keys:
        index.add(key)
    tags = index.to_tags()
    assert max(map(len, tags.values())) <= 5000
    restored = RunIndex("study", dict(reversed(tags.items())))
    assert all(key in restored for key in keys) and "trial/2/0" not in restored
    assert restored.to_tags() == tags
    assert keys[0] not in RunIndex("another study", tags)
