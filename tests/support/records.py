"""Reads what a study has written."""

import re
from collections import defaultdict

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import ViewType

from skewtune.platform.tracking.process import build_local_uri
from skewtune.storage.directory import StudyDirectory

KEY_COLUMNS = ("dataset", "model", "searcher", "protocol", "seed", "fold")


def read_trials(directory):
    """trials.csv, without the columns that differ from run to run."""
    trials = pd.read_csv(directory / "trials.csv", dtype={"fold": str})
    return trials.drop(columns=["seconds", "node", "device", "gpu_share"])


def get_mlflow_runs(directory, uri=None, view=ViewType.ACTIVE_ONLY):
    """A client, and the runs of each level."""
    client, runs = (
        MlflowClient(uri or build_local_uri(StudyDirectory(directory))),
        defaultdict(list),
    )
    ids = [experiment.experiment_id for experiment in client.search_experiments()]
    for run in client.search_runs(ids, run_view_type=view, max_results=5000):
        runs[run.data.tags["level"]].append(run)
    return client, runs


def assert_one_run_per_trial(directory):
    _, runs = get_mlflow_runs(directory)
    searches = {run.info.run_id: run.data.tags for run in runs["search"]}
    logged = []
    for run in runs["trial"]:
        parent = searches[run.data.tags["mlflow.parentRunId"]]
        assert run.data.params and "seconds" in run.data.metrics
        logged.append(
            (*map(parent.get, KEY_COLUMNS), run.data.tags["trial"], run.data.metrics["score"])
        )
    rows = read_trials(directory)[[*KEY_COLUMNS, "trial", "score"]].itertuples(index=False)
    assert sorted(logged) == sorted((*map(str, row[:-1]), row[-1]) for row in rows)
    assert {run.info.status for found in runs.values() for run in found} == {"FINISHED"}


def assert_run_times(directory, uri=None):
    """Each run's start and end, to the millisecond, from the database of a study with test rows."""
    expected, searched = {}, defaultdict(lambda: defaultdict(float))
    with StudyDirectory(directory).read() as database:
        executions = database.get_executions_after(0)
        searches = {
            search: (tuple(map(str, key)), family)
            for identifier, key, _ in database.iterate_selections()
            for search, family, *_ in database.get_searches(identifier)
        }
        for _, search, trial in database.get_trials_after(0, 10**6):
            (selection_key, family), execution = searches[search], executions.get(trial.job)
            if execution is None:  # a repeated config
                continue
            expected["trial", *selection_key, family, str(trial.number)] = [
                execution.started,
                execution.seconds,
            ]
            expected.setdefault(("search", *selection_key, family), [execution.started, 0])[1] += (
                trial.seconds
            )
            expected.setdefault(("summary", *selection_key[:4]), [execution.started, 0])
            if selection_key[-1] != "final":
                searched[selection_key[:4]][selection_key] += trial.seconds
    for method, seconds in searched.items():
        expected["summary", *method][1] = sum(seconds.values()) / len(seconds)

    _, runs = get_mlflow_runs(directory, uri)
    names = {"summary": KEY_COLUMNS[:4], "search": (*KEY_COLUMNS, "family")}
    names["trial"] = (*KEY_COLUMNS, "family", "trial")
    found = {
        (level, *map(run.data.tags.get, names[level])): run.info
        for level in names
        for run in runs[level]
    }
    assert expected and len(found) == sum(map(len, runs.values()))
    for key, (started, seconds) in expected.items():
        assert found[key].start_time == round(started * 1000), key
        assert abs(found[key].end_time - (started + seconds) * 1000) <= 1, key


def read_mlflow_content(directory, uri=None):
    """The content of all runs by their keys, without MLflow's random ids."""
    client, levels = get_mlflow_runs(directory, uri)
    runs = {run.info.run_id: run for found in levels.values() for run in found}
    content = {}
    for identifier, run in runs.items():
        tags, info = dict(run.data.tags), run.info
        if parent := tags.get("mlflow.parentRunId"):
            tags["mlflow.parentRunId"] = runs[parent].data.tags["skewtune.key"]
        if note := tags.get("mlflow.note.content"):
            tags["mlflow.note.content"] = re.sub(
                r"experiments/\d+/runs/(\w+)",
                lambda match: runs[match[1]].data.tags["skewtune.key"],
                note,
            )
        history = {
            name: sorted(
                (m.step, m.value, m.timestamp) for m in client.get_metric_history(identifier, name)
            )
            for name in run.data.metrics
            if "best_score" in name or name == "score"
        }
        assert info.artifact_uri.endswith(f"/{identifier}/artifacts")
        content[tags["skewtune.key"]] = {
            "info": (info.run_name, info.status, info.start_time, info.end_time, info.user_id),
            "tags": tags,
            "params": run.data.params,
            "metrics": run.data.metrics,
            "history": history,
            "datasets": [used.dataset.name for used in run.inputs.dataset_inputs],
        }
    assert len(content) == len(runs)
    return content
