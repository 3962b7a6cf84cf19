from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import plugins
import pytest
import torch
from tables import make_blobs, make_dataset

from skewtune.errors import InputError
from skewtune.models.inference.decision import Goal
from skewtune.models.members import Member
from skewtune.platform.pipeline.context import build_inner_folds
from skewtune.platform.pipeline.protocols import Splitter, Untested
from skewtune.schedulers.base import NullScheduler
from skewtune.schedulers.halving import Halving
from skewtune.space import get_midpoint
from skewtune.storage.records import Trial
from skewtune.trainables import registry, scoring
from skewtune.trainables.estimator import EstimatorTrainable
from skewtune.trainables.scoring import BatchScorer
from skewtune.trainables.trial_run import TrialInput

DATA = make_dataset(*make_blobs((90, 45)))


def folds_of(data):
    return build_inner_folds(data, Splitter(Untested(), 0, "final"))


def score(family, configs, data=DATA, halving=True):
    scheduler = Halving(adds_stages=False) if halving else NullScheduler()
    folds = folds_of(data)
    entrants = [
        TrialInput(Trial(n, config, config, "failed"), folds, scheduler=scheduler)
        for n, config in enumerate(configs)
    ]
    return BatchScorer(family, Goal()).score(entrants)


def test_halving_stops_losers_and_charges_by_member_steps():
    configs = [{"noise": noise, "max_steps": 90} for noise in (0.1, 30.0, 0.2, 40.0)]
    halved, whole = (
        score(registry.find_trainable("scl"), configs, halving=h) for h in (True, False)
    )
    assert [trial.member_steps for trial in whole] == [3 * 90] * 4
    assert sorted(trial.member_steps for trial in halved) == [30, 30, 90, 270]
    assert len({round(trial.seconds / trial.member_steps, 12) for trial in halved}) == 1
    survivor = max(halved, key=lambda trial: trial.member_steps)
    assert survivor.score == whole[survivor.number].score > min(trial.score for trial in halved)


def test_a_fixed_length_is_not_searched():
    (trial,) = score(registry.find_trainable("scl"), [{"max_steps": 90, "steps": 12}])
    assert (trial.config, trial.member_steps) == ({"steps": 12}, 36)


def test_one_bad_trial_fails_alone():
    configs = [{"blend": blend, "below": 0.3, "fault": "raise"} for blend in (0.9, 0.1, 0.5)]
    trials = score(plugins.stacked_toy, configs)
    assert [(t.status, t.error) for t in trials] == [
        ("ok", None),
        ("failed", "RuntimeError: boom"),
        ("ok", None),
    ]


def test_a_nan_fails_its_own_trial():
    trials = score(plugins.stacked_toy, [{"blend": np.nan}, {"blend": 1.0}])
    assert [trial.status for trial in trials] == ["failed", "ok"]


def test_a_pack_that_runs_out_of_memory_is_split():
    class Small(plugins.Toy):
        def fit(self, members, device):
            if len(members) > 6:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return super().fit(members, device)

    configs = [{"blend": blend} for blend in np.linspace(0, 1, 7)]
    split, whole = score(Small(stacked=True), configs), score(plugins.stacked_toy, configs)
    assert [trial.score for trial in split] == [trial.score for trial in whole]


def test_a_sampler_that_cannot_run_gives_its_reason_and_is_not_replaced():
    (trial,) = score(
        registry.find_trainable("smote+tree"), [{}], make_dataset(*make_blobs((60, 5)))
    )
    assert (trial.status, trial.score) == ("not applicable", None)
    assert "smote needs 6 rows" in trial.error


def test_resampling_touches_training_rows_only_and_is_charged_to_every_trial():
    folds = folds_of(DATA)
    (model,) = registry.find_trainable("ros+knn").fit([Member({}, folds[0].train)], "cpu")
    assert model.estimator.n_samples_fit_ == 2 * folds[0].train.counts.max()
    entrant = TrialInput(Trial(0, {}, {}, "failed"), folds)
    (trial,) = BatchScorer(registry.find_trainable("ros+knn"), Goal()).score([entrant])
    assert len(trial.predictions) == len(DATA.y)
    assert folds[0].train.seconds_saved > 0


def test_a_thinned_fit_keeps_the_tables_class_frequencies():
    data = folds_of(make_dataset(*make_blobs((900, 30))))[0].train
    prior = EstimatorTrainable("sklearn.dummy:DummyClassifier", max_rows=100)
    assert prior.fit([Member({}, data)], "cpu")[0].predict_proba(data.x[:1])[0] == pytest.approx(
        data.counts / len(data.y)
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("name", registry.TRAINABLES)
def test_every_built_in_space_is_valid(name, preset):
    family = registry.find_trainable(name)
    family.check(get_midpoint(family.space(preset, DATA)))


def test_the_paper_preset_has_table_2s_shapes_and_searches_tau_alone():
    space = registry.find_trainable("scl").space("paper", replace(DATA, name="glass0"))
    shape = [space[name] for name in ("hidden", "embedding", "head_hidden", "batch_size")]
    assert (shape, space["epochs"], space["head_epochs"]) == ([96, 48, 24, 160], 5000, 25)
    assert [name for name, value in space.items() if hasattr(value, "at")] == ["tau"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sccl", "did you mean 'scl'"),
        ("smot+svm", "did you mean 'smote'"),
        ("smote+scl", "no sampler"),
    ],
)
def test_a_bad_name(name, message):
    with pytest.raises(InputError, match=message):
        registry.find_trainable(name)


@pytest.mark.parametrize("name", ["weighted-svm", "svm", "dfsvm"])
def test_a_very_smooth_svm_still_puts_its_classes_on_either_side(name):
    data = folds_of(make_dataset(*make_blobs((90, 20), apart=4)))[0]
    family = registry.find_trainable(name)
    smooth = {"C": 0.01} | ({"gamma": 0.005} if name == "svm" else {"sigma": 10})
    config = get_midpoint(family.space("default", DATA)) | smooth
    (model,) = family.fit([Member(config, data.train)], "cpu")
    positive = model.predict_proba(data.x)[:, 1]
    assert positive[data.y == 0].mean() < 0.3 < 0.7 < positive[data.y == 1].mean()


class WaitingForGpu(plugins.Toy):
    """Uses no CPU while it trains, at a cost that grows with `width`."""

    def seconds(self, config, n_rows, n_columns):
        return config["width"]


def test_a_gpu_trials_seconds_are_its_share_of_the_wall_time(monkeypatch):
    readings = iter([100.0, 108.0])
    monkeypatch.setattr(
        scoring,
        "time",
        SimpleNamespace(perf_counter=lambda: next(readings), process_time=lambda: 0.0),
    )
    folds = folds_of(DATA)
    inputs = [TrialInput(Trial(n, {}, {"width": n}, "failed"), folds) for n in (1, 3)]
    trials = BatchScorer(WaitingForGpu(stacked=True), Goal(), device="cuda").score(inputs)
    assert [trial.seconds for trial in trials] == [2, 6]
