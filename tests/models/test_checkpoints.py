import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from tables import make_training_set

from skewtune.errors import InputError
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.training import DFSVMTraining, fit_dfsvm, train_networks
from skewtune.models.members import Member
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining

CASES = {
    "scl by steps": (SCLTraining, SCLSettings(steps=70, recentre=True)),
    "scl by epochs": (SCLTraining, SCLSettings(epochs=7, head_epochs=2)),
    "dfsvm": (DFSVMTraining, DFSVMSettings(steps=70, sampler="smote")),
}
X = make_training_set(seed=9).x


def make_members(settings):
    return [Member(settings, make_training_set(seed=seed)) for seed in range(2)]


@pytest.mark.parametrize(("training_type", "settings"), CASES.values(), ids=CASES)
def test_restored_training_equals_uninterrupted_training(training_type, settings):
    members = make_members(settings)
    first, second = training_type(members), training_type(members)
    first.advance(0.4)
    first.keep({1})
    second.restore(pickle.loads(pickle.dumps(first.state())))
    restored, uninterrupted = second.advance(), training_type(make_members(settings)).advance()
    assert list(restored) == [1]
    assert np.array_equal(restored[1].predict_proba(X), uninterrupted[1].predict_proba(X))


@pytest.mark.parametrize(
    ("case", "change"),
    [
        *(("scl by steps", name) for name in ("tau", "noise", "corruption", "learning_rate")),
        *(("dfsvm", name) for name in ("margin", "noise", "learning_rate")),
    ],
)
def test_a_changed_setting_takes_effect_from_the_checkpoint(case, change):
    training_type, settings = CASES[case]
    settings = replace(settings, steps=10)
    first = training_type(make_members(settings))
    paused = first.advance()
    second = training_type(make_members(replace(settings, **{change: 0.77})))
    second.restore(first.state())
    assert np.array_equal(second.advance()[0].embed(X), paused[0].embed(X))
    assert not np.allclose(second.advance(2)[0].embed(X), first.advance(2)[0].embed(X))
    assert second.state()[0]["n_steps"] == 20


def test_checkpoint_with_other_layer_shapes_is_rejected():
    state = SCLTraining(make_members(SCLSettings())).state()
    with pytest.raises(InputError, match="the scaling cannot change"):
        SCLTraining(make_members(SCLSettings(scaling="standard"))).restore(state)


def test_svm_head_is_fitted_without_importing_torch():
    members = make_members(DFSVMSettings(steps=20))[:1]
    code = (
        "import pickle, sys; from skewtune.models.dfsvm.svm import fit_svm_head;"
        "model = fit_svm_head(*pickle.load(sys.stdin.buffer)); assert 'torch' not in sys.modules;"
        "pickle.dump(model, sys.stdout.buffer)"
    )
    payload = pickle.dumps((members[0], train_networks(members)[0]))
    subprocess_model = pickle.loads(
        subprocess.check_output([sys.executable, "-c", code], input=payload)
    )
    for model in (fit_dfsvm(members)[0], DFSVMTraining(members).advance()[0]):
        assert np.array_equal(model.predict_proba(X), subprocess_model.predict_proba(X))
