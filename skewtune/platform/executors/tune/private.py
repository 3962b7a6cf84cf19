"""Ray's private names that have no public equivalent. pyproject.toml pins Ray's minor version."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pkgutil import resolve_name
from subprocess import Popen
from typing import Any

CONSTANTS, NODE = "ray._private.ray_constants", "ray._private.node.Node"
# Ray reads these two from the environment on import, which the caller may already have done.
LISTEN_ON_ALL_INTERFACES_FLAG = f"{CONSTANTS}.ENABLE_RAY_CLUSTER"
UV_RUNTIME_ENV_FLAG = f"{CONSTANTS}.RAY_ENABLE_UV_RUN_RUNTIME_ENV"
START_API_SERVER, START_MONITOR = f"{NODE}.start_api_server", f"{NODE}.start_monitor"
PRINT_WARNING = "ray._private.worker.print_to_stdstream"
GLOBAL_WORKER = "ray._private.worker.global_worker"
TOKEN_LOADER = "ray._raylet.AuthenticationTokenLoader"
SET_PROCESS_TITLE = "ray._raylet.setproctitle"
IS_AUTOSCALER_V2 = "ray.autoscaler.v2.utils.is_autoscaler_v2"
STEP_TRIAL = "ray.tune.execution.tune_controller.TuneController._schedule_trial_train"

# The tests check that each of these exists in the installed Ray.
NAMES = (
    LISTEN_ON_ALL_INTERFACES_FLAG,
    UV_RUNTIME_ENV_FLAG,
    START_API_SERVER,
    START_MONITOR,
    PRINT_WARNING,
    f"{GLOBAL_WORKER}.node",
    "ray._private.services.ProcessInfo.process",
    f"{TOKEN_LOADER}.instance",
    f"{TOKEN_LOADER}.reset_cache",
    SET_PROCESS_TITLE,
    IS_AUTOSCALER_V2,
    STEP_TRIAL,
)

FAST_START_ENVIRONMENT = {
    # Tune's actors cannot use prestarted workers.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # A raylet that is ready before its object store would wait one second before it retries.
    "RAY_raylet_client_connect_timeout_milliseconds": "20",
    "RAY_raylet_client_num_connect_attempts": "500",
}


@contextmanager
def override_attribute(qualified_name: str, value: object) -> Iterator[None]:
    """Replace an attribute within the block. Raises `AttributeError` if it does not exist."""
    owner_name, _, name = qualified_name.rpartition(".")
    owner = resolve_name(owner_name)
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _do_nothing(*_args: object, **_kwargs: object) -> None:
    pass


@contextmanager
def skip_dashboard_processes() -> Iterator[None]:
    """`ray.init(include_dashboard=False)` still starts these two, and waits seconds for them."""
    with (
        override_attribute(START_API_SERVER, _do_nothing),
        override_attribute(START_MONITOR, _do_nothing),
    ):
        yield


def suppress_printed_warnings() -> AbstractContextManager[None]:
    """Ray prints its warnings of dead or numerous workers to stdout, bypassing `logging`."""
    return override_attribute(PRINT_WARNING, _do_nothing)


def reset_token_cache() -> None:
    """Ray caches the first authentication token that a process loads."""
    resolve_name(TOKEN_LOADER).instance().reset_cache()


def get_required_processes() -> dict[str, Popen[bytes]]:
    """The GCS server and the raylet by name, if this process started them."""
    started = resolve_name(GLOBAL_WORKER).node.all_processes
    return {name: started[name][0].process for name in ("gcs_server", "raylet") if name in started}


def set_process_title(title: str) -> None:
    """Set the title that `ps` and Ray's dashboard show."""
    resolve_name(SET_PROCESS_TITLE)(title)


def is_autoscaler_v2() -> bool:
    return resolve_name(IS_AUTOSCALER_V2)(fetch_from_server=True)


def get_job_id(placement_group_id: str) -> str:
    """A placement group's id ends in the id of the job that created it."""
    return placement_group_id[-8:]


def step_trial(controller: Any, trial: Any) -> None:
    """Run one iteration of a trial for which the scheduler returned `NOOP`."""
    controller._schedule_trial_train(trial)
