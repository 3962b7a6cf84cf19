"""What users of Tune and Optuna bring to a study."""

import optuna
import pandas as pd
import pytest
from in_process_studies import run_in_process
from ray import tune
from tables import make_blobs, make_customers, make_loaded_dataset

from skewtune import InputError, Study
from skewtune.searchers.registry import SEARCHERS
from skewtune.trainables.scl import PORTFOLIO_CONFIGS

TABLES = {"table": make_loaded_dataset(*make_blobs((40, 20)))}
TOY = {"models": ["plugins:toy"], "protocol": "holdout"}
IN_PROCESS = {"baseline": False, "deliver": False, "workers": 0}


def test_tunes_domains_are_ranges(tmp_path):
    domains = {"blend": tune.loguniform(0.1, 0.2), "n": tune.randint(1, 3)}
    domains |= {"kind": tune.choice("ab"), "size": tune.grid_search([5, 7])}
    _, trials = run_in_process(tmp_path, TABLES, **TOY, set=domains, trials=12)
    assert trials.blend.between(0.1, 0.2).all()
    assert (set(trials.n), set(trials.kind), set(trials["size"])) == ({1, 2}, {"a", "b"}, {5, 7})


@pytest.mark.parametrize(
    "searcher",
    [*SEARCHERS, "qmc", "custom_plugins:Sampling", "ray.tune.search.hyperopt:HyperOptSearch"],
)
def test_every_searcher_tries_the_given_points_first(searcher, tmp_path):
    points = [{"blend": 0.1, "kind": "a"}, {"blend": 0.7}]
    fields = {"searchers": [searcher], "set": {"kind": ["a", "b"]}, "trials": 4}
    summary, trials = run_in_process(tmp_path, TABLES, **TOY, **fields, points_to_evaluate=points)
    assert summary["trials"] == {"ok": 4}
    assert (trials.blend.tolist()[:2], trials.kind[0]) == ([0.1, 0.7], "a")


@pytest.mark.parametrize(
    ("point", "cause"), [({"blend": 2}, "outside"), ({"x": 1}, "not searched")]
)
def test_a_point_outside_the_space_is_refused(point, cause):
    with pytest.raises(InputError, match=cause):
        Study(TABLES, **TOY, points_to_evaluate=[point]).check()


def test_an_earlier_best_config_is_a_point():
    best = {"tau": 0.2, "noise": 0.1, "corruption": 0.1, "scaling": "bins"}
    study = Study(TABLES, points_to_evaluate=[best | {"steps": 270, "recentre": True}])
    assert study.inputs.plans[0].searches[0].portfolio.given == [best]


def test_the_default_search_opens_with_known_configs_after_the_users_own(tmp_path):
    fields = {"protocol": "holdout", "set": {"max_steps": 9}, "trials": 8}
    _, trials = run_in_process(tmp_path, TABLES, **fields, points_to_evaluate=[{"tau": 0.9}])
    assert trials.tau.tolist()[:7] == [0.9, *(config["tau"] for config in PORTFOLIO_CONFIGS)]
    assert set(trials.searcher) == {"portfolio"}
    assert trials.chosen_by.tolist()[:7] == ["given", *["portfolio"] * 6]


@pytest.mark.parametrize(
    "fields", [{"searchers": ["tpe", "random"]}, {"searchers": "tpe"}, {"preset": "tau"}]
)
def test_a_chosen_searcher_or_preset_gets_no_such_start(fields):
    plans = Study(TABLES, **fields).inputs.plans
    assert not any(search.portfolio.known for plan in plans for search in plan.searches)


def test_optunas_samplers_by_name(tmp_path):
    names = ["nsgaii", "RandomSampler", "optuna.samplers:TPESampler"]
    summary, trials = run_in_process(tmp_path, TABLES, **TOY, searchers=names, trials=3)
    assert summary["ok"] and trials.blend.nunique() == 9


def test_a_sampler_object_is_seeded_for_each_search_and_resumes(tmp_path):
    def sampler():
        return optuna.samplers.TPESampler(n_startup_trials=2)

    def study(trials):
        return Study("haberman", **TOY, **IN_PROCESS, searchers=sampler(), seeds=2, trials=trials)

    whole, begun = study(6), study(4)
    whole.run(tmp_path / "whole", record=False)
    begun.run(tmp_path / "begun", record=False)
    with pytest.raises(InputError, match="give it again"):
        Study.open(tmp_path / "begun").resume()
    Study.open(tmp_path / "begun").resume(searchers=[sampler()], trials=6, record=False)
    assert begun.trials().blend.tolist() == whole.trials().blend.tolist()
    assert whole.trials().blend.nunique() == 12


def test_patience_ends_a_search_and_a_resume_leaves_it_ended(tmp_path):
    fields = TOY | {"searchers": ["random"], "in_flight": 1, "trials": 200, "patience": 5}
    _, trials = run_in_process(tmp_path, TABLES, **fields)
    assert len(trials) == trials.score.idxmax() + 1 + 5
    assert len(run_in_process(tmp_path, TABLES, **fields)[1]) == len(trials)


def test_a_study_takes_dataframes_and_gives_them(tmp_path):
    entries = [
        {"source": make_customers()[["churn", "spend", "plan"]], "target": "churn"},
        "haberman",
    ]
    study = Study(entries, models="logistic", trials=2, folds=2, **IN_PROCESS)
    study.run(tmp_path, record=False)
    assert study.results().dataset.tolist() == ["table 1", "haberman"]
    assert study.results().roc_auc[0] > 0.85
    assert isinstance(study.trials(), pd.DataFrame) and len(study.trials()) == 8
    with pytest.raises(InputError, match="given as a DataFrame"):
        Study.open(tmp_path).resume()


def test_a_model_that_cannot_be_saved_is_found_before_any_trial(tmp_path):
    journal = tmp_path / "journal"
    study = Study(
        TABLES, models="custom_plugins:unsaveable", set={"journal": str(journal)}, workers=0
    )
    with pytest.raises(InputError, match="to_arrays"):
        study.run(tmp_path / "study", record=False)
    assert len(journal.read_text().splitlines()) == 1
    assert not (tmp_path / "study").exists()


def test_a_family_that_takes_columns_gets_gaps_and_categories(tmp_path):
    fields = {"models": ["custom_plugins:by_plan"], "folds": 2, "deliver": True}
    summary, _ = run_in_process(tmp_path, {"customers": make_customers()}, **fields)
    assert summary["ok"] and summary["test"]["roc_auc"] > 0.65
