"""The driver's pool of Ray workers: when to add one, which task to assign, and when to stop it."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import ray

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError, format_exception
from skewtune.platform.executors.base import TaskSource, make_timeout_result
from skewtune.platform.executors.device_failure import DeviceFailure
from skewtune.platform.executors.tune.cluster import Cluster, WorkerResources, format_resources
from skewtune.platform.executors.tune.placement import Placement, list_placements
from skewtune.platform.executors.tune.sharing import count_cpus_to_release
from skewtune.platform.pipeline.task import Task, TaskResult

MAX_FAILED_STARTS = 5
MAX_STARTING_WORKERS = 16
# A worker that has not started after this time is assumed to be waiting for resources.
START_TIMEOUT_SECONDS = 30.0
# An idle worker is released after this time, so that an autoscaler can remove its node.
IDLE_TIMEOUT_SECONDS = 120.0
# The idle timeout while another job or a GPU worker may need the resources.
CONTENDED_IDLE_TIMEOUT_SECONDS = 1.0
POLL_SECONDS, CLUSTER_REFRESH_SECONDS = 0.1, 5.0


class WorkerControls(Protocol):
    """The operations that the pool needs from Tune."""

    def step(self, worker_id: str) -> None:
        """Make the worker run its assigned task."""

    def stop(self, worker_id: str) -> None: ...


@dataclass
class _WorkerState:
    placement: Placement
    handle: Any = None  # None until the worker has started
    task: Task[Any] | None = None
    delivery: Any = None  # the ObjectRef of the call that sent its task
    since: float = field(default_factory=time.monotonic)  # when its task or idle time began
    timed_out: bool = False
    has_failed_device: bool = False

    @property
    def gpu(self) -> bool:
        return self.placement.gpu


class WorkerPool:
    def __init__(
        self,
        source: TaskSource,
        resources: WorkerResources,
        datasets: Mapping[str, Dataset],
        trial_timeout: float | None,
    ) -> None:
        self.source, self.resources = source, resources
        self._datasets, self._timeout = datasets, trial_timeout
        self._references: dict[str, ray.ObjectRef] = {}
        self._workers: dict[str, _WorkerState] = {}
        # These two are keyed by whether the workers have a GPU. `_idle` is a LIFO stack.
        self._starting: dict[bool, set[str]] = {True: set(), False: set()}
        self._idle: dict[bool, list[str]] = {True: [], False: []}
        self._n_started = {True: 0, False: 0}
        self._n_failed_starts = 0
        self._placement_counts: Counter[tuple[bool, str]] = Counter()
        self._has_seen_device_failure = False
        self._last_poll_time = time.monotonic()
        self._refresh_cluster()

    def add_worker(self, worker_id: str) -> Placement | None:
        """Register a worker and return its placement. Returns None if no worker is needed."""
        if self._max_workers is not None and len(self._workers) >= self._max_workers:
            return None
        for placement in self._placements:
            key = placement.gpu, placement.name
            is_full = placement.quota is not None and self._placement_counts[key] >= placement.quota
            if not is_full and self._needs_worker(placement.gpu):
                self._workers[worker_id] = _WorkerState(placement)
                self._starting[placement.gpu].add(worker_id)
                self._placement_counts[key] += 1
                return placement
        return None

    def handle_result(self, worker_id: str, message: Any) -> None:
        """`message` is a new worker's actor handle or `InputError`, or else a task's outcome."""
        if isinstance(message, InputError):
            self._handle_failed_device_check(worker_id, message)
            return
        state = self._workers[worker_id]
        task, state.task, state.since = state.task, None, time.monotonic()
        if task and isinstance(message, DeviceFailure):
            state.has_failed_device = self._has_seen_device_failure = True
            self.source.lose(task, message.cause)
            return
        if not state.timed_out:  # A timed-out worker may reply while it is being killed.
            self._idle[state.gpu].append(worker_id)
        if task and isinstance(message, TaskResult):
            self.source.finish(task, message)
        elif task:
            self.source.finish(task, TaskResult(None, error=_get_delivery_error(state)))
        else:
            state.handle, self._n_failed_starts = message, 0
            self._starting[state.gpu].remove(worker_id)
            self._n_started[state.gpu] += 1

    def remove_worker(self, worker_id: str, cause: str = "") -> None:
        """Remove a worker that has exited. Its task, if any, is retried on another worker."""
        if (state := self._workers.pop(worker_id, None)) is None:
            return
        self._placement_counts[state.gpu, state.placement.name] -= 1
        if state.handle is None:
            self._starting[state.gpu].remove(worker_id)
            self._n_failed_starts += bool(cause)
            if self._n_failed_starts >= MAX_FAILED_STARTS:
                raise InputError(f"workers cannot start; is skewtune on every node? {cause}")
            return
        self._n_started[state.gpu] -= 1
        if state.task and state.timed_out and self._timeout:
            self.source.finish(state.task, make_timeout_result(self._timeout))
        elif state.task and _get_delivery_error(state):  # It died while idle, unreported by Ray.
            self.source.requeue_task(state.task)
        elif state.task:
            self.source.lose(state.task, cause)
        elif worker_id in self._idle[state.gpu]:
            self._idle[state.gpu].remove(worker_id)

    def poll_workers(self, controls: WorkerControls) -> None:
        """Called after each event. Checks that scan all workers are rate-limited."""
        for gpu in (False, True):
            self._dispatch_tasks(gpu, controls)
        now = time.monotonic()
        if now - self._last_refresh_time > CLUSTER_REFRESH_SECONDS:
            self._refresh_cluster()
            self._release_unplaceable_workers(controls)
        if now - self._last_poll_time > POLL_SECONDS:
            self._last_poll_time = now
            self._kill_timed_out_workers(now)
            self._release_idle_workers(now, controls)
            self.source.set_waiting_reason(self._describe_waiting_reason(now))

    def _handle_failed_device_check(self, worker_id: str, error: InputError) -> None:
        """A GPU that breaks during the study stops it only if no other GPU worker remains.

        The worker stays idle and counts against the quota, so that none takes its place.
        """
        self._starting[True].remove(worker_id)
        del self._workers[worker_id]
        has_others = any(one.gpu and not one.has_failed_device for one in self._workers.values())
        if not (self._has_seen_device_failure and (has_others or self._has_gpu_quota())):
            raise error

    def _has_gpu_quota(self) -> bool:
        """Whether another GPU worker fits on the live nodes."""
        capacity = self.resources.count_available(gpu=True, cluster=self._cluster)
        return self._placement_counts[True, self._placements[0].name] < capacity

    def _needs_worker(self, gpu: bool) -> bool:
        if (n_starting := len(self._starting[gpu])) >= MAX_STARTING_WORKERS:
            return False
        ready_count = self.source.count_ready_tasks(gpu)
        if gpu and self._placements[-1].gpu:  # No core is left for a CPU worker.
            ready_count += self.source.count_ready_tasks(gpu=False)
        return ready_count > n_starting + len(self._idle[gpu])

    def _dispatch_tasks(self, gpu: bool, controls: WorkerControls) -> None:
        idle = self._idle[gpu]
        while idle and self._max_workers and sum(self._n_started.values()) > self._max_workers:
            self._release_worker(idle[0], controls)
        while idle and (task := self._take_task(gpu)):
            worker_id = idle.pop()
            self._assign_task(self._workers[worker_id], task)
            controls.step(worker_id)

    def _take_task(self, gpu: bool) -> Task[Any] | None:
        task = self.source.take(gpu)
        if task is None and gpu and not self._n_started[False]:
            return self.source.take(gpu=False)  # There may be no free core for a CPU worker.
        return task

    def _assign_task(self, state: _WorkerState, task: Task[Any]) -> None:
        for name in task.datasets - self._references.keys():
            self._references[name] = ray.put(self._datasets[name])
        state.task, state.since = task, time.monotonic()
        # An actor receives one caller's calls in order, so this precedes Tune's next step.
        datasets = {name: self._references[name] for name in task.datasets}
        state.delivery = state.handle.assign.remote(task, datasets)

    def _kill_timed_out_workers(self, now: float) -> None:
        for state in self._workers.values():
            if state.task and self._timeout and not state.timed_out:
                state.timed_out = now - state.since > state.task.compute_timeout_seconds(
                    self._timeout
                )
                if state.timed_out:
                    ray.kill(state.handle)

    def _release_idle_workers(self, now: float, controls: WorkerControls) -> None:
        for worker_id, state in list(self._workers.items()):
            if state.handle is None or state.task:
                continue
            is_contended = self._cpus_to_release or (
                not state.gpu and self._is_gpu_worker_starved(now)
            )
            idle_timeout = CONTENDED_IDLE_TIMEOUT_SECONDS if is_contended else IDLE_TIMEOUT_SECONDS
            if state.timed_out or state.has_failed_device or now - state.since > idle_timeout:
                self._release_worker(worker_id, controls)

    def _release_unplaceable_workers(self, controls: WorkerControls) -> None:
        """A worker that waits for one of several nodes would wait forever for one that has left."""
        for worker_id in list(self._starting[False]):
            if set(self._workers[worker_id].placement.required_nodes) - self._cluster.nodes.keys():
                self._release_worker(worker_id, controls)

    def _release_worker(self, worker_id: str, controls: WorkerControls) -> None:
        self.remove_worker(worker_id)
        controls.stop(worker_id)

    def _is_gpu_worker_starved(self, now: float) -> bool:
        if self._n_started[True] or not self.source.count_ready_tasks(gpu=True):
            return False
        return all(
            now - self._workers[worker_id].since > START_TIMEOUT_SECONDS
            for worker_id in self._starting[True]
        )

    def _refresh_cluster(self) -> None:
        """Update the worker limits from the cluster's size and the other jobs' requests."""
        resources, cluster = self.resources, Cluster.from_ray()
        self._cluster, self._last_refresh_time = cluster, time.monotonic()
        self._cpus_to_release = count_cpus_to_release(cluster.sum_resource("CPU"))
        self._max_workers = resources.max_workers
        if self._cpus_to_release:
            fair_share = max(
                1, int((cluster.sum_resource("CPU") - self._cpus_to_release) / resources.cpus)
            )
            self._max_workers = min(fair_share, resources.max_workers or fair_share)
        self._placements = list_placements(resources, cluster)
        for gpu in (True, False):
            capacity = max(1, resources.count_available(gpu, cluster))
            self.source.set_worker_count(min(capacity, self._max_workers or capacity), gpu)

    def _describe_waiting_reason(self, now: float) -> str | None:
        if not self._workers or any(state.task for state in self._workers.values()):
            return None
        for state in self._workers.values():
            request = self.resources.build_request(state.gpu)
            if state.handle is None and not self._cluster.count_capacity(request):
                return f"waiting for the autoscaler to add a node with {format_resources(request)}"
            if state.handle is None and now - state.since > START_TIMEOUT_SECONDS:
                return f"waiting for {format_resources(request)} to come free"
        return None if any(self._n_started.values()) else "starting workers"


def _get_delivery_error(state: _WorkerState) -> str | None:
    try:
        ray.get(state.delivery, timeout=1)
    except ray.exceptions.RayError as error:
        return f"its worker could not take it: {format_exception(error)}"
    return None
