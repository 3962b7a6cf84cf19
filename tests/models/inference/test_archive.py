"""The model file: corruption, user-defined types, and format 1."""

import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import skops.io
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from skewtune import InputError
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.models.fitted import FittedEstimator
from skewtune.models.inference import archive, files
from skewtune.models.inference.reading import iterate_dicts
from skewtune.models.members import Member
from skewtune.trainables.registry import find_trainable

FORMAT_1 = Path(__file__).parent / "format-1"  # written by skewtune 0.1.0; never regenerate it

USERS_MODULE = """
import numpy as np
import scipy.special

class Linear:
    def __init__(self, weights, scaler=None):
        self.weights, self.scaler = weights, scaler

    def predict_proba(self, x):
        return scipy.special.softmax((self.scaler(x) if self.scaler else x) @ self.weights, axis=1)

    def to_arrays(self):
        return {"layers": ({"kind": self.weights},), "scaler": self.scaler}

    @classmethod
    def from_arrays(cls, stored):
        return cls(stored["layers"][0]["kind"], stored["scaler"])

class Plain:
    def predict_proba(self, x):
        return np.full((len(x), 2), 0.5)
"""
WEIGHTS = np.arange(8.0).reshape(4, 2) ** 2 / 50


@pytest.fixture
def users_module(tmp_path, monkeypatch):
    (tmp_path / "users_models.py").write_text(USERS_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("users_models")
    sys.modules.pop("users_models", None)


@pytest.fixture
def model_file(make_training_set, save_scorers):
    """A file with each kind of estimator."""
    configs = {
        "forest": {"n_estimators": 2},
        "boosted-trees": {"max_iter": 1, "categorical_features": [0], "scaling": None},
        "logistic": {},
        "svm": {"probability": True, "recentre": True},
        "weighted-svm": {"scaling": "bins"},
        "knn": {},
    }
    members = [
        find_trainable(name).fit([Member(c, make_training_set())], "cpu")[0]
        for name, c in configs.items()
    ]
    return save_scorers(*members)


def read_zip(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def copy_with_changes(path, changes):
    other = path.with_name("other.skewtune")
    other.write_bytes(files.build_zip(read_zip(path) | changes, compressed=False))
    return other


def serialize_array(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_built_in_models_are_json_and_arrays_that_name_no_module(model_file):
    stored = read_zip(model_file)
    assert {name.rpartition(".")[2] for name in stored} == {"json", "npy"}
    assert b"sklearn" not in stored["model.json"] and b"skewtune" not in stored["model.json"]
    model, schema, _ = archive.load_archive(model_file)
    assert archive.serialize_model(model, schema) == model_file.read_bytes()
    assert set(archive.list_requirements(model_file)) == {
        *archive.BASE_REQUIREMENTS,
        "scikit-learn",
    }


def test_corrupt_array_is_rejected_or_keeps_the_output_shape(model_file):
    x = np.random.default_rng(0).normal(size=(20, 4)) * 5
    for name, content in read_zip(model_file).items():
        if not name.endswith(".npy"):
            continue
        array = np.load(io.BytesIO(content))
        for invalid in (array[None], array.astype(str), array.astype(object)):
            with pytest.raises(InputError, match="is damaged"):
                archive.load_archive(
                    copy_with_changes(model_file, {name: serialize_array(invalid)})
                )
        for perturbed in (array[1:], array + 1000):
            try:
                model, *_ = archive.load_archive(
                    copy_with_changes(model_file, {name: serialize_array(perturbed)})
                )
            except InputError:
                continue
            with np.errstate(all="ignore"):
                assert model.predict_scores(x).shape == (20, 2)


@pytest.mark.parametrize(
    ("field", "index", "value", "message"),
    [
        ("children", 2, 0, "one parent"),  # back to a root
        ("children", 0, 10**6, "children must be in the range"),
        ("children", 0, -1, "children must be in the range"),
        ("columns", 0, 4, "columns must be in the range"),
        ("thresholds", -1, 0.0, "a leaf cannot split"),
    ],
)
def test_tree_with_cycle_or_out_of_range_index_is_rejected(
    model_file, field, index, value, message
):
    stored = read_zip(model_file)
    trees = next(
        n for n in iterate_dicts(json.loads(stored["model.json"])) if n.get("kind") == "trees"
    )
    name = trees["fields"][field]["file"]
    array = np.load(io.BytesIO(stored[name]))
    array[index] = value
    with pytest.raises(InputError, match=message):
        archive.load_archive(copy_with_changes(model_file, {name: serialize_array(array)}))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (b'"n_classes": 2', b'"n_classes": 10000000000', "number of classes"),
        (b'"n_trees": 2', b'"n_trees": "2"', "n_trees has the wrong type"),
        (b'"kernel": "rbf"', b'"kernel": "eval"', "kernel has the wrong type or value"),
        (b'"kind": "forest"', b'"kind": "os.system"', "'os.system' is unknown"),
        (b'"n_neighbours": 5', b'"n_neighbours": 5000', "fewer rows than neighbours"),
        (b"{", b"[" * 10**6, "RecursionError"),
    ],
    ids=range(6),
)
def test_invalid_json_field_is_rejected(model_file, before, after, message):
    changed = read_zip(model_file)["model.json"].replace(before, after, 1)
    with pytest.raises(InputError, match=message):
        archive.load_archive(copy_with_changes(model_file, {"model.json": changed}))


def test_truncated_newer_or_oversized_file_is_rejected(model_file, monkeypatch):
    with pytest.raises(InputError, match="from a later skewtune"):
        archive.load_archive(copy_with_changes(model_file, {"manifest.json": b'{"format": 99}'}))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="decompressed size limit"):
        patch.setattr(files, "BASE_BUDGET_BYTES", 0)
        patch.setattr(files, "MAX_COMPRESSION_RATIO", 1)
        archive.load_archive(model_file)
    model_file.write_bytes(model_file.read_bytes()[:-100])
    with pytest.raises(InputError, match="is not a skewtune model"):
        archive.load_archive(model_file)


def test_other_estimators_go_through_skops_and_need_no_trust(make_training_set, save_scorers):
    data = make_training_set()
    fitted = FittedEstimator(LinearDiscriminantAnalysis().fit(data.x, data.y), 2)
    archive.check_storable(fitted, data.x)
    path = save_scorers(fitted)
    np.testing.assert_array_equal(
        archive.load_archive(path)[0].predict_scores(data.x), fitted.predict_proba(data.x)
    )
    assert {"skops", "scikit-learn"} < set(archive.list_requirements(path))

    name = next(name for name in read_zip(path) if name.endswith(".skops"))
    with pytest.raises(InputError, match=r"does not know: _pickle\.loads"):
        archive.load_archive(copy_with_changes(path, {name: skops.io.dumps(pickle.loads)}))


class SubclassedSVC(SVC):
    pass


def test_subclass_is_not_converted_as_its_base_class(make_training_set, save_scorers):
    data = make_training_set()
    with pytest.raises(InputError, match=r"does not know: .*SubclassedSVC"):
        archive.load_archive(save_scorers(FittedEstimator(SubclassedSVC().fit(data.x, data.y), 2)))


def test_users_types_are_imported_only_once_trusted(users_module, make_training_set, save_scorers):
    data = make_training_set()
    members = users_module.Linear(WEIGHTS, data.scaler("standard")), users_module.Plain()
    path = save_scorers(*members)
    del sys.modules["users_models"]
    with pytest.raises(InputError, match=r"users_models\.Linear, users_models\.Plain.*--trust"):
        archive.load_archive(path)
    assert archive.list_user_modules(path) == ["users_models"]
    assert "scipy" in archive.list_requirements(path)
    assert "users_models" not in sys.modules

    model, *_ = archive.load_archive(path, ["users_models.Linear", "users_models.Plain"])
    expected = np.mean([member.predict_proba(data.x) for member in members], axis=0)
    np.testing.assert_array_equal(model.predict_scores(data.x), expected)

    del sys.modules["users_models"].Linear
    with pytest.raises(InputError, match=r"could not build users_models\.Linear"):
        archive.load_archive(path, True)


def test_cloudpickled_class_is_checked_without_importing_it():
    notebook = {"__name__": "__main__"}
    exec(USERS_MODULE, notebook)
    for model in (notebook["Linear"](WEIGHTS), notebook["Plain"]()):
        archive.check_storable(pickle.loads(cloudpickle.dumps(model)), np.eye(4))


@pytest.mark.parametrize(
    ("to_arrays", "message"),
    [
        (lambda self: {"layers": [{"kind": -self.weights}], "scaler": None}, "predicts different"),
        (lambda self: {"layers": {1, 2}}, "must give NumPy arrays and plain data, not .*set"),
        (lambda self: {1: 2}, "keys must be text"),
        (lambda self: {}, "KeyError: 'layers'"),
    ],
)
def test_unserializable_model_error_gives_the_cause(users_module, to_arrays, message):
    users_module.Linear.to_arrays = to_arrays
    with pytest.raises(InputError, match=f"Linear cannot be saved: .*{message}.*from_arrays"):
        archive.check_storable(users_module.Linear(WEIGHTS), np.eye(4))


def test_local_class_is_rejected(users_module):
    class Inner(users_module.Linear):
        pass

    with pytest.raises(InputError, match="inside a function"):
        archive.check_storable(Inner(WEIGHTS), np.eye(4))


@pytest.mark.parametrize(
    ("name", "table", "trusted"),
    [
        ("two-classes", "haberman", []),
        ("six-classes", "glass", []),
        ("users", "haberman", ["plugins.Ranker"]),
    ],
)
def test_format_1_predictions_are_unchanged(tmp_path, name, table, trusted):
    x = load_dataset(DataOptions(source=table)).dataset.x[::10]
    expected = json.loads((FORMAT_1 / "expected.json").read_text())[name]
    model, schema, _ = archive.load_archive(FORMAT_1 / f"{name}.skewtune", trusted)
    np.testing.assert_allclose(model.predict_scores(x), expected, atol=1e-9)
    assert ("skops" in archive.list_requirements(FORMAT_1 / f"{name}.skewtune")) == (
        name == "users"
    )

    (tmp_path / "again.skewtune").write_bytes(archive.serialize_model(model, schema))
    resaved, *_ = archive.load_archive(tmp_path / "again.skewtune", trusted)
    np.testing.assert_allclose(resaved.predict_scores(x), expected, atol=1e-9)
