"""A user's loss: on the engine, in the estimators and in studies."""

import sys
from dataclasses import replace

import custom_losses
import numpy as np
import pytest
import torch
from in_process_studies import run_in_process
from tables import make_blobs, make_training_set

from skewtune import InputError, SCLClassifier, Study, load_model, losses
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.training import DFSVMTraining, fit_dfsvm
from skewtune.models.members import Member
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining
from skewtune.platform.planning.spaces import split_parameter_name
from skewtune.trainables.scl import SCL

SCHEDULE = "skewtune.losses:scheduled_temperature"


def predict_all(models, data):
    return np.array([model.predict_proba(data.x) for model in models.values()])


@pytest.mark.parametrize(
    ("training_type", "settings", "loss"),
    [
        (SCLTraining, [SCLSettings(tau=tau, steps=40) for tau in (0.01, 0.3)], "supcon"),
        (SCLTraining, [SCLSettings(epochs=5, layers=3, activation="tanh")], "supcon"),
        (DFSVMTraining, [DFSVMSettings(margin=m, steps=30) for m in (0.2, 0.7)], "triplet"),
    ],
)
def test_a_loss_equal_to_the_built_in_one_gives_its_scores(training_type, settings, loss):
    data = make_training_set()
    expected = training_type([Member(one, data) for one in settings]).advance()
    members = [Member(replace(one, loss=f"custom_losses:{loss}"), data) for one in settings]
    actual = training_type(members).advance()
    np.testing.assert_allclose(predict_all(actual, data), predict_all(expected, data), atol=2e-3)


def test_stacking_pausing_and_restoring_preserve_a_scheduled_model():
    data = make_training_set()
    members = [
        Member(SCLSettings(loss=SCHEDULE, loss_parameters={"start_factor": factor}, steps=18), data)
        for factor in (1.0, 3.0, 9.0)
    ]
    first, second = SCLTraining(members), SCLTraining(members)
    first.advance(1 / 3)
    second.restore(first.state())
    stacked = predict_all(second.advance(), data)
    alone = [predict_all(SCLTraining([member]).advance(), data)[0] for member in members]
    assert len(second._groups) == 1
    assert np.array_equal(stacked, alone)
    assert np.abs(stacked[0] - stacked[2]).max() > 0.01


def test_progress_runs_from_0_to_1_across_pauses():
    seen = []

    def record_progress(embeddings, labels, progress, tau, mode):
        assert mode == "text"
        seen.append(torch.func.debug_unwrap(progress)[0].item())
        return embeddings.mean()

    settings = SCLSettings(loss=record_progress, loss_parameters={"mode": "text"}, steps=4)
    training = SCLTraining([Member(settings, make_training_set())])
    seen.clear()
    training.advance(0.5)
    training.advance(1.5)
    assert seen == [0, 0.25, 0.5, 0.75, 1, 1]


def test_the_config_of_an_early_stage_retrains_the_model_of_that_stage():
    data, config = make_training_set(), {"loss": SCHEDULE, "max_steps": 27}
    share, stage_config = SCL().stages(config)[1]
    paused = SCL().start([Member(config, data)], "cpu").advance(share)[0]
    (retrained,) = SCL().fit([Member(stage_config, data)], "cpu")
    assert np.array_equal(paused.predict_proba(data.x), retrained.predict_proba(data.x))


def test_dfsvm_shares_no_network_between_losses_or_their_parameters():
    data, custom = make_training_set(), {"loss": custom_losses.triplet, "steps": 10}
    settings = [DFSVMSettings(**custom, loss_parameters={"weight": w}) for w in (0.1, 0.5)]
    models = fit_dfsvm([Member(one, data) for one in [*settings, DFSVMSettings(steps=10)]])
    assert len({model.network.weights[0].tobytes() for model in models}) == 3


def test_the_examples_match_their_definitions():
    z = torch.nn.functional.normalize(torch.randn(8, 3, generator=torch.Generator().manual_seed(0)))
    labels, start, end, tau = torch.tensor([0, 0, 0, 1] * 2), *torch.tensor([0, 1, 0.2])
    for progress, expected_tau in ((start, 0.8), (end, 0.2)):
        expected = custom_losses.supcon(z, labels, progress, expected_tau)
        assert torch.isclose(losses.scheduled_temperature(z, labels, progress, tau), expected)
    by_row = losses.compute_anchor_losses(z, labels, tau)
    expected = (by_row[labels == 0].mean() + by_row[labels == 1].mean()) / 2
    assert torch.isclose(losses.class_balanced(z, labels, start, tau), expected)
    assert torch.isclose(losses.class_balanced(z, labels, start, tau, power=0.0), by_row.mean())


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda z, y: z.sum(), "takes 2 positional arguments"),
        (lambda z, y, progress, tau: z.sum(1), r"scalar tensor.*shape \(96,\)"),
        (lambda z, y, progress, tau: 1.0, "scalar tensor.*float"),
        (lambda z, y, progress, tau: z.detach().sum(), "no gradient"),
        (lambda z, y, progress, tau: z[y == 1].sum(), "torch.where"),
        (lambda z, y, progress, tau: z.sum() if progress > 0.5 else z.mean(), "torch.where"),
        (lambda z, y, progress, tau: (z * torch.rand_like(z)).sum(), "random numbers"),
        (lambda z, y, progress, tau: z.sum() / progress, "not finite"),
    ],
)
def test_a_loss_that_cannot_run_is_rejected_with_the_cause(loss, message):
    with pytest.raises(InputError, match=message):
        SCLClassifier(loss=loss).fit(*make_blobs((20, 10)))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("scl", {"loss": "supervized"}, "loss should be 'supervised', 'self-supervised' or module"),
        ("scl", {"loss": "missing_module:loss"}, "cannot load missing_module:loss"),
        ("scl", {"loss": "math:pi"}, "should name a function"),
        ("scl", {"loss": "__main__:loss"}, "must be in a module"),
        ("scl", {"loss.power": 1}, "loss.power is set, but the loss 'supervised'"),
        ("scl", {"loss": SCHEDULE, "loss.strat": 2}, "unexpected keyword argument 'strat'"),
        ("scl", {"loss": SCHEDULE, "loss.start_factor": "uniform(0, 2)"}, "start_factor=0"),
        ("dfsvm", {"loss": "custom_losses:triplet", "loss.weight": {"a": 1}}, "a number"),
    ],
)
def test_a_study_rejects_a_bad_loss_before_it_starts(tmp_path, model, settings, message):
    with pytest.raises(InputError, match=message):
        Study("haberman", models=model, set=settings, workers=0).run(tmp_path / "study")
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tau", ("", "tau")),
        ("scl.loss", ("scl", "loss")),
        ("loss.power", ("", "loss.power")),
        ("scl.loss.power", ("scl", "loss.power")),
        ("my.models:net.width", ("my.models:net", "width")),
    ],
)
def test_parameter_names_are_split_at_the_family(name, expected):
    assert split_parameter_name(name) == expected


def test_a_study_searches_a_loss_and_saves_a_model_that_needs_no_code(tmp_path, monkeypatch):
    module = tmp_path / "my_loss.py"
    source = (
        "def loss(z, y, progress, tau, weight):\n    return (weight * z[:, 0] * (y - 0.5)).mean()\n"
    )
    module.write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    settings = {"loss": "my_loss:loss", "scl.loss.weight": "log(0.1, 10)", "max_steps": 9}
    fields = {"set": settings, "trials": 3, "protocol": "none", "deliver": True, "explain": False}
    summary, trials = run_in_process(tmp_path / "study", "haberman", **fields)
    assert summary["ok"] and trials["loss.weight"].nunique() == 3

    module.write_text(source.replace("0.5", "0.25"))
    del sys.modules["my_loss"]
    with pytest.raises(InputError, match="code of the loss my_loss:loss has changed"):
        Study.open(tmp_path / "study").resume(trials=4, workers=0, record=False)

    module.unlink()
    del sys.modules["my_loss"]
    model = load_model(tmp_path / "study")
    assert model.predict_proba(np.ones((1, 3))).sum() == pytest.approx(1)
