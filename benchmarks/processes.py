"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skewtune.platform.executors.tune.embedded import LOOPBACK_ENVIRONMENT
from skewtune.platform.tracking.process import NO_TELEMETRY

ROOT = Path(__file__).parents[1]


class ProcessResult(NamedTuple):
    seconds: float
    output: str


def time_module(*arguments: str | Path) -> float:
    """The seconds that `python -m ARGUMENTS` takes, with this checkout's code."""
    return run_python("-m", *arguments, settings={"PYTHONPATH": str(ROOT)}).seconds


def run_python(*arguments: str | Path, settings: Mapping[str, str]) -> ProcessResult:
    """Run in an empty directory, on loopback only. `settings` are environment variables."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {**os.environ, **LOOPBACK_ENVIRONMENT, **NO_TELEMETRY, **settings}
        environment["HOME"] = home
        command, start = [sys.executable, *arguments], time.perf_counter()
        completed = subprocess.run(
            command, cwd=home, env=environment, capture_output=True, text=True
        )
        if completed.returncode:
            raise RuntimeError(f"{command} failed:\n{completed.stderr}")
        return ProcessResult(time.perf_counter() - start, completed.stdout)
