"""Goals, row weights, metrics and folds of the user's own, through whole studies."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from tables import make_blobs, make_customers

from skewtune import InputError, SkewTuneClassifier, Study, load_model
from skewtune.models.engine import samplers
from skewtune.models.members import Member, TrainingSet
from skewtune.trainables.baseline import BASELINE_TRAINABLES
from skewtune.trainables.registry import find_trainable

QUICK = {"models": "logistic", "trials": 2, "folds": 2, "baseline": False, "workers": 0}


def study_of(table, options=None, **fields):
    return Study([{"source": table, "target": "churn"} | (options or {})], **QUICK | fields)


def held_out(study):
    """Each test fold's figures and arrays."""
    with study.folder.read() as ledger:
        tested = [(id_, result) for id_, _, result in ledger.iterate_selections() if result.test]
        return [(result.test[0], ledger.get_arrays(id_)) for id_, result in tested]


def quick_search(**parameters):
    return SkewTuneClassifier("logistic", n_trials=2, workers=0, **parameters)


@pytest.mark.parametrize("top", ["10%", 0.1, 60])
def test_top_as_a_share_or_a_count(top):
    frame = make_customers(600)
    y = frame.pop("churn")
    # So strongly regularised, a refit's scores spread far wider than those of a fold's model.
    flagged = (
        quick_search(top=top, params={"C": 0.001})
        .fit(frame, y)
        .predict(make_customers(4000, seed=1))
        == "yes"
    )
    assert flagged.mean() == pytest.approx(0.1, abs=0.025)


def test_each_dataset_keeps_its_own_named_class(tmp_path):
    x, y = make_blobs((1200, 240, 160), apart=1.5)
    frame = pd.DataFrame(x).assign(churn=np.array(["a", "b", "c"])[y])
    datasets = [{"source": frame, "name": name, "positive": name} for name in "ac"]
    summary = Study(datasets, **QUICK, top="10%").run(tmp_path, record=False)
    for row, label in zip(summary["results"], (0, 2), strict=True):
        assert row["decision"]["goal_class"] == label
        assert row["test"]["flagged"] == pytest.approx(0.1, abs=0.03)
        predicted = load_model(tmp_path / row["model_file"]).predict(frame)
        assert (predicted == row["dataset"]).mean() == pytest.approx(0.1, abs=0.03)


def test_a_row_of_weight_0_is_as_if_it_were_not_there(tmp_path):
    frame = make_customers().assign(w=np.arange(160) % 3 + 0.5)
    junk = make_customers(20, seed=5).assign(w=0.0, age=9999, plan="unheard of", churn="perhaps")
    pd.concat([junk, frame]).to_csv(tmp_path / "with.csv", index=False)
    frame.to_csv(tmp_path / "without.csv", index=False)
    one, other = (study_of(tmp_path / n, {"weight": "w"}) for n in ("with.csv", "without.csv"))
    assert one.inputs.about["with"].digest == other.inputs.about["without"].digest
    assert one.inputs.data["with"].schema == other.inputs.data["without"].schema

    one.run(tmp_path / "study", record=False)
    for figures, arrays in held_out(one):
        weights, y = frame.w.to_numpy()[arrays["rows"]], arrays["y"]
        assert (arrays["weights"] == weights).all()
        expected = metrics.f1_score(y, arrays["predicted"], sample_weight=weights)
        assert figures["f1"] == pytest.approx(expected)
        assert figures["flagged"] == pytest.approx(np.average(arrays["predicted"], weights=weights))
    assert len(load_model(tmp_path / "study").predict(frame[["spend", "age", "plan"]])) == 160
    with one.folder.read() as ledger:
        numbers, columns = ledger.get_row_identifiers("with")
    assert numbers == list(range(21, 181))
    assert columns == {"customer_id": frame.customer_id.tolist()}


def test_identities_count_blank_rows_and_start_again_in_a_test_file(tmp_path):
    frame = make_customers().assign(customer_id=[f"{number:04}" for number in range(160)])
    lines = frame[:120].to_csv(index=False).splitlines()
    (tmp_path / "old.csv").write_text("\n".join([*lines[:3], "", ",,,,", *lines[3:]]))
    frame[120:].to_csv(tmp_path / "new.csv", index=False)
    study = study_of(tmp_path / "old.csv", {"test": str(tmp_path / "new.csv")}, deliver=False)
    study.run(tmp_path / "study", record=False)
    with study.folder.read() as ledger:
        numbers, columns = ledger.get_row_identifiers("old")
    assert numbers == [1, 2, *range(5, 123), *range(1, 41)]
    assert columns["customer_id"] == frame.customer_id.tolist()


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("scl", {"steps": 60}),
        ("scl", {"epochs": 8, "head_epochs": 8}),
        ("dfsvm", {"steps": 40}),
        ("weighted-svm", {}),
        ("logistic", {}),
        ("lightgbm", {"rounds": 30}),
        ("additive", {}),
        ("baseline", {}),
        ("baseline-lightgbm", {}),
    ],
)
def test_a_family_learns_what_the_heavy_rows_say(model, params):
    """Most rows say that the class lies to the right, and a few heavy ones that it lies left."""
    x, y = make_blobs((300, 100), n_columns=2, apart=3)
    is_heavy = np.arange(len(y)) % 4 == 0
    x[is_heavy] = x[is_heavy, ::-1]
    weights = np.where(is_heavy, 100.0, 1.0)
    family = BASELINE_TRAINABLES.get(model) or find_trainable(model)
    config = {"baseline": {"n_estimators": 20}, "weighted-svm": {"membership": "class"}}
    aucs = []
    for given in (None, weights / weights.mean()):
        data = TrainingSet(x, y, 2, seed=0, weights=given)
        (fitted,) = family.fit([Member(config.get(model, params), data)], "cpu")
        new_x, new_y = make_blobs((300, 100), n_columns=2, apart=3, seed=1)
        aucs.append(metrics.roc_auc_score(new_y, fitted.predict_proba(new_x[:, ::-1])[:, 1]))
    assert aucs[0] < 0.5 and aucs[1] > 0.9


def test_rows_are_drawn_in_proportion_to_their_weights():
    y, weights = np.array([0, 1, 0, 1, 0, 0]), np.array([1, 1, 2, 3, 4, 1.0])
    rng = np.random.default_rng(0)

    def shares(rows):
        return np.bincount(rows.ravel(), minlength=len(y)) / rows.size

    drawn = next(samplers.sample_rebalanced(y, rng, 4000, balance=0, weights=weights))
    assert shares(drawn) == pytest.approx(weights / 12, abs=0.01)
    anchors, positives, negatives = np.hsplit(
        next(samplers.sample_triplets(y, rng, 4000, weights)), 3
    )
    for rows, label in ((anchors, 1), (positives, 1), (negatives, 0)):
        of_class = weights * (y == label)
        assert shares(rows) == pytest.approx(of_class / of_class.sum(), abs=0.01)


def profit(y_true, y_pred):
    return 3 * np.mean(y_pred & y_true) - np.mean(y_pred)


@pytest.mark.parametrize(
    ("metric", "key", "by_hand"),
    [
        ("log_loss", "log_loss", lambda y, p, labels: metrics.log_loss(y, p)),
        ("neg_log_loss", "neg_log_loss", lambda y, p, labels: -metrics.log_loss(y, p)),
        (metrics.log_loss, "custom_log_loss", lambda y, p, labels: metrics.log_loss(y, p)),
        (profit, "profit", lambda y, p, labels: profit(y, labels)),
        (
            metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="no"),
            "fbeta_score",
            lambda y, p, labels: metrics.fbeta_score(y, labels, beta=2, pos_label=0),
        ),
    ],
)
def test_a_metric_is_measured_as_by_hand_and_the_better_config_wins(metric, key, by_hand, tmp_path):
    settings = {"set": {"max_depth": [1, 3], "min_samples_leaf": 10}, "searchers": "grid"}
    x, y = make_blobs((400, 100))
    frame = pd.DataFrame(x).assign(churn=np.where(y, "yes", "no"))
    study = study_of(frame, metric=metric, models="tree", deliver=False, **settings)
    summary = study.run(tmp_path, record=False)
    assert summary["metric"] == key
    assert summary["best_config"]["max_depth"] == 3
    for figures, arrays in held_out(study):
        expected = by_hand(arrays["y"], arrays["probabilities"], arrays["predicted"])
        assert figures[key] == pytest.approx(expected)


def misses(y_true, y_pred):
    return int((y_true != y_pred).sum())


def saved_cost(y_true, y_pred):
    return len(y_true) - misses(y_true, y_pred)


@pytest.mark.parametrize(
    ("metric", "key", "select_best"),
    [
        (misses, "misses_loss", min),
        (saved_cost, "saved_cost_score", max),
        (metrics.make_scorer(saved_cost), "saved_cost_score", max),
    ],
)
def test_a_metrics_direction_is_measured_whatever_its_name(metric, key, select_best, tmp_path):
    study = study_of("haberman", {"target": None}, metric=metric, models="tree", trials=6)
    summary = study.run(tmp_path, record=False)
    scores = study.trials().query("fold == 'final'").score
    assert summary["metric"] == Study.open(tmp_path).summary()["metric"] == key
    assert summary["best_score"] == select_best(scores) > 0
    assert scores.nunique() > 1


def test_the_threshold_serves_a_users_metric():
    x, y = make_blobs((1600, 400))
    assert quick_search(metric=profit).fit(x, y).threshold_ == pytest.approx(1 / 3, abs=0.1)


def test_a_study_opens_without_its_metric_and_resumes_with_it(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text("def total_cost(y, y_pred): return (y != y_pred).sum()")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        study_of("haberman", {"target": None}, metric="shop:total_cost").run(
            tmp_path / "named", record=False
        )
    del sys.modules["shop"]
    stored = Study.open(tmp_path / "named")
    assert 0 < stored.results().total_cost[0] < 60
    with pytest.raises(InputError, match="cannot load shop:total_cost"):
        stored.resume(trials=3, record=False)

    study_of("haberman", {"target": None}, metric=profit).run(tmp_path / "object", record=False)
    with pytest.raises(InputError, match="profit was given as an object"):
        Study.open(tmp_path / "object").resume(trials=3, record=False)
    assert Study.open(tmp_path / "object").resume(trials=3, metric=profit, record=False)["ok"]


@pytest.mark.slow
def test_a_function_reaches_rays_workers(ray_cluster):
    x, y = make_blobs()
    scores = [
        SkewTuneClassifier(
            "tree", n_trials=1, metric=lambda y, y_score: y_score[y == 1].mean(), workers=workers
        )
        .fit(x, y, sample_weight=np.ones(len(y)))
        .best_score_
        for workers in (0, 1)
    ]
    assert scores[0] == scores[1] > 0.2


def test_the_test_folds_are_those_of_the_column(tmp_path):
    frame = make_customers().assign(fold=np.tile([10, 2, -1, 7], 40))
    study = study_of(frame, {"fold_column": "fold"})
    summary = study.run(tmp_path, record=False)
    tested = [arrays["rows"].tolist() for _, arrays in held_out(study)]
    assert tested == [frame.index[frame.fold == fold].tolist() for fold in (2, 7, 10)]
    assert summary["dataset"]["features"] == ["spend", "age", "plan"]


def test_trials_are_scored_on_the_splits_of_cv():
    x, y = make_blobs((240, 60), apart=0.8)
    fixed = {"params": {"C": 1.0, "scaling": None}}
    plain = LogisticRegression(class_weight="balanced")
    expected = cross_val_score(plain, x, y, cv=TimeSeriesSplit(3), scoring="roc_auc").mean()
    for cv in (TimeSeriesSplit(3), list(TimeSeriesSplit(3).split(x))):
        assert quick_search(cv=cv, **fixed).fit(x, y).best_score_ == pytest.approx(expected)

    weights = np.arange(len(y)) % 5 > 0
    splits = [(a[weights[a]], b[weights[b]]) for a, b in TimeSeriesSplit(3).split(x)]
    expected = cross_val_score(plain, x, y, cv=splits, scoring="roc_auc").mean()
    search = quick_search(cv=TimeSeriesSplit(3), **fixed).fit(x, y, sample_weight=weights)
    assert search.best_score_ == pytest.approx(expected)
    assert quick_search(cv=2, **fixed).fit(x, y).best_score_ != search.best_score_


FOLDS = {"fold_column": "extra"}


@pytest.mark.parametrize(
    ("extra", "options", "fields", "message"),
    [
        ([1, -2], {"weight": "extra"}, {}, r"0 or more, but row 2 has '-2' \(and 79 more"),
        ([1, None], {"weight": "extra"}, {}, "row 2 has a missing value"),
        ([1, "heavy"], {"weight": "extra"}, {}, "row 2 has 'heavy'"),
        ([0, 0], {"weight": "extra"}, {}, "every weight in 'extra' is zero"),
        ([1, 2], {"weight": "extra"}, {"models": "knn"}, "knn cannot take row weights"),
        ([1, 2], {"weight": "extra"}, {"models": "smote+svm"}, "cannot take row weights"),
        ([1, 2], {"weight": "extra"}, {"metric": profit}, "must take sample_weight"),
        ([1, 1], FOLDS, {}, "only one fold"),
        ([1, None], FOLDS, {}, "row 2 has none"),
        (range(80), FOLDS, {}, "has only the class 'no' to test on"),
        ([1, 2], FOLDS | {"group": "age"}, {}, "shares a group with another"),
        ([1, 2], FOLDS | {"time": "age"}, {}, "--fold-column and --time"),
        ([1, 2], FOLDS | {"test": "glass0"}, {}, "--fold-column and --test"),
        ([1, 2], FOLDS, {"protocol": "holdout"}, "cannot go with holdout"),
        ([1, 2], {}, {"top": "120%"}, "a share below 100%"),
        ([1, 2], {}, {"top": 2.5}, "or a count"),
        ([1, 2], {}, {"top": 160}, "would flag all"),
        ([1, 2, 3, 4], {"target": "extra"}, {"top": "5%"}, "--positive to name the one"),
        ([1, 2], {}, {"metric": lambda y, guess: 0}, "labels or probabilities"),
        ([1, 2], {}, {"metric": lambda y, y_pred: sum(y_pred == "yes")}, r"labels \[0, 1\]"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_runs(extra, options, fields, message):
    frame = make_customers().assign(extra=list(extra) * (160 // len(extra)))
    with pytest.raises(InputError, match=message):
        study_of(frame, options, **fields).check()


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least two folds"),
        ("five", "a number of folds, a splitter"),
        ([(range(60), range(50, 110))], "trains on rows that it holds out"),
        ([(range(60), range(60, 500))], "two arrays of row indices"),
        ([(range(100), [100])], "split 1 has only the class"),
    ],
)
def test_a_cv_that_cannot_work_is_refused(cv, message):
    with pytest.raises(InputError, match=message):
        quick_search(cv=cv).fit(*make_blobs())
