"""Which studies run in forks, and the isolation of forked workers from the driver."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from processes import has_exited, list_process_tree, start_module, wait_until
from sklearn.metrics import fbeta_score, make_scorer

from skewtune import Study
from skewtune.platform.executors.fork import ForkedWorker
from skewtune.platform.planning.cost import estimate_cost, should_use_forks
from skewtune.storage.directory import StudyDirectory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every study uses Ray")


@pytest.mark.parametrize(
    ("fields", "uses_ray"),
    [
        ({}, False),
        ({"models": ["auto", "smote+tree"], "trials": 2}, False),
        ({"trials": 10_000, "time_budget": "30s"}, False),
        ({"time_budget": "10m"}, True),
        ({"preset": "paper", "seeds": 1000}, True),
        ({"workers": 1}, True),
        ({"models": ["tree", "plugins:toy"]}, True),
        ({"resources": {"address": "auto"}}, True),
        ({"resources": {"gpus_per_trial": 1}}, True),
        ({"resources": {"cpus_per_trial": 2}}, True),
    ],
)
def test_only_a_short_study_with_default_resources_runs_in_forks(fields, uses_ray):
    study = Study("haberman", protocol="holdout", **fields)
    assert estimate_cost(study.spec, study.inputs)["uses_ray"] == uses_ray


def test_the_death_of_an_idle_fork_is_not_a_failed_attempt(tmp_path, monkeypatch):
    receive_result, killed = ForkedWorker.receive_result, []

    def receive_and_kill(fork):
        result = receive_result(fork)
        killed.append(process := psutil.Process(int(result.job.worker)))
        process.kill()
        wait_until(lambda: has_exited(process) and fork.pipe.poll())
        return result

    monkeypatch.setattr(ForkedWorker, "receive_result", receive_and_kill)
    monkeypatch.setattr("skewtune.platform.scheduling.scheduler.MAX_ATTEMPTS", 1)
    fields = {"protocol": "holdout", "baseline": False, "deliver": False, "trials": 1}
    study = Study("haberman", models="tree", resources={"trial_timeout": None}, **fields)
    assert study.run(tmp_path, record=False)["results"][0]["status"] == "ok"
    assert len(set(killed)) == 2, "one for the trial, and a new one for the refit"


def test_a_custom_metric_works_in_forks(tmp_path, monkeypatch):
    (tmp_path / "my_metrics.py").write_text("def hits(y, y_pred): return (y == y_pred).mean()")
    monkeypatch.syspath_prepend(tmp_path)
    worth = 3

    def profit(y_true, y_pred):
        return (worth * y_true - 1) @ y_pred

    fields = {"models": "tree", "trials": 2, "protocol": "holdout", "baseline": False}
    for number, metric in enumerate(["my_metrics:hits", profit, make_scorer(fbeta_score, beta=2)]):
        forked, in_process = (
            Study("haberman", metric=metric, workers=worker_count, **fields)
            for worker_count in (None, 0)
        )
        assert should_use_forks(forked.spec, forked.inputs)
        summary = forked.run(tmp_path / f"forked-{number}", record=False)
        assert summary["ok"] and forked.spec.objective in summary["test"]
        assert summary["test"] == in_process.run(tmp_path / f"alone-{number}", record=False)["test"]


USER_SCRIPT = """
import psutil, sklearn, torch
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits
from skewtune import SkewTuneClassifier

x, y = make_classification(200, weights=[0.8], random_state=0)
searches = [("scl", {"steps": 9}), ("boosted-trees", None), ("smote+tree", None)]

def compute_scores(**options):
    return [
        SkewTuneClassifier(model, n_trials=1, params=params, **options).fit(x, y).best_score_
        for model, params in searches
    ]

expected = compute_scores(workers=0)
with threadpool_limits(2), sklearn.config_context(transform_output="pandas"):
    HistGradientBoostingClassifier(max_iter=2).fit(x, y)  # OpenMP now has a thread pool
    torch.ones(10**6).sum()
    assert compute_scores() == expected
# Since Python 3.14, scikit-learn's own thread pool starts multiprocessing's resource tracker.
assert all("resource_tracker" in child.cmdline()[-1] for child in psutil.Process().children())
search = SkewTuneClassifier("tree", n_trials=2)
assert cross_val_score(search, x, y, cv=2, n_jobs=2, error_score="raise").min() > 0.7
commands = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
assert all("joblib" in command or "multiprocessing" in command for command in commands), commands
"""


@pytest.mark.slow
def test_fits_ignore_the_callers_threads_and_settings_and_leave_no_process():
    completed = subprocess.run(
        [sys.executable, "-c", USER_SCRIPT], capture_output=True, timeout=300
    )
    assert completed.returncode == 0, completed.stderr.decode()


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
@pytest.mark.slow
def test_busy_forks_end_with_their_driver(how, tmp_path):
    # The time budget selects forks, and the first trial would take minutes.
    arguments = ["tune", "haberman", "--time-budget", "59s", "--set", "epochs=1000000"]
    with start_module("skewtune", *arguments, "--out", tmp_path, start_new_session=True) as driver:

        def list_forks():
            return [child for child in driver.children() if child.cmdline() == driver.cmdline()]

        def has_busy_fork():
            try:
                return any(fork.cpu_times().user > 0.2 for fork in list_forks())
            except psutil.NoSuchProcess:  # a short-lived child of the driver's start-up
                return False

        wait_until(has_busy_fork)
        processes = list_process_tree(driver)
        assert not any(fork.open_files() for fork in list_forks())
        if how == "Ctrl-C":
            os.killpg(driver.pid, signal.SIGINT)
        else:
            driver.kill()
        out, error = driver.communicate(timeout=20)
        wait_until(lambda: all(map(has_exited, processes)), seconds=20)
    assert not StudyDirectory(tmp_path).is_running()
    if how == "Ctrl-C":
        assert (driver.returncode, out, "Traceback" in error) == (130, "", False)
        assert error.count("skewtune resume") == 1
