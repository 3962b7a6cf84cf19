import random
from datetime import date, timedelta

import pandas as pd
import pytest

from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions


@pytest.fixture
def customers():
    """Forty rows with one column of each kind. Every fourth has churned."""
    rng = random.Random(0)
    rows = range(40)
    return pd.DataFrame(
        {
            "customer id": [f"{7 * row:05}" for row in rows],
            "joined": [str(date(2024, 1, 1) + timedelta(rng.randrange(365))) for _ in rows],
            "city": [rng.choice(["Zürich", "Paris", "New York"]) for _ in rows],
            "amount": [round(rng.uniform(-900, 5000), 2) for _ in rows],
            "visits": [rng.randrange(30) for _ in rows],
            "churn": ["no" if row % 4 else "yes" for row in rows],
        }
    )


@pytest.fixture
def save(tmp_path):
    """Return a function that writes a frame, text or bytes to a file, and returns its path."""

    def save(content, name="table.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return save


@pytest.fixture
def read(save):
    """Return a function that writes a frame, text or bytes to a file, and loads the file."""

    def read(content, file_name="table.csv", **options):
        return load_dataset(DataOptions(source=save(content, file_name), **options))

    return read
