"""A worker: one long-lived Tune trial, each of whose iterations is a task."""

import gc
import math
import os
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Any

import ray
from ray import tune

from skewtune.errors import InputError
from skewtune.platform.executors.device_failure import detect_device_failure
from skewtune.platform.executors.tune import private
from skewtune.platform.executors.tune.cluster import get_session_directory
from skewtune.platform.executors.tune.payload import WorkerPayload
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.process import prepare_process
from skewtune.platform.pipeline.task import Task, run_task

DATASET_CACHE_SIZE = 16


class SkewTuneWorker(tune.Trainable):
    """Its first message is its actor handle or a setup error. Later messages are task results."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], payload: WorkerPayload
    ) -> None:
        self._task: Task[Any] | None = None
        self._references: dict[str, ray.ObjectRef] = {}
        self._setup_error: InputError | None = None
        n_threads, self._process_settings = math.ceil(config["cpus"]), ExitStack()
        # The launcher may have set these for the whole node, and results depend on them.
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(n_threads)
        if not config["gpus"]:  # Ray hides GPUs only from a worker that requests some.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._families = families = payload.load_families(
            get_session_directory() / "skewtune" / self.trial_id
        )
        node = ray.util.get_node_ip_address()
        try:
            device = self._process_settings.enter_context(
                prepare_process(n_threads, config["gpus"], families)
            )
        except InputError as error:
            advice = "Without --gpus-per-trial, the study trains on the CPUs"
            self._setup_error = InputError(f"the GPU of {node} failed its check: {error}. {advice}")
            return
        gc.freeze()  # Imported objects are never freed, so the collector need not scan them.
        get_dataset = lru_cache(DATASET_CACHE_SIZE)(lambda name: ray.get(self._references[name]))
        self._cpu_context = WorkerContext(get_dataset, worker=self.trial_id, node=node)
        self._gpu_context = replace(self._cpu_context, device=device, gpus=config["gpus"])

    def __repr__(self) -> str:
        """Its name in Ray's dashboard."""
        gpus = self.config["gpus"]
        return f"skewtune worker ({gpus:g} GPU)" if gpus else "skewtune worker (CPU)"

    def assign(self, task: Task[Any], datasets: dict[str, ray.ObjectRef]) -> None:
        self._task = task
        self._references |= datasets

    def step(self) -> dict[str, Any]:
        task, self._task = self._task, None
        if task is None:
            return {"message": self._setup_error or ray.get_runtime_context().current_actor}
        private.set_process_title(f"ray::{type(self).__name__} {task.title}")
        context = self._gpu_context if task.gpu else self._cpu_context
        result = run_task(task, context)
        return {"message": detect_device_failure(task, result, context, self._families) or result}
