"""What `auto` does with a table of 1,000 rows or more, and the baselines beside it."""

from dataclasses import replace

import pytest
from in_process_studies import run_in_process
from tables import make_interaction_table

from skewtune import Study
from skewtune.platform.planning.extension import extend_spec
from skewtune.platform.scheduling.search import Search


def make_tables(row_count=1200):
    return {"table": make_interaction_table(row_count, "ratio")[["debt", "income", "label"]]}


def plan_selection(row_count=1200, **fields):
    study = Study(make_tables(row_count), models="auto", protocol="none", baseline=False, **fields)
    (plan,) = study.inputs.plans
    return study, plan


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, 5),
        ({"trials": 13}, 5),
        ({"trials": 14}, 10),
        ({"trials": 500}, 15),
        ({"trials": 21, "fold_factor": 1}, 5),
        ({"trials": 21, "inner_folds": 4}, 4),
        ({"trials": 21, "time_budget": 60}, 5),
        ({"trials": 21, "portfolio": "plain"}, 5),
        ({"trials": 21, "row_count": 900}, 5),
    ],
)
def test_a_larger_budget_has_more_inner_folds(fields, expected):
    assert plan_selection(**fields)[1].inner_fold_count == expected


def test_an_extension_keeps_the_inner_folds_of_the_stored_trials():
    study, _ = plan_selection(trials=14)
    assert extend_spec(study.spec, {"trials": 70}).fold_factor == 2


@pytest.mark.parametrize("portfolio", ["derived", "plain"])
def test_the_portfolio_has_derived_features_or_scl(portfolio):
    searches = plan_selection(portfolio=portfolio)[1].searches
    has_scl = any(search.family == "scl" for search in searches)
    has_derived = [("derived_features" in search.space) for search in searches]
    assert (has_scl, set(has_derived)) == (portfolio == "plain", {portfolio == "derived"})


def test_trials_with_higher_scores_displace_no_config_of_the_portfolio():
    boosters = plan_selection(trials=35)[1].searches[0]
    search, trials = Search(0, replace(boosters, opening=None), []), []
    while batch := search.ask()[2]:
        scored = [replace(trial, status="ok", score=trial.number / 100) for trial in batch]
        search.tell(scored)
        trials += scored
    finalists = [trial.number for trial in search.select_finalists(trials)]
    assert finalists == [19, 18, 17, 16, *reversed(range(8))]


@pytest.mark.parametrize("baseline", [True, "forest"])
def test_the_baselines_are_tested_on_the_same_rows(baseline, tmp_path):
    fields = {"models": "logistic", "trials": 1, "protocol": "holdout", "baseline": baseline}
    summary, _ = run_in_process(tmp_path, make_tables(400), **fields)
    assert summary["baseline"]["test"]["roc_auc"] > 0.85
    if baseline == "forest":
        assert summary["baseline_lightgbm"] is None
    else:
        assert summary["baseline_lightgbm"]["test"]["roc_auc"] > 0.85
