"""An exported file, and a compiled model, predict what the NumPy code does."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from final_models import build_model
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from tables import make_interaction_table

from skewtune import InputError, SkewTuneClassifier, load_model
from skewtune.cli.main import main
from skewtune.data.encoding import Encoder
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.models.inference.compiled import CompiledModel, compile_model
from skewtune.models.inference.conversion import convert_model
from skewtune.models.inference.decision import Calibrator, Decision, Goal
from skewtune.models.inference.ensemble import EncodedAverage, TunedModel, WeightedComponent
from skewtune.models.members import Member
from skewtune.models.network import Activation
from skewtune.models.predictions import Predictions
from skewtune.models.saved import Model
from skewtune.platform.pipeline.context import build_training_set
from skewtune.trainables.registry import TRAINABLES, is_built_in

pytestmark = pytest.mark.filterwarnings("ignore::skewtune.UnusualValueWarning")

TESTS = Path(__file__).parents[2]
SMALL = {
    "scl": {"steps": 5},
    "dfsvm": {"steps": 5},
    "lightgbm": {"rounds": 8, "min_data_in_leaf": 3, "num_leaves": 12},
    "mlp": {"hidden_layer_sizes": [6, 5], "max_iter": 5},
    **{family: {"n_estimators": 5} for family in ("forest", "balanced-forest", "extra-trees")},
    "boosted-trees": {"max_iter": 4, "min_samples_leaf": 2},
}
CASES = [
    *((family, {}) for family in TRAINABLES if is_built_in(family)),
    *(("scl", {"activation": name, "layers": 3}) for name in get_args(Activation)),
    *(("mlp", {"activation": name}) for name in ("identity", "logistic", "tanh")),
    *(("svm", {"kernel": name, "recentre": True}) for name in ("linear", "poly", "sigmoid")),
    ("knn", {"weights": "distance"}),
    ("tree", {"min_samples_split": 1000}),
    ("tree", {"max_depth": 3}),
    ("lightgbm", {"min_data_in_leaf": 1000}),
    ("boosted-trees", {"categorical_features": [1], "scaling": None}),
    ("additive", {"scaling": "fine-bins"}),
]
RUN_WITHOUT_SKEWTUNE = """
import importlib.util, json, sys
import numpy, onnxruntime
assert importlib.util.find_spec("skewtune") is None
session = onnxruntime.InferenceSession("model.onnx")
columns = {name: numpy.array(values) for name, values in json.load(sys.stdin).items()}
print(json.dumps([output.tolist() for output in session.run(None, columns)]))
"""


def make_table(row_count, class_count=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(row_count) % (class_count + 1) % class_count)

    def add_missing_values(values):
        return pd.Series(values).mask(rng.random(row_count) < 0.1)

    seconds = rng.integers(0, 900 * 86_400, row_count)
    columns = {
        "age": add_missing_values(rng.normal(50 + 9 * y, 9).round(2)),
        "visits": rng.integers(0, 6, row_count) + y,
        "ward": add_missing_values(rng.choice(["East", "West", "Île", "Straße"], row_count)),
        "town": [f"Town {index}" for index in (rng.integers(0, 36, row_count) + y) % 36],
        "smoker": rng.random(row_count) < 0.3 + 0.1 * y,
        "seen": add_missing_values(pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, "s")),
        "outcome": np.array(["c", "a", "b"])[y],
    }
    return pd.DataFrame(columns)


def make_new_rows(class_count=2):
    rows = make_table(60, class_count, seed=1).astype({"visits": float})
    rows.loc[:5, "ward"] = ["north", " East", "WEST", "n/a", "ÎLE", ""]
    rows.loc[6:8, "town"] = ["Nowhere", None, "TOWN 3"]
    rows.loc[9:14, "age"] = [-999, 9999, np.inf, -np.inf, 1e20, 0]
    rows.loc[15, "visits"] = np.nan
    return rows


def fit_model(families, class_count=2, goal=None):
    """Bag each (family, config) over two folds, whose encoders differ."""
    options = DataOptions(source="table", split="random")
    loaded = load_from_frame(make_table(150, class_count), None, options)
    dataset, components = loaded.dataset, []
    for family, config in families:
        trainable, members = TRAINABLES[family], []
        for rows in (np.arange(100), np.arange(20, 150)):
            encoder, data = build_training_set(dataset, rows, 0, trainable.get_input_form(config))
            fitted = trainable.fit([Member(SMALL.get(family, {}) | config, data)], "cpu")
            members.append(EncodedAverage(encoder, list(fitted)))
        calibrator = Calibrator(0.9, np.arange(class_count) / 10)
        components.append(WeightedComponent(1 / len(families), calibrator, 1, members, True))
    tuned = TunedModel(Encoder.fit(dataset.x, dataset.categorical), components, Decision())
    decision = Decision.fit(dataset.y, tuned.predict_scores(dataset.x), goal or Goal())
    return Model(loaded.schema, convert_model(replace(tuned, decision=decision), dataset.x))


def build_inputs(model, rows):
    """Convert the columns as the manual says."""
    inputs = {}
    for column in model.schema.inputs:
        values = rows[column.name]
        if column.kind in ("categorical", "text"):
            inputs[column.name] = values.astype("string").fillna("").to_numpy(object)
        elif column.kind == "date":
            elapsed = pd.to_datetime(values) - pd.Timestamp(0)
            inputs[column.name] = elapsed.dt.total_seconds().to_numpy()
        else:
            inputs[column.name] = values.to_numpy(float)
    return inputs


def assert_exported_file_matches(model, rows, path):
    model.export(path)
    session = onnxruntime.InferenceSession(path)
    expected = Predictions.from_rows(model.tuned, model.schema, model.schema.read(rows))
    np.testing.assert_allclose(
        model.predict_proba(rows), expected.probabilities[:, model._class_order], rtol=0, atol=1e-9
    )
    for batch in (rows, rows[:1]):
        probabilities, labels = session.run(None, build_inputs(model, batch))
        np.testing.assert_allclose(probabilities, model.predict_proba(batch), rtol=0, atol=1e-7)
        assert labels.tolist() == model.predict(batch).tolist()


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_exported_family_matches_model(case, class_count, tmp_path):
    model = fit_model([case], class_count)
    assert_exported_file_matches(model, make_new_rows(class_count), tmp_path / "model.onnx")


@pytest.fixture(scope="module")
def ensemble():
    families = ("lightgbm", "extra-trees", "additive", "scl", "weighted-svm", "dfsvm")
    goal = Goal(positive=2, min_recall=0.9)
    return fit_model([(family, {}) for family in families], class_count=3, goal=goal)


def test_exported_ensemble_is_valid_and_applies_its_threshold(ensemble, tmp_path):
    assert ensemble.threshold_ is not None
    assert_exported_file_matches(ensemble, make_new_rows(3), tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


def test_exported_file_runs_without_skewtune(ensemble, tmp_path, capsys):
    ensemble.save(tmp_path / "model.skewtune")
    arguments = ["export", str(tmp_path), "--out", str(tmp_path / "model.onnx")]
    assert main(arguments) == 0
    assert "column 'seen': give dates as seconds since 1970" in capsys.readouterr().err
    assert main(arguments) == 2
    assert "exists" in capsys.readouterr().err

    for package in (np, onnxruntime):
        for directory in (source := Path(package.__file__).parent).parent.glob(f"{source.name}*"):
            (tmp_path / directory.name).symlink_to(directory)
    rows = make_new_rows(3)
    columns = {name: values.tolist() for name, values in build_inputs(ensemble, rows).items()}
    process = subprocess.run(
        [sys.executable, "-E", "-S", "-c", RUN_WITHOUT_SKEWTUNE],
        input=json.dumps(columns),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    probabilities, labels = json.loads(process.stdout)
    np.testing.assert_allclose(probabilities, ensemble.predict_proba(rows), rtol=0, atol=1e-7)
    assert labels == ensemble.predict(rows).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "file",
    sorted(TESTS.glob("storage/format-[12]/**/*.skewtune")),
    ids=lambda file: str(file.relative_to(TESTS)),
)
def test_stored_model_is_exported(file, tmp_path):
    model, rng, columns = load_model(file), np.random.default_rng(0), {}
    for column in model.schema.inputs:
        if column.kind == "categorical":
            columns[column.name] = rng.choice(column.categories, 40)
        else:
            values = rng.uniform(*(column.span or (0, 70)), 40)
            is_date = column.kind == "date"
            columns[column.name] = pd.to_datetime(values.round(), unit="s") if is_date else values
    assert_exported_file_matches(model, pd.DataFrame(columns), tmp_path / "model.onnx")


@pytest.mark.slow
def test_exported_svm_couples_the_probabilities_of_several_classes(tmp_path):
    model = fit_model([("svm", {"probability": True})], class_count=3)
    assert_exported_file_matches(model, make_new_rows(3), tmp_path / "model.onnx")


@pytest.mark.parametrize("name", ["age", "ward", "town", "seen"])
def test_model_of_one_column_is_exported(name, tmp_path):
    table = make_table(150).assign(seen=lambda rows: rows.seen.dt.floor("30D"))
    model = build_model(table[[name, "outcome"]])
    assert_exported_file_matches(model, make_new_rows(), tmp_path / "model.onnx")


def test_exported_file_reads_codes_and_declared_missing_values(tmp_path):
    table = make_table(90).assign(
        zip=np.resize(["00501", "10001", "A1", "-1"], 90), label=np.resize([0.0, 1.5, 7, 2], 90)
    )
    table = table[["zip", "label", "age"]].assign(ill=table.outcome == "a")
    model = build_model(table)
    inputs = [
        column.model_copy(update={"missing_values": ("7", "-1")}) for column in model.schema.inputs
    ]
    model = replace(model, schema=model.schema.model_copy(update={"inputs": tuple(inputs)}))
    assert model.export(tmp_path / "model.onnx") == [
        "column 'label': its input is named 'label (input)'"
    ]
    inputs = build_inputs(model, table)
    inputs["label (input)"] = inputs.pop("label")
    probabilities, labels = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(probabilities, model.predict_proba(table), rtol=0, atol=1e-9)
    assert labels.dtype == bool


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GaussianNB(), r"contains sklearn\.naive_bayes\.GaussianNB"),
        (KNeighborsClassifier(metric="cosine"), "knn with metric='cosine'"),
    ],
)
def test_unsupported_model_is_refused_by_name_and_still_predicts(estimator, message, tmp_path):
    model = build_model(make_table(60), estimator)
    with pytest.raises(InputError, match=message):
        model.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
    assert model.predict_proba(make_new_rows()).shape == (60, 2)


def test_compiled_model_predicts_any_batch_after_pickling_and_forking(ensemble):
    compiled = compile_model(ensemble.tuned)
    assert isinstance(compiled, CompiledModel)
    x = ensemble.schema.encode(make_table(2100, class_count=3, seed=2))
    expected = ensemble.tuned.predict_scores(x)
    np.testing.assert_allclose(compiled.predict_scores(x), expected, rtol=0, atol=1e-9)
    assert compiled.predict_scores(x[:0]).shape == (0, 3)
    copy = pickle.loads(pickle.dumps(compiled))
    np.testing.assert_allclose(copy.predict_scores(x[:9]), expected[:9], rtol=0, atol=1e-9)
    if (process_id := os.fork()) == 0:
        is_equal = False
        try:
            is_equal = np.allclose(compiled.predict_scores(x), expected)
        finally:
            os._exit(0 if is_equal else 1)
    assert os.waitpid(process_id, 0)[1] == 0


def test_fold_models_share_their_nodes(ensemble, tmp_path):
    replace(ensemble, tuned=ensemble.tuned.select_fold(0)).export(tmp_path / "one.onnx")
    ensemble.export(tmp_path / "two.onnx")
    one, two = (len(onnx.load(tmp_path / name).graph.node) for name in ("one.onnx", "two.onnx"))
    assert two < 1.2 * one


@pytest.mark.parametrize("family", ["lightgbm", "additive"])
def test_derived_features_and_text_are_exported(family, tmp_path, monkeypatch):
    monkeypatch.setattr("skewtune.data.derived.selection.MIN_Z_SCORE", -np.inf)
    table = make_interaction_table(300, "text")
    params = {"derived_features": True}
    search = SkewTuneClassifier(family, n_trials=1, params=params, cv=2, workers=0)
    model = search.fit(table.drop(columns="label"), table.label).model_
    rows = make_interaction_table(40, "text", seed=1)
    rows.loc[:4, "note"] = ["(Refund) please.", None, "", "refund! " * 200, " new  words "]
    rows.loc[5:7, "income"] = [0, np.nan, -1e-9]
    rows.loc[8:9, "shop"] = ["new shop", None]
    assert_exported_file_matches(model, rows, tmp_path / "model.onnx")
