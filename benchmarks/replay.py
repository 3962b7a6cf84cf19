"""What a replay costs, and whether it agrees with training.

    python -m benchmarks.replay speed TABLE
    python -m benchmarks.replay agreement TABLE DATASET...

TABLE is from `skewtune tabulate`, of τ on three folds of at least 20 datasets.
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

from skewtune import Study
from skewtune.platform.planning.replay import COMPARISON_DEFAULTS

N_LIVE_REPEATS = 2
AFTER_TRIALS = [1, 3, 10, 30]


def measure_speed(table: str) -> None:
    """The whole command, against what its trials took when they were recorded."""
    datasets = [str(options.name) for options in Study.open(table).spec.datasets[:20]]
    with tempfile.TemporaryDirectory() as directory:
        arguments = [
            "compare",
            *datasets,
            "--replay",
            table,
            "--seeds",
            "50",
            "--out",
            directory,
            "--json",
        ]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "skewtune", *arguments], check=True, capture_output=True
        )
        seconds = time.perf_counter() - start
        trials = Study.open(directory).trials()
    on_two_cores = trials.seconds.sum() / 2
    print(f"{len(trials):,} trials in {seconds:.0f} s")
    print(f"training them takes {on_two_cores:.0f} s on two cores: {on_two_cores / seconds:.0f}×")


def measure_agreement(table: str, *datasets: str) -> None:
    """Live searches on the table's own splits, each against the spread of replayed ones."""
    names = ["tpe", "random"]
    repeats = [{"name": n, "label": f"{n} {k}"} for n in names for k in range(N_LIVE_REPEATS)]
    fields = {"searchers": repeats, "folds": 3, "baseline": False, "workers": 0}
    live = _summarize_searches(Study(datasets, **COMPARISON_DEFAULTS, **fields))
    replayed = _summarize_searches(Study(datasets, replay=table, searchers=names, seeds=90))
    columns = [*AFTER_TRIALS, "held out"]
    by_split = replayed.groupby(["searcher", "dataset", "fold"])[columns]
    differences = live.set_index(["searcher", "dataset", "fold"])[columns] - by_split.mean()
    means = {"live": live, "replayed": replayed}
    print(pd.concat({k: v.groupby("searcher")[columns].mean() for k, v in means.items()}).round(4))
    print("standard error of the gap:", differences.groupby("searcher").sem().round(4), sep="\n")
    print(
        f"seconds a search: {live.seconds.mean():.1f} live, {replayed.seconds.mean():.1f} recorded"
    )


def _summarize_searches(study: Study) -> pd.DataFrame:
    """A row for each search: its best inner score after so many trials, and its held-out score."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        study.run(directory, record=False)
        with study.folder.read() as database:
            for selection_id, key, result in database.iterate_selections():
                trials = database.get_trials(database.get_searches(selection_id)[0][0])
                best = np.maximum.accumulate([trial.score for trial in trials])
                row = key._asdict() | {n: best[n - 1] for n in AFTER_TRIALS}
                row["searcher"], row["held out"] = (
                    key.searcher.split()[0],
                    result.test[0]["roc_auc"],
                )
                rows.append(row | {"seconds": sum(trial.seconds for trial in trials)})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    {"speed": measure_speed, "agreement": measure_agreement}[sys.argv[1]](*sys.argv[2:])
