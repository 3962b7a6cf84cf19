"""What the summary and the terminal say when a study did not go as it was asked."""

from dataclasses import replace

import pytest
from study_databases import make_result, write_study

from skewtune.cli import printing
from skewtune.cli.results.study import print_locations, print_results
from skewtune.results.conclusion import format_answer
from skewtune.results.frames import build_results_frame
from skewtune.results.status import get_status
from skewtune.results.study_results import StudyResults
from skewtune.results.summary import build_summary, summarize_study
from skewtune.results.trials import iterate_trial_frames
from skewtune.storage.records import FINAL, SearchState, SelectionResult, TaskExecution


@pytest.fixture
def study(tmp_path):
    def write(score=lambda key: 0.8, **fields):
        fields = {"datasets": ["d"], "protocol": "nested"} | fields
        return write_study(tmp_path / "study", score, **fields)

    return write


@pytest.fixture
def print_study(capsys):
    """A study's summary, and all that a command prints of it."""

    def show(directory, **more):
        with directory.read() as database:
            results = StudyResults(database)
            summary = build_summary(results) | {"answer": format_answer(results), "folder": "/s"}
        summary |= more
        print_results(results)
        print_locations(summary)
        printing.print_problems(summary)
        return summary, *capsys.readouterr()

    return show


def test_failed_final_model_keeps_the_test_metrics(study, print_study):
    directory = study(
        lambda key: SelectionResult("failed", "full") if key.fold == FINAL else 0.8, deliver=True
    )
    summary, out, err = print_study(directory)
    assert (summary["ok"], summary["status"], summary["model_file"]) == (False, "failed", None)
    assert (summary["test"]["roc_auc"], summary["test_folds"]) == (0.8, 5)
    for text in (out, summary["answer"]):
        assert "0.800" in text and "no model was delivered: full." in text
    assert "of one search, with seed 0 on fold 0:" in out
    assert "failed: full" in err


def test_failed_test_fold_removes_all_test_metrics(study, print_study):
    summary, *_ = print_study(
        study(lambda key: SelectionResult("failed", "x") if key.fold == "2" else 0.8)
    )
    assert summary["test"] == {}


@pytest.mark.parametrize(
    ("goal", "ending"),
    [
        ({"min_recall": 0.9}, "recall of 0.9 was not shown on held-out rows: they gave 0.889."),
        ({"min_precision": 0.85}, "they gave 0.889, but are so few that it may be as low as 0.765"),
        ({"min_recall": 0.5, "protocol": "paper-scl"}, "held-out rows: none tested it."),
        ({"min_recall": 0.9, "models": ["a", "b"]}, "in 2 of 2 results. It was missed by a"),
        ({"min_recall": 0.7}, None),
    ],
)
def test_unmet_goal_is_reported(study, print_study, goal, ending):
    summary, out, _ = print_study(study(lambda key: 8 / 9, **goal))
    for text in (out, summary["answer"]):
        assert ending in text if ending else "requested" not in text


def test_default_settings_are_never_called_a_best_config(study, print_study):
    directory = study(trials=lambda key: [], deliver=True, time_budget=30)
    with directory.write() as database, database.transaction():
        database.end_search(1, SearchState(0, 24, 0.0, cut=True))
    summary, out, err = print_study(directory)
    assert summary["best_config"] is None and "best config" not in out
    for text in (out, summary["answer"]):
        assert "No trial finished, so the model has default settings." in text
    assert "`skewtune resume /s` continues" in err


def test_results_are_kept_while_a_study_is_extended(study, print_study):
    directory = study(models=["a", "b"], seeds=6, protocol="holdout")
    with directory.write() as database, database.transaction():
        ((_, family, plan, _),) = database.get_searches(1)
        database.set_search(1, family, plan | {"trials": 7})
    summary, *_ = print_study(directory)
    assert not summary["finished"]
    assert summary["answer"].startswith("The study is unfinished. On d, neither method is shown")
    status = get_status(directory)
    assert (status["state"], status["trials_left"], status["selections_done"]) == ("stopped", 5, 11)


def test_devices_are_those_that_ran_tasks(study):
    directory = study(protocol="holdout")
    with directory.write() as database, database.transaction():
        job = database.add_execution(TaskExecution("worker", "node-2", "cuda", 0, 5, 1, gpus=0.25))
        first, second = database.get_trials(1)
        database.add_trials(1, [replace(second, job=job), replace(first, number=2, job=None)])
        devices = summarize_study(database)["devices"]
        devices_used = next(iterate_trial_frames(database))[["node", "device", "gpu_share"]]
    assert [(one["device"], one["gpu_share"]) for one in devices] == [("cpu", 0), ("cuda", 0.25)]
    assert devices_used[:2].to_numpy().tolist() == [["node-1", "cpu", 0], ["node-2", "cuda", 0.25]]
    assert devices_used.iloc[2].isna().all()


def test_notices_and_mlflows_addresses_are_printed(study, print_study):
    mlflow = {"error": None, "address": "http://host/#/experiments/1", "model_uri": "runs:/1/model"}
    _, out, err = print_study(study(), notices=["A GPU is idle."], mlflow=mlflow)
    assert mlflow["address"] in out and mlflow["model_uri"] in out
    assert err == "A GPU is idle.\n"


@pytest.mark.parametrize("searchers", [["tpe"], ["tpe", "grid", "random", "ga"]])
def test_twelve_datasets_fit_one_screen(study, print_study, searchers):
    fields = {"datasets": list("abcdefghijkl"), "searchers": searchers, "protocol": "holdout"}
    _, out, _ = print_study(study(**fields))
    assert len(out.splitlines()) < 24
    assert "The trials are too few to tell whether τ matters." in out


def test_tabulated_study_prints_the_replay_command(study, print_study):
    _, out, _ = print_study(study(tabulate=True, searchers=["design"]))
    assert "skewtune compare --replay /s\n" in out


def test_results_as_a_frame(study, print_study):
    def score(key):
        return (
            make_result(key, 0.9)
            if key.model == "a"
            else SelectionResult("not applicable", "too few")
        )

    summary, *_ = print_study(study(score, models=["a", "b"]))
    frame = build_results_frame(summary).set_index("model")
    assert frame["status"].to_dict() == {"a": "ok", "b": "not applicable"}
    assert frame["roc_auc"].tolist() == pytest.approx([0.9, float("nan")], nan_ok=True)
