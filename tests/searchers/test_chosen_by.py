"""In a study, each searcher reports `chosen_by` correctly and is determined by its seed."""

import math
from dataclasses import replace

import optuna
import pytest
from tables import make_blobs, make_loaded_dataset

from skewtune import InputError, Study
from skewtune.platform.scheduling.pending_batches import PendingBatches
from skewtune.platform.scheduling.search import Search, build_searcher
from skewtune.searchers.registry import SEARCHERS

NAMES = [*SEARCHERS, "portfolio+random", "qmc", "nsgaii", "cmaes"]
MODEL_BASED = ["tpe", "gp", "ga", "nsgaii", "cmaes"]
ADAPTIVE = ("model", "evolution")


def plan_search(searcher, seed=0, **fields):
    fields = {"protocol": "none", "baseline": False, "trials": 16} | fields
    study = Study(
        {"table": make_loaded_dataset(*make_blobs())}, searchers=[searcher], seeds=[seed], **fields
    )
    return study.inputs.plans[0].searches[0]


def run_search(plan, sign=1):
    """Run the search as a study does, on a score with one peak in tau, and return its trials."""
    pending, trials = PendingBatches(Search(0, plan, [])), []
    rounds = list(pending.advance(lambda _: True))
    while rounds:
        oldest = rounds.pop(0)
        for trial in [*oldest.waiting.values(), *oldest.repeats]:
            score = -sign * abs(math.log(trial.asked["tau"] / 0.2))
            oldest.recorded.append(replace(trial, status="ok", score=score))
        trials += oldest.recorded
        oldest.waiting.clear()
        rounds += pending.advance(lambda _: True)
    assert pending.search.error is None
    return sorted(trials, key=lambda trial: trial.number)


def list_configs(trials):
    return [trial.asked for trial in trials]


@pytest.mark.parametrize("name", NAMES)
def test_exactly_the_trials_labelled_adaptive_depend_on_the_scores(name):
    plan = plan_search(name, trials=20)
    trials, reversed_trials = run_search(plan), run_search(plan, sign=-1)
    pairs = zip(trials, reversed_trials, strict=True)
    changed = {trial.chosen_by for trial, other in pairs if trial.asked != other.asked}
    assert changed == {trial.chosen_by for trial in trials} & set(ADAPTIVE)
    assert any(trial.chosen_by == "portfolio" for trial in trials) == name.startswith("portfolio")
    assert "searcher" not in {trial.chosen_by for trial in trials}


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("name", [*NAMES, "QMCSampler object"])
def test_a_seed_repeats_a_search_and_another_seed_changes_its_chosen_trials(name):
    searcher = optuna.samplers.QMCSampler() if name.endswith("object") else name
    first, again, other = (
        list_configs(run_search(plan_search(searcher, seed, trials=9))) for seed in (0, 0, 1)
    )
    assert first == again
    assert first[6:] != other[6:] or name == "transfer"  # whose seed only breaks near ties


@pytest.mark.parametrize("name", MODEL_BASED)
@pytest.mark.parametrize("inner_folds", [2, None])
def test_the_model_chooses_at_least_half_of_the_trials(name, inner_folds):
    for budget in [8, 9] if name == "gp" else [8, 9, 10, 11, 13, 16, 17, 24, 31, 48]:
        protocol = "none" if inner_folds else "paper-scl"  # one fold, so larger batches
        plan = plan_search(name, trials=budget, protocol=protocol, inner_folds=inner_folds)
        trials = run_search(plan)
        assert len(trials) == budget
        assert sum(trial.chosen_by in ADAPTIVE for trial in trials) >= budget / 2


def test_the_papers_preset_keeps_ten_random_trials():
    trials = run_search(plan_search("tpe", preset="paper", in_flight=1, trials=12))
    assert [trial.chosen_by for trial in trials] == ["random"] * 10 + ["model"] * 2


@pytest.mark.parametrize("name", ["tpe", "gp"])
def test_a_stepped_range_is_ordered_and_its_values_are_exact(name):
    plan = plan_search(name, preset="tau", set={"tau": "uniform(0.05, 0.95, 0.1)"}, trials=8)
    (distribution,) = build_searcher(plan)._space.values()
    assert distribution == optuna.distributions.FloatDistribution(0.05, 0.95, step=0.1)
    allowed = {round(0.05 + 0.1 * index, 2) for index in range(10)}
    assert {trial.asked["tau"] for trial in run_search(plan)} <= allowed


@pytest.mark.parametrize("tau", ["log(0.01, 1)", "uniform(0.01, 1, 0.01)"])
def test_the_genetic_search_repeats_no_config(tau):
    for seed in range(5):
        plan = plan_search("ga", seed, preset="tau", set={"tau": tau}, trials=60)
        assert len({trial.asked["tau"] for trial in run_search(plan)}) == 60


class CrashingSampler(optuna.samplers.RandomSampler):
    def sample_independent(self, study, trial, *arguments):
        if trial.number > 1:
            raise ImportError("no module named helper")
        return super().sample_independent(study, trial, *arguments)


def test_a_crashing_searcher_is_rejected_before_the_study():
    with pytest.raises(InputError, match="no module named helper"):
        plan_search(CrashingSampler())
