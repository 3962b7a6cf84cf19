"""Starts and ends the process that mirrors a study into MLflow.

A separate process isolates the driver from MLflow's import time, its database creation and an
unresponsive server.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import IO, Any, Self

from filelock import FileLock

from skewtune.errors import InputError
from skewtune.platform.tracking.uris import build_sqlite_uri, is_databricks_uri, resolve_uri
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.secrets import remove_secrets

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# To print a run's address, MLflow would fetch the run again.
NO_URL_PRINTING = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
FINISH = "finish"
URI_HINT = "It takes a server or a database, such as http://HOST:5000 or sqlite:///runs.db"
PROBE_TIMEOUT_SECONDS = 30
PROBE_HTTP_SETTINGS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "3"}


def build_local_uri(directory: StudyDirectory) -> str:
    """The tracking URI of the database in a study's directory."""
    return build_sqlite_uri(directory.mlflow_file)


def make_database_lock(directory: StudyDirectory) -> FileLock:
    """Held by the one process that mirrors into the directory's database."""
    return FileLock(directory.path / ".mlflow.lock")


def check_uri(uri: str | None, directory: StudyDirectory | None = None) -> None:
    """Raise `InputError` for a tracking URI that MLflow refuses. A server that is down passes.

    Parameters
    ----------
    uri : str or None
        None stands for `MLFLOW_TRACKING_URI`, or else the study's directory, which needs no check.
    directory : StudyDirectory, optional
        The study's, if it exists. Its own database passes, since the mirror repairs that.
    """
    origin = "the tracking URI" if uri else "MLFLOW_TRACKING_URI"
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri or (directory and resolve_uri(uri, directory) == build_local_uri(directory)):
        return
    if is_databricks_uri(uri):
        raise InputError(
            f"{origin} {remove_secrets(uri)!r} is for Databricks or Unity Catalog, which skewtune "
            "does not support. Pass another MLflow server or a database as --tracking-uri, such as "
            "http://HOST:5000 or sqlite:///runs.db"
        )
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-m", "skewtune.platform.tracking.probe"],
            env=_build_environment(uri) | PROBE_HTTP_SETTINGS,
            capture_output=True,
            text=True,
            timeout=PROBE_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return  # A database driver is waiting for an unreachable host.
    if probe.returncode:
        message = f"MLflow refuses {origin} {remove_secrets(uri)!r}"
        raise InputError(f"{message}: {remove_secrets(get_last_line(probe.stderr))}")


class MirrorProcess:
    """Mirrors during the `with` block. Waits for the final pass unless the block raised.

    Parameters
    ----------
    directory : StudyDirectory
    uri : str or None
        The tracking URI. None stands for `MLFLOW_TRACKING_URI`, or else the study's directory.
    deadline : float, optional
        When to stop, finished or not, on the clock of `time.monotonic`.

    Attributes
    ----------
    outcome : dict
        Complete after the block. `local`: whether MLflow's database is the study's. `error`: why
        MLflow is behind. `tracking_uri`, without its secrets. `address`: the experiment's page on
        a server. `model_uri`: the model's, if the study saved just one.
    notices : list of str
        Messages for the user, if the study's database was migrated or rebuilt.
    """

    def __init__(
        self, directory: StudyDirectory, uri: str | None, deadline: float | None = None
    ) -> None:
        self._directory, self._deadline = directory, deadline
        self._uri = resolve_uri(uri, directory)
        self.notices: list[str] = []
        self.outcome: dict[str, Any] = {
            "local": self._uri == build_local_uri(directory),
            "error": None,
            "tracking_uri": remove_secrets(self._uri),
            "address": None,
            "model_uri": None,
        }

    def __enter__(self) -> Self:
        self._stdout = tempfile.TemporaryFile("w+")
        self._stderr = tempfile.TemporaryFile("w+")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "skewtune.platform.tracking", self._directory.path],
            env=_build_environment(self._uri),
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            stderr=self._stderr,
            text=True,
            start_new_session=True,  # Ctrl-C is for the driver
        )
        return self

    def __exit__(self, interruption: object, *_: object) -> None:
        with self._process, self._stdout, self._stderr:
            try:
                if interruption is None:
                    self.outcome["error"] = self._finish()
            finally:
                self._process.kill()
            for line in _read_text(self._stdout).splitlines():
                if line.startswith("{"):  # MLflow's plugins may print too
                    message = json.loads(line)
                    if notice := message.pop("notice", None):
                        self.notices.append(notice)
                    self.outcome |= message

    def _finish(self) -> str | None:
        """Wait for the mirror to catch up. Returns the reason if it did not."""
        timeout = None if self._deadline is None else max(0.0, self._deadline - time.monotonic())
        try:
            self._process.communicate(FINISH + "\n", timeout)
        except subprocess.TimeoutExpired:
            return "The time budget ended first."
        if self._process.returncode:
            return remove_secrets(get_last_line(_read_text(self._stderr)))
        return None


def _build_environment(uri: str) -> dict[str, str]:
    """The URI may hold a password, so it is passed here and not in the public arguments."""
    return dict(os.environ) | NO_TELEMETRY | NO_URL_PRINTING | {"MLFLOW_TRACKING_URI": uri}


def _read_text(file: IO[str]) -> str:
    file.seek(0)
    return file.read()


def get_last_line(errors: str) -> str:
    return (errors.strip() or "it was killed").splitlines()[-1]
