"""A study's results as tables."""

from typing import Any

import pandas as pd

from skewtune.results.methods import to_metric_value
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import SelectionKey

COLUMNS = (
    *("dataset", "model", "searcher", "protocol", "status"),
    *("selected_on_test", "replayed", "test_folds"),
)


def build_results_frame(summary: dict[str, Any]) -> pd.DataFrame:
    """One row for each method and dataset, with a column for each test metric.

    Parameters
    ----------
    summary : dict
        What `Study.run` returns, and `summary.json` holds.

    Returns
    -------
    DataFrame
        `COLUMNS`, then each metric's mean over test folds and seeds, with the objective first.
        A method that was not tested has NaN there.

    Examples
    --------
    >>> results_frame(summary).pivot(index="dataset", columns="model", values="roc_auc")
    """
    results = summary["results"]
    measured = [name for row in results for name in row["test"]]
    metrics = list(dict.fromkeys([summary["metric"], *measured]))
    rows = [row | row["test"] | {"replayed": summary["replayed"]} for row in results]
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *metrics])
    return frame.astype(dict.fromkeys(metrics, float))


def build_fold_scores_frame(database: StudyDatabase) -> pd.DataFrame:
    """One row for each test fold of each method and seed, with a column for each test metric.

    `split` numbers the test sets of one search. Only `paper-dfsvm` has more than one.
    """
    spec, rows = database.get_spec(), []
    metrics = dict.fromkeys([spec.objective], float)
    for _, key, result in database.iterate_selections():
        labels = {"selected_on_test": key.on_test, "replayed": spec.replay is not None}
        for split, scores in enumerate(result.test if result else []):
            rows.append(key._asdict() | {"split": split} | labels | scores)
            metrics |= dict.fromkeys(scores, float)
    columns = [*SelectionKey._fields, "split", "selected_on_test", "replayed", *metrics]
    return pd.DataFrame(rows, columns=columns).astype(metrics)


def build_inner_fold_scores_frame(database: StudyDatabase) -> pd.DataFrame:
    """One row for each inner fold on which a trial was scored."""
    metric = database.get_spec().objective
    rows = [
        (*key, family, trial.number, trial.status, inner_fold, to_metric_value(metric, score))
        for selection_id, key, _ in database.iterate_selections()
        for search_id, family, *_ in database.get_searches(selection_id)
        for trial in database.get_trials(search_id)
        for inner_fold, score in enumerate(trial.fold_scores)
    ]
    columns = [*SelectionKey._fields, "family", "trial", "status", "inner_fold", "score"]
    return pd.DataFrame(rows, columns=columns).astype({"score": float})
