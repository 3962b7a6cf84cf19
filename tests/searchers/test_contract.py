"""The contract that every searcher must satisfy."""

import math
import random

import numpy as np
import optuna
import pytest
from ray import tune
from ray.tune.search import Searcher

from skewtune import GeneticSearch, GridSearch, InputError, RandomSearch, TPESearch
from skewtune.platform.planning.searches import SearchPlan
from skewtune.platform.scheduling.search import Search
from skewtune.plugins import load_object
from skewtune.searchers.registry import SEARCHERS, make_searcher
from skewtune.space import Choice, Range
from skewtune.storage.records import Trial
from skewtune.storage.spec import SearcherSpec

optuna.logging.set_verbosity(optuna.logging.ERROR)

SPACE = {
    "x": tune.uniform(-1, 1),
    "rate": tune.loguniform(1e-4, 1),
    "count": tune.randint(1, 4),
    "kind": tune.choice(["a", "b"]),
}


@pytest.fixture(params=SEARCHERS)
def searcher_type(request):
    return load_object(SEARCHERS[request.param])


def ask_and_tell(searcher, score=lambda config: config["x"], n_trials=20, start=0):
    configs = []
    for number in range(start, start + n_trials):
        if (config := searcher.suggest(str(number))) == Searcher.FINISHED:
            break
        value = score(config)
        result = None if value is None else {"score": value}
        searcher.on_trial_complete(str(number), result, error=value is None)
        configs.append(config)
    return configs


def test_suggestions_cover_every_kind_of_domain(searcher_type):
    configs = ask_and_tell(searcher_type(SPACE, "score", "max", seed=0))
    assert len(configs) == 20
    assert all(-1 <= config["x"] <= 1 and 1e-4 <= config["rate"] <= 1 for config in configs)
    assert min(config["rate"] for config in configs) < 1e-2
    assert {config["count"] for config in configs} == {1, 2, 3}
    assert {type(config["count"]) for config in configs} == {int}
    assert {config["kind"] for config in configs} == {"a", "b"}


def test_a_searcher_is_seeded_and_leaves_the_global_random_state(searcher_type):
    def run_search(seed):
        return ask_and_tell(searcher_type(SPACE, "score", "max", seed=seed), n_trials=17)

    before = random.getstate(), np.random.get_state()[1].tolist()
    first = run_search(1)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    random.seed(5)
    assert run_search(1) == first != run_search(2)


@pytest.mark.parametrize("invalid_score", [None, math.nan, math.inf])
def test_failed_and_nan_trials_are_tolerated(searcher_type, invalid_score):
    searcher = searcher_type(SPACE, "score", "max", seed=0)
    assert len(ask_and_tell(searcher, lambda config: invalid_score, 16)) == 16
    half = ask_and_tell(
        searcher,
        lambda config: invalid_score if config["kind"] == "a" else config["x"],
        8,
        start=16,
    )
    assert len(half) == 8


def test_a_range_of_one_value(searcher_type):
    space = {"x": tune.uniform(0, 1), "only": tune.choice([7]), "n": tune.randint(3, 4)}
    configs = ask_and_tell(searcher_type(space, "score", "max", seed=0), n_trials=5)
    assert {(config["only"], config["n"]) for config in configs} == {(7, 3)}


def test_save_and_restore(searcher_type, tmp_path):
    searcher, other = (searcher_type(SPACE, "score", "max", seed=seed) for seed in (0, 1))
    ask_and_tell(searcher, n_trials=4)
    searcher.save(str(tmp_path / "state"))
    other.restore(str(tmp_path / "state"))
    assert ask_and_tell(other, n_trials=4, start=4) == ask_and_tell(searcher, n_trials=4, start=4)


@pytest.mark.parametrize("searcher_type", [TPESearch, GridSearch, RandomSearch, GeneticSearch])
@pytest.mark.slow
def test_a_searcher_works_in_a_plain_tuner(searcher_type, ray_cluster, tmp_path):
    def objective(config):
        tune.report({"loss": config["model"]["x"] ** 2 + config["fixed"]})

    results = tune.Tuner(
        objective,
        param_space={"model": {"x": tune.uniform(-1, 1)}, "fixed": 1},
        tune_config=tune.TuneConfig(
            "min",
            "loss",
            searcher_type(seed=0),
            num_samples=18,
            reuse_actors=True,
            max_concurrent_trials=1,
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()
    assert (len(results), results.num_errors) == (18, 0)
    assert 1 <= results.get_best_result().metrics["loss"] < 1.05


@pytest.mark.parametrize("searcher_type", [TPESearch, GeneticSearch])
@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_the_mode_is_followed(searcher_type, mode, sign):
    configs = ask_and_tell(
        searcher_type({"x": tune.uniform(-1, 1)}, "score", mode, seed=0), n_trials=45
    )
    assert np.median([config["x"] * sign for config in configs[30:]]) > 0.5


def test_a_grid_is_even_shuffled_and_refines_without_repeats():
    values = [
        config["x"]
        for config in ask_and_tell(GridSearch({"x": tune.uniform(0, 1)}, "score", "max", 0, size=5))
    ]
    assert sorted(values[:5]) == [0, 0.25, 0.5, 0.75, 1] != values[:5]
    assert len(set(values)) == 20


def test_a_finite_grid_ends():
    space = {"x": tune.quniform(0.02, 1, 0.02), "kind": tune.choice("ab")}
    configs = ask_and_tell(GridSearch(space, "score", "max", size=100), n_trials=200)
    assert len(configs) == 100
    assert {config["x"] for config in configs} == {round(0.02 * k, 2) for k in range(1, 51)}


def test_the_genetic_search_waits_for_its_generation():
    searcher = GeneticSearch(SPACE, "score", "max", population=3)
    assert [searcher.suggest(str(number)) is None for number in range(4)] == [0, 0, 0, 1]


def find_best_score(name, seed, in_flight, pack_size, n_trials):
    """Drive a searcher as a study does, on a function whose maximum is 0 at (0.3, 0.05)."""
    space = {"x": Range(-1, 1), "rate": Range(1e-3, 1, log=True)}
    plan = SearchPlan(
        "", None, space, SearcherSpec(name=name), n_trials, n_trials, in_flight, pack_size, seed
    )
    search, pending, scores = Search(0, plan, []), [], []
    while True:
        while len(pending) < in_flight // pack_size and any(batch := search.ask()):
            pending.append([trial for part in batch for trial in part])
        if not pending:
            return max(scores)
        for trial in pending.pop(0):
            scores.append(
                -math.hypot(trial.asked["x"] - 0.3, math.log10(trial.asked["rate"] / 0.05))
            )
            search.tell([Trial(trial.number, trial.asked, trial.config, "ok", scores[-1])])


@pytest.mark.parametrize("concurrency", [(8, 4), (16, 8)])  # of `tune`, and of its paper preset
@pytest.mark.slow
def test_tpe_and_the_ga_beat_random_search_with_the_default_number_in_flight(concurrency):
    mean_scores = {
        name: np.mean(
            [find_best_score(name, seed, *concurrency, n_trials=75) for seed in range(20)]
        )
        for name in ("tpe", "ga", "random")
    }
    assert min(mean_scores["tpe"], mean_scores["ga"]) > 0.6 * mean_scores["random"]


def test_any_tune_searcher_plugs_in_and_is_seeded():
    def run_search():
        space = {"x": Range(0, 1), "kind": Choice(("a", "b"))}
        searcher = make_searcher("ray.tune.search.hyperopt:HyperOptSearch", space, 3, {})
        return ask_and_tell(searcher, n_trials=5)

    assert run_search() == run_search()
    with pytest.raises(InputError, match="not a subclass"):
        make_searcher("pathlib:Path", {}, 0, {})
