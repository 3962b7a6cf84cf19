"""Small tables for tests."""

import numpy as np
import pandas as pd

from skewtune.data.dataset import Dataset
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.models.members import TrainingSet


def make_blobs(counts=(90, 20), n_columns=4, apart=2.0, seed=0):
    """Gaussian classes, each shifted along a column of its own, in a shuffled order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    x = rng.normal(size=(len(y), n_columns))
    x[np.arange(len(y)), y % n_columns] += apart
    return x, y


def make_training_set(counts=(90, 20), seed=0, **options):
    return TrainingSet(*make_blobs(counts, seed=seed, **options), len(counts), seed)


def make_dataset(x, y, **options):
    classes = tuple(map(str, range(y.max() + 1)))
    return Dataset("table", x, y, classes, np.zeros(x.shape[1], dtype=bool), **options)


def make_loaded_dataset(x, y, name="table"):
    return load_from_frame(pd.DataFrame(x), y, DataOptions(source=name))


def make_customers(n_rows=160, seed=0):
    """An identifier, a number with missing values, a category and a label."""
    rng = np.random.default_rng(seed)
    churn = rng.permutation(np.arange(n_rows) < n_rows // 5)
    spend = np.round(rng.normal(50, 10, n_rows) - 25 * churn, 2)
    spend[::17] = np.nan
    plan = np.where(rng.random(n_rows) < 0.2 + 0.5 * churn, "débit", "yearly")
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(n_rows)],
            "spend": spend,
            "age": rng.integers(18, 80, n_rows),
            "plan": plan,
            "churn": np.where(churn, "yes", "no"),
        }
    )


def make_interaction_table(row_count, signal, seed=0):
    """The label follows one constructed feature, or with no `signal` is independent of the rest."""
    rng = np.random.default_rng(seed)
    words = [f"{first}{second}" for first in "bcdfghklmn" for second in ("ar", "el", "in", "ox")]
    ordered = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 900, row_count), "D")
    delay, shop, product = rng.integers(0, 12, (3, row_count))
    code, has_refund = rng.integers(0, 100, row_count), rng.random(row_count) < 0.25
    frame = pd.DataFrame(
        {
            "debt": rng.lognormal(0, 1, row_count),
            "income": rng.lognormal(0, 1, row_count),
            "ordered": ordered,
            "shipped": ordered + pd.to_timedelta(delay, "D"),
            "shop": [f"shop {index}" for index in shop],
            "product": [f"product {index}" for index in product],
            "code": code + 0.5,
            "note": [
                " ".join([*rng.choice(words, rng.integers(4, 9)), "refund" if flag else "thanks"])
                for flag in has_refund
            ],
        }
    )
    is_positive = {
        "ratio": frame.debt / frame.income > 2.5,
        "span": delay >= 9,
        "cross": (shop + product) % 4 == 0,
        "level": code % 4 == 0,
        "text": has_refund,
        None: rng.random(row_count) < 0.25,
    }[signal]
    return frame.assign(label=(is_positive ^ (rng.random(row_count) < 0.02)).astype(int))
