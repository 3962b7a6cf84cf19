"""The mirror, in this process, into real MLflow databases."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from mlflow.entities import ViewType
from records import assert_run_times, get_mlflow_runs, read_mlflow_content
from staged import BEGINNING

from skewtune.platform.tracking.mirror import Mirror
from skewtune.platform.tracking.process import build_local_uri
from skewtune.platform.tracking.runs import RunContent
from skewtune.platform.tracking.stores import schema
from skewtune.platform.tracking.stores.base import MetricPoint
from skewtune.platform.tracking.stores.schema import has_tested_revision
from skewtune.platform.tracking.stores.template import create_client
from skewtune.results.conclusion import compose_answer
from skewtune.results.study_results import StudyResults
from skewtune.storage.directory import StudyDirectory

FORMAT_1 = Path(__file__).parents[2] / "storage" / "format-1"
pytestmark = pytest.mark.filterwarnings("ignore:.*An input example was not provided")

NOTE = "mlflow.note.content"


def count_runs(study, view=ViewType.ACTIVE_ONLY, uri=None):
    runs = get_mlflow_runs(study.folder.path, uri, view)[1]
    return {level: len(matches) for level, matches in runs.items()}


def get_run_ids(study):
    runs = get_mlflow_runs(study.folder.path, view=ViewType.ALL)[1]
    return {run.info.run_id for matches in runs.values() for run in matches}


def test_run_times_match_the_database_live_resumed_and_mirrored_later(staged):
    study = staged(seeds=2)
    with study.mirror() as mirror:
        for numbers in ((0, 1), (2, 3)):
            study.train(*numbers)
            mirror.sync()
        study.end_searches()
        study.refit()
        mirror.sync()
        assert_run_times(study.folder.path)  # nothing had to wait for the end
        mirror.finalize()
    assert count_runs(study, ViewType.ALL) == {"summary": 2, "search": 4, "trial": 16}

    study.plan(6)
    with study.mirror() as mirror:
        study.train(4, 5)
        study.end_searches()
        mirror.sync()  # the earlier results still stand, and must not be taken for new
        study.refit()
        mirror.finalize()
    assert_run_times(study.folder.path)
    assert count_runs(study) == {"summary": 2, "search": 4, "trial": 24}
    assert count_runs(study, ViewType.DELETED_ONLY) == {"summary": 2, "search": 4}

    late = shutil.copytree(study.folder.path, study.folder.path.with_name("late"))
    shutil.copy(staged("other").folder.mlflow_file, late)
    followed, study.folder = read_mlflow_content(study.folder.path), StudyDirectory(late)
    study.finalize()
    assert read_mlflow_content(late) == followed


def test_sql_store_writes_the_same_content_as_the_client(staged):
    study, other = staged(), build_local_uri(staged("other").folder)
    study.train(0, 1, status="failed", error="cannot reach db://me:secret@host")
    for uri in (None, other):
        study.finalize(uri)
    assert has_tested_revision(study.folder.mlflow_file)  # Otherwise the client writes both.
    assert read_mlflow_content(study.folder.path) == read_mlflow_content(study.folder.path, other)
    failed = read_mlflow_content(study.folder.path)["trial/1/0"]
    assert (failed["info"][1], failed["tags"]["error"]) == ("FAILED", "cannot reach db://host")

    study.finish()  # trains the failed trials again, which changes their params
    for uri in (None, other):
        study.finalize(uri)
        assert_run_times(study.folder.path, uri)
        assert count_runs(study, uri=uri) == {"summary": 2, "search": 2, "trial": 8}
    assert read_mlflow_content(study.folder.path) == read_mlflow_content(study.folder.path, other)


def test_runs_record_chosen_values_costs_and_devices(staged):
    study = staged(seeds=3).finish()
    study.finalize()
    _, runs = get_mlflow_runs(study.folder.path)
    ga, tpe = sorted(runs["summary"], key=lambda run: run.data.tags["order"])
    assert ga.info.run_name == "a · scl · ga"
    metrics = {"test.roc_auc": 0.51, "chosen.tau": 1 / 8, "imbalance": 9, "compute_seconds": 1}
    assert {name: ga.data.metrics[name] for name in metrics} == pytest.approx(metrics)
    assert [run.data.metrics["trials_to_target"] for run in (ga, tpe)] == [2.5, 4]
    tags = runs["trial"][0].data.tags
    assert (tags["node"], tags["device"], tags["gpu_share"]) == ("node-7", "A10", "0.25")


def test_a_chosen_value_is_the_reports_median_with_an_even_search_count(staged):
    study = staged(searchers=["tpe"], seeds=2).finish()
    study.finalize()
    (run,) = get_mlflow_runs(study.folder.path)[1]["summary"]
    with study.folder.read() as database:
        reported = StudyResults(database).parameter_summaries["tau"].datasets["a"].median
    assert run.data.metrics["chosen.tau"] == reported == pytest.approx((1 / 4 + 1 / 5) / 2)


def test_a_runs_digest_is_that_of_earlier_releases():
    points = [MetricPoint("best_score", 0.5, 1), MetricPoint("best_score", 0.75, 2)]
    content = RunContent("FINISHED", 1.5, {"score": 0.75}, {"tau": 0.1}, {"error": None}, points)
    assert content.compute_digest() == "b29593adef8d0fe0"


def test_report_artifact_is_stored_once_and_updated(staged):
    study = staged(datasets=["a", "b"]).finish()
    for text in ("first", "second"):
        study.folder.report_file.write_text(text)
        study.finalize()
        stored = study.folder.path.glob("artifacts/**/report.html")
        assert [file.read_text() for file in stored] == [text]


def test_renamed_or_deleted_experiment_keeps_runs_and_user_notes(staged):
    study = staged().finish()
    study.finalize()
    before, (client, runs) = get_run_ids(study), get_mlflow_runs(study.folder.path)
    experiment = runs["summary"][0].info.experiment_id
    described = client.get_experiment(experiment).tags[NOTE]
    client.set_experiment_tag(experiment, NOTE, described + "For the audit.")
    client.rename_experiment(experiment, "mine")
    client.delete_run(runs["trial"][0].info.run_id)
    study.finalize()
    assert count_runs(study)["trial"] == 7
    client.delete_experiment(experiment)
    study.finalize()
    assert get_run_ids(study) == before and count_runs(study)["summary"] == 2
    assert client.get_experiment_by_name("mine").tags[NOTE] == described + "For the audit."


def test_description_ignores_a_stale_summary_file(staged):
    study = staged().finish()
    (study.folder.path / "summary.json").write_text('{"answer": "An earlier answer."}')
    study.finalize()
    client, _ = get_mlflow_runs(study.folder.path)
    with study.folder.read() as database:
        paragraphs = client.get_experiment("1").tags[NOTE].split("\n\n")
        assert paragraphs[1] == compose_answer(database).splitlines()[0]


def test_a_renamed_experiment_without_our_tag_is_found_by_its_runs(staged):
    study = staged().finish()
    study.finalize()
    before, client = get_run_ids(study), get_mlflow_runs(study.folder.path)[0]
    client.rename_experiment("1", "mine")
    client.delete_experiment_tag("1", "skewtune.study")
    study.finalize()
    assert get_run_ids(study) == before


def truncate_file(file):
    file.write_bytes(file.read_bytes()[:100_000])


def drop_table(file):
    with closing(sqlite3.connect(file)) as db:
        db.executescript("DROP TABLE latest_metrics; DELETE FROM experiments")


@pytest.mark.parametrize("damage", [truncate_file, drop_table])
def test_damaged_database_is_rebuilt_and_backed_up(staged, damage):
    study = staged().finish()
    damage(study.folder.mlflow_file)
    damaged = study.folder.mlflow_file.read_bytes()
    study.finalize()
    assert count_runs(study) == {"summary": 2, "search": 2, "trial": 8}
    assert (study.folder.path / "mlflow.db.damaged").read_bytes() == damaged


def test_an_earlier_damaged_file_is_not_overwritten(staged):
    study = staged().finish()
    (study.folder.path / "mlflow.db.damaged").write_bytes(b"first")
    study.folder.mlflow_file.write_bytes(b"second")
    study.finalize()
    backups = sorted(study.folder.path.glob("mlflow.db.damaged*"))
    assert [backup.read_bytes() for backup in backups] == [b"first", b"second"]


def test_a_replay_is_labelled_and_has_summaries_alone(staged):
    study = staged(replay="recorded", seeds=5).finish()
    study.finalize()
    client, runs = get_mlflow_runs(study.folder.path)
    assert count_runs(study) == {"summary": 2}
    for run in runs["summary"]:
        assert run.data.tags["replayed"] == "True"
        assert (run.info.start_time, run.info.end_time) == (BEGINNING * 1e3, BEGINNING * 1e3 + 1e3)
    assert client.get_experiment("1").tags[NOTE].startswith("Replayed")


def test_user_supplied_names_are_escaped_in_views_and_description(staged):
    name = "O'Neil's [x](y) <b>"
    study = staged(datasets=[name, "b"]).finish()
    study.finalize()
    client, _ = get_mlflow_runs(study.folder.path)
    tags = client.get_experiment("1").tags
    assert "[x]" not in tags[NOTE] and "<b>" not in tags[NOTE]
    matches = {}
    for view in (json.loads(text) for key, text in tags.items() if "sharedViewState" in key):
        runs = client.search_runs(["1"], json.loads(view["state"])["searchFilter"])
        matches[view["name"]] = len(runs)
    assert (matches[f"Curves on {name}"], matches[f"τ against score on {name}"]) == (2, 2)


def test_format_1_study_is_mirrored_despite_a_missing_model_file(tmp_path, empty_database):
    directory = StudyDirectory(shutil.copytree(FORMAT_1, tmp_path / "study"))
    shutil.copy(empty_database, directory.mlflow_file)
    (directory.path / "models/haberman-auto-tpe-5.skewtune").unlink()
    with (
        directory.read() as database,
        closing(Mirror(directory, database, build_local_uri(directory))) as mirror,
    ):
        mirror.finalize()
    assert_run_times(directory.path)
    assert len(list(directory.path.glob("artifacts/*/artifacts/model/MLmodel"))) == 2


def test_new_database_uses_the_cached_template_unless_it_is_damaged(tmp_path, monkeypatch):
    def create_database(name):
        file = tmp_path / f"{name}.db"
        client = create_client(file)
        assert [one.name for one in client.search_experiments()] == ["Default"]
        client.create_experiment(f"private to the {name}")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    template = tmp_path / "skewtune" / f"mlflow-{mlflow.__version__}.db"
    template.parent.mkdir()
    template.write_bytes(b"SQLite format 3\0 and no more")
    create_database("first")
    assert b"private to" not in template.read_bytes() and b"mlruns" not in template.read_bytes()
    with closing(sqlite3.connect(template)) as db:
        db.execute("CREATE TABLE from_the_blank (one)")
    create_database("second")
    assert b"from_the_blank" in (tmp_path / "second.db").read_bytes()


def test_no_template_is_cached_under_an_untested_revision(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(schema, "TESTED_REVISIONS", frozenset())
    assert create_client(tmp_path / "mlflow.db").search_experiments()
    assert not list(tmp_path.glob("skewtune/*.db"))
