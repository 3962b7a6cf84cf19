"""The advice on parameters, held to synthetic searches whose true curves are known."""

import math
from itertools import cycle

import numpy as np
import pytest
from study_databases import write_study

from skewtune.results.conclusion import compose_answer
from skewtune.results.summary import summarize_study

NOISE = 0.005
MIXED = {"noise": "uniform(0, 1)", "tau": "log(0.01, 1)", "scaling": ["bins", "standard", None]}


def draw_tau(rng):
    return {"tau": float(10 ** rng.uniform(-2, 0))}


def write_searches(path, truth, draw=draw_tau, n_trials=20, **fields):
    """A study whose trials score `truth(dataset, config)`, plus noise and their split's level."""
    rng = np.random.default_rng(0)

    def trials(key):
        level = rng.uniform(0.6, 0.9)
        for config in [draw(rng) for _ in range(n_trials)]:
            true = truth(key.dataset, config)
            yield config, None if true is None else level + true + rng.normal(0, NOISE)

    fields = {"datasets": ["d"], "seeds": 8} | fields
    return write_study(path / "study", lambda key: 0.8, trials, **fields)


def load_parameters(directory):
    with directory.read() as database:
        return summarize_study(database)["parameters"]


def compute_peaked_score(tau, best):
    return -0.02 * math.log10(tau / best) ** 2


def test_the_choices_are_each_searchs_best_trial(tmp_path):
    def trials(key):
        return [({"tau": 0.5}, 0.6), ({"tau": [0.07, 0.996, 0.013][key.seed]}, 0.7)]

    directory = write_study(tmp_path / "study", lambda key: 0.8, trials, datasets=["d"], seeds=3)
    on = load_parameters(directory)["tau"]["datasets"]["d"]
    assert (on["median"], on["low"], on["high"], on["searches"]) == (0.07, 0.013, 0.996, 3)
    assert on["flat"] is None  # six trials cannot tell a curve from noise


def test_flat_is_where_the_true_loss_is_within_the_noise(tmp_path):
    directory = write_searches(
        tmp_path, lambda _, config: compute_peaked_score(config["tau"], 0.1), seeds=15
    )
    tau = load_parameters(directory)["tau"]
    on = tau["datasets"]["d"]
    assert on["noise"] == pytest.approx(NOISE, rel=0.2)
    assert np.log10(on["flat"]) == pytest.approx([-1.5, -0.5], abs=0.15)
    assert math.log10(tau["recommended"]) == pytest.approx(-1, abs=0.2)
    assert tau["loss"] is None  # one dataset says nothing of another


def test_selection_bias_is_not_reported_as_a_tuning_gain(tmp_path):
    """The best of 20 noisy trials stands about 0.009 above their mean."""
    directory = write_searches(tmp_path, lambda *_: 0, datasets=list("abcdefgh"))
    tau = load_parameters(directory)["tau"]
    assert tau["loss"]["mean"] == pytest.approx(0, abs=0.0005)
    assert all(on["flat_throughout"] for on in tau["datasets"].values())
    with directory.read() as database:
        text = compose_answer(database)
    assert "The trials show no effect of τ" in text and "take τ" not in text


def test_leave_one_out_excludes_the_dataset_and_estimates_the_true_loss(tmp_path):
    best = {"a": 0.03, "b": 0.03, "c": 0.03, "odd": 0.5}
    directory = write_searches(
        tmp_path,
        lambda d, config: compute_peaked_score(config["tau"], best[d]),
        datasets=list(best),
    )
    tau = load_parameters(directory)["tau"]
    odd = tau["datasets"]["odd"]
    assert math.log10(odd["from_others"] / 0.03) == pytest.approx(0, abs=0.2)
    assert tau["recommended"] > odd["from_others"]
    true_loss = compute_peaked_score(odd["median"], 0.5) - compute_peaked_score(
        odd["from_others"], 0.5
    )
    assert odd["loss"] == pytest.approx(true_loss, abs=0.003)
    assert tau["loss"]["worst_dataset"] == "odd"
    with directory.read() as database:
        text = compose_answer(database)
    assert f"On a new dataset, take τ = {tau['recommended']:g}. " in text
    assert "an estimated" in text and "on validation rows" in text and "±" not in text


def test_correlated_parameters_are_not_confounded(tmp_path):
    def draw(rng):
        """As an adaptive searcher may, it mostly pairs a small τ with the better scaling."""
        config = draw_tau(rng) | {"noise": float(rng.random())}
        good = (config["tau"] < 0.1) != (rng.random() < 0.2)
        return config | {"scaling": "bins" if good else ["standard", None][rng.integers(2)]}

    directory = write_searches(
        tmp_path, lambda _, c: 0.04 * (c["scaling"] == "bins"), draw, space=MIXED
    )
    parameters = load_parameters(directory)
    assert list(parameters)[:2] == ["tau", "scaling"]
    assert parameters["tau"]["datasets"]["d"]["flat_throughout"]
    scaling = parameters["scaling"]
    assert (scaling["recommended"], scaling["datasets"]["d"]["flat"]) == ("bins", ["bins"])
    assert scaling["effect"] == pytest.approx(0.04, abs=0.004)
    assert scaling["importance"] > 0.8


def test_config_effects_of_a_fixed_design_are_not_parameter_effects(tmp_path):
    rng = np.random.default_rng(0)
    design = [draw_tau(rng) | {"noise": rng.random(), "scaling": "bins"} for _ in range(16)]
    config_effects, in_turn = (
        {config["tau"]: rng.normal(0, 0.02) for config in design},
        cycle(design),
    )
    directory = write_searches(
        tmp_path, lambda _, c: config_effects[c["tau"]], lambda _: next(in_turn), 16, space=MIXED
    )
    assert not any(entry["has_effect"] for entry in load_parameters(directory).values())


def test_six_fixed_configs_give_no_importance_and_no_flat_range(tmp_path):
    rng, scalings = np.random.default_rng(0), ["bins", "standard"] * 3
    design = cycle([draw_tau(rng) | {"noise": rng.random(), "scaling": s} for s in scalings])
    directory = write_searches(
        tmp_path,
        lambda _, c: 0.04 * (c["scaling"] == "bins"),
        lambda _: next(design),
        6,
        space=MIXED,
    )
    for entry in load_parameters(directory).values():
        assert [entry["p_value"], entry["importance"], entry["datasets"]["d"]["flat"]] == [None] * 3
    with directory.read() as database:
        assert compose_answer(database).endswith(
            "The trials are too few to tell whether τ matters."
        )


def test_a_slope_of_three_times_the_noise_is_seldom_called_flat(tmp_path):
    """With 34 trials, the fewest that allow a flat range."""

    def get_slope(_, config):
        return 1.5 * NOISE * math.log10(config["tau"])

    directory = write_searches(
        tmp_path, get_slope, n_trials=34, seeds=1, datasets=list(map(str, range(100)))
    )
    claims = [
        on["flat_throughout"] for on in load_parameters(directory)["tau"]["datasets"].values()
    ]
    assert None not in claims and sum(claims) <= 5


def test_a_value_at_which_trials_often_fail_is_not_recommended(tmp_path):
    rng = np.random.default_rng(1)

    def truth(_, config):
        fails = config["tau"] < 0.05 and rng.random() < 0.8
        return None if fails else compute_peaked_score(config["tau"], 0.02)

    assert load_parameters(write_searches(tmp_path, truth))["tau"]["recommended"] > 0.05


def test_listed_numbers_give_one_of_the_list(tmp_path):
    options = [1, 10, 100, 1000]
    directory = write_searches(
        tmp_path,
        lambda _, config: compute_peaked_score(config["C"], 100),
        lambda rng: {"C": options[rng.integers(4)]},
        space={"C": options},
    )
    entry = load_parameters(directory)["C"]
    assert (entry["recommended"], entry["datasets"]["d"]["flat"]) == (100, [100, 100])


def test_equal_scores_are_flat_everywhere_and_give_the_middle(tmp_path):
    directory = write_study(
        tmp_path / "study", lambda key: 1.0, lambda key: [1.0] * 40, datasets="d"
    )
    tau = load_parameters(directory)["tau"]
    assert tau["recommended"] == pytest.approx(0.1, rel=0.15)
    assert tau["datasets"]["d"]["flat_throughout"]


def test_shared_names_are_qualified_and_test_scores_are_excluded(tmp_path):
    def trials(key):
        return [({"tau": 0.9 if key.on_test else {"a": 0.1, "b": 0.2}[key.model]}, 0.7)]

    fields = {"datasets": ["d"], "models": ["a", "b"], "protocol": ["paper-scl", "holdout"]}
    parameters = load_parameters(write_study(tmp_path / "study", lambda key: 0.8, trials, **fields))
    assert {key: p["recommended"] for key, p in parameters.items()} == {"a.tau": 0.1, "b.tau": 0.2}
