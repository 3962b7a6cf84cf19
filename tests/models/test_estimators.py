import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.pipeline import make_pipeline
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import make_blobs, make_training_set

from skewtune import CentreDistanceOverSampler, DFSVMClassifier, InputError, SCLClassifier
from skewtune.errors import NotApplicableError
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.svm import oversample_embedding
from skewtune.models.members import Member

SMALL = [SCLClassifier(steps=30, head_steps=20), DFSVMClassifier(steps=30)]


@parametrize_with_checks(SMALL)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_type", [SCLClassifier, DFSVMClassifier])
def test_frames_string_labels_pipelines_and_pickling(estimator_type):
    x, y = make_blobs((80, 20, 12), apart=4)
    frame, labels = pd.DataFrame(x, columns=list("abcd")), np.array(["ok", "bad", "worse"])[y]
    pipeline = make_pipeline(
        CentreDistanceOverSampler(random_state=0), estimator_type(steps=60, random_state=0)
    )
    grid = {f"{pipeline.steps[-1][0]}__noise": [0.1, 0.3]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="balanced_accuracy").fit(frame, labels)
    assert search.best_score_ > 0.85
    model = pickle.loads(pickle.dumps(search.best_estimator_[-1]))
    assert np.array_equal(model.predict(frame), search.predict(frame))
    assert model.transform(frame).shape == (112, 32 if estimator_type is SCLClassifier else 8)


@pytest.mark.parametrize("estimator", SMALL)
def test_fit_preserves_global_torch_state(estimator):
    def get_torch_state():
        denormal = (torch.tensor(1e-37) * 1e-3).item()
        seeds = torch.get_rng_state().tolist()
        return seeds, torch.get_num_threads(), torch.is_grad_enabled(), denormal

    before = get_torch_state()
    estimator.fit(*make_blobs())
    assert get_torch_state() == before


def test_the_estimators_import_neither_ray_nor_mlflow():
    names = "SCLClassifier, DFSVMClassifier, FuzzySVMClassifier, SOMO, GANOverSampler, load_model"
    code = (
        f"import sys; from skewtune import {names}; print({{'ray', 'mlflow'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_invalid_parameter_error_names_the_parameter():
    with pytest.raises(InputError, match=r"tau should be greater than or equal to 0\.01; got 0"):
        SCLClassifier(tau=0).fit(*make_blobs())


@pytest.mark.parametrize(
    ("settings", "rows", "weights"),
    [
        ({"balance": 1, "weight_power": 1}, [80, 80], [1, 4]),  # the paper: both corrections
        ({"balance": 1, "weight_power": 0}, [80, 80], [1, 1]),  # its plain SVM
        ({"balance": 0.5, "weight_power": 0.5}, [80, 40], [1, 2]),
        ({"sampler": "none", "weight_power": 1}, [80, 20], [1, 4]),
        ({"sampler": "smote", "weight_power": 1}, [80, 80], [1, 4]),
    ],
)
def test_dfsvm_memberships_use_the_ratio_before_oversampling(settings, rows, weights):
    data = make_training_set((80, 20))
    _, y, memberships = oversample_embedding(data.x, Member(DFSVMSettings(**settings), data))
    assert np.bincount(y).tolist() == rows
    assert [set(memberships[y == label]) for label in (0, 1)] == [{w} for w in weights]


@pytest.mark.parametrize("activation", ["gumbel", "relu"])
@pytest.mark.parametrize("case", ["collapsed", "diverged", "two rows", "one row"])
def test_dfsvm_fits_degenerate_input(case, activation):
    x, y = make_blobs((40, {"two rows": 2, "one row": 1}.get(case, 8)), apart=6)
    rate = 100 if case == "diverged" else 0.01
    model = DFSVMClassifier(steps=30, activation=activation, learning_rate=rate, random_state=0)
    probabilities = model.fit(x * (case != "collapsed"), y).predict_proba(x)
    assert np.allclose(probabilities.sum(1), 1)
    if "row" in case:
        assert (probabilities[y == 1, 1] > 0.5).all()


def test_inapplicable_sampler_raises_not_applicable():
    with pytest.raises(NotApplicableError, match="smote needs 6 rows"):
        DFSVMClassifier(steps=5, sampler="smote").fit(*make_blobs((40, 3)))
