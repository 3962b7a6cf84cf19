import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from study_databases import write_study

from skewtune.cli.results.study import print_results
from skewtune.reporting import outputs
from skewtune.reporting.styles import assign_searcher_styles
from skewtune.results.speed_up import SpeedUp
from skewtune.results.study_results import StudyResults
from skewtune.storage.records import SelectionResult
from skewtune.storage.spec import SearcherSpec

DATASETS = list("abcdef")


def get_rising_scores(key):
    """`tpe` climbs twice as fast as `random`, and the datasets differ only in scale."""
    steps = np.arange(1, 11) * (2 if key.searcher == "tpe" else 1)
    return 0.5 + steps / 100 * (1 + DATASETS.index(key.dataset)) / 6


def load_ranking(directory):
    with directory.read() as database:
        return StudyResults(database).searcher_ranking


def test_regret_rank_and_speed_up_do_not_depend_on_a_datasets_scale(tmp_path):
    fields = {"datasets": DATASETS, "searchers": ["tpe", "random"]}
    held_out = {"tpe": 0.7, "random": 0.8}
    directory = write_study(
        tmp_path / "study", lambda key: held_out[key.searcher], get_rising_scores, **fields
    )
    ranking = load_ranking(directory)
    regret = ranking.compute_band("trials", "regret", "validation")
    assert regret.mean[1] == pytest.approx((20 - np.arange(1, 11)) / 19)
    assert regret.values.std(0) == pytest.approx(0)
    tpe = ranking.summarize({})["tpe"]
    assert (tpe.regret, tpe.mean_rank, tpe.held_out_mean_rank) == (0, 1, 2)
    assert [tpe.speed_up, *tpe.speed_up_interval] == pytest.approx([2, 2, 2])
    assert not ranking.has_held_out_curves
    for axis, expected in {"trials": [5, 10], "seconds": [10, 20]}.items():
        costs = [ranking.compute_cost_to_target(name, axis) for name in ("tpe", "random")]
        assert costs == pytest.approx(expected)


def test_searcher_that_misses_the_target_has_a_speed_up_below_one(tmp_path):
    searchers = [{"name": "random", "label": "tpe"}, "ga"]
    fields = {"datasets": DATASETS[:2], "searchers": searchers}
    directory = write_study(tmp_path / "study", lambda key: 0.8, get_rising_scores, **fields)
    ranking = load_ranking(directory)
    assert ranking.speed_ups == {"ga": SpeedUp(pytest.approx(0.5), None)}
    assert ranking.compute_cost_to_target("ga", "trials") == np.inf


def test_a_larger_budget_is_no_speed_up(tmp_path):
    def get_scores(key):
        return 0.5 + np.arange(100 if key.searcher == "ga" else 10) / 1000

    fields = {"datasets": DATASETS, "searchers": ["ga", "random"]}
    directory = write_study(tmp_path / "study", lambda key: 0.8, get_scores, **fields)
    speed_up = load_ranking(directory).speed_ups["ga"]
    assert [speed_up.ratio, *speed_up.interval] == pytest.approx([1, 1, 1])


def test_intervals_of_equal_searchers_contain_one(tmp_path):
    rng, others = np.random.default_rng(0), [f"s{index}" for index in range(20)]
    fields = {"datasets": list(map(str, range(20))), "searchers": ["random", *others]}
    directory = write_study(
        tmp_path / "study", lambda key: 0.8, lambda key: rng.random(10), **fields
    )
    intervals = [one.interval for one in load_ranking(directory).speed_ups.values()]
    assert all(low <= 1 <= high for low, high in intervals)


def test_the_speed_up_is_the_ratio_of_the_trials_to_the_target(tmp_path):
    rng, others = np.random.default_rng(0), [f"s{index}" for index in range(8)]
    fields = {"datasets": DATASETS[:2], "searchers": ["random", *others], "seeds": 3}
    directory = write_study(
        tmp_path / "study", lambda key: 0.8, lambda key: rng.random(10), **fields
    )
    ranking = load_ranking(directory)
    reference = ranking.compute_cost_to_target("random", "trials")
    reached = []
    for name, speed_up in ranking.speed_ups.items():
        trial_count = ranking.compute_cost_to_target(name, "trials")
        reached.append(np.isfinite(trial_count))
        assert speed_up.ratio == pytest.approx(reference / trial_count) or not reached[-1]
    assert any(reached) and not all(reached)


def read_table(directory, name):
    return pd.read_csv(directory.path / "tables" / f"{name}_held_out_holdout.csv", index_col=0)


def test_a_searcher_has_one_held_out_mean_rank(tmp_path):
    rng = np.random.default_rng(0)
    fields = {"datasets": DATASETS[:3], "searchers": ["tpe", "random", "ga"], "seeds": 3}
    directory = write_study(tmp_path / "study", lambda key: rng.random(), **fields)
    entries = outputs.write_outputs(directory)["searchers"]
    expected = pytest.approx(read_table(directory, "ranks")["mean rank"].to_dict())
    assert {name: entry["held_out_mean_rank"] for name, entry in entries.items()} == expected
    assert read_table(directory, "searchers")["held out: mean rank"].to_dict() == expected
    ranking = load_ranking(directory)
    final_ranks = ranking.compute_final_band("rank", "held out").mean[:, 0]
    assert dict(zip(ranking.searchers, final_ranks, strict=True)) == expected


def test_a_searcher_whose_searches_all_failed_has_no_row(tmp_path):
    def get_result(key):
        return SelectionResult("failed", "no module") if key.searcher == "cmaes" else 0.8

    fields = {"datasets": DATASETS[:1], "searchers": ["tpe", "cmaes", "random"], "seeds": 2}
    directory = write_study(tmp_path / "study", get_result, **fields)
    entries = outputs.write_outputs(directory)["searchers"]
    assert {name: one["held_out_regret"] for name, one in entries.items()} == {
        "tpe": 0,
        "random": 0,
    }
    for name in ("searchers", "efficiency"):
        assert read_table(directory, name).index.tolist() == ["tpe", "random"]


def test_searcher_colour_is_independent_of_other_searchers():
    def colours(*names):
        return assign_searcher_styles([SearcherSpec(name=name) for name in names])

    everyone = colours("tpe", "gp", "grid", "random", "ga", "transfer", "hyperopt", "mine:Search")
    assert len(set(everyone.values())) == 8
    assert colours("hyperopt", "ga").items() <= everyone.items()


def test_a_replay_is_labelled_everywhere_and_has_held_out_curves(tmp_path, capsys):
    fields = {"datasets": DATASETS[:5], "searchers": ["tpe", "random"], "seeds": 4}
    replay = {"replay": "/table", "protocol": "nested", "folds": 3}
    directory = write_study(
        tmp_path / "study", lambda key: 0.8, get_rising_scores, **fields, **replay
    )
    with directory.write() as database, database.transaction():
        for id_, _, result in list(database.iterate_selections()):
            curve = np.linspace(0.6, 0.8, 10).tolist()
            database.set_result(id_, replace(result, held_out_curve=curve, importance=[]))
        simulated = {"workers": 8, "wall_seconds": {"tpe": 12.0, "random": 7.0}}
        database.set_metadata("runs", [database.get_metadata("runs")[0] | {"simulated": simulated}])
    held_out = load_ranking(directory).compute_band("trials", "regret", "held out")
    assert held_out.mean[0] == pytest.approx(np.linspace(1, 0, 10))

    with directory.read() as database:
        results = StudyResults(database)
        outputs.write_results(results, directory)
    print_results(results)
    printed, summary = capsys.readouterr().out, (directory.path / "summary.json").read_text()
    assert printed.startswith("Replayed") and "simulated on 8 workers" in printed
    assert json.loads(summary)["replayed"] and json.loads(summary)["answer"].startswith("Replayed")
    assert "<h1>Replayed: " in directory.report_file.read_text("utf-8")
    for file in [*directory.path.glob("figures/*.svg"), *directory.path.glob("tables/*.tex")]:
        assert "Replayed" in file.read_text("utf-8") or file.stem == "datasets", file.name
    for measure in ("regret", "rank"):
        for axis in ("trials", "seconds"):
            pdf = directory.path / f"figures/searchers_{measure}_by_{axis}_held_out.pdf"
            assert pdf.read_bytes().startswith(b"%PDF")
