"""Held-out metrics mean what their labels say."""

import time
from itertools import product

import numpy as np
import pandas as pd
import pytest
from in_process_studies import run_in_process
from tables import make_blobs, make_loaded_dataset

from skewtune import InputError, Member, Study, TrainingSet, load_model
from skewtune.platform.scheduling import budget
from skewtune.platform.scheduling.search import build_searcher
from skewtune.results.comparison import Comparison
from skewtune.results.conclusion import describe_verdict
from skewtune.trainables.registry import find_trainable

TREES = {"models": ["extra-trees"], "trials": 1, "folds": 3, "set": {"n_estimators": 20}}


def noise_with_copies(n_rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    frame["label"] = (rng.random(n_rows) < 0.3).astype(int)
    return pd.concat([frame, frame.sample(n_rows // 2, random_state=0)], ignore_index=True)


def test_noise_with_copied_rows_scores_a_half(tmp_path):
    tables = {"noise": noise_with_copies()}
    honest, _ = run_in_process(tmp_path / "a", tables, **TREES)
    leaking, _ = run_in_process(tmp_path / "b", tables, **TREES, group_copies=False)
    assert honest["test"]["roc_auc"] == pytest.approx(0.5, abs=0.08)
    assert leaking["test"]["roc_auc"] > 0.75


def test_test_rows_that_copy_training_rows_are_not_scored(tmp_path):
    frame = noise_with_copies()
    frame[:300].to_csv(tmp_path / "train.csv", index=False)
    frame[300:].to_csv(tmp_path / "test.csv", index=False)
    files = {"source": tmp_path / "train.csv", "test": str(tmp_path / "test.csv")}
    summary, _ = run_in_process(tmp_path / "study", [files], **TREES)
    assert summary["test"]["roc_auc"] == pytest.approx(0.5, abs=0.12)


def first_draws(seed, labels, protocol):
    """For each of 20 datasets: what each label of one searcher tries first, on each fold."""
    tables = {
        f"t{n}": make_loaded_dataset(*make_blobs((12, 6), seed=n), f"t{n}") for n in range(20)
    }
    searchers = [{"name": "random", "label": label} for label in labels]
    fields = {"models": "plugins:toy", "baseline": False, "deliver": False, "protocol": protocol}
    plans = Study(tables, searchers=searchers, seeds=seed, **fields).inputs.plans
    return {plan.key: build_searcher(plan.searches[0]).suggest("0")["blend"] for plan in plans}


def test_every_dataset_fold_and_label_has_draws_of_its_own():
    draws = first_draws(1, "ab", "nested")
    assert len(set(draws.values())) == len(draws) == 20 * 5 * 2


def test_identical_searchers_are_seldom_called_different():
    """A trial's worth is its draw, the same on every dataset: the worst case for shared draws."""
    n_repeats, labels = 60, "abc"
    scores = np.zeros((n_repeats, 20, len(labels)))
    for key, draw in first_draws(n_repeats, labels, "holdout").items():
        scores[key.seed, int(key.dataset[1:]), labels.index(key.searcher)] += draw
    verdicts = [
        describe_verdict(Comparison.from_scores(labels, values, "dataset")) for values in scores
    ]
    assert sum("significantly" in text for text in verdicts) <= 0.07 * n_repeats


def test_the_baseline_is_calibrated_and_serves_the_same_goal(tmp_path):
    tables = {"table": make_loaded_dataset(*make_blobs((450, 50), apart=1))}
    fields = {"models": ["logistic"], "trials": 1, "folds": 2, "baseline": True}
    summary, trials = run_in_process(tmp_path, tables, **fields, min_recall=0.9)
    baseline = summary["baseline"]
    assert baseline["test"]["recall"] >= 0.84
    assert baseline["test"]["brier"] < 0.095  # always saying a tenth would have 0.09
    assert set(trials.model) == {"logistic"}


def test_a_model_that_had_no_time_for_a_trial_is_calibrated_and_resume_goes_on(tmp_path):
    x, y = make_blobs((1900, 100))
    tables, fields = {"table": make_loaded_dataset(x, y)}, {"protocol": "holdout", "deliver": True}
    fields |= {"trials": 2, "set": {"max_steps": 90}, "baseline": True}
    summary, trials = run_in_process(tmp_path, tables, **fields, time_budget=0.001)
    assert (len(trials), summary["finished"], summary["best_config"]) == (0, False, None)
    assert load_model(tmp_path).predict_proba(x)[:, 1].mean() == pytest.approx(0.05, abs=0.02)
    summary, trials = run_in_process(tmp_path, tables, **fields)
    assert (len(trials), summary["finished"], summary["cut_by_time"]) == (4, True, False)


def test_trials_of_different_lengths_in_one_pack_each_record_their_own(tmp_path):
    settings = {"epochs": [None, 3], "max_steps": 27, "tau": 0.1, "scaling": "bins"}
    tables = {"table": make_loaded_dataset(*make_blobs((96, 48)))}
    _, trials = run_in_process(
        tmp_path, tables, set=settings, trials=8, halving=False, protocol="holdout"
    )
    by_epochs = trials.epochs.notna()
    assert 0 < by_epochs.sum() < 8
    assert set(trials.member_steps[by_epochs]) == {5 * 3 * 2}
    assert set(trials.member_steps[~by_epochs]) == {5 * 27}


@pytest.mark.parametrize(
    ("labels", "weights"),
    [
        *product([(0, 1)], [{0: 1, 1: 10}, "{0: 1, 1: 10}", [{0: 1, 1: 10}]]),
        ((1, 0), {1: 1, 0: 10}),
        (("kept", "gone"), "{kept:1, gone:10}"),
    ],
)
def test_class_weights_reach_the_refit_and_outlast_a_resume(labels, weights, tmp_path):
    x, y = make_blobs()
    frame = pd.DataFrame(x, columns=list("abcd")).assign(label=np.array(labels)[y])
    fields = {"models": "logistic", "protocol": "holdout", "baseline": False, "workers": 0}
    Study(frame, set={"class_weight": weights}, trials=1, **fields).run(tmp_path, record=False)
    summary = Study.open(tmp_path).resume(datasets=frame, trials=2, record=False)
    assert (summary["ok"], summary["trials"]) == (True, {"ok": 4})
    assert summary["best_config"]["class_weight"] == {labels[0]: 1, labels[1]: 10}


@pytest.mark.parametrize(
    ("classes", "weights"), [("10", {0: 9, 1: 1}), ("ba", {"a": 9, "b": 1}), ("ba", {1: 9, 0: 1})]
)
def test_a_class_weight_goes_to_its_label_or_else_to_its_index(classes, weights):
    x, y = make_blobs()
    data = TrainingSet(x, y, 2, 0, classes=tuple(classes))
    (model,) = find_trainable("logistic").fit([Member({"class_weight": weights}, data)], "cpu")
    assert model.estimator.class_weight == {0: 1, 1: 9}


def test_a_time_budget_begins_with_the_run_and_a_resume_finishes_the_baseline(
    tmp_path, monkeypatch
):
    fields = {"models": "logistic", "trials": 1, "folds": 2, "workers": 0, "time_budget": 600}
    monkeypatch.setattr(budget, "LOW_PRIORITY_SHARE", 0)
    study, clock = Study("haberman", **fields), time.monotonic
    study.check()
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
    assert study.run(tmp_path, record=False)["trials"] == {"ok": 3}
    assert study.resume(record=False)["finished"]


def test_a_parameter_that_cannot_be_recorded_is_refused_at_the_start():
    with pytest.raises(InputError, match="can be recorded"):
        Study("haberman", models="tree", set={"random_state": np.random.RandomState(0)}).check()
