"""Held-out quality, from a finished study such as those in benchmarks/studies.

    python -m benchmarks.quality STUDY_FOLDER

Prints each model's means, its paired difference from `auto`, and how well it is calibrated.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from skewtune.metrics import brier
from skewtune.results.methods import Method, load_methods
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory

METRICS = ["roc_auc", "average_precision", "g_mean"]


def compute_method_metrics(method: Method, database: StudyDatabase) -> dict:
    tests = pd.DataFrame([fold for result in method.results for fold in result.test])
    row = tests.filter([*METRICS, "recall"]).mean()
    searches = [search for entry in method.selections for search in database.get_searches(entry.id)]
    seconds = sum(trial.seconds for search, *_ in searches for trial in database.get_trials(search))
    seconds += sum(state.thinking_seconds for *_, state in searches)
    seconds += sum(result.seconds for result in method.results)
    folds = [
        arrays for entry in method.selections if "y" in (arrays := database.get_arrays(entry.id))
    ]
    y, calibrated, raw = (
        np.concatenate([fold[name] for fold in folds])
        for name in ("y", "probabilities", "uncalibrated")
    )
    prior = np.tile(np.bincount(y) / len(y), (len(y), 1))
    return {
        "dataset": method.key.dataset,
        "model": method.key.model,
        **row,
        "seconds_a_fit": seconds / len(method.selections),
        "frequency": prior[0, -1],
        "mean_probability": calibrated[:, -1].mean(),
        "brier": brier(y, calibrated),
        "brier_uncalibrated": brier(y, raw),
        "brier_prior": brier(y, prior),
    }


def load_quality_table(directory: str) -> pd.DataFrame:
    with StudyDirectory.open(directory).read() as database:
        return pd.DataFrame(
            [compute_method_metrics(method, database) for method in load_methods(database)]
        )


def main(directory: str) -> None:
    table = load_quality_table(directory)
    by_dataset = table.pivot(index="dataset", columns="model")
    print(by_dataset["roc_auc"].round(3).to_string(), end="\n\n")
    print(table.drop(columns="dataset").groupby("model").mean().round(4).T.to_string(), end="\n\n")
    is_improved = table.brier < table[["brier_uncalibrated", "brier_prior"]].min(axis=1)
    print(
        "datasets where calibration beats both:", is_improved.groupby(table.model).sum().to_dict()
    )
    print(
        "largest gap to the frequency:",
        (table.mean_probability - table.frequency)
        .abs()
        .groupby(table.model)
        .max()
        .round(3)
        .to_dict(),
    )
    for other in sorted(set(table.model) - {"auto"}) if "auto" in set(table.model) else []:
        for metric in METRICS:
            gains = by_dataset[metric]["auto"] - by_dataset[metric][other]
            low, high = stats.ttest_1samp(gains, 0).confidence_interval()
            print(f"auto - {other}, {metric}: {gains.mean():+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main(sys.argv[1])
