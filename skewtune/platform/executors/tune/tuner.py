"""Runs a pool of workers as the trials of one Ray Tune `Tuner`.

Tune keeps and scans every trial that it has run, and drops idle actors whenever a searcher waits.
So a Tune trial here is a worker, not a trial batch: a Searcher requests workers, a Callback passes
their results to the pool, and a TrialScheduler keeps each one idle until it has a task.
"""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from skewtune.errors import format_exception
from skewtune.platform.executors.tune import private
from skewtune.platform.executors.tune.payload import WorkerPayload
from skewtune.platform.executors.tune.pool import MAX_STARTING_WORKERS, WorkerPool
from skewtune.platform.executors.tune.settings import set_environment
from skewtune.platform.executors.tune.worker import SkewTuneWorker
from skewtune.trainables.base import Trainable

TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Every result is already committed to the database.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": str(2 * MAX_STARTING_WORKERS),
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def run_pool(
    pool: WorkerPool, families: Sequence[Trainable], check_ray: Callable[[], None]
) -> None:
    """Run until the pool's task source is finished."""
    state, resources = SharedPoolState(pool, check_ray), pool.resources
    if not (pool.source.count_ready_tasks(gpu=True) or pool.source.count_ready_tasks(gpu=False)):
        return

    def build_placement_group(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        request = resources.build_request(gpu=config["gpus"] > 0)
        selectors = [dict(config["labels"])] if config["labels"] else None
        return tune.PlacementGroupFactory([request], bundle_label_selector=selectors)

    worker: Any = tune.with_parameters(
        SkewTuneWorker, payload=WorkerPayload.from_families(families)
    )
    worker = tune.with_resources(worker, build_placement_group)
    worker.__qualname__ = SkewTuneWorker.__name__  # The dashboard would show Tune's wrapper.

    with (
        tempfile.TemporaryDirectory(prefix="skewtune-tune-") as storage_path,
        set_environment(TUNE_ENVIRONMENT),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            worker,
            param_space={"cpus": resources.cpus},
            tune_config=tune.TuneConfig(
                search_alg=WorkerSearcher(state), scheduler=IdleScheduler(state), num_samples=-1
            ),
            run_config=tune.RunConfig(
                storage_path=storage_path,
                stop=StudyStopper(state),
                callbacks=[ResultCallback(state)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()
    if state.error:
        raise state.error


class SharedPoolState:
    """The state that Tune's hooks share. It implements `WorkerControls` for the pool."""

    def __init__(self, pool: WorkerPool, check_ray: Callable[[], None]) -> None:
        self.pool, self._check_ray = pool, check_ray
        self.error: BaseException | None = None
        self.controller: Any = None
        self.trials: dict[str, Any] = {}

    def step(self, worker_id: str) -> None:
        private.step_trial(self.controller, self.trials[worker_id])

    def stop(self, worker_id: str) -> None:
        self.controller.stop_trial(self.trials.pop(worker_id))

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Store an exception, such as a full disk, which Tune would treat as one trial's error."""
        self._check_ray()
        try:
            return None if self.error else method(*arguments)
        except Exception as error:
            self.error = error

    @property
    def is_finished(self) -> bool:
        return self.error is not None or self.pool.source.finished

    # Tune copies and pickles its hooks to restore a run. Studies resume from the database instead.

    def __deepcopy__(self, memo: object) -> "SharedPoolState":
        return self

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()


class WorkerSearcher(Searcher):
    def __init__(self, state: SharedPoolState) -> None:
        super().__init__()
        self._state = state

    def suggest(self, trial_id: str) -> Any:
        placement = self._state.call(self._state.pool.add_worker, trial_id)
        if placement is None:
            return Searcher.FINISHED if self._state.is_finished else None
        gpus = self._state.pool.resources.gpus if placement.gpu else 0
        # Pairs, since Tune flattens a nested dict at each slash, and label names have one.
        return {"gpus": gpus, "labels": tuple(placement.build_label_selector().items())}

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        return True

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


class IdleScheduler(FIFOScheduler):
    """Tune would step an idle worker repeatedly, and each step costs driver time."""

    def __init__(self, state: SharedPoolState) -> None:
        super().__init__()
        self._state = state

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._state.controller = tune_controller
        self._state.trials[trial.trial_id] = trial

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        return self.NOOP


class ResultCallback(tune.Callback):
    def __init__(self, state: SharedPoolState) -> None:
        self._state = state

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
    ) -> None:
        # The message is removed, so that Tune neither keeps nor writes it.
        self._state.call(self._state.pool.handle_result, trial.trial_id, result.pop("message"))

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self._state.call(self._state.pool.remove_worker, trial.trial_id)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        error = trial.get_pickled_error() or RuntimeError(trial.get_error() or "no cause is known")
        lines = str(error).strip().splitlines() or [format_exception(error)]
        self._state.call(self._state.pool.remove_worker, trial.trial_id, lines[-1].strip()[:300])

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        self._state.call(self._state.pool.poll_workers, self._state)


class StudyStopper(tune.Stopper):
    def __init__(self, state: SharedPoolState) -> None:
        self._state = state

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._state.is_finished
