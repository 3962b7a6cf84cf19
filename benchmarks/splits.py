"""Compares the reported ROC AUC with that on new rows, for generated tables of dependent rows.

python -m benchmarks.splits [SEED_COUNT]
"""

import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from skewtune import InputError, Study, load_model

FORMS = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/dependent_tables.py"))[
    "FORMS"
]
FIELDS = {"models": "lightgbm", "trials": 1, "baseline": False, "explain": False, "workers": 0}


def measure_optimism(table: pd.DataFrame, new_rows: pd.DataFrame, split: str) -> float:
    """The reported ROC AUC less that on `new_rows`, or NaN if the table is refused."""
    with tempfile.TemporaryDirectory() as directory:
        try:
            study = Study({"source": table, "split": split}, **FIELDS)
            summary = study.run(directory, record=False)
        except InputError:
            return np.nan
        probabilities = load_model(directory).predict_proba(new_rows)[:, 1]
    return summary["test"]["roc_auc"] - roc_auc_score(new_rows.label, probabilities)


def main(seed_count: str = "8") -> None:
    for name, make_tables in FORMS.items():
        tables = [make_tables(seed) for seed in range(1, int(seed_count) + 1)]
        for split in ("auto", "random"):
            optimism = pd.Series([measure_optimism(*pair, split) for pair in tables])
            mean, refused_count = f"{optimism.mean():+.3f}", optimism.isna().sum()
            print(f"{name}, {split}: {mean} ± {optimism.sem():.3f}; {refused_count} refused")


if __name__ == "__main__":
    main(*sys.argv[1:])
