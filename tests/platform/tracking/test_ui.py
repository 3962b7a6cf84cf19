"""`skewtune ui`, as a process."""

import os
import signal
import urllib.request

import pytest
from mlflow_servers import downgrade_schema, is_listening
from processes import find_free_port, has_exited, list_process_tree, start_module, wait_until

from skewtune.platform.tracking.process import build_local_uri

pytestmark = pytest.mark.slow


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def send_sigterm(process):
    process.terminate()


@pytest.mark.parametrize("stop_process", [press_ctrl_c, send_sigterm])
def test_ui_serves_a_migrated_database_without_mlflow_output(staged, stop_process):
    study, port = staged().finish(), find_free_port()
    downgrade_schema(build_local_uri(study.folder))
    arguments = ["ui", study.folder.path, "--port", port]
    with start_module("skewtune", *arguments, start_new_session=True) as process:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=1"
        with urllib.request.urlopen(address) as response:
            assert b'"staged"' in response.read()
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as response:
            assert b'keepViewsOpen(["curves", ' in response.read()
        descendants = list_process_tree(process)
        stop_process(process)
        output, errors = process.communicate()
        assert process.returncode == 0
        wait_until(lambda: all(map(has_exited, descendants)))
    notice, address_line = (output + errors).splitlines()
    assert "was migrated" in notice
    assert f"http://127.0.0.1:{port}/#/experiments/1/runs?" in address_line


def test_a_server_that_fails_is_reported_in_one_line(staged, skewtune):
    study = staged().finish()
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_MCP": "not a boolean"}
    result = skewtune(
        "ui", study.folder.path, "--port", find_free_port(), status=2, env=environment
    )
    _, error = result.stderr.splitlines()
    assert "the MLflow server exited" in error and "mlflow.log" in error
    assert "Traceback" in (study.folder.path / "mlflow.log").read_text()
