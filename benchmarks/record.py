"""Makes the record that the searcher `transfer` ships with.

    python -m benchmarks.record DIRECTORY [TABLE...]

It tabulates each family's space into DIRECTORY, resuming what is there, and writes
skewtune/searchers/record.json.gz. Further TABLEs are recorded for SCL's wide space, LightGBM and
the additive model. docs/transfer.md lists those of the shipped record.
"""

import gzip
import json
import sys
from dataclasses import asdict
from pathlib import Path

import skewtune.searchers
from skewtune import Study
from skewtune.searchers.experience import RECORD_FILE, load_recorded_searches

# None is among the unseen datasets of docs/quality.md, or of a family with one of them.
DATASETS = [
    *("abalone9-18", "abalone-17_vs_7-8-9-10", "australian", "balance", "car-good"),
    *("cleveland-0_vs_4", "contraceptive", "ecoli3", "ecoli-0-1-4-7_vs_2-3-5-6", "flare-F"),
    *("glass0", "glass1", "glass2", "haberman", "ionosphere", "mammographic", "page-blocks0"),
    *("pima", "vehicle3", "winequality-white-3_vs_7", "yeast-1_vs_7", "yeast4"),
]
SMALL_BUDGET = {"seeds": 1, "folds": 2}
TABLES = {
    "wide": {"preset": "wide", "trials": 32, "seeds": 1},
    "tau": {"preset": "tau", "trials": 32, "seeds": 2},
    "kernels": {"models": ["dfsvm", "weighted-svm"], "trials": 16, **SMALL_BUDGET},
    "trees": {"models": ["extra-trees", "boosted-trees"], "trials": 8, **SMALL_BUDGET},
    "paths": {
        "models": [{"name": "lightgbm", "trials": 16}, {"name": "additive", "trials": 4}],
        "preset": "default",
        **SMALL_BUDGET,
    },
}


def tabulate_spaces(directory: Path, extra_datasets: list[str]) -> None:
    for name, fields in TABLES.items():
        if (directory / name).exists():
            Study.open(directory / name).resume(record=False)
        else:
            datasets = DATASETS + extra_datasets if name in ("wide", "paths") else DATASETS
            Study(datasets, tabulate=True, **fields).run(directory / name, record=False)


def write_record(directory: Path) -> None:
    searches = [
        asdict(search) for name in TABLES for search in load_recorded_searches(directory / name)
    ]
    for search in searches:
        search["scores"] = [round(score, 5) for score in search["scores"]]
    file = Path(skewtune.searchers.__file__).with_name(RECORD_FILE)
    file.write_bytes(gzip.compress(json.dumps(searches).encode(), mtime=0))


if __name__ == "__main__":
    tabulate_spaces(Path(sys.argv[1]), sys.argv[2:])
    write_record(Path(sys.argv[1]))
