"""Recording a table, and replaying searchers against it."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from tables import make_blobs, make_loaded_dataset

from skewtune import InputError, Study
from skewtune.cli.main import main
from skewtune.platform.executors.simulation import simulate_wall_seconds
from skewtune.platform.pipeline.trace import TracedBatch
from skewtune.storage.serialization import compute_checksum

TABLES = {
    f"t{n}": make_loaded_dataset(*make_blobs((60, 30), apart=1, seed=n), f"t{n}") for n in range(2)
}
TOY = {"models": "plugins:toy", "folds": 2, "workers": 0}
ONE_BY_ONE = {"in_flight": 1, "ensemble": False}


def run(folder, *datasets, **fields):
    study = Study(*datasets, **fields)
    study.run(folder, record=False)
    return study


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    return run(folder, TABLES, **TOY, tabulate=True, trials=16, seeds=2).folder.path


def test_a_table_has_one_design_for_every_dataset_fold_and_seed(table):
    trials = Study.open(table).trials()
    assert len(trials) == 2 * 2 * 2 * 16
    assert trials.groupby("trial").blend.nunique().eq(1).all()
    assert sorted((trials.blend.unique() * 16).astype(int)) == list(range(16))


def test_replaying_the_design_gives_what_training_it_does(tmp_path):
    fields = {"searchers": "design", "trials": 4}
    scl = {"preset": "tau", "set": {"steps": 20}, "folds": 2, "workers": 0}
    run(tmp_path / "table", TABLES, **scl, **fields, tabulate=True, seeds=1)
    live = run(tmp_path / "live", TABLES, **scl, **fields, deliver=False, baseline=False)
    replayed = run(tmp_path / "replay", replay=tmp_path / "table", **fields, seeds=2, ensemble=True)
    same = ["dataset", "fold", "trial", "score", "tau"]
    assert_frame_equal(replayed.trials()[same], live.trials()[same])
    figures = ["roc_auc", "g_mean", "brier"]
    assert_frame_equal(replayed.results()[figures], live.results()[figures], rtol=1e-6)
    assert replayed.summary()["replayed"] and not live.summary()["replayed"]


def test_training_seeds_differ_on_the_same_splits(tmp_path):
    fields = {"preset": "tau", "set": {"steps": 10}, "folds": 2, "trials": 2, "workers": 0}
    study = run(tmp_path, {"t0": TABLES["t0"]}, **fields, tabulate=True, seeds=2)
    assert study.trials().score.nunique() == 8
    with study.folder.read() as ledger:
        rows = [
            ledger.get_arrays(id_)["rows"]
            for id_, key, _ in ledger.iterate_selections()
            if key.fold == "0"
        ]
    assert np.array_equal(*rows)


def test_no_searcher_is_moved_by_held_out_predictions(table, tmp_path):
    spoilt = shutil.copytree(table, tmp_path / "spoilt")
    with closing(sqlite3.connect(spoilt / "ledger.db")) as db, db:
        db.create_function("checksum", 2, compute_checksum)
        db.execute("UPDATE predictions SET test_scores = zeroblob(length(test_scores))")
        db.execute("UPDATE predictions SET checksum = checksum(scores, test_scores)")
    fields = {"searchers": ["tpe", "ga", "transfer", "custom_plugins:Sampling"], "trials": 14}
    honest = run(tmp_path / "a", replay=table, **fields, **ONE_BY_ONE)
    blind = run(tmp_path / "b", replay=spoilt, **fields, **ONE_BY_ONE)
    assert_frame_equal(honest.trials(), blind.trials())
    assert honest.results().roc_auc.min() > 0.6 and blind.results().roc_auc.eq(0.5).all()


@pytest.mark.parametrize("metric", ["roc_auc", "g_mean"])
def test_the_held_out_curve_ends_at_the_result(metric, table, tmp_path):
    study = run(tmp_path, replay=table, searchers="random", trials=7, seeds=3, metric=metric)
    with study.folder.read() as ledger:
        results = [result for *_, result in ledger.iterate_selections()]
    assert len(results) == 2 * 3
    for result in results:
        assert len(result.held_out_curve) == 7
        assert result.held_out_curve[-1] == pytest.approx(result.test[0][metric])


def test_a_replay_is_extended_like_any_study(table, tmp_path):
    # By default, the number of random trials follows the budget that a search began with.
    fields = {"seeds": 2, "searchers": [{"name": "tpe", "options": {"n_startup_trials": 8}}]}
    whole = run(tmp_path / "whole", replay=table, trials=12, **fields)
    run(tmp_path / "begun", replay=table, trials=5, **fields)
    begun = Study.open(tmp_path / "begun")
    begun.resume(trials=12, record=False)
    assert_frame_equal(begun.trials(), whole.trials())
    assert_frame_equal(begun.results(), whole.results())


def test_a_table_takes_no_searcher_and_a_replay_no_table_that_has_grown(table, tmp_path):
    copy = Study.open(shutil.copytree(table, tmp_path / "table"))
    with pytest.raises(InputError, match="takes no `searchers`"):
        copy.extend(searchers=["random"])
    replay = run(tmp_path / "replay", replay=copy.folder.path, trials=2)
    copy.resume(datasets=TABLES, seeds=3, record=False)
    with pytest.raises(InputError, match="record of t0 has changed"):
        replay.resume(record=False)


def test_workers_shorten_a_search_only_as_far_as_it_has_trials_in_flight():
    def packs(in_flight):
        return [TracedBatch(max(0, number + 1 - in_flight), 1, 2.0) for number in range(12)]

    cases = [(1, 8), (4, 1), (4, 2), (4, 8), (12, 12)]
    seconds = [simulate_wall_seconds(packs(in_flight), n_workers) for in_flight, n_workers in cases]
    assert seconds == [24, 24, 12, 6, 2]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"set": {"blend": 1}}, "cannot change set"),
        ({"deliver": True}, "trains nothing"),
        ({"datasets": ["glass0"]}, "no such dataset"),
    ],
)
def test_what_a_table_cannot_answer_is_refused(fields, cause, table):
    with pytest.raises(InputError, match=cause):
        Study(replay=table, **fields)


def test_from_the_command_line(tmp_path, capsys):
    recorded, replayed = str(tmp_path / "table"), str(tmp_path / "replay")
    words = ["--set", "steps=10", "--trials", "4", "--seeds", "1", "--folds", "2", "--workers", "0"]
    assert main(["tabulate", "haberman", *words, "--out", recorded]) == 0
    capsys.readouterr()
    words = ["--seeds", "2", "--trials", "8", "--in-flight", "4", "--workers", "4", "--json"]
    assert main(["compare", "--replay", recorded, *words, "--out", replayed]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["trials"] == {"ok": 4 * 2 * 8} and "eplayed" in summary["answer"]
    assert summary["simulated"]["wall_seconds"].keys() == {"tpe", "grid", "random", "ga"}
    assert main(["compare", "--replay", replayed]) == 2
    assert "cannot be replayed" in capsys.readouterr().err
