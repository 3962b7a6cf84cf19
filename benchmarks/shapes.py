"""Times commands on tables of shapes that the defaults were not chosen on.

python -m benchmarks.shapes [small] [wide] [classes] [tall]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks.engine import measure_seconds
from benchmarks.processes import time_module
from skewtune import load_model
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.models.members import Member, TrainingSet
from skewtune.trainables.registry import find_trainable

# Rows, columns and classes.
TABLES = {
    "small": (1000, 12, 2),
    "wide": (2000, 1000, 2),
    "classes": (10_000, 16, 26),
    "tall": (300_000, 20, 2),
}


def write_table(path: Path, n_rows: int, n_columns: int, n_classes: int) -> None:
    shares = [0.95] if n_classes == 2 else [(k + 2) / 403 for k in range(n_classes)]
    x, y = make_classification(
        n_rows, n_columns, n_informative=10, n_classes=n_classes, weights=shares, random_state=1
    )
    pd.DataFrame(x).add_prefix("v").assign(label=y).to_csv(path, index=False, float_format="%.6g")


def time_reading(table: Path) -> None:
    load_dataset(DataOptions(source="glass0"))  # so that imports are not timed
    measured = min(
        measure_seconds(lambda: load_dataset(DataOptions(source=str(table)))) for _ in range(2)
    )
    print(
        f"  read: {measured:.2f} s; "
        f"pandas.read_csv {measure_seconds(lambda: pd.read_csv(table)):.2f} s"
    )


def time_comparison_method(table: Path) -> None:
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    data = load_dataset(DataOptions(source=str(table))).dataset
    member = Member({"max_depth": 8}, TrainingSet(data.x, data.y, len(data.classes), 0))
    plain = make_pipeline(StandardScaler(), SMOTE(), DecisionTreeClassifier(max_depth=8))
    with threadpool_limits(1):
        baseline = measure_seconds(lambda: plain.fit(data.x, data.y))
        measured = measure_seconds(lambda: find_trainable("smote+tree").fit([member], "cpu"))
    print(
        f"  one fit of smote+tree: {measured:.2f} s; imbalanced-learn's pipeline {baseline:.2f} s"
    )


def time_tuning(table: Path, model: str) -> None:
    study_directory = table.with_name(model)
    tune = time_module("skewtune", "tune", table, "--model", model, "--out", study_directory)
    predict = time_module("skewtune", "predict", study_directory, table)
    in_process = measure_seconds(
        partial(load_model(study_directory).predict_proba, pd.read_csv(table))
    )
    print(
        f"  {model}: tune {tune:.0f} s, predict {predict:.1f} s, predict_proba {in_process:.2f} s"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            write_table(table := Path(temporary_directory, "table.csv"), *TABLES[name])
            print(f"{name} {TABLES[name]}")
            time_reading(table)
            time_comparison_method(table)
            for model in ("scl", "dfsvm"):
                time_tuning(table, model)
