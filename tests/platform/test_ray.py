"""The private names of Ray that skewtune uses, process cleanup, and cluster sharing."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

import psutil
import pytest
import ray
from processes import list_addresses

import skewtune
from skewtune.platform.executors.tune import private, process_cleanup
from skewtune.platform.executors.tune.cluster import HEAD_NODE_RESOURCE, get_logs_directory
from skewtune.platform.executors.tune.sharing import compute_cpus_to_release


@pytest.mark.parametrize("name", private.NAMES)
def test_private_ray_name_exists(name):
    resolve_name(name)


def test_only_one_module_uses_private_ray_names():
    pattern = re.compile(r"\b(ray|tune|controller|trial)(\.\w+)*\._|from ray\S* import .*\b_")
    files = Path(skewtune.__file__).parent.rglob("*.py")
    assert [file.name for file in files if pattern.search(file.read_text())] == ["private.py"]


def test_an_overridden_attribute_is_restored_after_an_error():
    original = resolve_name(private.PRINT_WARNING)
    with pytest.raises(KeyError), private.override_attribute(private.PRINT_WARNING, None):
        assert resolve_name(private.PRINT_WARNING) is None
        raise KeyError
    assert resolve_name(private.PRINT_WARNING) is original


def test_overriding_an_attribute_that_ray_lacks_is_an_error():
    with pytest.raises(AttributeError), private.override_attribute(f"{private.NODE}.absent", None):
        pass


def test_the_embedded_head_and_its_logs_are_found_and_it_listens_on_loopback(ray_cluster):
    (node,) = ray.nodes()
    assert HEAD_NODE_RESOURCE in node["Resources"]
    assert (get_logs_directory() / "raylet.out").is_file()
    assert set(resolve_name(private.GLOBAL_WORKER).node.all_processes) <= {
        "gcs_server",
        "raylet",
        "log_monitor",
        "reaper",
    }
    assert {"127.0.0.1"} <= list_addresses(psutil.Process()) <= {"127.0.0.1", "::1"}


def test_cleanup_kills_only_the_processes_of_its_own_ray(tmp_path):
    home, other_home = tmp_path / "st-ray-a", tmp_path / "st-ray-ab"
    log, other_log = (directory / "ray" / "session_1" / "log" for directory in (home, other_home))
    for file in (log, other_log):
        file.parent.mkdir(parents=True)
        file.touch()
    # The command, HOME and standard output of each process.
    cases = {
        "its raylet": (f"raylet {log}", home, os.devnull),
        "its agent": ("ray::Agent", "", log),
        "another Ray's raylet": (f"raylet {other_log}", other_home, other_log),
        "another Ray's agent": ("ray::Agent", "", other_log),
        "what started along with it": ("mlflow", home, os.devnull),
        "a reader of its log": (f"less {log}", tmp_path, log),
    }
    with ExitStack() as stack:
        processes = {}
        for name, (command, process_home, output) in cases.items():
            with Path(output).open("a") as file:
                options = {"env": {"HOME": str(process_home)}, "stdout": file}
                process = subprocess.Popen([command, "60"], executable="/bin/sleep", **options)
            processes[name] = stack.enter_context(process)
            stack.callback(process.kill)
        command = [sys.executable, "-P", process_cleanup.__file__, home, str(os.getpid())]
        subprocess.run(command, input=b"now", check=True)
        for name in ("its raylet", "its agent"):
            processes[name].wait(30)
        ended = [name for name, process in processes.items() if process.poll() is not None]
    assert ended == ["its raylet", "its agent"]
    assert (home.exists(), other_home.exists()) == (False, True)


@pytest.mark.parametrize(
    ("other_jobs", "expected"),
    [
        ({"b": ["CREATED"] * 4}, 0),
        ({"b": ["PENDING", "REMOVED", "REMOVED"]}, 1),
        ({"b": ["PENDING"] * 16}, 6),
        ({"b": ["PENDING"] * 16, "c": ["CREATED"] * 2}, 4 + 2),
    ],
)
def test_a_waiting_job_gets_its_request_up_to_an_equal_share(other_jobs, expected):
    jobs = {"a": ["CREATED"] * 8 + ["PENDING"]} | other_jobs
    groups = {
        f"{index}{job * 8}": {"state": state, "bundles": {0: {"CPU": 1.0}}}
        for job, states in jobs.items()
        for index, state in enumerate(states)
    }
    assert compute_cpus_to_release(groups, "a" * 8, n_cpus=12) == expected
