"""The accounting of a time budget across the runs of a SLURM job."""

import importlib
import math
import os
from pathlib import Path

import pytest

from skewtune import Study
from skewtune.errors import InputError

CLUSTERS = Path(__file__).parents[2] / "clusters"
HOUR = 3600


@pytest.fixture
def slurm_run(monkeypatch):
    monkeypatch.syspath_prepend(CLUSTERS)
    return importlib.import_module("slurm_run")


@pytest.fixture
def submission(slurm_run, tmp_path):
    (tmp_path / "study.yaml").write_text("{datasets: [glass0], time_budget: 10h}")
    return slurm_run.Submission(tmp_path / "study.yaml", tmp_path / "out", 1, [])


@pytest.fixture
def set_time_left(tmp_path, monkeypatch):
    def write_squeue(time_left):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\necho {time_left}\n")
        (tmp_path / "squeue").chmod(0o700)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return write_squeue


def create_study_directory(submission, stored_budget):
    options = {"models": "weighted-svm", "trials": 1, "protocol": "none", "workers": 0}
    Study("glass0", time_budget=stored_budget, **options).run(submission.directory, record=False)


@pytest.mark.parametrize(
    ("used_seconds", "available_seconds", "expected"),
    [
        (0, math.inf, (9 * HOUR, 1)),
        (0, 9 * HOUR, (9 * HOUR, 1)),
        (0, 4 * HOUR, (3 * HOUR, 3)),
        (3 * HOUR, 4 * HOUR, (3 * HOUR, 2)),
        (8 * HOUR, 4 * HOUR, (HOUR, 1)),
        (10 * HOUR, 4 * HOUR, (60, 1)),
    ],
)
def test_the_remaining_budget_is_divided_into_equal_runs(
    slurm_run, used_seconds, available_seconds, expected
):
    assert slurm_run.divide_budget(9 * HOUR, used_seconds, available_seconds) == expected


@pytest.mark.parametrize(
    ("time_left", "expected"),
    [("59:30", 3570), ("3:59:30", 14370), ("2-00:00:01", 172801), ("UNLIMITED", math.inf)],
)
def test_each_format_of_squeue_is_parsed(slurm_run, set_time_left, time_left, expected):
    set_time_left(time_left)
    assert slurm_run.get_available_seconds("7") == expected - 180


def test_a_time_limit_that_leaves_no_time_for_a_study_is_an_error(slurm_run, set_time_left):
    set_time_left("2:50")
    with pytest.raises(InputError, match=r"job 7 has 170 s left.*--time"):
        slurm_run.get_available_seconds("7")


def test_the_option_overrides_the_study_file(slurm_run, submission):
    assert slurm_run.load_state(submission, "7", None).time_budget == 10 * HOUR
    assert slurm_run.load_state(submission, "7", "1h30m").time_budget == 1.5 * HOUR
    with pytest.raises(InputError, match="got 'soon'"):
        slurm_run.load_state(submission, "7", "soon")


def test_a_study_started_outside_slurm_keeps_its_stored_budget(slurm_run, submission):
    create_study_directory(submission, stored_budget=600)
    assert slurm_run.load_state(submission, "7", None).time_budget == 600


def test_a_requeued_job_keeps_its_used_time_and_a_new_job_does_not(slurm_run, submission):
    create_study_directory(submission, stored_budget=3 * HOUR)
    state = slurm_run.JobState("7", 9 * HOUR, used_seconds=3 * HOUR)
    slurm_run.save_state(submission, state)
    assert slurm_run.load_state(submission, "7", "9h") == state
    assert slurm_run.load_state(submission, "8", None) == slurm_run.JobState("8", 9 * HOUR)
