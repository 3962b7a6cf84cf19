"""Checks CUDA against the CPU, and times whole studies on one core, on all cores and on the GPU.

    python -m benchmarks.gpu [GPUS_PER_TRIAL]

Without CUDA it runs the CPU's half. `benchmarks.gpu_counts` has what can be counted without one.
"""

import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch

from benchmarks.careful import CarefulSCL
from benchmarks.engine import measure_seconds
from skewtune import Study
from skewtune.models.engine.check import check_device
from skewtune.models.scl.settings import SCLSettings
from skewtune.startup import count_usable_cpus

# The suite has a seed for each five cores, so three on 16 and about the same wait on any machine.
CORES_PER_SEED = 5
CAREFUL_STEPS, CAREFUL_ROUNDS, N_COLUMNS = 200, 5, 9
TARGET_STEP_RATIO, TARGET_SUITE_RATIO = 50, 3


@dataclass(frozen=True)
class Timing:
    seconds: float  # from the call to its return, with Ray's start
    working_seconds: float  # from the first task's start to the last one's end
    trials: pd.DataFrame
    test_auc: float

    @property
    def steps_per_second(self) -> float:
        return self.trials.member_steps.sum() / self.working_seconds


def time_study(label: str, fields: dict[str, Any], **resources: Any) -> Timing:
    study, start = Study(**fields, resources=resources), time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        summary = study.run(directory, record=False)
        total = time.perf_counter() - start
        assert summary["ok"], summary["failures"]
        with study.folder.read() as database:
            executions = list(database.iterate_executions())
        trials = study.trials()
    task_span = max(execution.started + execution.seconds for execution in executions) - min(
        execution.started for execution in executions
    )
    aucs = [row["test"]["roc_auc"] for row in summary["results"] if row["model"] == "scl"]
    timing = Timing(total, task_span, trials, sum(aucs) / len(aucs))
    print(
        f"{label}: {total:.1f} s, {task_span:.1f} s after start-up, {timing.steps_per_second:,.0f} "
        f"steps a second, {sum(execution.seconds for execution in executions):.0f} s in tasks, "
        f"test ROC AUC {timing.test_auc:.3f}",
        flush=True,
    )
    return timing


def measure_baseline_rate(device: str) -> float:
    """At the default widths and batch size, in the best of several rounds."""
    settings = SCLSettings()
    model = CarefulSCL((N_COLUMNS, settings.hidden, settings.embedding), settings.tau, device)
    x = torch.randn(settings.batch_size, N_COLUMNS, device=device)
    y = torch.arange(settings.batch_size, device=device) % 2

    def train() -> None:
        for _ in range(CAREFUL_STEPS):
            model.step(x, y)

    rate = CAREFUL_STEPS / min(measure_seconds(train, device) for _ in range(CAREFUL_ROUNDS))
    print(f"the careful baseline on {device}: {rate:,.0f} steps a second", flush=True)
    return rate


def compare_scores(on_cpu: Timing, on_gpu: Timing) -> None:
    """A search's first trials are the same configs on both. Later ones follow from the scores."""
    key_columns = ["dataset", "seed", "fold", "trial", "tau", "steps"]
    pairs = on_cpu.trials.merge(on_gpu.trials, on=key_columns)
    differences = (pairs.score_x - pairs.score_y).abs()
    print(
        f"{len(pairs)} trials ran on both. Their scores differ by {differences.median():.4f} "
        f"at the median, and {differences.max():.4f} at most"
    )


def main(gpus_per_trial: str = "0.25") -> None:
    torch.set_num_threads(1)
    n_cores, has_cuda = count_usable_cpus(), torch.cuda.is_available()
    glass0 = {"datasets": "glass0"}
    suite = {
        "datasets": "suite:dfsvm",
        "seeds": max(1, n_cores // CORES_PER_SEED),
        "deliver": False,
    }
    suite_name = f"suite:dfsvm with --seeds {suite['seeds']}"
    if has_cuda:
        check_device("cuda")
        print(f"{torch.cuda.get_device_name()} gives the CPU's gradients")
    measure_baseline_rate("cpu")
    time_study("glass0 on one core", glass0, workers=1)
    time_study(f"glass0 on {n_cores} cores", glass0)
    on_cores = time_study(f"{suite_name} on {n_cores} cores", suite)
    if not has_cuda:
        print("There is no CUDA device, so that was the CPU's half.")
        return
    share, careful = float(gpus_per_trial), measure_baseline_rate("cuda")
    time_study("glass0 on the GPU", glass0, gpus_per_trial=share)
    on_gpu = time_study(f"{suite_name} on the GPU", suite, gpus_per_trial=share)
    compare_scores(on_cores, on_gpu)
    print(
        f"steps a second: {on_gpu.steps_per_second / careful:.0f} times the careful baseline's "
        f"(target {TARGET_STEP_RATIO})\n"
        f"the suite: {on_cores.seconds / on_gpu.seconds:.1f} times as fast as on {n_cores} cores, "
        f"and {on_cores.working_seconds / on_gpu.working_seconds:.1f} times after start-up "
        f"(target {TARGET_SUITE_RATIO}, on 16)"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
