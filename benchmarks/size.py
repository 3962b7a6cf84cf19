"""Time and peak memory of one fit and prediction as tables grow, and the default search on a
fraud-like table against histogram gradient boosting.

    python -m benchmarks.size [growth] [fraud]
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits


def make_fraud_table(n_rows: int, share: float = 0.002) -> tuple[np.ndarray, np.ndarray]:
    """30 columns: 10 informative in three clusters a class, 5 redundant, and 5 heavy-tailed."""
    x, y = make_classification(
        n_rows,
        30,
        n_informative=10,
        n_redundant=5,
        n_clusters_per_class=3,
        weights=[1 - share],
        flip_y=0,
        class_sep=1.5,
        random_state=0,
    )
    x[:, :5] = np.exp(x[:, :5] / 2)
    return x, y


def _measure_fit(name: str, n_rows: int) -> tuple[float, float]:
    import skewtune

    model, (x, y) = getattr(skewtune, name)(random_state=0), make_fraud_table(n_rows, share=0.02)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(x, y).predict_proba(x)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_growth() -> None:
    for name in ("SCLClassifier", "DFSVMClassifier"):
        previous = None
        for n_rows in (10_000, 100_000, 1_000_000):
            with multiprocessing.get_context("spawn").Pool(1) as pool:  # for a peak of its own
                current = pool.apply(_measure_fit, (name, n_rows))
            steps = (
                f" ({current[0] / previous[0]:.1f}x, {current[1] / previous[1]:.1f}x)"
                if previous
                else ""
            )
            print(
                f"{name} {n_rows:,} rows: {current[0]:.1f} s, {current[1]:.2f} GB{steps}",
                flush=True,
            )
            previous = current


def measure_fraud_study() -> None:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import average_precision_score

    from skewtune.storage.directory import StudyDirectory

    x, y = make_fraud_table(200_000)
    with tempfile.TemporaryDirectory() as temporary_directory:
        table, study_directory = (
            Path(temporary_directory, "fraud.csv"),
            Path(temporary_directory, "study"),
        )
        pd.DataFrame(x).add_prefix("v").assign(fraud=y).to_csv(
            table, index=False, float_format="%.6g"
        )
        start, peak = time.perf_counter(), 0
        with psutil.Popen(
            [sys.executable, "-m", "skewtune", "tune", table, "--out", study_directory]
        ) as tuning:
            while tuning.poll() is None:
                peak = max(peak, _measure_memory(tuning))
                time.sleep(2)
        print(f"tune: {time.perf_counter() - start:.0f} s, {peak / 2**30:.2f} GB in all processes")
        score_of_study = json.loads((study_directory / "summary.json").read_text())["test"][
            "average_precision"
        ]
        with StudyDirectory(study_directory).read() as database:
            test = next(
                database.get_arrays(selection_id)["rows"]
                for selection_id, key, _ in database.iterate_selections()
                if key.fold == "0"
            )
    train = np.setdiff1d(np.arange(len(y)), test)
    print(f"average precision: ours {score_of_study:.3f}")
    # At its defaults boosting diverges on so rare a class, so it is also given what helps it.
    for options in ({}, {"class_weight": "balanced"}, {"l2_regularization": 1, "max_iter": 500}):
        boosted = HistGradientBoostingClassifier(random_state=0, **options).fit(x[train], y[train])
        score = average_precision_score(y[test], boosted.predict_proba(x[test])[:, 1])
        print(f"average precision: boosting {options} {score:.3f}")


def _measure_memory(process: psutil.Process) -> int:
    """With shared pages counted once."""
    try:
        return sum(
            member.memory_full_info().pss for member in [process, *process.children(recursive=True)]
        )
    except psutil.Error:
        return 0


if __name__ == "__main__":
    for part in sys.argv[1:] or ["growth", "fraud"]:
        {"growth": measure_growth, "fraud": measure_fraud_study}[part]()
