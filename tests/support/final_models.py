"""Builds final models without a search."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from skewtune.data.encoding import Encoder
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.data.preprocessing import Scaler
from skewtune.models.fitted import FittedEstimator
from skewtune.models.inference.conversion import convert_model
from skewtune.models.inference.decision import Decision, Goal
from skewtune.models.inference.ensemble import TunedModel, WeightedComponent
from skewtune.models.inference.profile import Profile
from skewtune.models.saved import Model


def build_model(table, estimator=None):
    """Fitted on a DataFrame whose last column is the label."""
    loaded = load_from_frame(table, None, DataOptions(source="table", split="random"))
    x, y = loaded.dataset.x, loaded.dataset.y
    encoder = Encoder.fit(x, loaded.dataset.categorical)
    scaler = Scaler.fit(encoder(x), "standard")
    estimator = LogisticRegression() if estimator is None else estimator
    member = FittedEstimator(estimator.fit(scaler(encoder(x)), y), y.max() + 1, scaler)
    tuned = TunedModel(encoder, [WeightedComponent(1.0, None, 1, [member])], Decision())
    decision = Decision.fit(y, tuned.predict_scores(x), Goal())
    predicted = decision.predict_labels(decision.calibrate(tuned.predict_scores(x)))
    profile = Profile.from_rows(loaded.schema, x, predicted)
    return Model(loaded.schema, convert_model(replace(tuned, decision=decision), x), profile)


def make_patients(n_rows, seed=0):
    """Age, the east ward and a missing weight raise the risk. The rest is noise."""
    rng = np.random.default_rng(seed)
    age, ward = rng.integers(20, 90, n_rows), rng.choice(["East", "West", "North"], n_rows)
    unweighed = rng.random(n_rows) < 0.1
    risk = (age - 55) / 10 + 2 * (ward == "East") + 3 * unweighed + rng.logistic(size=n_rows)
    columns = {
        "patient id": [f"P{seed}-{row}" for row in range(n_rows)],
        "age": age,
        "weight": np.where(unweighed, np.nan, rng.normal(70, 9, n_rows).round(1)),
        "ward": ward,
        "stay": rng.gamma(2, 2, n_rows).round(1),
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(366, size=n_rows), "D"),
        "ill": np.where(risk > 4, "yes", "no"),
    }
    return pd.DataFrame(columns)
