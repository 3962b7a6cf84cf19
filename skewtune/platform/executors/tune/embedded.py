"""An embedded Ray that is restricted to this machine and ends with its driver."""

import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from skewtune.platform.executors.tune import private, process_cleanup
from skewtune.platform.executors.tune.settings import init_ray, set_environment
from skewtune.startup import count_usable_cpus

LOOPBACK_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback only, on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # Ray reports even when disabled.
}
# A socket path has at most 103 bytes on macOS. Ray appends 68, and the private home takes 16.
MAX_TEMPORARY_PATH_BYTES = 19


@contextmanager
def local_ray(**options: Any) -> Iterator[None]:
    """A Ray that listens on loopback only, and contacts nothing outside.

    A study starts one by itself. Around several studies, this saves starting one for each.

    Parameters
    ----------
    **options
        For `ray.init`. By default it has the CPUs that this process may use.

    Examples
    --------
    >>> with local_ray(num_cpus=2):
    ...     scores = cross_val_score(SkewTuneClassifier("logistic", n_trials=2), X, y, cv=2)
    >>> scores.shape
    (2,)
    """
    import ray

    with ExitStack() as stack:
        home = stack.enter_context(_create_private_home())
        stack.enter_context(set_environment(LOOPBACK_ENVIRONMENT))
        stack.enter_context(
            private.override_attribute(private.LISTEN_ON_ALL_INTERFACES_FLAG, False)
        )
        private.reset_token_cache()
        stack.callback(private.reset_token_cache)
        stack.callback(ray.shutdown)
        directories = {"HOME": home, "RAY_TMPDIR": home, "PYTHONUSERBASE": site.getuserbase()}
        defaults = {"address": "local", "include_dashboard": False, "num_cpus": count_usable_cpus()}
        with ExitStack() as startup_stack:
            startup_stack.enter_context(
                set_environment(private.FAST_START_ENVIRONMENT | directories)
            )
            if not options.get("include_dashboard"):
                startup_stack.enter_context(private.skip_dashboard_processes())
            init_ray(**defaults | options)
        yield


@contextmanager
def _create_private_home() -> Iterator[str]:
    is_short = len(tempfile.gettempdir().encode()) <= MAX_TEMPORARY_PATH_BYTES
    home = tempfile.mkdtemp(prefix="st-ray-", dir=None if is_short else "/tmp")
    command = [sys.executable, "-P", process_cleanup.__file__, home, str(os.getpid())]
    # In a new session, so that it does not receive the driver's Ctrl-C.
    cleanup_process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        # Without this file in HOME, a Ray head queries the cloud providers' metadata addresses.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        # Ray would generate a token itself, but would report that on standard error.
        token = Path(home, ".ray", "auth_token")
        token.parent.mkdir(mode=0o700)
        token.touch(mode=0o600)
        token.write_text(secrets.token_hex(32))
        yield home
    finally:
        cleanup_process.communicate(b"now")
