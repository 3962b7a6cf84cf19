"""Schedulers in studies: live, resumed and replayed."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from ray.tune.schedulers import FIFOScheduler

from benchmarks.simulated_cluster import SimulatedCluster
from skewtune import InputError, Report, Scheduler, Study
from skewtune.schedulers.racing import Racing
from skewtune.schedulers.registry import make_scheduler

NAMES = ["halving", "asha", "hyperband", "median", "racing"]
FIELDS = {"datasets": "haberman", "protocol": "holdout", "baseline": False, "deliver": False}
FIELDS |= {"preset": "tau", "set": {"steps": 9, "head_steps": 3}, "inner_folds": 3, "workers": 0}
VOLATILE = ["seconds", "node", "device", "gpu_share"]


class StopOddTrials(Scheduler):
    def select_survivors(self, reports):
        return [number for number in reports if number % 2 == 0]


class StopAll(FIFOScheduler):
    def on_trial_result(self, controller, trial, result):
        return self.STOP


class PauseAll(FIFOScheduler):
    def on_trial_result(self, controller, trial, result):
        return self.PAUSE


def make_study(scheduler, **fields):
    defaults = {"searchers": "tpe", "trials": 12, "in_flight": 4, "scheduler": scheduler}
    return Study(**FIELDS | defaults | fields)


def interrupt_after(trial_count):
    def listen(progress):
        if progress.done >= trial_count:
            raise KeyboardInterrupt

    return listen


@pytest.fixture(autouse=True)
def plugin_module(monkeypatch):
    import sys
    from types import SimpleNamespace

    classes = {cls.__name__: cls for cls in (StopOddTrials, StopAll, PauseAll)}
    monkeypatch.setitem(sys.modules, "test_rules", SimpleNamespace(**classes))


@pytest.mark.parametrize("name", NAMES)
def test_results_depend_neither_on_the_workers_nor_on_a_resume(name, tmp_path):
    undisturbed = make_study(name, explain=False)
    expected = undisturbed.run(tmp_path / "undisturbed", record=False)
    trials = undisturbed.trials().drop(columns=VOLATILE)
    assert set(trials.status) == {"ok", "stopped"} and expected["failures"] == []
    assert trials.query("status == 'stopped'").member_steps.max() < 3 * 9
    assert set(trials.query("status == 'ok'").member_steps) == {3 * 9}

    on_cluster, interrupted = make_study(name, explain=False), make_study(name, explain=False)
    SimulatedCluster(1, 3).run_study(on_cluster, tmp_path / "cluster")
    with pytest.raises(KeyboardInterrupt):
        interrupted.run(tmp_path / "resumed", interrupt_after(5), record=False)
    resumed = Study.open(tmp_path / "resumed")
    assert 0 < len(resumed.trials()) < 12
    resumed.resume(record=False)
    for study in (on_cluster, resumed):
        assert_frame_equal(study.trials().drop(columns=VOLATILE), trials)
        assert study.summary()["test"] == expected["test"]


def test_a_trial_that_finishes_scores_as_it_does_with_no_scheduler(tmp_path):
    scores = {}
    for name in ["none", "asha", "racing"]:
        study = make_study(name, searchers="random", trials=8, explain=False)
        study.run(tmp_path / name, record=False)
        scores[name] = study.trials().score
    for name in ["asha", "racing"]:
        finished = scores[name].dropna()
        assert 0 < len(finished) < 8
        assert finished.tolist() == scores["none"][finished.index].tolist()


def test_a_replay_stops_the_trials_that_training_stops(tmp_path):
    Study(**FIELDS, tabulate=True, trials=8, seeds=1, scheduler="asha").run(
        tmp_path / "table", record=False
    )
    table = Study.open(tmp_path / "table").trials()
    assert set(table.status) == {"ok"}
    fields = {"searchers": [f"random/{name}" for name in NAMES], "trials": 8, "explain": False}
    fields |= {"points_to_evaluate": [{"tau": tau} for tau in table.tau], "ensemble": False}
    fields |= {"in_flight": 2, "pack_size": 2}
    live = Study(**FIELDS | fields)
    replay = Study(replay=tmp_path / "table", **fields)
    live.run(tmp_path / "live", record=False)
    replay.run(tmp_path / "replay", record=False)
    columns = ["searcher", "status", "score", "member_steps"]
    assert_frame_equal(replay.trials()[columns], live.trials()[columns])
    assert set(replay.trials().query("status == 'stopped'").searcher) == set(fields["searchers"])


def test_a_table_without_intermediate_scores_is_refused_for_asha(tmp_path):
    Study(**FIELDS, tabulate=True, trials=2, seeds=1).run(tmp_path, record=False)
    with pytest.raises(InputError, match="tabulate --scheduler asha"):
        Study(replay=tmp_path, searchers="tpe/asha").check()
    Study(replay=tmp_path, searchers="tpe/racing").check()


def test_a_users_scheduler_decides(tmp_path):
    study = make_study("test_rules:StopOddTrials", trials=4, explain=False)
    study.run(tmp_path / "odd", record=False)
    assert study.trials().status.tolist() == ["ok", "stopped"] * 2
    summary = make_study("test_rules:StopAll", trials=2).run(tmp_path / "all", record=False)
    assert (summary["ok"], summary["error"]) == (False, "the scheduler stopped every trial")


@pytest.mark.parametrize(
    ("scheduler", "fields", "message"),
    [
        ("ashaa", {}, "did you mean 'asha'"),
        ({"name": "asha", "options": {"rungs": 2}}, {}, "cannot make the scheduler asha.*rungs"),
        ("asha", {"models": "logistic", "set": {}}, "can pause.*racing"),
        ("racing", {"models": "lightgbm", "set": {}}, "stops early by itself"),
        ("racing", {"protocol": "paper-scl"}, "at least 2 inner folds"),
        ("halving", {"in_flight": 1}, "pack_size of at least 2"),
        ("test_rules:PauseAll", {}, "may only continue or stop"),
        ("builtins:dict", {}, "must subclass"),
    ],
)
def test_a_scheduler_that_cannot_work_is_refused_before_the_search(scheduler, fields, message):
    with pytest.raises(InputError, match=message):
        make_study(scheduler, **fields).check()


def test_racing_compares_trials_on_the_same_folds():
    racing = Racing()
    racing.record_trial(0, [Report(1.0, (0.6,)), Report(1.0, (0.6, 0.99))])
    assert racing.select_survivors({1: Report(1.0, (0.7,)), 2: Report(1.0, (0.5,))}) == [1]
    assert [racing.list_partial_fold_counts(count) for count in (1, 2, 5)] == [[], [1], [1, 2, 4]]


def test_hyperband_leaves_the_global_generator_alone():
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2]
    make_scheduler("hyperband", {}).select_survivors({0: Report(1 / 9, (0.5,))})
    assert (np.random.get_state()[1].tolist(), np.random.get_state()[2]) == before
