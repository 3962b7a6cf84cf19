"""What a search learns and chooses reaches the held-out figures and the saved model."""

import numpy as np
import pytest
from in_process_studies import run_in_process
from tables import make_blobs, make_loaded_dataset

from skewtune import load_model

OVERLAPPING = (1600, 400)
TOY = {"models": ["plugins:toy"], "trials": 1, "set": {"blend": 1.0}}


def test_a_model_that_memorises_scores_chance_on_held_out_noise(tmp_path):
    tables = {"table": make_loaded_dataset(*make_blobs((300, 150), apart=0))}
    summary, _ = run_in_process(tmp_path, tables, models=["knn"], trials=1, set={"n_neighbors": 1})
    assert summary["test"]["roc_auc"] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("searcher", ["tpe", "ga"])
def test_searchers_are_told_that_higher_is_better(searcher, tmp_path):
    tables = {"table": make_loaded_dataset(*make_blobs((200, 100), apart=1.5))}
    fields = {"models": ["plugins:toy"], "searchers": [searcher], "protocol": "holdout"}
    _, trials = run_in_process(tmp_path, tables, **fields, trials=60)
    assert trials.blend.tail(20).median() > 0.7


@pytest.mark.parametrize("recall", [0.4, 0.95])
def test_a_requested_recall_holds_in_the_report_and_in_the_saved_model(recall, tmp_path):
    tables = {"table": make_loaded_dataset(*make_blobs(OVERLAPPING, apart=1))}
    summary, _ = run_in_process(tmp_path, tables, **TOY, min_recall=recall, deliver=True)
    assert summary["test"]["recall"] == pytest.approx(recall, abs=0.03)
    x, y = make_blobs(OVERLAPPING, apart=1, seed=1)
    found = load_model(tmp_path, ["plugins.Ranker"]).predict(x[y == 1]) == 1
    assert found.mean() == pytest.approx(recall, abs=0.07)


def test_a_saved_model_gives_the_real_frequency_and_cuts_at_the_cost_ratio(tmp_path):
    tables = {"table": make_loaded_dataset(*make_blobs(OVERLAPPING, apart=1))}
    run_in_process(tmp_path, tables, **TOY, cost_ratio=9, protocol="none", deliver=True)
    model, (x, y) = (
        load_model(tmp_path, ["plugins.Ranker"]),
        make_blobs(OVERLAPPING, apart=1, seed=1),
    )
    positive = model.predict_proba(x)[:, 1]
    assert positive.mean() == pytest.approx(y.mean(), abs=0.02)
    assert np.array_equal(model.predict(x) == 1, positive > 0.1)


def test_with_few_rare_rows_the_priors_order_autos_families(tmp_path):
    small = {"scl.max_steps": 90, "dfsvm.steps": 50, "extra-trees.n_estimators": 20}
    tables = {"table": make_loaded_dataset(*make_blobs((60, 10), apart=12))}
    summary, _ = run_in_process(
        tmp_path, tables, models=["auto"], trials=8, set=small, protocol="none", deliver=True
    )
    weights = {part["family"]: part["weight"] for part in summary["ensemble"]}
    assert weights["extra-trees"] > 1.4 * weights["weighted-svm"]
    assert weights["scl"] > 1.4 * weights["lightgbm"]
