"""Tables of dependent rows. Each function gives a table, and rows that are truly new."""

import numpy as np
import pandas as pd


def make_entities(seed, name="patient_id", spell="P{:04d}".format, spread=3.0, jitter=0.2):
    """Each entity has a risk of its own, and features that resemble its other rows'."""
    rng, entity_count = np.random.default_rng(seed), 600
    entities = np.repeat(np.arange(entity_count), rng.integers(2, 9, entity_count))
    traits = rng.normal(size=(entity_count, 4))[entities]
    x = traits + jitter * rng.normal(size=traits.shape)
    risks = 0.8 * x[:, 0] + spread * rng.normal(size=entity_count)[entities]
    risks += rng.normal(size=len(risks))
    table = pd.DataFrame(x.round(3), columns=list("abcd"))
    table.insert(0, name, [spell(entity) for entity in entities])
    table["label"] = (risks > np.quantile(risks, 0.8)).astype(int)
    is_known = entities < entity_count // 2
    return table[is_known].sample(frac=1, random_state=seed), table[~is_known]


def make_series(seed, name="timestamp", is_dated=True, is_shuffled=False):
    """Sensors wander, and alarms come in runs that only the first one predicts."""
    rng, row_count = np.random.default_rng(seed), 6000
    wandering = pd.DataFrame(rng.normal(size=(row_count, 4))).ewm(halflife=8).mean().to_numpy()
    table = pd.DataFrame(wandering[:, 1:].round(4), columns=list("bcd"))
    table["a"] = rng.normal(size=row_count).round(3)
    risks = 0.3 * table.a + wandering[:, 0] / wandering[:, 0].std()
    dates = pd.date_range("2024-01-01", periods=row_count, freq="h")
    table[name] = dates if is_dated else 10 * np.arange(row_count)
    table["label"] = (risks > np.quantile(risks, 0.8)).astype(int)
    earlier, later = table[: row_count // 2], table[row_count // 2 :]
    return earlier.sample(frac=1, random_state=seed) if is_shuffled else earlier, later


def make_years(seed):
    """Each year has its own effects, at a constant rate of claims."""
    rng, years = np.random.default_rng(seed), np.repeat(np.arange(2010, 2026), 500)
    x = rng.normal(size=(len(years), 6))
    effects = 0.5 * rng.normal(size=(16, 6))[years - 2010] + [1, 0, 0, 0, 0, 0]
    risks = pd.Series((x * effects).sum(axis=1) + rng.logistic(size=len(years)))
    table = pd.DataFrame(x.round(3), columns=list("abcdef")).assign(Year=years)
    table["label"] = (risks.groupby(years).rank(pct=True) > 0.85).astype(int)
    return table[years < 2018], table[years >= 2018]


FORMS = {
    "patients": make_entities,
    "numbered customers": lambda seed: make_entities(seed, "CustomerNo", int, spread=1.2),
    "unnamed entities": lambda seed: make_entities(seed, "x7", "k{}".format, spread=30),
    "hourly series": make_series,
    "shuffled series": lambda seed: make_series(seed, "measured", is_shuffled=True),
    "counted steps": lambda seed: make_series(seed, "step", is_dated=False),
    "years": make_years,
}
