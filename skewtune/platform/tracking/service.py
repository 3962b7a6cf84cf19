"""The mirror's process. It runs until standard input sends `FINISH` or closes."""

import json
import os
import sys
import threading
import time
from contextlib import nullcontext
from pathlib import Path

from skewtune.errors import format_exception
from skewtune.platform.tracking.mirror import Mirror
from skewtune.platform.tracking.process import FINISH, build_local_uri, make_database_lock
from skewtune.platform.tracking.server_check import RequestRejectedError, check_server
from skewtune.platform.tracking.uris import SQLITE_PREFIX, is_http_uri
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory

# Often enough that the last results are mirrored while the driver writes its report.
POLL_SECONDS, RETRY_SECONDS = 0.2, 10.0
# The final pass is repeated until it has written no run for `FINAL_RETRY_WINDOW_SECONDS`.
FINAL_RETRY_SECONDS, FINAL_RETRY_WINDOW_SECONDS = 2.0, 20.0
CONNECT_TIMEOUT_SECONDS = 10

TIMEOUT_VARIABLE = "MLFLOW_HTTP_REQUEST_TIMEOUT"
# While the study runs, the next pass is the retry. MLflow would retry each call for four minutes.
LIVE_HTTP_SETTINGS = {TIMEOUT_VARIABLE: "10", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
# MLflow retries only idempotent requests. A failed `create_run` is left to the next pass.
FINAL_HTTP_SETTINGS = {
    TIMEOUT_VARIABLE: "60",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


def main() -> None:
    """Print `Mirror.get_locations` and notices as JSON lines. Exit with the cause of a failure."""
    directory, uri = StudyDirectory(Path(sys.argv[1])), os.environ["MLFLOW_TRACKING_URI"]
    user_settings = dict(os.environ)
    finishing = threading.Event()
    threading.Thread(target=_wait_for_finish, args=[finishing], daemon=True).start()
    lock = make_database_lock(directory) if uri == build_local_uri(directory) else nullcontext()
    with lock, directory.read() as database:
        os.environ.update(LIVE_HTTP_SETTINGS | user_settings)
        mirror = _sync_until_finish(directory, database, uri, finishing)
        os.environ.update(FINAL_HTTP_SETTINGS | user_settings)
        try:
            mirror = _run_final_pass(directory, database, uri, mirror)
        except Exception as error:
            sys.exit(format_exception(error))
        _print_json(mirror.get_locations())


def _wait_for_finish(finishing: threading.Event) -> None:
    if sys.stdin.readline().strip() != FINISH:
        os._exit(1)  # the driver has died
    finishing.set()


def _print_json(message: object) -> None:
    print(json.dumps(message), flush=True)


def _connect(directory: StudyDirectory, database: StudyDatabase, uri: str) -> Mirror:
    mirror = Mirror(directory, database, uri, notify=lambda notice: _print_json({"notice": notice}))
    _print_json(mirror.get_locations())  # a time budget may end the process early
    return mirror


def _sync_until_finish(
    directory: StudyDirectory, database: StudyDatabase, uri: str, finishing: threading.Event
) -> Mirror | None:
    """Sync while the study runs. Return the mirror, unless its last call failed."""
    mirror = None
    while not finishing.is_set():
        try:
            mirror = mirror or _connect(directory, database, uri)
            mirror.sync()
        except Exception:
            # A failed call may have taken effect, so reconnect. The final pass reports errors.
            if mirror:
                mirror.close()
            mirror = None
        finishing.wait(POLL_SECONDS if mirror else RETRY_SECONDS)
    return mirror


def _run_final_pass(
    directory: StudyDirectory, database: StudyDatabase, uri: str, mirror: Mirror | None
) -> Mirror:
    """Write all that remains, reconnecting after each failure that may be transient."""
    deadline = None
    while True:
        try:
            if is_http_uri(uri):  # Detects an unreachable host sooner than the client's timeout.
                check_server(uri, CONNECT_TIMEOUT_SECONDS, float(os.environ[TIMEOUT_VARIABLE]))
            mirror = mirror or _connect(directory, database, uri)
            mirror.finalize()
            return mirror
        except Exception as error:
            if deadline is None or (mirror and mirror.written_run_count):
                deadline = time.monotonic() + FINAL_RETRY_WINDOW_SECONDS
            is_permanent = isinstance(error, RequestRejectedError) or uri.startswith(SQLITE_PREFIX)
            if is_permanent or time.monotonic() > deadline:
                raise
        if mirror:
            mirror.close()
        mirror = None
        time.sleep(FINAL_RETRY_SECONDS)
