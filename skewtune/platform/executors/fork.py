"""A forked worker: the driver's handle, and the code that runs in the child process."""

import gc
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

import cloudpickle
from threadpoolctl import threadpool_limits

from skewtune.data.dataset import Dataset
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.task import Task, TaskResult, run_task

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


class ForkedWorker:
    """Uses `os.fork`, since a daemonic pool worker may not start a `multiprocessing.Process`."""

    def __init__(self, datasets: Mapping[str, Dataset]) -> None:
        self.pipe, child_pipe = Pipe()
        self._exit_reason: str | None = None
        # Until the child sets its own handlers, a signal would run the driver's exit code in it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            # Python warns of locks held by other threads. The child acquires none of them.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._pid = os.fork()
            if self._pid == 0:
                _run_child(child_pipe, datasets)
        finally:
            child_pipe.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def assign(self, task: Task[Any]) -> None:
        self.pipe.send_bytes(cloudpickle.dumps(task))

    def receive_result(self) -> TaskResult:
        return pickle.loads(self.pipe.recv_bytes())

    def terminate(self) -> str:
        """Kill the process if it is alive, and return the reason for its exit."""
        if self._exit_reason is None:
            self._exit_reason = "it was killed"
            with suppress(ProcessLookupError, ChildProcessError):  # the caller may ignore SIGCHLD
                os.kill(self._pid, signal.SIGKILL)
                status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
                if status >= 0:
                    self._exit_reason = f"it exited with status {status}"
                else:
                    self._exit_reason = (
                        f"it was ended by signal {-status} ({signal.strsignal(-status)})"
                    )
            self.pipe.close()
        return self._exit_reason


def _run_child(pipe: Connection, datasets: Mapping[str, Dataset]) -> NoReturn:
    """The main thread only receives, so the child exits with its driver, even during a task."""
    try:
        _detach_from_driver(kept_descriptor=pipe.fileno())
        tasks: SimpleQueue[bytes] = SimpleQueue()
        devnull = Path(os.devnull).open("w")  # noqa: SIM115 (the process ends with it open)
        with redirect_stdout(devnull), redirect_stderr(devnull):  # notebook streams are not files
            threading.Thread(target=_run_tasks, args=(tasks, pipe, datasets)).start()
            while True:
                tasks.put(pipe.recv_bytes())
    finally:
        os._exit(1)  # Skips the driver's remaining code and its exit handlers.


def _detach_from_driver(kept_descriptor: int) -> None:
    """Release the inherited signal handlers, output streams, locks and files."""
    gc.freeze()  # Scanning inherited objects would copy their pages, or finalize them.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver handles Ctrl-C.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    # A closed descriptor would be reused for a new file, which inherited objects could write to.
    devnull = os.open(os.devnull, os.O_RDWR)
    for link in list(Path("/proc/self/fd").iterdir()):
        if int(link.name) != kept_descriptor:
            os.dup2(devnull, int(link.name))
    warnings.simplefilter("ignore")
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that are yet to be loaded


def _run_tasks(
    tasks: SimpleQueue[bytes], pipe: Connection, datasets: Mapping[str, Dataset]
) -> NoReturn:
    """Runs in a new thread, which has no thread-local settings of scikit-learn, NumPy or joblib.

    It also lacks the caller's OpenMP thread pool, on which a forked process would deadlock.
    """
    try:
        context = WorkerContext(datasets.__getitem__, worker=str(os.getpid()))
        with threadpool_limits(1, user_api="openmp"):
            while True:
                result = run_task(pickle.loads(tasks.get()), context)
                pipe.send_bytes(cloudpickle.dumps(result))
    finally:
        os._exit(1)
