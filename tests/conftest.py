"""Keeps every test, and every process that one starts, on loopback and out of the real home."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HOME = tempfile.mkdtemp(prefix="st-")  # short, since Ray's sockets go below it
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
Path(HOME, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
# The tests are of this checkout, whichever one is installed.
ROOT, SUPPORT = str(Path(__file__).parents[1]), str(Path(__file__).parent / "support")
sys.path[:0] = [ROOT, SUPPORT]
# Without bytecode, each process that a test starts would compile the package again.
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "SKEWTUNE_DATA", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(name, None)
os.environ.update(
    HOME=HOME,
    RAY_TMPDIR=HOME,
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    ORT_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="true",
    PYTHONPATH=os.pathsep.join([ROOT, SUPPORT]),
    OMP_NUM_THREADS="1",
    RAY_worker_niceness="0",  # or they crawl beside any other busy process
)


@pytest.fixture(scope="module")
def ray_cluster():
    """An embedded Ray of two CPUs, which the module's studies share."""
    from skewtune import local_ray

    with local_ray(num_cpus=2, num_gpus=0):
        yield


@pytest.fixture(scope="session")
def skewtune():
    """Runs the command line in a process of its own. `status` is the exit status it must have."""

    def run(*words, cwd=None, status=0, **options):
        command = [sys.executable, "-m", "skewtune", *map(str, words)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
