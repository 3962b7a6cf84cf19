"""Several objectives, conditional spaces, and random configs that variants share."""

import pandas as pd
import plugins
import pytest
from ray.tune.search import Searcher
from records import get_mlflow_runs

from skewtune import InputError, Study
from skewtune.platform.scheduling.search import build_searcher
from skewtune.space import parse_dimension, serialize_dimension

FIELDS = {"datasets": "haberman", "protocol": "holdout", "baseline": False, "deliver": False}
FIELDS |= {"explain": False, "workers": 0}
STEPS = {"steps": "int(2, 40)", "head_steps": 3}


def run_study(directory, **fields):
    study = Study(**FIELDS | fields)
    return study.run(directory, record=False), study.trials()


@pytest.mark.parametrize("searcher", ["nsgaii", "tpe", "random"])
def test_the_front_has_exactly_the_trials_that_none_dominates(searcher, tmp_path):
    fields = {"preset": "tau", "set": STEPS, "objectives": ["roc_auc", "member_steps"]}
    summary, trials = run_study(tmp_path, searchers=searcher, trials=10, **fields)
    points = set(zip(trials.score, trials.member_steps, strict=True))
    expected = {
        (score, steps)
        for score, steps in points
        if not any(s >= score and n <= steps for s, n in points - {(score, steps)})
    }
    assert {(p["roc_auc"], p["member_steps"]) for p in summary["pareto_front"]} == expected
    assert 0 < len(expected) < 10


def test_an_optuna_sampler_gets_every_objective_with_its_direction():
    objectives = ["roc_auc", "log_loss", "seconds"]
    study = Study(**FIELDS, searchers="nsgaii", objectives=objectives)
    searcher = build_searcher(study.inputs.plans[0].searches[0])
    assert searcher.mode == ["max", "max", "min"]  # A loss is negated already.


def test_a_second_metric_is_reported_with_its_own_sign(tmp_path):
    fields = {"models": "logistic", "trials": 4, "searchers": "grid"}
    summary, _ = run_study(tmp_path / "both", objectives=["roc_auc", "log_loss"], **fields)
    _, trials = run_study(tmp_path / "loss", metric="log_loss", **fields)
    assert min(point["log_loss"] for point in summary["pareto_front"]) == pytest.approx(
        trials.score.min(), abs=0.01
    )


class Listening(Searcher):
    results = []  # noqa: RUF012 (shared with the test)

    def set_search_properties(self, metric, mode, config, **spec):
        return True

    def suggest(self, trial_id):
        return {"blend": 1 / (2 + int(trial_id))}

    def on_trial_complete(self, trial_id, result=None, error=False):
        self.results.append(result)


def test_a_searcher_is_told_the_cost_and_the_fold_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "Listening", Listening, raising=False)
    _, trials = run_study(tmp_path, models="plugins:toy", searchers="plugins:Listening", trials=1)
    result = Listening.results[-1]
    assert sum(result["fold_scores"]) / 3 == result["score"] == trials.score[0]
    assert (result["seconds"], result["member_steps"]) == (trials.seconds[0], 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"objectives": ["roc_auc"]}, "one or more other objectives"),
        ({"objectives": ["seconds", "roc_auc"]}, "the study's metric"),
        ({"objectives": ["roc_auc", "f1"], "metric": "mcc"}, "the study's metric"),
        ({"objectives": ["roc_auc", "second"]}, "did you mean 'seconds'"),
        ({"objectives": ["roc_auc", "member_steps"], "models": "knn"}, "counts no member_steps"),
        ({"objectives": ["roc_auc", "seconds"], "searchers": "cmaes"}, "multi-objective"),
        ({"set": {"noise": "log(0.1, 1) if scale=bins"}}, "another parameter.*got scale"),
        ({"set": {"noise": "log(0.1, 1) if scaling=bin"}}, "scaling cannot take"),
        ({"set": {"noise": "uniform(-1, 1) if scaling=standard"}}, "noise"),
    ],
)
def test_invalid_objectives_and_conditions_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Study(**FIELDS | fields).check()


def test_a_conditional_parameter_exists_only_where_its_condition_holds(tmp_path):
    settings = {"kernel": ["linear", "poly"], "degree": "int(2, 3) if kernel=poly"}
    settings |= {"C": 1, "gamma": 0.1}
    summary, trials = run_study(tmp_path, models="svm", searchers="random", set=settings, trials=12)
    assert (trials.degree.notna() == (trials.kernel == "poly")).all() and summary["ok"]
    assert trials.node.notna().sum() <= 3 + 3, "beyond those in flight, no config trains twice"


@pytest.mark.parametrize("text", ["log(0.1, 10) if loss=a:b|c", "choice(x, null) if flag=True"])
def test_a_condition_survives_serialization(text):
    dimension = parse_dimension(text)
    assert dimension.when and parse_dimension(serialize_dimension(dimension)) == dimension


@pytest.mark.parametrize("searcher", ["random", "tpe", "gp"])
def test_variants_share_their_random_configs_and_datasets_do_not(searcher, tmp_path):
    wider = {"a_first": "uniform(0, 1)", "z_last": [1, 2]}
    models = [{"name": "plugins:toy"}, {"name": "plugins:toy", "label": "wider", "set": wider}]
    fields = {"datasets": ["haberman", "glass0"], "models": models, "searchers": searcher}
    _, trials = run_study(tmp_path, trials=3, **fields)
    blends = trials.groupby(["dataset", "model"]).blend.agg(tuple).unstack()
    assert set(trials.chosen_by) == {"random"}
    assert (blends["wider"] == blends["plugins:toy"]).all()
    assert set(blends["wider"]["haberman"]).isdisjoint(blends["wider"]["glass0"])


def test_the_report_and_mlflow_show_the_summarys_front(tmp_path):
    fields = {"preset": "tau", "set": STEPS, "objectives": ["roc_auc", "member_steps"]}
    front = Study(**FIELDS, **fields, searchers="random", trials=6).run(tmp_path)["pareto_front"]
    table = pd.read_csv(tmp_path / "tables/pareto_front.csv")
    assert table["trial"].tolist() == [point["trial"] for point in front]
    client, runs = get_mlflow_runs(tmp_path)
    (run,) = runs["summary"]
    for name in ("roc_auc", "member_steps"):
        history = client.get_metric_history(run.info.run_id, f"pareto.{name}")
        values = [point.value for point in sorted(history, key=lambda point: point.step)]
        assert values == pytest.approx([point[name] for point in front])
