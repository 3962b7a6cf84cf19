"""A threshold from the folds' models suits the refit only if all fits share a score scale."""

from dataclasses import replace

import numpy as np
import pytest
from tables import make_training_set

from skewtune.models.members import Member
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining


def test_log_odds_have_equal_class_means_in_every_fit():
    sets = [make_training_set((120, 20), seed) for seed in range(4)]
    members = [
        Member(SCLSettings(tau=tau, steps=60, recentre=True), data)
        for tau in (0.01, 0.5)
        for data in sets
    ]
    for member, model in zip(members, SCLTraining(members).advance().values(), strict=True):
        data = member.data
        log_odds = np.log(model.predict_proba(data.x)) @ [-1, 1]
        means = [log_odds[data.y == label].mean() for label in (0, 1)]
        assert means == pytest.approx([-4, 4], abs=1e-2)


@pytest.mark.parametrize(("seeding", "expected_count"), [("fold", 13), ("config", 14)])
def test_head_units_stay_active_at_the_lowest_tau(seeding, expected_count):
    def count_min_active_units(recentre):
        sets = [make_training_set((120, 20), seed, apart=1) for seed in range(6)]
        settings = SCLSettings(tau=0.01, steps=200, recentre=recentre, seeding=seeding)
        models = SCLTraining([Member(settings, data) for data in sets]).advance().values()
        inputs = [
            model.embed(data.x) @ model.head.weights[0] + model.head.biases[0]
            for model, data in zip(models, sets, strict=True)
        ]
        return min((units > 0).any(0).sum() for units in inputs)

    assert count_min_active_units(False) < 8
    assert count_min_active_units(True) >= expected_count


@pytest.mark.parametrize("case", ["a class without rows", "identical rows", "one class"])
def test_recentred_scores_are_finite(case):
    data = make_training_set((40, 10), apart=4)
    data = {
        "a class without rows": replace(data, n_classes=3),
        "identical rows": replace(data, x=data.x * 0),
        "one class": replace(data, y=data.y * 0),
    }[case]
    model = SCLTraining([Member(SCLSettings(steps=30, recentre=True), data)]).advance()[0]
    scores = model.predict_proba(data.x)
    assert np.allclose(scores.sum(1), 1)
    if case != "identical rows":
        assert (scores.argmax(1) == data.y).mean() > 0.95
