"""`transfer` with 6 trials and with 24, against the default search.

    python -m benchmarks.transfer replayed DIRECTORY TABLE
    python -m benchmarks.transfer live DIRECTORY DATA...

The first replays `transfer` on a table of the wide space, and trains the default search on the same
folds. The second trains all three, on other folds. Both resume what DIRECTORY holds.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats

from skewtune import Study

DEFAULT = {"name": "tpe"}
TRANSFER = [{"name": "transfer", "label": f"transfer-{n}", "trials": n} for n in (6, 24)]
RANDOM = [{"name": "random", "label": f"random-{n}", "trials": n} for n in (6, 24)]
TRAINED = {"protocol": "nested", "folds": 3, "deliver": False, "baseline": False, "workers": 0}


def compare_replayed(directory: str, table: str) -> None:
    fields = {"searchers": TRANSFER + RANDOM, "seeds": 30, "in_flight": 8, "pack_size": 4}
    replay = _run_or_resume(Path(directory, "replayed"), replay=table, ensemble=True, **fields)
    datasets = Study.open(table).spec.datasets
    default = _run_or_resume(
        Path(directory, "default"), datasets=datasets, searchers=[DEFAULT], **TRAINED
    )
    _print_comparison(default, replay)


def compare_live(directory: str, *datasets: str) -> None:
    fields = {"datasets": datasets, "seeds": [1], **TRAINED}
    default = _run_or_resume(Path(directory, "live-default"), searchers=[DEFAULT], **fields)
    _print_comparison(
        default, _run_or_resume(Path(directory, "live"), searchers=TRANSFER, **fields)
    )


def _run_or_resume(directory: Path, **fields: Any) -> Study:
    if not directory.exists():
        Study(**fields).run(directory, record=False)
    elif not Study.open(directory).summary()["finished"]:
        Study.open(directory).resume(record=False)
    return Study.open(directory)


def _print_comparison(*studies: Study) -> None:
    results = pd.concat([study.results() for study in studies])
    scores = results.pivot(index="dataset", columns="searcher", values="roc_auc")
    trials = pd.concat([study.trials() for study in studies])
    seconds = trials.groupby(["searcher", "dataset", "seed", "fold"]).seconds.sum()
    print(scores.round(3).to_string(), end="\n\n")
    default = scores[studies[0].spec.searchers[0].title]
    for searcher, searcher_scores in scores.items():
        line = (
            f"{searcher:12} {searcher_scores.mean():.4f}, {seconds[searcher].mean():.1f} s a search"
        )
        if (gains := searcher_scores - default).any():
            low, high = stats.ttest_1samp(gains, 0).confidence_interval()
            line += f", {gains.mean():+.4f} ({low:+.4f} to {high:+.4f})"
        print(line)


if __name__ == "__main__":
    {"replayed": compare_replayed, "live": compare_live}[sys.argv[1]](*sys.argv[2:])
