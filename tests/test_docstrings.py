"""The example in each exported name's docstring runs, and prints what it shows."""

import doctest
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from ray import tune
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score

import skewtune
from skewtune.trainables.registry import TRAINABLES

EXPORTS = {name: getattr(skewtune, name) for name in skewtune.__all__}


def uses_tuner(name):
    return "Tuner(" in EXPORTS[name].__doc__


def mark_if_slow(name):
    starts_ray = uses_tuner(name) or name == "local_ray"
    return pytest.param(name, marks=[pytest.mark.slow] if starts_ray else [])


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The directory and the variables that the examples assume."""
    directory = tmp_path_factory.mktemp("examples")
    x, y = make_classification(1000, 6, weights=[0.8], class_sep=1.5, random_state=0)
    features = pd.DataFrame(x, columns=list("abcdef"))
    features["region"] = np.random.default_rng(0).choice(["north", "south"], len(y))
    table = features.assign(churn=y)
    table[:600].to_csv(directory / "customers.csv", index=False)
    table[600:].to_csv(directory / "march.csv", index=False)
    study = skewtune.Study(directory / "customers.csv", models="logistic", trials=2, workers=0)
    study.run(directory / "studies/customers", record=False)
    return directory, {"X": x, "y": y, "table": features, "new_customers": features[600:]}


@pytest.mark.parametrize("name", [mark_if_slow(name) for name in EXPORTS])
def test_the_example_runs(name, workspace, monkeypatch):
    directory, variables = workspace
    monkeypatch.chdir(directory)
    monkeypatch.setitem(TRAINABLES, "bayes", None)
    modules = {
        "np": np,
        "pd": pd,
        "tune": tune,
        "warnings": warnings,
        "cross_val_score": cross_val_score,
    }
    names = EXPORTS | modules | variables
    test = doctest.DocTestParser().get_doctest(EXPORTS[name].__doc__, names, name, None, 0)
    assert not any(example.options.get(doctest.SKIP) for example in test.examples)
    for example in test.examples:
        if "Tuner(" in example.source:  # Tune prints its progress, which is not compared
            example.want, example.options = "...", {doctest.ELLIPSIS: True}
    ray_context = skewtune.local_ray(num_cpus=1) if uses_tuner(name) else nullcontext()
    with ray_context, warnings.catch_warnings():
        assert doctest.DocTestRunner().run(test).failed == 0
