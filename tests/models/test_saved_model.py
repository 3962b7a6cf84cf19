"""A saved model through each interface: Python, the command line and MLflow."""

import io
import json
import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from final_models import build_model
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score

from skewtune import InputError, SCLClassifier, UnusualValueWarning, evaluate, load_model
from skewtune.cli.main import main
from skewtune.data.encoding import Encoder
from skewtune.data.loading import load_dataset, load_from_frame
from skewtune.data.options import DataOptions
from skewtune.data.preprocessing import Scaler
from skewtune.data.readers import table as tables
from skewtune.models.fitted import FittedEstimator
from skewtune.models.inference.conversion import convert_model
from skewtune.models.inference.decision import Decision, Goal
from skewtune.models.inference.ensemble import TunedModel, WeightedComponent
from skewtune.models.inference.profile import Histogram, Profile
from skewtune.models.saved import Model, _load_pyfunc

FORMAT_1 = Path(__file__).parents[1] / "storage/format-1/models/haberman-scl-tpe-1.skewtune"
# A network multiplies in float32, which BLAS rounds differently for batches of different sizes.
TOLERANCE = 1e-6


def fit_model(loaded, network=False):
    x, y = loaded.dataset.x, loaded.dataset.y
    encoder = Encoder.fit(x, loaded.dataset.categorical)
    scaler = Scaler.fit(encoder(x), "standard")
    linear = LogisticRegression().fit(scaler(encoder(x)), y)
    members = [FittedEstimator(linear, len(loaded.dataset.classes), scaler)]
    if network:
        members.append(SCLClassifier(epochs=3, random_state=0).fit(encoder(x), y).model_)
    tuned = TunedModel(encoder, [WeightedComponent(1.0, None, len(members), members)], Decision())
    tuned = convert_model(tuned, x)
    return Model(
        loaded.schema, replace(tuned, decision=Decision.fit(y, tuned.predict_scores(x), Goal()))
    )


def format_german(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,")).removesuffix(",00")


def make_patients(n_rows, seed):
    rng = np.random.default_rng(seed)
    age, smoker = rng.integers(20, 90, n_rows), rng.random(n_rows) < 0.3
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(366, size=n_rows), "D")
    columns = {
        "patient id": [f"P{seed}-{row}" for row in range(n_rows)],
        "age": age,
        "income": [format_german(halves / 2) for halves in rng.integers(1000, 18000, n_rows)],
        "weight": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(70, 9, n_rows).round(3)),
        "smoker": smoker,
        "dose": [f"{dose} mg" for dose in rng.integers(1, 20, n_rows)],
        "ward": pd.Categorical(rng.choice(["east", "west", "7"], n_rows)),
        "seen": days.strftime("%d/%m/%Y"),
        "ill": (age / 20 + smoker + rng.normal(size=n_rows) > 4.5).astype(int),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("patients")
    make_patients(300, seed=0).to_csv(directory / "patients.csv", index=False)
    loaded = load_dataset(DataOptions(source=str(directory / "patients.csv")))
    fit_model(loaded, network=True).save(directory / "patients.skewtune")
    return directory / "patients.skewtune"


@pytest.fixture
def predict(file, tmp_path, capsys):
    """A function that runs `skewtune predict`, and returns its table, stderr and exit status."""

    def predict(frame, separator=","):
        frame.to_csv(tmp_path / "new.csv", index=False, sep=separator)
        status = main(["predict", str(file), str(tmp_path / "new.csv")])
        out, error = capsys.readouterr()
        return pd.read_csv(io.StringIO(out)) if out else None, error, status

    return predict


def test_prediction_is_independent_of_batch_and_interface(file, predict, tmp_path):
    import mlflow.pyfunc

    from skewtune.platform.tracking.model import save_mlflow_model

    save_mlflow_model(file, tmp_path / "logged", {})
    model, logged = load_model(file), mlflow.pyfunc.load_model(str(tmp_path / "logged"))
    rng, typed = np.random.default_rng(0), make_patients(24, seed=1)
    spellings = {
        "age": ["", "NA", "55.0", "900", "unknown"],
        "income": ["8.000", "1,234", "2500.5", "2.500,5", "1 250"],
        "weight": ["70,5", "70,125", "70.125", "-"],
        "smoker": ["1", "0", "TRUE", ""],
        "dose": ["5", "5,5 mg"],
        "ward": ["07", "7.0", " East", "north"],
        "seen": ["01/02/2024", "45400", "2024-02-01T10:00+02:00", "2024-02-01 10:00", "1 Feb 2024"],
    }
    respelled = typed.astype(object)
    for name, cells in spellings.items():
        respelled.loc[rng.choice(24, 2 * len(cells), replace=False), name] = cells * 2

    for rows in (typed, respelled):
        single_rows = pd.concat(
            [model.predict_table(rows[index : index + 1]) for index in range(24)]
        )
        assert single_rows["probability_1"].nunique() == 24
        for size in (1, 1, 1, 1, 2, 2, 3, 5, 9, 24):
            batch = rows.iloc[rng.permutation(24)[:size]]
            expected = single_rows.loc[batch.index]
            printed, _, status = predict(batch, separator=str(rng.choice([",", ";", "\t"])))
            assert status == 0
            for actual in (model.predict_table(batch), printed, logged.predict(batch)):
                np.testing.assert_allclose(
                    actual["probability_1"], expected["probability_1"], rtol=0, atol=TOLERANCE
                )
                assert actual["patient id"].tolist() == batch["patient id"].tolist()
                assert actual["prediction"].tolist() == expected["prediction"].tolist()


def test_each_output_row_has_a_prediction_an_error_or_is_blank(file, predict, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 10)
    rows = make_patients(6, seed=1).astype(object)
    expected = load_model(file).predict_proba(rows)[:, 1]
    rows.loc[1] = None
    rows.loc[3, ["age", "dose"]] = ["7O", "5 g"]
    printed, error, status = predict(rows)
    assert status == 1
    assert printed.loc[1].isna().all()
    assert printed.loc[3].dropna().tolist() == [
        "P1-3",
        "column 'age': '7O' is not a number; column 'dose': '5 g' is not in mg, as training was",
    ]
    scored = [0, 2, 4, 5]
    np.testing.assert_allclose(printed["probability_1"][scored], expected[scored], atol=TOLERANCE)
    assert error.startswith("skewtune: 1 of 6 rows have no prediction") and "row 4," in error
    assert predict(rows.drop(index=3))[1:] == ("", 0)


def test_predict_command_avoids_slow_imports(file, skewtune):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    log = skewtune("predict", file, file.with_suffix(".csv"), env=environment).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    slow = {"torch", "sklearn", "scipy", "rich", "skewtune.results", "skewtune.models.reasons"}
    assert "pandas" in imported and not imported & slow


def test_unusual_values_are_scored_and_counted(predict):
    rows = make_patients(5, seed=1).astype(object)
    rows["age"] = [None, None, 900, 95, "40 years"]
    rows.loc[0, ["ward", "weight"]] = ["north", None]
    printed, error, status = predict(rows)
    assert status == 0 and printed["prediction"].notna().all()
    assert error.splitlines() == [
        "skewtune: column 'age': 2 row(s) empty, where training had no missing values",
        "skewtune: column 'age': 1 row(s) far outside the training range",
        "skewtune: column 'age': 1 row(s) with a unit, where training had none",
        "skewtune: column 'ward': 1 row(s) with a category not seen in training",
    ]


def test_unusual_values_are_reported_by_every_interface(file, predict):
    model, rows = load_model(file), make_patients(4, seed=1).astype({"ward": object})
    with warnings.catch_warnings(action="error"):
        model.predict_proba(rows)
    rows.loc[1, "age"] = -999
    rows.loc[2, ["age", "ward"]] = [900, "north"]
    _, error, _ = predict(rows)
    expected_lines = [line.removeprefix("skewtune: ") for line in error.splitlines()]
    assert "column 'age': 1 row(s) with -999, read as missing" in expected_lines
    for method in (model.predict, model.predict_proba, model.predict_table, model.explain):
        with pytest.warns(UnusualValueWarning) as caught:
            method(rows)
        assert [str(warning.message) for warning in caught] == ["; ".join(expected_lines)]
        assert caught[0].filename == __file__
    served = _load_pyfunc(str(file)).predict(rows)
    assert served["warning"].fillna("").tolist() == [
        "",
        "column 'age': with -999, read as missing",
        "column 'age': far outside the training range; "
        "column 'ward': with a category not seen in training",
        "",
    ]
    with pytest.warns(UnusualValueWarning):
        expected = model.predict_proba(rows.replace({"age": {-999: np.nan}}))[:, 1]
    np.testing.assert_allclose(served["probability_1"], expected, atol=TOLERANCE)


@pytest.mark.parametrize("has_missing_values", [False, True])
@pytest.mark.filterwarnings("ignore::skewtune.UnusualValueWarning")
def test_blank_row_prediction_is_equal_in_every_interface(has_missing_values, tmp_path, capsys):
    table = make_patients(100, seed=0)[["age", "weight", "ill"]]
    if has_missing_values:  # in each input, so that a blank row is a possible row of data
        table.loc[:5, "age"] = np.nan
    model, path = (
        fit_model(load_from_frame(table, None, DataOptions(source="t"))),
        tmp_path / "m.skewtune",
    )
    model.save(path)
    rows = pd.DataFrame({"age": [30, np.nan, 80], "weight": [60, np.nan, 70]})
    rows.to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(path), str(tmp_path / "new.csv")]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    probabilities, labels = model.predict_proba(rows)[:, 1], model.predict(rows).astype(float)
    assert np.isfinite([probabilities[1], labels[1]]).tolist() == [has_missing_values] * 2
    for actual in (printed, model.predict_table(rows), _load_pyfunc(str(path)).predict(rows)):
        np.testing.assert_allclose(actual["probability_1"], probabilities)
        np.testing.assert_array_equal(actual["prediction"].astype(float), labels)


def test_a_format_1_model_still_scores_a_blank_row_and_a_sentinel():
    model = load_model(FORMAT_1)
    assert np.isfinite(model.predict_proba(np.full((1, 3), np.nan))).all()
    x = model.schema.encode(np.array([[-999, np.inf, 1]]))
    np.testing.assert_array_equal(x, [[-999, np.nan, 1]])
    with pytest.raises(InputError, match="'<50' is not a number"):
        model.predict(np.array([["<50", "63", "1"]], object))


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_arrow])
def test_any_dataframe_is_matched_by_column_name(convert, file):
    model, rows = load_model(file), make_patients(60, seed=1)
    reordered = pl.from_pandas(rows[rows.columns[::-1]])
    np.testing.assert_array_equal(
        model.predict_proba(convert(reordered)), model.predict_proba(rows)
    )
    assert evaluate(model, convert(reordered))["test"] == evaluate(model, rows)["test"]
    assert model.explain(convert(reordered))["reason_1"].equals(model.explain(rows)["reason_1"])
    with pytest.raises(InputError, match="missing column: the model needs 'age'"):
        model.predict(convert(reordered.rename({"age": "years"})))


def test_duplicate_name_of_a_required_column_is_rejected(file, predict):
    model, rows = load_model(file), make_patients(60, seed=1)
    ambiguous = pd.concat([rows, rows["age"] + 1], axis=1)
    printed, error, status = predict(ambiguous)
    assert (printed, status) == (None, 2) and "columns 2 and 10 are both named 'age'" in error
    with pytest.raises(InputError, match="both named 'age'"):
        model.predict(ambiguous)
    two_targets = pd.concat([rows, 1 - rows["ill"]], axis=1)
    np.testing.assert_array_equal(model.predict(two_targets), model.predict(rows))
    with pytest.raises(InputError, match="both named 'ill'"):
        evaluate(model, two_targets)


def test_empty_column_is_rejected_before_any_output(file, predict, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 350)
    rows = make_patients(90, seed=1).assign(age=np.nan)
    printed, error, status = predict(rows)
    assert (printed, status) == (None, 2) and "empty column: the model needs 'age'" in error
    with pytest.raises(InputError, match="empty column"):
        load_model(file).predict(rows)
    rows.loc[89, "age"] = 50
    assert len(predict(rows)[0]) == 90


@pytest.mark.parametrize("separate_labels", [True, False])
@pytest.mark.parametrize(
    ("rare", "common", "dtype"),
    [
        (9, 10, int),
        (1, 0, "Int64"),
        (-1.0, 1.0, float),
        (False, True, bool),
        ("1", "0", "str"),
        ("ill", "well", "category"),
        (2, 5, "category"),
    ],
)
def test_labels_keep_their_type_and_scorers_are_right(
    rare, common, dtype, separate_labels, tmp_path
):
    x = make_patients(200, seed=0)
    y = x.pop("ill").map({1: rare, 0: common}).astype(dtype)
    options = DataOptions(source="patients")
    loaded = (
        load_from_frame(x, y, options)
        if separate_labels
        else load_from_frame(x.assign(ill=y), None, options)
    )
    fit_model(loaded).save(tmp_path / "model.skewtune")
    model = load_model(tmp_path / "model.skewtune")
    assert model.classes == tuple(sorted([rare, common])) and model.positive == rare
    assert {type(label) for label in model.predict(x).tolist()} == {type(rare)}
    risk = model.predict_proba(x)[:, model.classes.index(rare)]
    np.testing.assert_array_equal(model.predict(x) == rare, risk > model.threshold_)
    expected = roc_auc_score(y == rare, risk)
    assert get_scorer("roc_auc")(model, x, y) == pytest.approx(expected) and expected > 0.8


@pytest.mark.parametrize("scoring", [None, "average_precision"])
def test_permutation_importance_finds_the_informative_column(scoring, file):
    x = make_patients(300, seed=0)
    y = x.pop("ill")
    actual = permutation_importance(
        load_model(file), x, y, scoring=scoring, n_repeats=1, random_state=0
    )
    assert x.columns[actual.importances_mean.argmax()] == "age"


def test_format_1_model_keeps_class_order_and_scorers_reject_unsorted_classes(tmp_path):
    model, dataset = load_model(FORMAT_1), load_dataset(DataOptions(source="haberman")).dataset
    assert model.classes == ("negative", "positive")
    assert get_scorer("roc_auc")(model, dataset.x, model.classes_[dataset.y]) > 0.6
    for classes in (("1", "0"), ("10", "9")):
        Model(model.schema.model_copy(update={"classes": classes}), model.tuned).save(
            tmp_path / "renamed.skewtune"
        )
        renamed = load_model(tmp_path / "renamed.skewtune")
        assert renamed.classes == classes
        with pytest.raises(InputError, match="scikit-learn needs them sorted"):
            get_scorer("roc_auc")(renamed, dataset.x, np.array(classes, int)[dataset.y])


def test_format_1_model_parses_each_cell_independently():
    model = load_model(FORMAT_1)
    cells = np.array([["52,5", "63.000", "1"], ["52.5", "63", "1,0"]], object)
    assert model.schema.encode(cells).tolist() == [[52.5, 63, 1]] * 2
    with pytest.raises(InputError, match=r"'52,500' could be 52500 or 52\.5"):
        model.predict(np.array([["52,500", "63", "1"]], object))
    with pytest.raises(InputError, match="empty column"):
        model.predict(np.tile([np.nan, 63, 1], (40, 1)))


def test_schema_that_mismatches_its_model_is_rejected(file, tmp_path):
    model = load_model(file)
    for change in ({"inputs": model.schema.inputs[1:]}, {"labels": (0,)}, {"classes": ()}):
        Model(model.schema.model_copy(update=change), model.tuned).save(tmp_path / "bad.skewtune")
        with pytest.raises(InputError, match="is damaged"):
            load_model(tmp_path / "bad.skewtune")
    one_column = Profile(columns=(Histogram.from_numbers(np.ones(3)),))
    replace(model, profile=one_column).save(tmp_path / "bad.skewtune")
    with pytest.raises(InputError, match="its profile does not match its schema"):
        load_model(tmp_path / "bad.skewtune")


def test_the_served_model_takes_each_shape_of_request(file):
    rows, served = make_patients(3, seed=1), _load_pyfunc(str(file))
    expected = load_model(file).predict_table(rows).assign(warning=None, problem=None)
    records = json.loads(rows.to_json(orient="records"))
    for request in (records, rows.to_dict("list"), rows.to_numpy()):
        pd.testing.assert_frame_equal(served.predict(request), expected)
    pd.testing.assert_frame_equal(served.predict(records[0]), expected[:1], atol=TOLERANCE)


def test_served_model_rejects_an_ambiguous_numeric_code(tmp_path):
    codes = np.resize(["250.1", "250.10", "401.9"], 90)
    table = pd.DataFrame({"code": codes, "ill": (codes == "250.10") ^ (np.arange(90) < 6)})
    build_model(table).save(tmp_path / "model.skewtune")
    served = _load_pyfunc(str(tmp_path / "model.skewtune"))
    assert served.predict({"code": ["250.1", "250.10"]}).prediction.tolist() == [False, True]
    assert served.predict(pd.DataFrame({"code": [401.9]})).prediction.tolist() == [False]
    answers = served.predict(pd.DataFrame({"code": [250.10, 401.9]}))
    assert answers.prediction.isna().tolist() == [True, False]
    assert "could be any of several codes" in answers.problem[0]
