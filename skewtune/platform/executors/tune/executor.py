"""The executor for an embedded Ray or a Ray cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from skewtune.data.dataset import Dataset
from skewtune.platform.executors.base import Capacity, Executor, TaskSource
from skewtune.platform.executors.tune import health_check, private
from skewtune.platform.executors.tune.cluster import Cluster, WorkerResources
from skewtune.platform.executors.tune.connection import connect_to_ray
from skewtune.platform.executors.tune.settings import silence_ray
from skewtune.storage.spec import Resources
from skewtune.trainables.base import Trainable


class TuneExecutor(Executor):
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    @contextmanager
    def acquire_resources(self, families: Sequence[Trainable]) -> Iterator[Capacity]:
        with (
            private.suppress_printed_warnings(),
            connect_to_ray(self._resources.address),
            health_check.monitor_ray() as self._check_ray,
        ):
            cluster, can_use_gpu = Cluster.from_ray(), any(family.uses_gpu for family in families)
            self._families = families
            self._worker_resources = WorkerResources.choose(self._resources, cluster, can_use_gpu)
            totals = {"cpus": cluster.sum_resource("CPU"), "gpus": cluster.sum_resource("GPU")}
            notices = []
            if can_use_gpu and self._resources.gpus_per_trial is None and cluster.has_cuda():
                notices = ["There is an NVIDIA GPU, which --gpus-per-trial 1 would train on."]
            yield Capacity(
                {"nodes": len(cluster.nodes)} | totals, self._worker_resources.gpus > 0, notices
            )

    def run(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        from skewtune.platform.executors.tune.pool import WorkerPool
        from skewtune.platform.executors.tune.tuner import run_pool

        with silence_ray():
            pool = WorkerPool(
                source, self._worker_resources, datasets, self._resources.trial_timeout
            )
            run_pool(pool, self._families, self._check_ray)
        return {}
