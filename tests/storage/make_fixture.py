"""Makes tests/storage/format-N: a small finished study with every built-in kind of model.

    python tests/storage/make_fixture.py

Never regenerate the directory of a released format: it represents users' files.
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from skewtune import Study, load_model
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.models.inference.archive import FORMAT_VERSION
from skewtune.models.inference.files import ZipReader
from skewtune.models.inference.node_types import BY_NAME
from skewtune.models.inference.reading import ModelReader

FIXTURE = Path(__file__).resolve().parent / f"format-{FORMAT_VERSION}"
N_ROWS = 5

MODELS = [
    "scl",
    "dfsvm",
    "auto",
    "mlp",
    "svm",
    {"name": "svm", "label": "platt", "set": {"probability": True, "recentre": False}},
    "knn",
    "tree",
    "forest",
    "balanced-forest",
    "extra-trees",
    "boosted-trees",
    "fsvm-cen",
    "logistic",
    "lightgbm",
    "additive",
]
TINY = {
    "scl.max_steps": 27,
    "scl.hidden": 8,
    "scl.embedding": 4,
    "dfsvm.steps": 20,
    "dfsvm.q": 2,
    "mlp.hidden_layer_sizes": 4,
    "mlp.max_iter": 20,
    "boosted-trees.max_iter": 3,
    "lightgbm.max_rounds": 5,
    **{f"{name}.n_estimators": 3 for name in ("forest", "balanced-forest", "extra-trees")},
    **{f"{name}.max_depth": 3 for name in ("forest", "balanced-forest", "extra-trees")},
}


def run_study(directory):
    study = Study(
        name="haberman",
        datasets=["haberman"],
        models=MODELS,
        set=TINY,
        protocol="holdout",
        trials=3,
        baseline=False,
        resources={"workers": 0},
    )
    summary = study.run(directory, record=False)
    assert summary["ok"] and summary["finished"], summary["failures"]


def copy_study_files(study, fixture):
    """Copy the models, and the database as one file with no host name or local path."""
    shutil.copytree(study / "models", fixture / "models")
    with closing(sqlite3.connect(study / "ledger.db")) as connection:
        with connection:
            connection.execute("UPDATE jobs SET node = 'localhost'")
        connection.execute("VACUUM INTO ?", [str(fixture / "ledger.db")])
    database = (fixture / "ledger.db").read_bytes()
    for path in (study.parent, FIXTURE.parents[2], Path(sys.prefix)):
        assert bytes(path) not in database, f"the ledger names {path}"


def list_node_types(model):
    reader = ModelReader(ZipReader(model.read_bytes()))
    return {node["kind"] for node in reader.find_nodes(*BY_NAME)}


def write_expected(fixture):
    models = sorted(fixture.glob("models/*.skewtune"))
    missing = set(BY_NAME).difference(*map(list_node_types, models))
    assert not missing, f"no model holds the kinds {sorted(missing)}"
    x = load_dataset(DataOptions(source="haberman")).dataset.x[:N_ROWS]
    expected = {model.name: load_model(model).predict_proba(x)[:, 1] for model in models}
    pd.DataFrame(expected).to_csv(fixture / "expected.csv", index=False)


def write_mixed(study, directory):
    """A model with missing values, few and many categories, and a goal for one of three classes."""
    rng, n_rows = np.random.default_rng(0), 600
    shops, amounts = rng.integers(40, size=n_rows), rng.gamma(2, 50, n_rows).round(2)
    risks = shops % 3 + amounts / 100 + rng.normal(0, 0.5, n_rows)
    columns = {
        "shop": [f"s{shop}" for shop in shops],
        "channel": rng.choice(["web", "phone", "store"], n_rows),
        "amount": np.where(rng.random(n_rows) < 0.1, np.nan, amounts),
        "outcome": np.array(["fine", "late", "fraud"])[np.digitize(risks, [2.5, 3.5])],
    }
    table = pd.DataFrame(columns)
    Study(
        {"source": table, "name": "orders", "positive": "fraud"},
        models=[{"name": "auto", "shares": {"lightgbm": 1, "additive": 1, "scl": 1}}],
        set={key: value for key, value in TINY.items() if key.startswith(("scl", "lightgbm"))},
        top="10%",
        protocol="none",
        inner_folds=2,
        baseline=False,
        workers=0,
    ).run(study, record=False)
    directory.mkdir()
    model, rows = load_model(study), table[:30].drop(columns="outcome")
    model.save(directory / "model.skewtune")
    rows.join(model.explain(rows)).to_csv(directory / "expected.csv", index=False)


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        study, fixture = Path(temporary_directory, "study"), Path(temporary_directory, "fixture")
        run_study(study)
        copy_study_files(study, fixture)
        write_expected(fixture)
        write_mixed(Path(temporary_directory, "mixed"), fixture / "mixed")
        shutil.rmtree(FIXTURE, ignore_errors=True)
        shutil.copytree(fixture, FIXTURE)


if __name__ == "__main__":
    main()
