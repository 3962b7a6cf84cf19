"""Times `SkewTuneClassifier` inside `cross_val_score`, in whichever version is on the path.

It prints JSON: the seconds of each fit, and how many of them lay between its first task's start
and its last task's end. The rest is starting and stopping.
"""

import json
import sqlite3
import time
from contextlib import closing
from typing import Any
from unittest.mock import patch

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_validate

from skewtune import SkewTuneClassifier, Study

TASK_SPAN_QUERY = "SELECT max(started + seconds) - min(started) FROM jobs"


def main() -> None:
    task_seconds, run = [], Study.run

    def run_and_record(study: Study, *arguments: Any, **options: Any) -> dict[str, Any]:
        summary = run(study, *arguments, **options)
        with closing(sqlite3.connect(f"{summary['folder']}/ledger.db")) as database:
            task_seconds.append(database.execute(TASK_SPAN_QUERY).fetchone()[0])
        return summary

    x, y = load_breast_cancer(return_X_y=True)
    start = time.perf_counter()
    with patch.object(Study, "run", run_and_record):
        scores = cross_validate(SkewTuneClassifier(), x, y, scoring="roc_auc", error_score="raise")
    measurements = {
        "seconds": time.perf_counter() - start,
        "fits": scores["fit_time"].tolist(),
        "working": task_seconds,
        "roc_auc": scores["test_score"].mean(),
    }
    print(json.dumps(measurements))


if __name__ == "__main__":
    main()
