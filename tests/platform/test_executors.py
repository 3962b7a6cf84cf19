"""The executors' contract. Each test runs in this process, in forks, and on Ray Tune."""

import numpy as np
import pandas as pd
import pytest
import ray
from pandas.testing import assert_frame_equal
from tables import make_blobs

from skewtune import Study
from skewtune.platform.executors.tune.pool import WorkerPool

pytestmark = pytest.mark.usefixtures("ray_cluster", "use_forks_by_default")

WORKERS = {"in this process": 0, "in forks": None, "on Ray": 2}
TOY = {"datasets": "haberman", "protocol": "holdout", "baseline": False, "deliver": False}
N_ROWS, N_GROUPS, N_TEST_ROWS = 180, 30, 40
for_each_executor = pytest.mark.parametrize("executor", WORKERS)


@pytest.fixture(scope="module")
def use_forks_by_default():
    """Otherwise a study would use Ray, since one is running and the toy model is a plug-in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "skewtune.api.study.should_use_forks", lambda spec, _: spec.resources.workers is None
        )
        yield


def make_toy_model(label, **settings):
    settings = {"blend": [0.1, 0.9], "below": 0.5} | settings
    return {"name": "plugins:toy", "label": label, "set": settings}


@pytest.fixture(scope="module")
def studies(ray_cluster, use_forks_by_default, tmp_path_factory):
    """For each executor, one finished study of tables with groups, times and a test file."""
    directory = tmp_path_factory.mktemp("executors")
    x, y = make_blobs((150, 70))
    table = pd.DataFrame(x.round(4), columns=list("abcd")).assign(label=y)
    train, rows = table.head(N_ROWS), np.arange(N_ROWS)
    train.assign(patient=rows % N_GROUPS).to_csv(directory / "grouped.csv", index=False)
    train.assign(day=-rows).to_csv(directory / "timed.csv", index=False)
    train.to_csv(directory / "tested.csv", index=False)
    table.tail(N_TEST_ROWS).to_csv(directory / "test.csv", index=False)
    options = {
        "grouped": {"group": "patient"},
        "timed": {"time": "day"},
        "tested": {"test": str(directory / "test.csv")},
    }
    fields = {
        "datasets": [
            {"source": str(directory / f"{name}.csv"), "target": "label", **option}
            for name, option in options.items()
        ],
        "models": [{"name": "scl", "set": {"max_steps": 9, "head_steps": 5}}, "logistic"],
        "trials": 6,
        "folds": 2,
        "baseline": False,
        "deliver": False,
    }
    studies_by_executor = {
        executor: Study(**fields, workers=worker_count)
        for executor, worker_count in WORKERS.items()
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skewtune.trainables.scl.SCL.embeds", False)  # t-SNE takes seconds
        for executor, study in studies_by_executor.items():
            assert study.run(directory / executor, record=False)["ok"]
    return studies_by_executor


def get_test_rows(study, dataset):
    """The test rows of each outer fold."""
    with study.folder.read() as database:
        return [
            database.get_arrays(selection_id)["rows"]
            for selection_id, key, _ in database.iterate_selections()
            if (key.dataset, key.model) == (dataset, "scl")
        ]


@pytest.mark.parametrize("executor", ["in forks", "on Ray"])
@pytest.mark.slow
def test_executors_give_identical_trials_and_results(studies, executor):
    pair = studies["in this process"], studies[executor]
    expected, actual = (study.trials().drop(columns=["seconds", "node"]) for study in pair)
    assert_frame_equal(expected, actual, check_exact=True)
    assert len(expected) == 5 * 2 * 6
    expected, actual = (study.summary()["results"] for study in pair)
    for key in ("test", "best_config", "ensemble", "decision"):
        assert [row[key] for row in expected] == [row[key] for row in actual]


@for_each_executor
def test_no_group_is_in_two_folds(studies, executor):
    first_fold, second_fold = (
        set(rows % N_GROUPS) for rows in get_test_rows(studies[executor], "grouped")
    )
    assert (first_fold & second_fold, len(first_fold | second_fold)) == (set(), N_GROUPS)


@for_each_executor
def test_later_rows_are_tested_and_the_earliest_never(studies, executor):
    times = studies[executor].inputs.datasets["timed"].times
    first, second = (times[rows] for rows in get_test_rows(studies[executor], "timed"))
    assert times.min() < first.min() <= first.max() < second.min()
    assert second.max() == times.max()


@for_each_executor
def test_a_test_file_is_the_only_test(studies, executor):
    (rows,) = get_test_rows(studies[executor], "tested")
    assert rows.tolist() == list(range(N_ROWS, N_ROWS + N_TEST_ROWS))


@for_each_executor
@pytest.mark.slow
def test_a_worker_crash_is_retried_and_a_crashing_trial_fails_alone(executor, tmp_path, capfd):
    died, faults = tmp_path / "died", tmp_path / "faults"
    fault = "exit" if executor == "in this process" else "die"
    models = [
        make_toy_model("once", fault=fault, once=True, unless=str(died)),
        make_toy_model("crashing", fault="exit", faults=str(faults)),
    ]
    study = Study(**TOY, models=models, searchers="grid", workers=WORKERS[executor])
    summary = study.run(tmp_path / "study", record=False)
    assert died.exists()
    # Three crashes in a batch of two trials, then one alone, which identifies the cause.
    assert len(faults.read_text().splitlines()) == 4
    trials = study.trials().set_index(["model", "blend"])
    assert trials.index[trials.status != "ok"].tolist() == [("crashing", 0.1)]
    assert trials.error["crashing", 0.1].startswith("its worker died: ")
    assert [row["status"] for row in summary["results"]] == ["ok", "ok"]
    assert capfd.readouterr().out == "", "Ray reports each death there"


@for_each_executor
@pytest.mark.slow
def test_a_hung_trial_times_out_and_a_refit_may_take_longer(executor, tmp_path):
    slow_refit = make_toy_model("slow refit", blend=1.0, sleep=2.2, slow_from_rows=240)
    models = [make_toy_model("hangs", fault="hang"), slow_refit]
    resources = {"trial_timeout": 2, "workers": WORKERS[executor]}
    study = Study(**TOY, models=models, searchers="grid", pack_size=1, resources=resources)
    summary = study.run(tmp_path, record=False)
    assert summary["trials"] == {"ok": 2, "failed": 1}
    with study.folder.read() as database:
        assert max(execution.seconds for execution in database.iterate_executions()) > 2
    (failure,) = summary["failures"]
    assert (failure["model"], failure["cause"][:19]) == ("hangs", "timed out after 2 s")
    assert [row["status"] for row in summary["results"]] == ["ok", "ok"]


@pytest.mark.slow
def test_the_death_of_an_idle_worker_is_not_a_failed_attempt(tmp_path, monkeypatch):
    handle_result, killed = WorkerPool.handle_result, []

    def kill_first_worker(pool, worker, message):
        if not killed:
            killed.append(worker)
            ray.kill(message)
            with pytest.raises(ray.exceptions.RayActorError):
                while True:
                    ray.get(message.__ray_ready__.remote())
        handle_result(pool, worker, message)

    monkeypatch.setattr(WorkerPool, "handle_result", kill_first_worker)
    monkeypatch.setattr("skewtune.platform.scheduling.scheduler.MAX_ATTEMPTS", 1)
    study = Study(**TOY, models="plugins:toy", trials=1, workers=1)
    assert study.run(tmp_path, record=False)["trials"] == {"ok": 1}
    assert killed
