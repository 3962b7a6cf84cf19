"""The order of asking, resuming and budgets. test_study.py runs the same on Ray."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from in_process_studies import run_in_process
from pandas.testing import assert_frame_equal
from tables import make_blobs, make_loaded_dataset

from skewtune import InputError, load_model
from skewtune.models.samplers.registry import SAMPLER_NAMES
from skewtune.platform.pipeline.protocols import Nested, Splitter
from skewtune.trainables.registry import TRAINABLES

TABLES = {"table": make_loaded_dataset(*make_blobs((90, 45), apart=1))}
FOUR = {
    "models": ["plugins:toy"],
    "searchers": ["tpe", "grid", "random", "ga"],
    "trials": 22,
    "folds": 2,
}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return run_in_process(tmp_path_factory.mktemp("study"), TABLES, **FOUR)


def test_the_order_in_which_workers_finish_changes_nothing(undisturbed, tmp_path):
    summary, trials = run_in_process(tmp_path, TABLES, order=1, **FOUR)
    assert_frame_equal(trials, undisturbed[1])
    assert summary["results"] == undisturbed[0]["results"]
    assert len(trials) == 4 * 2 * 22


def test_resuming_at_any_point_trains_nothing_twice(undisturbed, tmp_path):
    journal = tmp_path / "journal"
    for order in range(100):
        summary, trials = run_in_process(
            tmp_path, TABLES, order, 13, **FOUR, set={"journal": str(journal)}
        )
        if summary["finished"]:
            break
    assert order > 3
    assert_frame_equal(trials.drop(columns="journal"), undisturbed[1])
    distinct = trials.drop_duplicates(["searcher", "fold", "blend"])
    n_fits, n_refits = len(journal.read_text().splitlines()), 4 * 2 * 3
    assert 5 * len(distinct) <= n_fits - n_refits <= 5 * len(trials)


def test_more_trials_only_append(undisturbed, tmp_path):
    run_in_process(tmp_path, TABLES, **FOUR)
    summary, trials = run_in_process(tmp_path, TABLES, **FOUR | {"trials": 31})
    assert summary["finished"]
    assert len(trials) == 4 * 2 * 31
    assert_frame_equal(trials[trials.trial < 22].reset_index(drop=True), undisturbed[1])


def test_a_repeated_config_is_not_trained_again(tmp_path):
    settings = {"blend": [0.2, 0.9], "journal": str(tmp_path / "journal")}
    fields = {"models": ["plugins:toy"], "searchers": ["random"], "in_flight": 1, "trials": 12}
    _, trials = run_in_process(tmp_path, TABLES, **fields, set=settings, protocol="holdout")
    assert (len(trials), trials.score.nunique()) == (12, 2)
    assert len((tmp_path / "journal").read_text().splitlines()) == 2 * 5 + 2


def test_failed_trials_can_be_retried_and_the_others_stay(tmp_path):
    settings = {"below": 0.4, "fault": "raise", "unless": str(tmp_path / "mended")}
    _, before = run_in_process(tmp_path, TABLES, **FOUR, set=settings)
    (tmp_path / "mended").touch()
    _, after = run_in_process(tmp_path, TABLES, **FOUR, set=settings, retry_failed=True)
    assert set(before.status) == {"ok", "failed"}
    assert set(after.status) == {"ok"}
    assert after.blend.tolist() == before.blend.tolist()


def test_changing_an_outer_folds_test_rows_changes_nothing_that_it_chooses(tmp_path):
    x, y = make_blobs((70, 30))
    x[::7, 0] = np.nan
    table = make_loaded_dataset(x, y)
    _, test = Splitter(Nested(n_folds=2), 0, "0").split_outer(table.dataset)
    wild = table.dataset.x.copy()
    wild[test] = np.random.default_rng(0).normal(50, 100, (len(test), 4))
    fields = {"models": ["auto"], "trials": 8, "folds": 2, "set": {"scl.max_steps": 18}}
    fields["set"] |= {"extra-trees.n_estimators": 5, "boosted-trees.max_iter": 5, "dfsvm.steps": 10}
    one, one_trials = run_in_process(tmp_path / "a", {"table": table}, **fields)
    changed = replace(table, dataset=replace(table.dataset, x=wild))
    two, two_trials = run_in_process(tmp_path / "b", {"table": changed}, **fields)
    assert_frame_equal(one_trials[one_trials.fold == "0"], two_trials[two_trials.fold == "0"])
    chosen = ["best_config", "ensemble", "decision"]  # of fold 0, since no model is delivered
    assert [one[key] for key in chosen] == [two[key] for key in chosen]
    assert one["test"] != two["test"]
    assert (
        one_trials[one_trials.fold == "1"].score.tolist()
        != two_trials[two_trials.fold == "1"].score.tolist()
    )


def test_an_outer_folds_search_is_the_search_on_its_training_rows_alone(tmp_path):
    x, y = make_blobs((70, 30))
    train, _ = Splitter(Nested(n_folds=2), 0, "0").split_outer(make_loaded_dataset(x, y).dataset)
    fields = {"trials": 4, "folds": 2, "set": {"max_steps": 18}}
    nested, _ = run_in_process(tmp_path / "a", {"table": make_loaded_dataset(x, y)}, **fields)
    tables = {"table": make_loaded_dataset(x[train], y[train])}
    alone, _ = run_in_process(tmp_path / "b", tables, **fields, protocol="none", deliver=True)
    assert (nested["ensemble"], nested["decision"]) == (alone["ensemble"], alone["decision"])


def test_a_papers_protocol_reports_its_best_trials_test_score(tmp_path):
    summary, trials = run_in_process(
        tmp_path, TABLES, models=["plugins:toy"], protocol="paper-dfsvm", trials=5
    )
    assert (summary["selected_on_test"], summary["test_folds"]) == (True, 25)
    assert summary["test"]["paper_dfsvm_g_mean"] == pytest.approx(trials.score.max())


def test_a_time_budget_cuts_searches_and_leaves_a_result(tmp_path):
    fields = {"models": ["plugins:toy"], "set": {"sleep": 0.01}, "folds": 2}
    summary, trials = run_in_process(tmp_path, TABLES, **fields, time_budget=3)
    assert (summary["ok"], summary["cut_by_time"]) == (True, True)
    assert min(Counter(trials.fold).values()) >= 2
    assert len(trials) < 80


def test_a_budget_too_small_for_any_trial_still_delivers_a_model(tmp_path):
    summary, trials = run_in_process(tmp_path, TABLES, time_budget=0.001, deliver=True)
    assert (len(trials), summary["finished"]) == (0, False)
    assert load_model(tmp_path).predict(np.zeros((1, 4))).shape == (1,)


@pytest.mark.parametrize(("fault", "status"), [("raise", "failed"), ("refuse", "not applicable")])
def test_a_model_that_never_scores_ends_with_its_cause(fault, status, tmp_path):
    bad = {"name": "plugins:toy", "label": "bad", "set": {"below": 2, "fault": fault}}
    summary, _ = run_in_process(tmp_path, TABLES, models=[bad, "plugins:toy"], trials=2)
    assert [row["status"] for row in summary["results"]] == [status, "ok"]
    assert summary["ok"] == (status == "not applicable")
    assert summary["failures"][0]["trials"] == 10


def test_a_sampler_that_leaves_fewer_rows_than_neighbours_is_not_applicable(tmp_path):
    fields = {"models": ["rus+knn", "knn"], "preset": "paper", "protocol": "paper-scl"}
    summary, _ = run_in_process(
        tmp_path, {"table": make_loaded_dataset(*make_blobs((40, 3)))}, **fields
    )
    assert [row["status"] for row in summary["results"]] == ["not applicable", "ok"]


def test_a_broken_searcher_fails_alone(tmp_path):
    searchers = ["plugins:BrokenSearcher", "random"]
    summary, _ = run_in_process(
        tmp_path, TABLES, models=["plugins:toy"], searchers=searchers, trials=8
    )
    assert [row["status"] for row in summary["results"]] == ["failed", "ok"]
    assert "no ideas" in summary["failures"][0]["cause"]


def test_changed_data_is_refused_by_name(tmp_path):
    run_in_process(tmp_path, TABLES, n_tasks=1, **FOUR)
    with pytest.raises(InputError, match="table has changed"):
        run_in_process(
            tmp_path, {"table": make_loaded_dataset(*make_blobs((90, 45), seed=1))}, **FOUR
        )


@pytest.mark.parametrize("counts", [(40, 3), (30, 12, 2, 1)])
@pytest.mark.parametrize("model", ["scl", "dfsvm", "svm"])
def test_classes_with_fewer_rows_than_folds(counts, model, tmp_path):
    settings = {"svm": {}}.get(model, {"steps": 20})
    tables = {"table": make_loaded_dataset(*make_blobs(counts, apart=5))}
    summary, _ = run_in_process(tmp_path, tables, models=[model], trials=1, set=settings)
    assert summary["ok"]
    assert summary["test"]["roc_auc"] > 0.7


@pytest.mark.parametrize("counts", [(60, 24), (60, 24, 20)])
@pytest.mark.parametrize("model", [*TRAINABLES, *(f"{name}+knn" for name in SAMPLER_NAMES)])
@pytest.mark.slow
def test_every_method_is_tuned_saved_and_loaded(model, counts, tmp_path):
    x, y = make_blobs(counts, apart=1.5)
    small = {"n_estimators": 10} if "forest" in model or model == "extra-trees" else {}
    small |= {"gan+knn": {"sampler__n_steps": 20}, "boosted-trees": {"max_iter": 10}}.get(model, {})
    small |= {"scl": {"steps": 30}, "dfsvm": {"steps": 30}, "mlp": {"max_iter": 30}}.get(model, {})
    small |= {"n_neighbors": 5} if "knn" in model else {}
    fields = {"models": [model], "trials": 1, "protocol": "none", "deliver": True, "set": small}
    summary, _ = run_in_process(tmp_path, {"table": make_loaded_dataset(x, y)}, **fields)
    assert summary["ok"], summary["failures"]
    assert (load_model(tmp_path).predict(x) == y).mean() > 0.55
