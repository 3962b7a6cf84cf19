"""Serves a study's MLflow database on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable

from filelock import Timeout

from skewtune.errors import InputError
from skewtune.platform.tracking.addresses import HOST, build_view_url
from skewtune.platform.tracking.process import (
    NO_TELEMETRY,
    MirrorProcess,
    build_local_uri,
    get_last_line,
    make_database_lock,
)
from skewtune.platform.tracking.runs import STUDY_TAG, get_study_id
from skewtune.platform.tracking.stores.database import find_tagged_experiment
from skewtune.storage.directory import StudyDirectory

LOG_NAME = "mlflow.log"


def serve(directory: StudyDirectory, port: int, notify: Callable[[str], None]) -> None:
    """Update the study's own database, wherever the study was tracked, and serve it."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port}: {error}; change --port") from error
    page = f"http://{HOST}:{port}/{build_view_url(_sync_experiment(directory, notify))}"
    notify(f"MLflow will be at {page} in a few seconds. Ctrl-C stops it.")
    _run_server(directory, port)


def _run_server(directory: StudyDirectory, port: int) -> None:
    """MLflow's output goes to a log file: it prints tracebacks even for a normal shutdown."""
    module = "skewtune.platform.tracking.app"
    command = [sys.executable, "-P", "-m", module, str(directory.path), str(port)]
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "WARNING"}
    settings["PYTHONWARNINGS"] = "ignore"  # they are about MLflow's own dependencies
    environment = os.environ | NO_TELEMETRY | settings
    log_file = directory.path / LOG_NAME
    with (
        log_file.open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            exit_status = process.wait()
        except KeyboardInterrupt:  # The command line also raises this for SIGTERM.
            process.terminate()
            return
    raise InputError(
        f"the MLflow server exited with status {exit_status}: "
        f"{get_last_line(log_file.read_text(errors='replace'))}. Its log is {log_file}"
    )


def _sync_experiment(directory: StudyDirectory, notify: Callable[[str], None]) -> str:
    """The study's experiment in the directory's database, which this brings up to date."""
    with directory.read() as database:
        study = get_study_id(database)
    while _is_being_mirrored(directory):
        if experiment := find_tagged_experiment(directory.mlflow_file, STUDY_TAG, study):
            return experiment
        time.sleep(0.5)  # the study has only just started
    with MirrorProcess(directory, build_local_uri(directory)) as mirror_process:
        pass
    for notice in mirror_process.notices:
        notify(notice)
    experiment = find_tagged_experiment(directory.mlflow_file, STUDY_TAG, study)
    if mirror_process.outcome["error"] or not experiment:
        raise InputError(f"cannot write {directory.mlflow_file}: {mirror_process.outcome['error']}")
    return experiment


def _is_being_mirrored(directory: StudyDirectory) -> bool:
    try:
        with make_database_lock(directory).acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError as error:
        raise InputError(
            f"MLflow must write to {directory.path}: {error.strerror}. Open a copy of the directory"
        ) from error
