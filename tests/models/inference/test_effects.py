"""Partial dependence on the most influential columns."""

import json

import numpy as np
import pytest
from final_models import build_model, make_patients

from skewtune.models.inference.explain import compute_effects


def test_effects_are_mean_probabilities_labelled_with_raw_values():
    table = make_patients(1500)
    model, y = build_model(table), (table["ill"] == "yes").to_numpy(int)
    effects = compute_effects(model.tuned, model.schema, model.schema.encode(table), y)
    json.dumps(effects, allow_nan=False)
    risks = {
        effect["column"]: {point["label"]: point["probabilities"][1] for point in effect["points"]}
        for effect in effects
    }
    assert next(iter(risks)) == "age" and set(list(risks)[3:]) == {"stay", "seen"}
    assert (np.diff(list(risks["age"].values())) > 0).all() and "missing" not in risks["age"]
    assert max(risks["ward"], key=risks["ward"].get) == "east"
    assert max(risks["weight"], key=risks["weight"].get) == "missing"
    assert all(label.startswith("2024-") for label in risks["seen"])
    on_every_row = model.predict_proba(table.assign(ward="East"))[:, 1].mean()
    assert risks["ward"]["east"] == pytest.approx(on_every_row, abs=0.04)
