"""A study loses no finished trial, however its processes are stopped."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest
from in_process_studies import run_in_process
from pandas.testing import assert_frame_equal
from processes import has_exited, list_process_tree, start_module, wait_until
from records import assert_one_run_per_trial, read_trials
from uv import find_uv_bin

from skewtune.cli.main import main
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions

STUDY = {
    "datasets": ["haberman"],
    "models": ["plugins:toy"],
    "searchers": ["tpe", "grid", "random", "ga"],
    "protocol": "holdout",
    "trials": 30,
    "deliver": False,
    "baseline": False,
}


def read_trial_rows(directory):
    """A trial that trained again would be written again, under a new id."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{directory}/ledger.db?mode=ro", uri=True)) as connection,
    ):
        return set(connection.execute("SELECT id, search, number, seconds FROM trials"))
    return set()


def send_signal_and_wait(driver, target, signal_number):
    processes = list_process_tree(driver)
    by_name = {process.name(): process for process in processes if not has_exited(process)}
    (driver if target == "driver" else by_name[target]).send_signal(signal_number)
    status = driver.wait(60)
    # Without cleanup, Ray's agents would keep running for a minute.
    wait_until(lambda: all(map(has_exited, processes)), seconds=30)
    error = driver.stderr.read()
    if target != "driver":
        assert (status, "Traceback" in error) == (2, False)
        assert f"the study stopped: Ray's {target} died" in error.splitlines()[-1]
    if (target, signal_number) != ("driver", signal.SIGKILL):
        assert "skewtune resume" in error.splitlines()[-1]


@pytest.mark.slow
def test_a_repeatedly_killed_study_gives_the_trials_of_an_uninterrupted_one(
    skewtune, tmp_path, capsys
):
    directory, spec = tmp_path / "study", tmp_path / "study.yaml"
    spec.write_text(json.dumps(STUDY | {"set": {"sleep": 0.03}}))
    stored_rows, arguments = set(), ["run", spec, "--out", directory]
    stops = [
        (8, "driver", signal.SIGKILL),
        (30, "driver", signal.SIGTERM),
        (50, "raylet", signal.SIGKILL),
        (70, "gcs_server", signal.SIGKILL),
    ]
    for n_trials, target, signal_number in stops:
        with start_module("skewtune", *arguments) as driver:
            min_count = max(n_trials, len(stored_rows) + 1)
            wait_until(lambda count=min_count: len(read_trial_rows(directory)) >= count)
            main(["status", str(directory), "--json"])
            status = json.loads(capsys.readouterr().out)
            assert (status["state"], status["trials_done"] + status["trials_left"]) == (
                "running",
                120,
            )
            send_signal_and_wait(driver, target, signal_number)
        assert stored_rows < read_trial_rows(directory)
        stored_rows, arguments = read_trial_rows(directory), ["resume", directory]
    assert len(stored_rows) < 120
    skewtune(*arguments, "--workers", 0)
    assert stored_rows < read_trial_rows(directory)
    assert_one_run_per_trial(directory)
    _, expected = run_in_process(
        tmp_path / "uninterrupted",
        {"haberman": load_dataset(DataOptions(source="haberman"))},
        **STUDY,
    )
    columns = ["searcher", "trial", "status", "score", "blend"]
    assert_frame_equal(read_trials(directory)[columns], expected[columns])


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs prlimit")
@pytest.mark.slow
def test_a_full_disk_stops_the_study_and_prints_the_resume_command(skewtune, tmp_path):
    directory, spec = tmp_path / "study", tmp_path / "study.yaml"
    spec.write_text(json.dumps(STUDY | {"searchers": ["tpe"], "set": {"sleep": 0.03}}))
    with start_module("skewtune", "run", spec, "--out", directory) as driver:
        stored_rows = wait_until(lambda: read_trial_rows(directory))
        # The database can no longer grow, as on a full disk.
        driver.rlimit(resource.RLIMIT_FSIZE, ((directory / "ledger.db-wal").stat().st_size,) * 2)
        _, error = driver.communicate()
    assert driver.returncode == 2
    assert f"`skewtune resume {directory}` goes on" in error.splitlines()[-1]
    assert json.loads(skewtune("resume", directory, "--json", "--workers", 0).stdout)["ok"]
    assert stored_rows < read_trial_rows(directory)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.slow
def test_a_study_starts_under_uv_run_with_a_long_tmpdir_and_respects_cpu_affinity(tmp_path):
    temporary, working_directory = tmp_path / ("t" * 100), tmp_path / "here"
    for directory in (temporary, working_directory):
        directory.mkdir()
    (working_directory / "study.yaml").write_text(
        json.dumps(STUDY | {"searchers": ["grid"], "trials": 2})
    )
    # Ray's uv integration would reject requirements outside the working directory.
    (tmp_path / "requirements.txt").touch()
    uv = [find_uv_bin(), "run", "--offline", "--no-project", "--python", sys.executable]
    uv += ["--with-requirements", tmp_path / "requirements.txt"]
    one_core = {min(os.sched_getaffinity(0))}
    completed = subprocess.run(
        [*uv, "python", "-m", "skewtune", "run", "study.yaml", "--json"],
        cwd=working_directory,
        env=os.environ | {"TMPDIR": str(temporary)},
        preexec_fn=lambda: os.sched_setaffinity(0, one_core),
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0, completed.stderr
    summary = json.loads(completed.stdout)
    assert (summary["trials"], summary["hardware"]["cpus"]) == ({"ok": 2}, 1)
