"""Detects the death of a Ray process that this process started.

Otherwise Ray would wait for up to a minute, and then abort the driver from C++.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from skewtune.platform.executors.tune import private

POLL_SECONDS, EXIT_TIMEOUT_SECONDS = 0.5, 5.0


class _RayProcessDied(BaseException):
    """Not an `Exception`, which Tune would handle by calling the dead process."""


@contextmanager
def monitor_ray() -> Iterator[Callable[[], None]]:
    """Yield a check to call regularly. If a process dies, the block raises `ConnectionError`."""
    processes, has_ended = private.get_required_processes(), threading.Event()

    def describe_dead_process() -> str | None:
        for name, process in processes.items():
            if (status := process.poll()) is not None:
                return f"Ray's {name} died (status {status}), perhaps for lack of memory"
        return None

    def check_processes() -> None:
        if describe_dead_process():
            raise _RayProcessDied

    def exit_if_stuck() -> None:
        """A Ray call that is in progress at the death never returns, and cannot be interrupted."""
        while not describe_dead_process():
            if has_ended.wait(POLL_SECONDS):
                return
        if not has_ended.wait(EXIT_TIMEOUT_SECONDS):
            message = f"skewtune: the study stopped: {describe_dead_process()}"
            advice = "Finished trials are kept in the study directory"
            print(f"{message}. {advice}", file=sys.stderr, flush=True)
            os._exit(2)

    threading.Thread(target=exit_if_stuck, daemon=True).start()
    try:
        yield check_processes
    except (_RayProcessDied, Exception) as error:
        if describe_dead_process():
            raise ConnectionError(describe_dead_process()) from error
        raise
    finally:
        has_ended.set()
