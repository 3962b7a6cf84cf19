import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from tables import make_interaction_table

from skewtune import InputError, SkewTuneClassifier, load_model
from skewtune.data.derived.features import Arithmetic, CellStatistics, Partition
from skewtune.data.derived.selection import select_features
from skewtune.data.derived.word_scores import WordScores
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.data.target_encoding import EncodingTargets
from skewtune.platform.pipeline.context import build_training_set
from skewtune.trainables.capabilities import InputForm

DERIVED = InputForm("trees", has_derived_features=True)
SIGNALS = {
    "ratio": {"debt", "income"},
    "span": {"ordered", "shipped"},
    "cross": {"shop", "product"},
    "level": {"code"},
    "text": {"note"},
}


def load_table(frame, **options):
    return load_from_frame(frame, None, DataOptions(source="table", split="random", **options))


def fit_classifier(frame, model="additive", **params):
    classifier = SkewTuneClassifier(model, n_trials=1, params=params, workers=0, verbose=False)
    return classifier.fit(frame.drop(columns="label"), frame.label)


@pytest.mark.parametrize("signal", SIGNALS)
def test_the_columns_of_a_signal_get_a_feature_that_predicts_new_rows(signal):
    loaded = load_table(make_interaction_table(2000, signal))
    dataset, names = loaded.dataset, np.array(loaded.schema.source_columns)
    encoder, _ = build_training_set(dataset, np.arange(1500), 0, DERIVED)
    aucs = [
        roc_auc_score(dataset.y[1500:], values)
        for feature in encoder.derived
        if SIGNALS[signal] <= set(names[feature.columns])
        for values in feature(dataset.x[1500:]).T
    ]
    assert max(abs(auc - 0.5) for auc in aucs) > 0.3


def test_no_kind_of_feature_carries_a_training_rows_own_label(monkeypatch):
    """Every candidate is accepted, on labels that are independent of the table."""
    monkeypatch.setattr("skewtune.data.derived.selection.MIN_Z_SCORE", -np.inf)
    dataset = load_table(make_interaction_table(3000, signal=None)).dataset
    encoder, data = build_training_set(dataset, np.arange(3000), 0, DERIVED)
    assert set(map(type, encoder.derived)) == {Arithmetic, CellStatistics, WordScores}
    assert {len(one.columns) for one in encoder.derived if type(one) is CellStatistics} == {1, 2}
    aucs, aucs_with_own_label = (
        [roc_auc_score(data.y, values) for values in np.nan_to_num(x).T]
        for x in (data.x, encoder(dataset.x))
    )
    assert max(aucs) < 0.58 < 0.6 < max(aucs_with_own_label)


@pytest.mark.parametrize("model", ["lightgbm", "additive"])
def test_shuffled_labels_score_one_half_on_the_inner_folds(model, monkeypatch):
    """One table's score has a standard deviation of about 0.04."""
    monkeypatch.setattr("skewtune.data.derived.selection.MIN_Z_SCORE", -np.inf)
    frames = [make_interaction_table(600, signal=None, seed=seed) for seed in range(6)]
    scores = [fit_classifier(frame, model, derived_features=True).best_score_ for frame in frames]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)


def test_other_rows_do_not_change_the_training_set():
    """They change the vocabulary, the category codes and the count of word slots."""
    frame = make_interaction_table(400, "text")
    frame.loc[0, "note"] = "aardvark " + frame.note[0]
    changed = frame.copy()
    changed.loc[300:, "note"] = "aardvark abacus " * 3 + changed.note[300:]
    changed.loc[300:, "shop"] = "annex"
    first, second = (
        build_training_set(load_table(table).dataset, np.arange(300), 0, DERIVED)[1].x
        for table in (frame, changed)
    )
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-12)


@pytest.mark.parametrize("class_count", [2, 6])
@pytest.mark.filterwarnings("error")
def test_extreme_and_missing_values_give_finite_features(class_count):

    rng = np.random.default_rng(0)
    x = rng.choice([0, 1e-300, -1, 3, 1e300, np.nan], (300, 4))
    x[:, 3] = np.nan
    y = (x[:, 0] == x[:, 1]) * rng.integers(1, class_count, 300)
    targets = EncodingTargets.from_labels(y, class_count, seed=0)
    features = select_features(x, np.zeros(4, bool), np.arange(4), targets)
    assert features
    for feature, training_values in features:
        assert np.isfinite(training_values).all() and np.isfinite(feature(-x)).all()


def test_a_partition_separates_unseen_and_missing_values():
    x = np.array([[1.0], [2.0], [3.0], [9.0], [np.nan]])
    assert Partition(0, np.array([1.0, 3.0]), is_exact=True)(x).tolist() == [0, 2, 1, 2, 3]
    assert Partition(0, np.array([1.0, 3.0]), is_exact=False)(x).tolist() == [0, 1, 1, 2, 3]


def test_a_saved_model_reads_text_and_explains_by_the_users_columns(tmp_path):
    classifier = fit_classifier(make_interaction_table(600, "text"), derived_features=True)
    classifier.model_.save(tmp_path / "model.skewtune")
    model, rows = load_model(tmp_path / "model.skewtune"), make_interaction_table(300, "text", 1)
    assert roc_auc_score(rows.label, model.predict_proba(rows)[:, 1]) > 0.85
    shouted = rows.assign(note=rows.note.str.upper().str.replace(" ", ",  ") + "!")
    np.testing.assert_array_equal(model.predict_proba(shouted), model.predict_proba(rows))
    reasons = model.explain(rows[rows.note.str.contains("refund")]).reason_1
    assert (reasons == "note text: raises").mean() > 0.9
    with pytest.raises(InputError, match="empty column: the model needs 'note'"):
        model.predict_proba(rows.assign(note=None))


def test_one_ensemble_takes_configs_with_and_without_derived_features():
    frame = make_interaction_table(600, "cross")
    points = [{"derived_features": value} for value in (True, False)]
    params = {"derived_features": [True, False], "scaling": "bins"}
    classifier = SkewTuneClassifier(
        "additive", n_trials=2, params=params, points_to_evaluate=points, workers=0
    ).fit(frame.drop(columns="label"), frame.label)
    (part,) = classifier.ensemble_
    assert [config["derived_features"] for config in part["configs"]] == [True, False]
    rows = make_interaction_table(300, "cross", seed=1)
    assert roc_auc_score(rows.label, classifier.predict_proba(rows)[:, 1]) > 0.75


def test_text_can_be_declared_and_a_study_of_format_2_ignores_it():
    frame = make_interaction_table(100, "text")
    frame["tags"] = ["red new", "red used", "blue new", None] * 25
    frame = frame[["note", "tags", "debt", "label"]]
    assert load_table(frame).description["text"] == ["note"]
    assert load_table(frame, text=["Tags"]).description["text"] == ["note", "tags"]
    assert load_table(frame, detects_text=False).description["ignored"] == {"note": "free text"}
    with pytest.raises(InputError, match="--text names 'label'"):
        load_table(frame, text=["label"])


def test_derived_features_takes_only_a_boolean():
    frame = pd.DataFrame({"a": np.arange(40.0) / 7, "label": [0, 1] * 20})
    with pytest.raises(InputError, match="derived_features should be true or false; got 'all'"):
        fit_classifier(frame, derived_features="all")
