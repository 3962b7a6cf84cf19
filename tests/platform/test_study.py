"""Studies with a real MLflow database."""

import json
import shutil
import socket
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from records import assert_one_run_per_trial, get_mlflow_runs, read_trials
from tables import make_loaded_dataset

from skewtune import InputError, Study
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.platform.tracking.mirror import MAX_TRIAL_RUNS

SMALL = {
    "datasets": ["glass0"],
    "trials": 12,
    "folds": 2,
    "set": {"max_steps": 27},
    "baseline": False,
    "workers": 0,
}
TOY = {"datasets": ["haberman"], "protocol": "holdout", "baseline": False, "deliver": False}
TOY |= {"workers": 0}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "a study? 100%"
    return folder, Study(**SMALL).run(folder)


def test_mlflow_has_one_finished_run_a_trial_under_its_search(finished):
    folder, summary = finished
    assert summary["mlflow"]["error"] is None
    assert_one_run_per_trial(folder)
    client, runs = get_mlflow_runs(folder)
    (top,) = runs["summary"]
    assert top.data.metrics["test.roc_auc"] == summary["test"]["roc_auc"]
    assert top.data.tags["version.ray"] == summary["versions"]["ray"]
    assert (
        top.data.tags["dataset_digest"] == load_dataset(DataOptions(source="glass0")).dataset.digest
    )
    final = next(run for run in runs["search"] if run.data.tags["fold"] == "final")
    curve = [point.value for point in client.get_metric_history(final.info.run_id, "best_score")]
    assert curve == read_trials(folder).query("fold == 'final'").score.cummax().tolist()


@pytest.mark.slow
def test_a_moved_folder_opens_and_extends_with_its_artifacts(finished, tmp_path):
    moved = shutil.copytree(finished[0], tmp_path / "moved")
    summary = Study.open(moved).resume(
        trials=14, searchers=["random"], datasets=["glass1"], seeds=2
    )
    trials = read_trials(moved)
    assert Counter(zip(trials.dataset, trials.searcher, strict=True)).most_common(1)[0][1] == 5 * 14
    assert (len(summary["results"]), len(trials)) == (4, 4 * 5 * 14)
    old = trials.query(
        "dataset == 'glass0' and searcher == 'portfolio' and seed == 0 and trial < 12"
    )
    assert_frame_equal(old.reset_index(drop=True), read_trials(finished[0]))
    assert_one_run_per_trial(moved)
    client, runs = get_mlflow_runs(moved)
    for run in runs["summary"]:
        assert run.info.artifact_uri.startswith(moved.as_uri())
        assert "model" in {artifact.path for artifact in client.list_artifacts(run.info.run_id)}


def test_a_folder_is_never_overwritten_and_has_one_writer(finished):
    with pytest.raises(InputError, match="holds a study"):
        Study(**SMALL).run(finished[0])
    study = Study.open(finished[0])
    with study.folder.write(), pytest.raises(InputError, match="another process"):
        study.resume()


@pytest.mark.slow
def test_shuffled_labels_score_a_half_unless_selected_on_test(tmp_path):
    glass0 = load_dataset(DataOptions(source="glass0")).dataset
    rng = np.random.default_rng(0)
    tables = {
        f"s{n}": make_loaded_dataset(glass0.x, rng.permutation(glass0.y), f"s{n}")
        for n in range(20)
    }
    # With its own initial weights, each trial scores differently, so selection has noise to fit.
    settings = {"steps": 10, "head_steps": 10, "scaling": "standard", "seeding": "config"}
    models = [{"name": "scl", "set": settings}]
    fields = {"trials": 4, "metric": "roc_auc", "deliver": False, "baseline": False}
    fields |= {"workers": 0}
    study = Study(tables, models=models, protocol=["auto", "paper-scl"], **fields)
    rows = pd.json_normalize(study.run(tmp_path, record=False)["results"])
    means = rows.groupby("protocol")["test.roc_auc"].mean()
    assert abs(means["nested"] - 0.5) < 0.03 < means["paper-scl"] - 0.5


@pytest.mark.slow
def test_an_unreachable_server_fails_nothing_and_one_bad_dataset_fails_alone(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        uri = f"http://someone:secret@127.0.0.1:{closed.getsockname()[1]}"
    fields = TOY | {"datasets": ["haberman", str(tmp_path / "missing.csv")], "trials": 3}
    study = Study(
        **fields, models=["plugins:toy"], tracking_uri=uri, storage_uri=(tmp_path / "copy").as_uri()
    )
    summary = study.run(tmp_path / "study")
    assert (summary["ok"], summary["trials"]) == (False, {"ok": 3})
    assert [failure["dataset"] for failure in summary["failures"]] == ["missing"]
    assert summary["mlflow"]["error"]
    assert "secret" not in json.dumps(summary)
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "copy").glob("*.*"))
    assert Study.open(tmp_path / "copy").resume()["mlflow"]["error"] is None
    assert_one_run_per_trial(tmp_path / "copy")


def test_a_very_large_study_gives_mlflow_its_trials_as_a_table(tmp_path):
    fields = {
        "searchers": ["grid"],
        "trials": MAX_TRIAL_RUNS + 1,
        "set": {"blend": [0.1, 0.5, 0.9]},
    }
    Study(**TOY, models=["plugins:toy"], **fields).run(tmp_path)
    client, runs = get_mlflow_runs(tmp_path)
    assert {level: len(found) for level, found in runs.items()} == {"summary": 1, "search": 1}
    table = client.download_artifacts(runs["summary"][0].info.run_id, "trials.csv")
    assert sorted(pd.read_csv(table).blend) == [0.1, 0.5, 0.9]


def test_a_request_that_can_never_be_met_is_refused(ray_cluster, tmp_path):
    with pytest.raises(InputError, match=r"1 CPU and 0\.25 GPU, which no node has"):
        Study("glass0", resources={"gpus_per_trial": 0.25}).run(tmp_path / "study", record=False)
    assert not (tmp_path / "study").exists()
