"""The split is chosen from the table, and duplicates neither leak nor chain groups."""

import numpy as np
import pandas as pd
import pytest
from dependent_tables import FORMS, make_entities, make_series
from sklearn.metrics import roc_auc_score

from skewtune import InputError, SkewTuneClassifier, Study, load_model, refit
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.errors import LeakageWarning
from skewtune.results.conclusion import compose_answer

FAST_OPTIONS = {
    "models": "lightgbm",
    "trials": 1,
    "baseline": False,
    "explain": False,
    "workers": 0,
}
RANDOM = {"group": None, "time": None}


def load_table(table, **options):
    return load_from_frame(table, None, DataOptions(source="table", **options))


def make_independent_rows(row_count=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=list("abc"))
    return table.assign(label=(table.a + rng.logistic(size=row_count) > 2).astype(int))


def add_columns(table, **columns):
    return table.drop(columns="label").assign(**columns, label=table.label)


@pytest.mark.parametrize("form", FORMS)
def test_the_reported_score_holds_on_new_rows(form, tmp_path):
    table, new_rows = FORMS[form](0)
    summary = Study(table, **FAST_OPTIONS).run(tmp_path, record=False)
    assert summary["dataset"]["split"] != RANDOM
    probabilities = load_model(tmp_path).predict_proba(new_rows)[:, 1]
    actual = roc_auc_score(new_rows.label, probabilities)
    assert summary["test"]["roc_auc"] == pytest.approx(actual, abs=0.08)


def test_a_detected_split_is_stored_and_resumed(tmp_path):
    make_entities(0)[0].to_csv(tmp_path / "visits.csv", index=False)
    first = Study(tmp_path / "visits.csv", **FAST_OPTIONS).run(tmp_path / "study", record=False)
    study = Study.open(tmp_path / "study")
    assert study.spec.datasets[0].group == "patient_id"
    resumed = study.resume(record=False, datasets=[tmp_path / "visits.csv"])
    assert resumed["dataset"] == first["dataset"]
    assert "patient_id" not in first["dataset"]["features"]
    assert "split by 'patient_id'" in first["dataset"]["notes"][0]


def test_an_ignored_identifier_or_date_still_selects_the_split():
    visits = load_table(make_entities(0)[0], ignore=("patient_id",))
    assert visits.description["split"]["group"] == "patient_id"
    series = load_table(make_series(0)[0], ignore=("timestamp",))
    assert series.description["split"]["time"] == "timestamp"
    assert not series.description["dates"]


def test_a_date_stays_a_feature_only_if_its_hour_matters():
    table, _ = make_series(0)
    assert load_table(table).description["ignored"] == {"timestamp": "time"}
    table["label"] |= table.timestamp.dt.hour == 3
    description = load_table(table).description
    assert description["dates"] == [description["split"]["time"]] == ["timestamp"]


def test_the_standard_error_of_a_grouped_holdout_accounts_for_groups(tmp_path):
    table, _ = make_entities(0, spread=30)
    table = table.iloc[np.repeat(np.arange(len(table)), 3)]
    table = table.assign(a=table.a + np.random.default_rng(0).normal(0, 0.01, len(table)))
    summary = Study(table, protocol="holdout", **FAST_OPTIONS).run(tmp_path, record=False)
    # 12 positive patients give a standard error near 0.09, and 180 independent rows 0.02.
    assert summary["test_sd"]["roc_auc"] > 0.05


def test_an_ambiguous_split_requires_an_option():
    table, _ = make_entities(0, "x7", "k{}".format, spread=1.2)
    with pytest.raises(InputError, match=r"--group x7 .* or --split random"):
        Study(table, **FAST_OPTIONS).check()
    Study({"source": table, "split": "random"}, **FAST_OPTIONS).check()
    Study({"source": table, "group": "x7"}, **FAST_OPTIONS).check()
    with pytest.warns(LeakageWarning, match="--group x7"):
        SkewTuneClassifier("logistic", n_trials=1, workers=0).fit(table.iloc[:, :-1], table.label)


def test_a_papers_protocol_keeps_its_split():
    study = Study(make_entities(0)[0], protocol="paper-scl", **FAST_OPTIONS)
    assert study.inputs.datasets["table"].groups is None


@pytest.mark.parametrize("name", ["shop", "store_id", "c1"])
def test_an_ordinary_category_stays_a_feature(name):
    rng, table = np.random.default_rng(0), make_independent_rows(3000)
    shops = rng.integers(150, size=len(table))
    table["label"] = (2 * rng.normal(size=150)[shops] + rng.logistic(size=3000) > 3).astype(int)
    loaded = load_table(add_columns(table, **{name: [f"s{shop}" for shop in shops]}))
    assert name in loaded.description["categorical"] and not loaded.unsettled_split


def test_a_file_sorted_by_label_is_not_a_time_series():
    table = make_independent_rows().sort_values("label", ignore_index=True)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1500) * 7919 % 700, "D")
    loaded = load_table(add_columns(table, t=np.arange(1500), date=dates))
    assert loaded.description["split"] == RANDOM and not loaded.unsettled_split


def test_a_birth_date_is_an_attribute():
    table = make_independent_rows()
    born = pd.Timestamp("1980-01-01") - pd.to_timedelta((table.a * 3000).round(), "D")
    loaded = load_table(add_columns(table, birth_date=born))
    assert loaded.description["split"] == RANDOM and not loaded.unsettled_split


def test_independent_rows_keep_the_random_split():
    false_positive_count = 0
    for seed in range(100):
        rng, table = np.random.default_rng(seed), make_independent_rows(600, seed)
        columns = {"user_id": rng.integers(150, size=600), "year": 2000 + np.arange(600) // 60}
        loaded = load_table(add_columns(table, date=pd.date_range("2020", periods=600), **columns))
        false_positive_count += loaded.description["split"] != RANDOM or bool(
            loaded.unsettled_split
        )
    assert false_positive_count <= 2


def test_later_periods_without_a_positive_row_are_rejected_before_the_search():
    table = make_independent_rows()
    table.loc[500:, "label"] = 0
    table = add_columns(table, day=np.arange(1500))
    with pytest.raises(InputError, match="later periods have no positive row"):
        Study({"source": table, "time": "day"}, **FAST_OPTIONS).check()
    with pytest.raises(InputError, match="--time day"):
        Study(table, **FAST_OPTIONS).check()


def test_two_years_give_one_test_period(tmp_path):
    table = add_columns(make_independent_rows(), year=np.repeat([2023, 2024], [1000, 500]))
    summary = Study({"source": table, "time": "year"}, **FAST_OPTIONS).run(tmp_path, record=False)
    assert summary["ok"] and summary["test_folds"] == 1


def test_a_few_duplicates_do_not_chain_groups_or_cross_a_split():
    table = add_columns(make_independent_rows(), clinic=np.arange(1500) % 30)
    referred = table[:60].assign(clinic=(table.clinic[:60] + 1) % 30)
    study = Study({"source": pd.concat([table, referred]), "group": "clinic"}, **FAST_OPTIONS)
    dataset, plans = study.inputs.datasets["table"], study.inputs.plans
    outer = [plan.splitter.split_outer(dataset) for plan in plans if plan.key.fold != "final"]
    assert [round(len(set(dataset.groups[test])) / 6) for _, test in outer] == [1] * 5
    for train, test in [*outer, *plans[0].splitter.split_inner(dataset)]:
        assert not np.isin(dataset.copies[test], dataset.copies[train]).any()
        assert not np.isin(dataset.groups[test], dataset.groups[train]).any()


def test_a_frequent_minority_value_is_rarely_flagged_as_duplicate():
    false_positive_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        is_infinite = rng.random(2000) < 0.05
        ratios = np.where(is_infinite, np.inf, rng.gamma(2, size=2000).round(3))
        labels = rng.random(2000) < np.where(is_infinite, 0.9, 0.03)
        table = pd.DataFrame({"ratio": ratios, "age": rng.integers(20, 70, 2000), "label": labels})
        false_positive_count += load_table(table).dataset.copies is not None
    assert false_positive_count <= 5


@pytest.mark.slow
def test_a_near_perfect_score_gets_a_caveat_that_names_its_columns(tmp_path):
    table = make_independent_rows()
    table = add_columns(table, refund=table.label * 10 + table.b)
    study = Study(table, **FAST_OPTIONS | {"explain": True})
    study.run(tmp_path, record=False)
    with study.folder.read() as database:
        answer = compose_answer(database)
    assert "near perfect" in answer and "rests on 'refund'" in answer


def test_a_refit_counts_a_row_of_two_files_once(tmp_path):
    table = make_independent_rows()
    table[:1000].to_csv(tmp_path / "first.csv", index=False)
    table[800:].to_parquet(tmp_path / "second.parquet")
    Study(tmp_path / "first.csv", **FAST_OPTIONS).run(tmp_path / "study", record=False)
    files = [tmp_path / "first.csv", tmp_path / "second.parquet"]
    summary = refit(tmp_path / "study", files, out=tmp_path / "refit", record=False)
    assert summary["dataset"]["rows"] == 1500


def test_a_refit_keeps_coarse_rows_that_recur_by_chance(tmp_path):
    first, second = (make_independent_rows(600, seed).clip(-1, 1).round() for seed in (0, 1))
    Study(first, **FAST_OPTIONS).run(tmp_path / "study", record=False)
    for number, tables in enumerate([[first, second], [first, pd.concat([first, second])]]):
        summary = refit(tmp_path / "study", tables, out=tmp_path / str(number), record=False)
        assert summary["dataset"]["rows"] == 1200
