"""The error rates of `evaluate` on generated tables of dependent rows, where nothing has changed.

python -m benchmarks.dependent_rows [STUDY_COUNT] [TABLES_PER_STUDY]

Labels are independent of the columns, so a model's true ROC AUC is 0.5, and its true recall is
the share of rows that it flags.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from skewtune import Study, evaluate, load_model

FIELDS = {"models": "logistic", "trials": 1, "baseline": False, "explain": False, "workers": 0}
POSITIVE_RATE, COLUMNS = 0.2, list("abcd")

type TableFactory = Callable[[np.random.Generator, int], pd.DataFrame]


def make_groups(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
    """Groups of six similar rows with one label."""
    groups = np.arange(row_count) // 6
    x = rng.normal(size=(row_count, len(COLUMNS)))[groups]
    table = pd.DataFrame(x + 0.2 * rng.normal(size=x.shape), columns=COLUMNS)
    return table.assign(key=groups, label=1 * (rng.random(row_count) < POSITIVE_RATE)[groups])


def make_series(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
    """Columns and labels with an autocorrelation that halves every five rows."""
    noise = pd.DataFrame(rng.normal(size=(row_count + 50, len(COLUMNS) + 1)))
    series = noise.ewm(halflife=5).mean().to_numpy()[50:]
    label = series[:, -1] > np.quantile(series[:, -1], 1 - POSITIVE_RATE)
    table = pd.DataFrame(series[:, :-1], columns=COLUMNS)
    return table.assign(key=np.arange(row_count), label=1 * label)


FORMS: dict[str, TableFactory] = {"group": make_groups, "time": make_series}


def iterate_errors(
    form: str, seed: int, table_count: int, row_count: int = 900
) -> Iterator[dict[str, bool]]:
    """Tune one study, and yield the errors of its evaluation on each of `table_count` tables."""
    rng, make_table = np.random.default_rng(seed), FORMS[form]
    with tempfile.TemporaryDirectory() as directory:
        dataset = {"source": make_table(rng, row_count), form: "key", "target": "label"}
        Study(dataset, top=0.4, **FIELDS).run(directory, record=False)
        flagged_share = load_model(directory).predict(make_table(rng, 60_000)).mean()
        true_values = {"roc_auc": 0.5, "recall": flagged_share, "flagged": flagged_share}
        for _ in range(table_count):
            result = evaluate(directory, make_table(rng, row_count))
            intervals = result["test_interval"]
            yield {
                **{
                    f"{name} interval misses": not intervals[name][0] <= value <= intervals[name][1]
                    for name, value in true_values.items()
                },
                "better or worse": "by more than chance" in result["answer"],
                "shifted": bool(result["shifted"]),
                "miscalibrated": "probabilities are too" in result["answer"],
            }


def measure_rates(form: str, study_count: int, table_count: int) -> pd.Series:
    errors = (
        errors for seed in range(study_count) for errors in iterate_errors(form, seed, table_count)
    )
    return pd.DataFrame(errors).mean()


def main(study_count: str = "30", table_count: str = "2") -> None:
    rates = {form: measure_rates(form, int(study_count), int(table_count)) for form in FORMS}
    print((100 * pd.DataFrame(rates)).round(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
