"""`auto`, its families, and the fold models that make its ensemble."""

import numpy as np
import pandas as pd
import pytest
from in_process_studies import run_in_process
from tables import make_blobs, make_loaded_dataset

from skewtune import InputError, Member, TrainingSet, load_model
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.models.inference import ensemble
from skewtune.models.inference.predictors.boosting import BoostedTrees
from skewtune.platform.pipeline import fitting
from skewtune.trainables import auto
from skewtune.trainables.registry import find_trainable

QUICK = {"scl.max_steps": 45, "dfsvm.steps": 20, "extra-trees.n_estimators": 8}
DELIVERED = {"protocol": "none", "deliver": True, "explain": False}


def stores(shuffled):
    """Only the store tells, and most stores are not among the commonest."""
    rng = np.random.default_rng(0)
    store = rng.integers(0, 250, 2500)
    y = rng.random(2500) < np.where(store % 6 == 0, 0.7, 0.02)
    frame = pd.DataFrame({"store": [f"s{n}" for n in store], "paid": rng.normal(size=2500)})
    y = rng.permutation(y) if shuffled else y
    return {"table": load_from_frame(frame, y.astype(int), DataOptions(source="table"))}


@pytest.mark.parametrize("model", ["scl", "lightgbm", "additive", "logistic", "dfsvm"])
def test_every_family_learns_from_hundreds_of_categories(model, tmp_path):
    summary, _ = run_in_process(
        tmp_path, stores(False), models=[model], trials=1, protocol="holdout"
    )
    assert summary["test"]["roc_auc"] > 0.85


def test_with_shuffled_labels_those_categories_tell_nothing_on_any_fold(tmp_path):
    summary, trials = run_in_process(tmp_path, stores(True), models=["lightgbm"], trials=2, folds=3)
    assert summary["test"]["roc_auc"] == pytest.approx(0.5, abs=0.04)
    assert trials.score.mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("counts", [(200, 60), (200, 60, 0, 40)])
def test_saved_boosted_trees_answer_as_lightgbm_does(counts):
    x, y = make_blobs(counts, apart=1.5)
    x[(y == 1) & (x[:, 0] > 0), 2] = np.nan
    member = Member({"rounds": 30, "min_data_in_leaf": 5}, TrainingSet(x, y, len(counts), 0))
    (model,) = find_trainable("lightgbm").fit([member], "cpu")
    new = np.where(np.random.default_rng(1).random(x.shape) < 0.2, np.nan, x + 0.1)
    saved = BoostedTrees.from_lightgbm(model.estimator)
    saved.check()
    assert saved.predict_proba(new) == pytest.approx(model.estimator.predict_proba(new), abs=1e-12)


@pytest.mark.parametrize(("model", "length"), [("lightgbm", "rounds"), ("additive", "C")])
def test_a_model_grows_further_where_there_is_more_to_learn(model, length, tmp_path):
    def reached(apart):
        tables = {"table": make_loaded_dataset(*make_blobs((400, 100), apart=apart))}
        _, trials = run_in_process(
            tmp_path / str(apart), tables, models=[model], trials=1, **DELIVERED
        )
        return trials[length].item()

    assert reached(4) > 1.5 * reached(0)


def test_the_fold_models_are_kept_and_a_resumed_study_trains_the_same_ones(tmp_path, monkeypatch):
    x, y = make_blobs((90, 30), apart=1.5)
    tables, fields = (
        {"table": make_loaded_dataset(x, y)},
        {"models": ["auto"], "set": QUICK, **DELIVERED},
    )
    with monkeypatch.context() as patch:
        patch.delattr(fitting, "_fit")
        _, whole = run_in_process(tmp_path / "whole", tables, **fields)
    run_in_process(tmp_path / "stopped", tables, order=1, n_tasks=5, **fields)
    _, resumed = run_in_process(tmp_path / "stopped", tables, order=2, **fields)
    key = ["family", "trial"]
    assert resumed.sort_values(key).score.tolist() == whole.sort_values(key).score.tolist()
    first, second = (load_model(tmp_path / name).predict_proba(x) for name in ("whole", "stopped"))
    assert np.array_equal(first, second)


def test_only_the_leading_families_get_further_trials(tmp_path):
    x = np.random.default_rng(0).normal(size=(240, 2))
    tables = {
        "table": make_loaded_dataset(x, (x[:, 0] * x[:, 1] > 0.2).astype(int))
    }  # no sum of curves fits
    _, trials = run_in_process(tmp_path, tables, models=["auto"], trials=26, set=QUICK, **DELIVERED)
    counts, shares = trials.family.value_counts(), auto.plan_plain_portfolio(*x.shape)
    assert counts["additive"] == 1
    assert sum(counts[family] > share.opening for family, share in shares.items()) == 3


def test_a_small_budget_is_kept_and_spread_over_families():
    weights = {
        family: share.trials for family, share in auto.plan_plain_portfolio(5000, 20).items()
    }
    assert auto.divide_trials(4, weights) == {
        "lightgbm": 2,
        "additive": 1,
        "extra-trees": 1,
        "scl": 0,
    }


def test_shares_choose_autos_families(tmp_path):
    tables, shares = (
        {"table": make_loaded_dataset(*make_blobs())},
        {"additive": 1, "weighted-svm": 3},
    )
    _, trials = run_in_process(
        tmp_path / "a", tables, models=[{"name": "auto", "shares": shares}], folds=2
    )
    assert trials.family.value_counts().to_dict() == {"weighted-svm": 6, "additive": 2}
    with pytest.raises(InputError, match="lightgbm"):
        run_in_process(tmp_path / "b", tables, models=[{"name": "auto", "shares": {"lightgmb": 1}}])


def test_models_that_know_different_rows_share_the_weight_and_a_useless_one_gets_none():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.2).astype(int)
    knows = np.arange(4000) % 2 == 0
    positives = [np.where(half, 0.02 + 0.96 * y, 0.2) for half in (knows, ~knows)]
    scores = [[np.column_stack([1 - p, p])] for p in (*positives, rng.random(4000))]
    blends, _ = ensemble.fit_ensemble_weights(y, scores, [1, 1, 1])
    assert [blend.weight for blend in blends] == pytest.approx([0.5, 0.5, 0], abs=0.05)


@pytest.mark.slow
def test_an_average_of_fold_models_flags_the_share_that_was_asked_for(tmp_path):
    """On weak evidence the fold models disagree, and their average has far fewer high scores.

    One table's cut rests on 45 flagged rows, so its share is off by 0.9 points (sd) by chance.
    """
    fields = {"models": ["scl"], "trials": 1, "set": {"steps": 200}, "top": "5%"}
    new, _ = make_blobs((8000, 1000), n_columns=10, apart=0.3, seed=100)
    shares = []
    for seed in range(12):
        tables = {
            "table": make_loaded_dataset(
                *make_blobs((800, 100), n_columns=10, apart=0.3, seed=seed)
            )
        }
        run_in_process(tmp_path / str(seed), tables, **fields, **DELIVERED)
        shares.append(load_model(tmp_path / str(seed)).predict(new).mean())
    assert np.mean(shares) == pytest.approx(0.05, abs=0.005)


def test_rows_ordered_in_time_are_refitted_since_no_fold_has_the_latest(tmp_path):
    x, y = make_blobs((200, 80))
    frame = pd.DataFrame(x).assign(day=np.arange(len(y)))
    for options, n_members in [({"time": "day"}, 1), ({"ignore": ["day"]}, 5)]:
        tables = {"table": load_from_frame(frame, y, DataOptions(source="table", **options))}
        run_in_process(
            tmp_path / str(n_members), tables, models=["additive"], trials=1, **DELIVERED
        )
        (blend,) = load_model(tmp_path / str(n_members)).tuned.blends
        assert len(blend.members) == n_members
