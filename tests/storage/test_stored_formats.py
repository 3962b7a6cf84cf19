"""Every release must open what each earlier format stored. Never regenerate these directories."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skewtune import InputError, Study, load_model
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.models.inference import archive
from skewtune.models.members import Member
from skewtune.platform.pipeline.context import build_inner_folds
from skewtune.platform.planning import implementations
from skewtune.platform.planning.refit_configs import load_chosen_configs
from skewtune.platform.planning.spaces import allocate_family_budgets
from skewtune.storage.spec import StudySpec
from skewtune.trainables.folds import predict_out_of_fold
from skewtune.trainables.registry import TRAINABLES


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "study")


def test_stored_models_predict_the_expected_probabilities(stored):
    x = load_dataset(DataOptions(source="haberman")).dataset.x[:5]
    expected = pd.read_csv(stored / "expected.csv")
    assert set(expected) == {path.name for path in stored.glob("models/*")}
    for name, probabilities in expected.items():
        model = load_model(stored / "models" / name)
        np.testing.assert_allclose(model.predict_proba(x)[:, 1], probabilities, rtol=1e-6)


@pytest.mark.parametrize("directory", sorted(Path(__file__).parent.glob("format-*/mixed")))
def test_a_model_with_categories_and_missing_values_predicts_and_explains_as_before(directory):
    stored = pd.read_csv(directory / "expected.csv")
    rows = stored[["shop", "channel", "amount"]]
    predictions = load_model(directory / "model.skewtune").explain(rows)
    assert predictions[["prediction", "reason_1"]].equals(stored[["prediction", "reason_1"]])
    np.testing.assert_allclose(
        predictions.filter(like="probability"), stored.filter(like="probability"), rtol=1e-5
    )


def test_loading_and_predicting_import_only_the_listed_requirements(stored):
    program = """
import builtins, json, sys

by_skewtune, plain_import = set(), builtins.__import__

def recording_import(name, globals=None, *rest, **keywords):
    if (globals or {}).get("__name__", "").startswith("skewtune"):
        by_skewtune.add(name.partition(".")[0])
    return plain_import(name, globals, *rest, **keywords)

builtins.__import__ = recording_import
import pandas as pd
from skewtune import load_model

for path in sys.argv[1:]:
    model = load_model(path)
    record = {column.name: 1 for column in model.schema.inputs}
    model.predict_table(pd.DataFrame([record] * 300))  # enough rows for several threads
print(json.dumps([list(sys.modules), list(by_skewtune)]))
"""
    # k-NN searches its rows with scikit-learn.
    models = [path for path in stored.glob("models/*") if "knn" not in path.name]
    output = subprocess.check_output([sys.executable, "-c", program, *models])
    imported, by_skewtune = json.loads(output)
    assert not {"torch", "ray", "skops", "sklearn", "imblearn", "scipy"} & set(imported)
    libraries = set(by_skewtune) - sys.stdlib_module_names - {"skewtune"}
    assert libraries == {name.replace("-", "_") for name in archive.list_requirements(models[0])}


def test_a_stored_study_opens_and_resumes(stored):
    study = Study.open(stored)
    with study.folder.read() as database:
        before = database.get_trials(1)
    summary = study.resume(trials=4, resources={"workers": 0})
    assert summary["ok"] and summary["finished"]
    with study.folder.read() as database:
        assert database.get_trials(1)[:-1] == before


def test_searches_added_to_a_format_1_study_keep_its_model_settings():
    study = Study.open(Path(__file__).with_name("format-1"))
    study.extend(seeds=2, models=["scl"])
    spaces = [
        search.space
        for plan in study.inputs.plans
        for search in plan.searches
        if search.family == "scl"
    ]
    assert len(spaces) == 6 and not any(space["recentre"] for space in spaces)
    assert not study.spec.group_copies


@pytest.mark.parametrize("version", [1, 2])
def test_stored_network_configs_reproduce_their_scores(version):
    study = Study.open(Path(__file__).with_name(f"format-{version}"))
    plans = {plan.key: plan for plan in study.inputs.plans}
    with study.folder.read() as database:
        for selection, key, result in database.iterate_selections():
            if key.model not in ("scl", "dfsvm"):
                continue
            ((search, family, stored_plan, _),) = database.get_searches(selection)
            trial, plan = database.get_trials(search)[0], plans[key]
            assert stored_plan["space"]["seeding"] == plan.searches[0].space["seeding"] == "config"
            assert load_chosen_configs(selection, result, database)[family].searched
            folds = build_inner_folds(study.inputs.datasets["haberman"], plan.splitter)
            members = [Member(trial.config, fold.train) for fold in folds]
            predictions = predict_out_of_fold(TRAINABLES[family].fit(members, "cpu"), folds)
            expected = database.load_predictions(search, trial, 2).predictions
            np.testing.assert_allclose(predictions, expected, atol=2e-3)


def test_stored_seeding_adds_no_family_to_auto():
    spec = StudySpec.parse({"datasets": "a", "models": "auto", "set": {"dfsvm.seeding": "config"}})
    assert "dfsvm" not in allocate_family_budgets(spec, *spec.models, *spec.searchers, (5000, 9))


@pytest.mark.parametrize("number", [1, 2])
def test_a_stored_study_keeps_its_portfolio_its_baseline_and_its_columns(number):
    spec = Study.open(Path(__file__).with_name(f"format-{number}")).spec
    assert (spec.portfolio, spec.fold_factor) == ("plain", 1)
    assert spec.baseline in ("forest", False)
    assert not any(options.detects_text for options in spec.datasets)


def test_a_stored_search_with_initial_configs_is_reported_as_the_portfolio():
    format_1, format_2 = (Study.open(Path(__file__).with_name(f"format-{n}")) for n in (1, 2))
    assert set(format_1.trials().searcher) == {"tpe"}
    assert set(format_2.trials().searcher) == {"portfolio"}
    assert [searcher.name for searcher in format_2.spec.searchers] == ["portfolio"]
    assert format_2.spec.datasets[0].split == "random"


def test_a_later_implementation_of_a_stored_family_is_rejected(tmp_path, monkeypatch):
    path = shutil.copytree(Path(__file__).with_name("format-2"), tmp_path / "study")
    monkeypatch.setitem(implementations.REVISIONS, "family scl", 2)
    with pytest.raises(InputError, match="implementation of the family scl has changed"):
        Study.open(path).resume(seeds=2, workers=0, record=False)


def test_a_later_format_is_rejected(stored):
    with closing(sqlite3.connect(stored / "ledger.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="from a later skewtune"):
        Study.open(stored)
