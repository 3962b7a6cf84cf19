"""Intervals and tests keep their level when the rows of a group or a period are dependent."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.dependent_rows import FIELDS, FORMS, make_groups
from skewtune import Study, evaluate, load_model
from skewtune.data.clusters import assign_clusters
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.metrics import WeightedLabels
from skewtune.models.inference.goal import Goal
from skewtune.models.inference.profile import Profile, extract_input_values
from skewtune.results.evaluation import metrics
from skewtune.results.evaluation.drift import detect_shifts
from skewtune.results.predictions import HeldOutPredictions

TABLE_COUNT = 60
# More than 7 of 60 intervals miss with a probability of 1% if the true rate is 5%.
MAX_ERROR_COUNT = 7


def iterate_tables(form):
    rng = np.random.default_rng(0)
    for _ in range(TABLE_COUNT):
        table = FORMS[form](rng, 900)
        key = table["key"].to_numpy()
        yield table, assign_clusters(*((key, None) if form == "group" else (None, key)))


@pytest.mark.parametrize("form", FORMS)
def test_intervals_cover_the_true_values_of_a_model_without_skill(form, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_RESAMPLES", 119)
    misses = []
    for table, clusters in iterate_tables(form):
        probability = expit(table["a"].to_numpy())
        rows = HeldOutPredictions(
            WeightedLabels(table["label"].to_numpy()),
            np.column_stack([1 - probability, probability]),
            1 * (probability > 0.5),
            clusters,
        )
        result = metrics.compute_sample_metrics(rows, ("0", "1"), Goal(), 1, resamples_all=False)
        intervals = [result.test_interval[name] for name in ("roc_auc", "recall", "flagged")]
        misses.append([not low <= 0.5 <= high for low, high in intervals])
    assert (np.sum(misses, axis=0) <= MAX_ERROR_COUNT).all(), np.sum(misses, axis=0)


@pytest.mark.parametrize("form", FORMS)
def test_only_a_real_shift_is_detected(form):
    options = DataOptions(source="table", target="label", **{form: "key"})
    loaded = load_from_frame(FORMS[form](np.random.default_rng(1), 900), None, options)
    schema, profile = loaded.schema, Profile.from_rows(loaded.schema, loaded.dataset.x)
    columns = []
    for table, clusters in iterate_tables(form):
        shifted = table.assign(a=table["a"] + 1.5 * table["a"].std())
        values = extract_input_values(schema, schema.encode(shifted))
        shifts = detect_shifts(schema.inputs, profile.columns, values, clusters)
        columns += [shift.column for shift in shifts]
    assert columns.count("a") >= 0.9 * TABLE_COUNT and len(columns) - columns.count("a") <= 2


def test_repeating_the_rows_of_each_group_narrows_no_interval(tmp_path):
    def repeat_rows(table, count):
        repeated = table.loc[table.index.repeat(count)]
        return repeated.assign(d=repeated["d"] + 1e-6 * np.arange(len(repeated)))

    rng = np.random.default_rng(0)
    training, new = (make_groups(rng, 1200)[::6] for _ in range(2))
    dataset = {"source": repeat_rows(training, 6), "group": "key", "target": "label"}
    summary = Study(dataset, top=0.4, **FIELDS).run(tmp_path, record=False)
    # Wilson's interval of a share near 0.4 has a width of 1.9 / sqrt(n).
    expected_width = 1.9 / np.sqrt(training["label"].sum())
    assert np.ptp(summary["recall_interval"]) == pytest.approx(expected_width, rel=0.15)

    once, repeated = evaluate(tmp_path, new), evaluate(load_model(tmp_path), repeat_rows(new, 6))
    assert repeated["dependence"] == {"column": "key", "unit": "group", "is_resampled": True}
    widths = pd.DataFrame([once["test_interval"], repeated["test_interval"]]).map(np.ptp)
    np.testing.assert_allclose(widths.loc[1], widths.loc[0], rtol=0.1)
    assert "chance" in once["answer"]

    without_key = evaluate(tmp_path, new.drop(columns="key"))
    assert "chance" not in without_key["answer"] and "'key'" in without_key["notes"][0]
