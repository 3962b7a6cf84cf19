"""Compares the latency of commands with an earlier version's. Use an idle machine.

    python -m benchmarks.waits CHECKOUT [tune] [predict] [cross_validation] [read] [grid] [classes]

CHECKOUT is the directory of an earlier version. Both versions run as if installed and used before:
compiled, and with their caches filled. `read` and `grid` are set against pandas and the careful
baseline instead.
"""

import compileall
import json
import shutil
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import speed
from benchmarks.processes import ROOT, ProcessResult, run_python
from benchmarks.shapes import TABLES, write_table
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.reading import read_whole


class Version:
    """A checkout's package, copied into `directory`, which also holds its caches and its files."""

    def __init__(self, checkout: Path, directory: Path) -> None:
        self.directory = directory
        compileall.compile_dir(
            shutil.copytree(checkout / "skewtune", directory / "skewtune"), quiet=1
        )

    def run_python(self, *arguments: str | Path) -> ProcessResult:
        caches = str(self.directory / "caches")
        settings = {"XDG_CACHE_HOME": caches, "MPLCONFIGDIR": caches}
        return run_python(*arguments, settings=settings | {"PYTHONPATH": str(self.directory)})

    def tune(self, *arguments: str | Path) -> tuple[float, float]:
        """Its seconds, and its test ROC AUC."""
        _ = self.first_study
        completed = self.run_python("-m", "skewtune", "tune", *arguments, "--json")
        return completed.seconds, json.loads(completed.output)["test"]["roc_auc"]

    def predict(self) -> float:
        arguments = "predict", self.first_study, self.directory / "small.csv"
        return min(self.run_python("-m", "skewtune", *arguments).seconds for _ in range(3))

    @cached_property
    def first_study(self) -> Path:
        """It fills the caches, and gives a model to predict with."""
        table, study_directory = self.directory / "small.csv", self.directory / "study"
        write_table(table, *TABLES["small"])
        options = "--trials", "4", "--protocol", "holdout", "--out", study_directory
        self.run_python("-m", "skewtune", "tune", table, *options)
        return study_directory


def print_ratio(label: str, before: float, now: float, suffix: str = "") -> None:
    print(
        f"{label}: before {before:.2f} s, now {now:.2f} s, {before / now:.2f}x{suffix}", flush=True
    )


def _compare_tuning(label: str, old: Version, new: Version, *arguments: str | Path) -> None:
    (before, old_auc), (now, new_auc) = old.tune(*arguments), new.tune(*arguments)
    print_ratio(label, before, now, f"; ROC AUC {old_auc:.3f} and {new_auc:.3f}")


def measure_tune(old: Version, new: Version) -> None:
    _compare_tuning("default tune glass0", old, new, "glass0")


def measure_classes(old: Version, new: Version) -> None:
    write_table(table := new.directory / "classes.csv", *TABLES["classes"])
    _compare_tuning("tune --model dfsvm, 26 classes", old, new, table, "--model", "dfsvm")


def measure_predict(old: Version, new: Version) -> None:
    print_ratio("predict, 1,000 rows", old.predict(), new.predict())


def measure_cross_validation(old: Version, new: Version) -> None:
    script = Path(__file__).with_name("cross_validation.py")
    before, now = (json.loads(version.run_python("-P", script).output) for version in (old, new))
    scores = f"; ROC AUC {before['roc_auc']:.3f} and {now['roc_auc']:.3f}"
    print_ratio("cross_val_score, five folds", before["seconds"], now["seconds"], scores)
    for name, measurements in (("before", before), ("now", now)):
        fits, working = measurements["fits"], measurements["working"]
        of_all, of_later = (1 - sum(working[first:]) / sum(fits[first:]) for first in (0, 1))
        print(
            f"  starting and stopping {name}: {of_all:.0%}; "
            f"{of_later:.0%} after the first fit, which imports torch and Tune"
        )


def measure_read(old: Version, new: Version) -> None:
    """In CPU time. Loading also types the columns, and looks for duplicates and for leaks."""
    writers: dict[str, Callable[[Path], None]] = {
        "numbers, 1,000 x 12": lambda path: write_table(path, *TABLES["small"]),
        "numbers, 300,000 x 20": lambda path: write_table(path, *TABLES["tall"]),
        "numbers, 2,000 x 1,000": lambda path: write_table(path, *TABLES["wide"]),
        "text, 1,000 x 13": partial(write_customers, n_rows=1000),
        "text, 200,000 x 13": partial(write_customers, n_rows=200_000),
    }
    for name, write in writers.items():
        write(table := new.directory / "read.csv")
        baseline = _measure_min_cpu_seconds(partial(pd.read_csv, table))
        parsing = _measure_min_cpu_seconds(partial(read_whole, str(table), ReadOptions()))
        loading = _measure_min_cpu_seconds(partial(load_dataset, DataOptions(source=str(table))))
        print(
            f"read {name}: read_csv {1000 * baseline:.1f} ms; "
            f"parsed in {parsing / baseline:.2f} and loaded in {loading / baseline:.2f} times that "
            f"({1000 * loading:.0f} ms)",
            flush=True,
        )


def _measure_min_cpu_seconds(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, timer=time.process_time, repeat=3, number=1))


def write_customers(path: Path, n_rows: int) -> None:
    """Mostly text: an identifier, nine columns of categories and a date."""
    rng = np.random.default_rng(0)
    columns = {"customer_id": [f"C{number:07}" for number in rng.permutation(n_rows)]}
    for n_kinds in (2, 3, 5, 8, 12, 40, 200, 300, 1000):
        kinds = [f"Kind {number}" for number in range(n_kinds)]
        columns[f"of_{n_kinds}"] = rng.choice(kinds, n_rows)
    columns["joined"] = np.datetime64("2015-01-01") + rng.integers(3000, size=n_rows).astype(
        "m8[D]"
    )
    columns["age"] = rng.integers(18, 90, n_rows)
    columns["amount"] = rng.gamma(2, 50, n_rows).round(2)
    columns["churn"] = np.where(rng.random(n_rows) < 0.05, "yes", "no")
    pd.DataFrame(columns).to_csv(path, index=False)


def measure_grid(old: Version, new: Version) -> None:
    speed.run_benchmarks(["dfsvm"])


BENCHMARKS = {
    "tune": measure_tune,
    "predict": measure_predict,
    "cross_validation": measure_cross_validation,
    "read": measure_read,
    "grid": measure_grid,
    "classes": measure_classes,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= BENCHMARKS.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        earlier = Version(Path(sys.argv[1]), Path(temporary_directory, "old"))
        current = Version(ROOT, Path(temporary_directory, "new"))
        for name in sys.argv[2:] or BENCHMARKS:
            BENCHMARKS[name](earlier, current)
