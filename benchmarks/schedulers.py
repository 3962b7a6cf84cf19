"""Compares the schedulers with plain TPE, in held-out score and in training steps.

    python -m benchmarks.schedulers DIRECTORY [DATASET...]

It records SCL's default space into DIRECTORY, resuming what is there, and replays it. The default
datasets are the first 20 of `benchmarks.record`.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from scipy import stats

from benchmarks.record import DATASETS
from skewtune import Study

TRIAL_COUNT, SEED_COUNT = 30, 6
REFERENCE = f"tpe, {TRIAL_COUNT} trials"
SEARCHERS = [
    {"name": "tpe", "label": REFERENCE},
    {"name": "tpe", "label": "tpe, 10 trials", "trials": 10},
    {"name": "tpe", "scheduler": "halving", "in_flight": 4},
    *({"name": "tpe", "scheduler": name} for name in ("asha", "hyperband", "median", "racing")),
    {
        "name": "tpe",
        "label": "tpe/asha, reduction_factor 9",
        "scheduler": {"name": "asha", "options": {"reduction_factor": 9}},
    },
]


def record_table(directory: Path, datasets: list[str]) -> None:
    if directory.exists():
        Study.open(directory).resume(record=False)
        return
    fields = {"preset": "default", "trials": 40, "folds": 2, "seeds": 1, "workers": 0}
    Study(datasets, tabulate=True, **fields).run(directory, record=False)


def replay_table(directory: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the held-out ROC AUC and the training steps, by dataset and searcher."""
    scores, steps = [], []
    for searcher in SEARCHERS:
        batch = {"pack_size": searcher.get("in_flight", 1)}
        study = Study(
            replay=directory, searchers=[searcher], trials=TRIAL_COUNT, seeds=SEED_COUNT, **batch
        )
        with tempfile.TemporaryDirectory() as output_directory:
            rows = study.run(output_directory, record=False)["results"]
            title = rows[0]["searcher"]
            by_dataset = {row["dataset"]: row["test"]["roc_auc"] for row in rows}
            scores.append(pd.Series(by_dataset, name=title))
            steps.append(study.trials().groupby("dataset").member_steps.sum().rename(title))
    return pd.concat(scores, axis=1), pd.concat(steps, axis=1)


def main(directory: str, *datasets: str) -> None:
    record_table(Path(directory), list(datasets or DATASETS[:20]))
    scores, steps = replay_table(Path(directory))
    for title in scores:
        gaps = scores[title] - scores[REFERENCE]
        margin = stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem()
        print(
            f"{title}: held-out ROC AUC {scores[title].mean():.4f} ({gaps.mean():+.4f} ± "
            f"{margin:.4f}), in {(steps[title] / steps[REFERENCE]).mean():.2f} of the steps"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
