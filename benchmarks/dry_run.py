"""Compares the estimate of `--dry-run` with the run, for five studies.

python -m benchmarks.dry_run [STUDY ...]

Each study is a command with the default workers, its report and MLflow. The wall times mean
something only on an idle machine.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from skewtune import Study

STUDIES: dict[str, dict[str, Any]] = {
    "scl": {"datasets": "glass0", "folds": 3},
    "dfsvm": {"datasets": "yeast3", "models": "dfsvm", "trials": 4, "folds": 3},
    "auto": {"datasets": "haberman", "models": "auto", "folds": 2},
    "lightgbm": {"datasets": "page-blocks0", "models": "lightgbm", "trials": 2, "folds": 3},
    "svm": {
        "datasets": ["ecoli1", "vehicle0"],
        "models": "weighted-svm",
        "searchers": ["tpe", "random"],
        "trials": 8,
        "folds": 3,
        "deliver": False,
    },
}


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_study(fields: dict[str, Any], directory: Path) -> dict[str, float]:
    estimate = Study(**fields).estimate_cost()
    (directory / "study.yaml").write_text(yaml.safe_dump(fields))
    command = [sys.executable, "-m", "skewtune", "run", "study.yaml", "--out", "out"]
    wall_start, cpu_start = time.perf_counter(), get_child_cpu_seconds()
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    wall_seconds = time.perf_counter() - wall_start
    study = Study.open(directory / "out")
    assert study.folder is not None
    with study.folder.read() as database:
        results = [(key, result) for _, key, result in database.iterate_selections() if result]
    trials = study.trials().dropna(subset="device")  # A repeated config is not trained again.
    return {
        "estimated work": estimate["core_seconds"],
        "trials": trials["seconds"].sum(),
        "ensembles": sum(result.seconds for key, result in results if key.model != "baseline"),
        "baseline": sum(result.seconds for key, result in results if key.model == "baseline"),
        "all CPU": get_child_cpu_seconds() - cpu_start,
        "estimated wall": estimate["wall_seconds"],
        "wall": wall_seconds,
    }


def main(*names: str) -> None:
    rows = {}
    for name in names or STUDIES:
        with tempfile.TemporaryDirectory() as directory:
            rows[name] = measure_study(STUDIES[name], Path(directory))
    table = pd.DataFrame(rows).T
    work = table[["trials", "ensembles", "baseline"]].sum(axis=1)
    table["work ratio"] = work / table["estimated work"]
    table["wall ratio"] = table["wall"] / table["estimated wall"]
    print("Seconds. Work is the CPU time of trials, ensembles and the baseline.")
    print("A ratio above 1 means that the estimate is too low.")
    print(table.round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
