"""Shifted columns are named in plain words, and unchanged ones are not."""

import numpy as np
import pandas as pd
import pytest

from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.models.inference.profile import Profile, extract_input_values
from skewtune.results.evaluation.drift import detect_shifts


def make_mixed_table(n_rows, seed, n_plain=0):
    rng = np.random.default_rng(seed)
    columns = {
        "tenure": rng.gamma(4, 1, n_rows).round(1),
        "claims": rng.poisson(0.05, n_rows) * rng.gamma(2, 100, n_rows),
        "rate": rng.choice([0.1, 0.2, 0.3], n_rows),
        "income": np.where(rng.random(n_rows) < 0.3, np.nan, rng.lognormal(10, 1, n_rows)),
        "plan": rng.choice(["basic", "plus", "pro"], n_rows, p=[0.7, 0.25, 0.05]),
        "town": [f"t{number}" for number in rng.zipf(1.3, n_rows)],
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(366, size=n_rows), "D"),
        **{f"v{number}": rng.normal(size=n_rows) for number in range(n_plain)},
    }
    return pd.DataFrame(columns)


def make_shift_detector(training):
    loaded = load_from_frame(training, np.arange(len(training)) % 2, DataOptions(source="table"))
    schema, profile = loaded.schema, Profile.from_rows(loaded.schema, loaded.dataset.x)

    def check(table):
        shifts = detect_shifts(
            schema.inputs, profile.columns, extract_input_values(schema, schema.read(table).x)
        )
        return {shift.column: shift.change for shift in shifts}

    return check


@pytest.mark.parametrize(
    ("n_trained", "n_new", "n_plain"), [(60, 3000, 0), (3000, 8, 0), (150, 150, 60)]
)
def test_unchanged_distribution_has_few_false_positives(n_trained, n_new, n_plain):
    alarms = [
        make_shift_detector(make_mixed_table(n_trained, seed, n_plain))(
            make_mixed_table(n_new, seed + 100, n_plain)
        )
        for seed in range(20)
    ]
    assert sum(map(bool, alarms)) <= 1


def test_small_shifts_and_later_dates_are_not_reported():
    new = make_mixed_table(50_000, seed=1)
    new["tenure"] *= 1.05
    new["rate"] = new["rate"].astype(np.float32)
    new["joined"] += pd.Timedelta(days=400)
    assert make_shift_detector(make_mixed_table(50_000, seed=0))(new) == {}


def test_each_kind_of_shift_is_described():
    training, new = make_mixed_table(2000, seed=0), make_mixed_table(500, seed=1)
    check, was = make_shift_detector(training), training["tenure"].median()
    months = new.assign(tenure=(12 * new["tenure"]).round())
    assert check(months) == {"tenure": f"median {months['tenure'].median():g}, was {was:g}"}
    assert list(check(months[:8])) == ["tenure"]

    first = new.index < 100
    changes = {
        "claims": new["claims"].mask(first, 7500),  # 9999 would be read as a sentinel
        "rate": new["rate"].mask(first),
        "plan": new["plan"].replace({"plus": "Premium"}),
        "joined": new["joined"] - pd.Timedelta(days=3650),
    }
    shifts = check(new.assign(**changes))
    assert shifts.keys() == changes.keys()
    assert shifts["claims"].startswith("2") and "% above " in shifts["claims"]
    assert shifts["rate"] == "20% missing, was 0%"
    share, was = (new["plan"] == "plus").mean(), (training["plan"] == "plus").mean()
    assert shifts["plan"] == f"{share:.0%} in categories new to the model; 0% “plus”, was {was:.0%}"
    assert shifts["joined"].startswith("median 2014-")
