"""How many workers on default SCL trials one driver keeps busy.

    python -m benchmarks.workers [N_WORKERS] [SEARCHER] [N_ACTORS]

The study, the searchers, the database, Ray and Tune are real. The workers are a few actors that
sleep and return random scores, each with the throughput of the workers that it represents.
"""

import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from skewtune import Study, local_ray
from skewtune.platform.executors.tune import tuner
from skewtune.platform.executors.tune.worker import SkewTuneWorker
from skewtune.platform.pipeline.task import Task, TaskResult
from skewtune.platform.pipeline.trial_batch import TrialBatch
from skewtune.platform.scheduling.progress import Progress
from skewtune.platform.scheduling.scheduler import TaskScheduler
from skewtune.storage.records import SelectionResult, TaskExecution

# A default SCL trial on a small table, on one core. A refit is taken to cost about three.
TRIAL_SECONDS, REFIT_SECONDS = 0.08, 0.25
N_TRAINING_ROWS, N_TEST_ROWS = 171, 43
# The size of merged tasks rises at the start and falls at the end, so only the middle is measured.
MEASURED_FROM, MEASURED_TO = 0.2, 0.6


def generate_fake_results(task: Task[Any], rng: np.random.Generator) -> tuple[list[Any], float]:
    """Values of the real size, and the seconds that they would have taken."""
    if not isinstance(task, TrialBatch):
        arrays = {name: rng.random((N_TEST_ROWS, 2)) for name in "abcde"}
        result = SelectionResult("ok", test=[{"roc_auc": rng.random()}], arrays=arrays)
        return [(result, None)] * len(task.items), REFIT_SECONDS * len(task.items)
    scored = {"status": "ok", "predictions": rng.random((N_TRAINING_ROWS, 2))}
    values = [
        [replace(trial, score=rng.random(), **scored) for trial in item.trials]
        for item in task.items
    ]
    return values, TRIAL_SECONDS * task.n_trials


def make_sleeping_worker(speed: float, n_actors: int, barrier_directory: Path) -> type:
    class SleepingWorker(SkewTuneWorker):
        def setup(self, config: dict[str, Any], payload: object) -> None:
            self._task, self._references, self._setup_error = None, {}, None
            self._rng, self._is_barrier_passed = np.random.default_rng(), False

        def step(self) -> dict[str, Any]:
            if self._task is None:
                return super().step()
            self._wait_at_barrier()
            task, self._task, started = self._task, None, time.time()
            values, seconds = generate_fake_results(task, self._rng)
            time.sleep(max(0, started + seconds / speed - time.time()))
            execution = TaskExecution(self.trial_id, "", "cpu", started, seconds, task.n_trials)
            return {"message": TaskResult(execution, values)}

        def _wait_at_barrier(self) -> None:
            while not self._is_barrier_passed:
                (barrier_directory / str(os.getpid())).touch()
                time.sleep(0.2)
                self._is_barrier_passed = len(list(barrier_directory.iterdir())) >= n_actors

    return SleepingWorker


class _MeasurementComplete(Exception):
    pass


def main(n_workers: int = 200, searcher: str = "tpe", n_actors: int = 16) -> None:
    seeds = max(50, n_workers)
    study = Study("glass0", searchers=searcher, seeds=seeds, baseline=False, deliver=False)
    samples, totals = [], np.zeros(3)  # of tasks, trials and seconds of work
    finish, set_worker_count = TaskScheduler.finish, TaskScheduler.set_worker_count

    def counted_finish(scheduler: TaskScheduler, task: Task[Any], result: TaskResult) -> None:
        totals[:] += 1, task.n_trials, result.job.seconds
        finish(scheduler, task, result)

    def record_sample(progress: Progress) -> None:
        if progress.share >= (MEASURED_TO if samples else MEASURED_FROM):
            samples.append(np.array([time.perf_counter(), time.process_time(), *totals]))
        if len(samples) == 2:
            raise _MeasurementComplete

    with (
        tempfile.TemporaryDirectory() as directory,
        tempfile.TemporaryDirectory() as barrier_directory,
        patch.object(
            tuner,
            "SkewTuneWorker",
            make_sleeping_worker(n_workers / n_actors, n_actors, Path(barrier_directory)),
        ),
        patch.object(TaskScheduler, "finish", counted_finish),
        patch.object(
            TaskScheduler, "set_worker_count", lambda s, _, gpu: set_worker_count(s, n_workers, gpu)
        ),
        local_ray(num_cpus=n_actors, num_gpus=0),
        suppress(_MeasurementComplete),
    ):
        study.run(directory, record_sample, record=False)
    wall, cpu, n_tasks, n_trials, work = samples[1] - samples[0]
    print(
        f"{n_workers} workers under {searcher}, played by {n_actors} actors: "
        f"{work / wall / n_workers:.0%} busy, {n_trials / wall:.0f} trials and "
        f"{n_tasks / wall:.0f} tasks a second\n"
        f"the driver's CPU time: {1e3 * cpu / n_trials:.2f} ms a trial and "
        f"{1e3 * cpu / n_tasks:.1f} ms a task, which is enough for {work / cpu:.0f} workers"
    )


if __name__ == "__main__":
    main(*(int(argument) if argument.isdigit() else argument for argument in sys.argv[1:]))
