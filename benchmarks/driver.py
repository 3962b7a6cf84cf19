"""Measures the platform's own overhead.

    python -m benchmarks.driver trials N [SEARCHER] [TRACKING_URI]
    python -m benchmarks.driver busy STUDY_FOLDER

The first runs N trivial trials, in searches of 50. The second shows how much of its workers' time
a finished study spent training.
"""

import resource
import sys
import tempfile
import time

import psutil

from skewtune import Study
from skewtune.platform.scheduling.progress import Progress
from skewtune.storage.directory import StudyDirectory

TRIALS_PER_SEARCH = 50


def measure_overhead(
    n_trials: str, searcher: str = "random", tracking_uri: str | None = None
) -> None:
    study = Study(
        datasets=["haberman"],
        models=["benchmarks.trivial:trivial"],
        searchers=[searcher],
        seeds=int(n_trials) // TRIALS_PER_SEARCH,
        trials=TRIALS_PER_SEARCH,
        protocol="paper-scl",
        deliver=False,
        baseline=False,
        tracking_uri=tracking_uri,
    )
    timestamps: dict[str, tuple[float, float]] = {}
    memory = []

    def record_timestamps(progress: Progress) -> None:
        now = time.process_time(), time.perf_counter()
        if progress.done:
            timestamps.setdefault("first", now)
        if progress.done == progress.total and "last" not in timestamps:
            timestamps["last"] = now
            memory.append(psutil.Process().memory_info().rss)

    with tempfile.TemporaryDirectory() as directory:
        summary = study.run(directory, record_timestamps)
        report_seconds = time.perf_counter() - timestamps["last"][1]
        start = time.perf_counter()
        Study.open(directory).resume()
        resume_seconds = time.perf_counter() - start
    cpu, wall = (1e3 * (b - a) / int(n_trials) for a, b in zip(*timestamps.values(), strict=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"{summary['trials']} with {searcher}: {cpu:.2f} ms driver CPU a trial, {wall:.2f} wall")
    print(f"driver memory: {memory[0] / 2**20:.0f} MB at the last trial, {peak:.0f} MB at most")
    print(
        f"report and MLflow at the end: {report_seconds:.1f} s; "
        f"resuming it finished: {resume_seconds:.1f} s"
    )


def measure_utilization(directory: str) -> None:
    with StudyDirectory.open(directory).read() as database:
        executions = list(database.iterate_executions())
    workers = {execution.worker for execution in executions}
    # Startup ends when the last worker gets its first task.
    start = max(
        min(execution.started for execution in executions if execution.worker == worker)
        for worker in workers
    )
    end = max(execution.started + execution.seconds for execution in executions)
    busy_seconds = sum(
        max(0, execution.started + execution.seconds - max(execution.started, start))
        for execution in executions
    )
    print(
        f"{len(workers)} workers ever started, "
        f"busy {busy_seconds / (end - start) / len(workers):.1%}"
    )


if __name__ == "__main__":
    {"trials": measure_overhead, "busy": measure_utilization}[sys.argv[1]](*sys.argv[2:])
