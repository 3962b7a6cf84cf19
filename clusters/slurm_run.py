"""One run of a SLURM job: runs the study as submit.py does, and requeues the job if needed.

`skewtune resume` restarts a study's time budget, so the time that a job has used is kept across
its runs in DIR.slurm.json, and each run gets a share of the rest that fits the job's time limit.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

import submit
from pydantic import TypeAdapter, ValidationError
from submit import Submission, print_notice

import skewtune
from skewtune.atomic import write_bytes_atomically
from skewtune.errors import InputError
from skewtune.storage.spec_fields import Duration
from skewtune.storage.study_file import read_spec

# slurm.sbatch requests SIGUSR1 120 s before the time limit, and SLURM may send it 60 s early.
SIGNAL_MARGIN_SECONDS = 180
# Enough to start Ray's workers and write the report.
MIN_RUN_SECONDS = 60
SAVE_INTERVAL_SECONDS = 10
# The exit statuses of a study that ran to its end, without and with failures.
COMPLETED_STATUSES = (0, 1)


@dataclass
class JobState:
    job_id: str
    time_budget: float | None  # of all the job's runs, in seconds
    used_seconds: float = 0.0


def load_state(submission: Submission, job_id: str, budget_option: str | None) -> JobState:
    """A requeued job continues its state. A new job starts with the whole time budget."""
    state_file = submission.get_sibling_path("slurm.json")
    if submission.has_started and state_file.exists():
        state = JobState(**json.loads(state_file.read_text()))
        if state.job_id == job_id:
            return state
        value = budget_option or state.time_budget  # The study stores only its last run's share.
    elif submission.has_started:
        value = budget_option or skewtune.Study.open(submission.directory).spec.time_budget
    else:
        value = budget_option or read_spec(submission.study).get("time_budget")
    try:
        return JobState(job_id, TypeAdapter(Duration).validate_python(value))
    except ValidationError:
        raise InputError(f"time_budget must be a duration such as 10m; got {value!r}") from None


def save_state(submission: Submission, state: JobState) -> None:
    submission.directory.parent.mkdir(parents=True, exist_ok=True)
    write_bytes_atomically(
        submission.get_sibling_path("slurm.json"), json.dumps(asdict(state)).encode()
    )


def get_available_seconds(job_id: str) -> float:
    """The time until SIGUSR1 can arrive."""
    command = ["squeue", "--noheader", "--format=%L", f"--jobs={job_id}"]
    time_left = subprocess.check_output(command, text=True).strip()  # [[DAYS-]HOURS:]MM:SS
    if time_left in ("UNLIMITED", "NOT_SET"):
        return math.inf
    fields = reversed(time_left.replace("-", ":").split(":"))
    seconds = sum(int(n) * unit for n, unit in zip(fields, (1, 60, 3600, 86400), strict=False))
    if seconds < SIGNAL_MARGIN_SECONDS + MIN_RUN_SECONDS:
        raise InputError(
            f"job {job_id} has {seconds} s left, and a study with a time budget needs at least "
            f"{SIGNAL_MARGIN_SECONDS + MIN_RUN_SECONDS} s; raise sbatch's --time"
        )
    return seconds - SIGNAL_MARGIN_SECONDS


def divide_budget(
    time_budget: float, used_seconds: float, available_seconds: float
) -> tuple[float, int]:
    """This run's time budget, and the number of equal runs that remain, including this one."""
    # After an interrupted last run, the study still has to refit and write its report.
    seconds = max(time_budget - used_seconds, min(MIN_RUN_SECONDS, time_budget / 4))
    run_count = max(1, math.ceil(seconds / available_seconds))
    return seconds / run_count, run_count


def get_progress(submission: Submission) -> tuple[int, int]:
    """The counts of finished trials and of finished selections."""
    if not submission.has_started:
        return 0, 0
    command = [*submit.SKEWTUNE_COMMAND, "status", str(submission.directory), "--json"]
    status = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout or "{}")
    return status.get("trials_done", 0), status.get("selections_done", 0)


def has_exhausted_run_budget(submission: Submission) -> bool:
    """Whether the time budget ended the run, and not the study's `trials` or `patience`."""
    summary_file = submission.directory / "summary.json"
    if not summary_file.exists():
        return False
    summary = json.loads(summary_file.read_text())
    return not summary["finished"] or any(row["cut_by_time"] for row in summary["results"])


def run_study(submission: Submission, state: JobState, options: list[str]) -> tuple[int, bool]:
    """Return the study's exit status, and whether the job's time limit interrupted it."""
    has_timed_out = False

    def handle_time_limit(*_: object) -> None:
        nonlocal has_timed_out
        has_timed_out = True
        process.terminate()

    save_state(submission, state)
    start_time = time.monotonic() - state.used_seconds
    process = subprocess.Popen([*submission.build_command(), *options])
    signal.signal(signal.SIGUSR1, handle_time_limit)
    # The state is saved periodically, since pre-emption or a node failure kills this process.
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(SAVE_INTERVAL_SECONDS)
        state.used_seconds = time.monotonic() - start_time
        save_state(submission, state)
    return process.returncode, has_timed_out


def main() -> int:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--time-budget")
    parsed, arguments = parser.parse_known_args()
    submission, _ = submit.parse_arguments(arguments)
    job_id = os.environ["SLURM_JOB_ID"]
    state = load_state(submission, job_id, parsed.time_budget)
    had_budget_left = state.used_seconds < (state.time_budget or math.inf)
    initial_progress = get_progress(submission)
    submit.prepare_study(submission)

    options, run_count = [], 1
    if state.time_budget is not None:
        available_seconds = get_available_seconds(job_id)
        seconds, run_count = divide_budget(state.time_budget, state.used_seconds, available_seconds)
        options = ["--time-budget", f"{seconds:.3f}s"]
        print_notice(
            f"This run gets {seconds:.0f} s of the time budget of {state.time_budget:.0f} s."
        )
    exit_status, has_timed_out = run_study(submission, state, options)

    if exit_status in COMPLETED_STATUSES:
        needs_another_run = run_count > 1 and has_exhausted_run_budget(submission)
    else:
        needs_another_run = has_timed_out
    if not needs_another_run:
        return exit_status
    if not had_budget_left or get_progress(submission) == initial_progress:
        reason = "this run finished no trial" if had_budget_left else "time_budget is used up"
        print_notice(
            f"Job {job_id} is not requeued, since {reason}. Submit it with a longer --time."
        )
        return 1
    print_notice(f"Requeueing job {job_id} to continue the study.")
    return subprocess.run(["scontrol", "requeue", job_id]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        print_notice(f"slurm_run.py: {error}")
        sys.exit(submit.EXIT_BAD_INPUT)
