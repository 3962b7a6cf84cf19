"""Two studies on one cluster of `ray start`, and what its dashboard shows of them."""

import json

import pytest
from hosts import ROOT, Host, wait_until
from launching import copy_checkout

pytestmark = pytest.mark.cluster

START = """
ray get-auth-token --generate
ray start --head --num-cpus=2 --num-gpus=0 --object-store-memory=200000000
"""
STUDY = """
datasets: [haberman]
models: ["plugins:toy"]
searchers: [random]
protocol: holdout
set: {sleep: 0.05}
baseline: false
deliver: false
resources: {address: auto}
"""


@pytest.fixture(scope="module")
def head():
    """A head whose two cores are occupied by a study that would take an hour."""
    with Host("head") as head:
        copy_checkout(head)
        head.write("ray_bootstrap_config.yaml", "provider: {type: local}\n")
        head.write("plugins.py", (ROOT / "tests/support/plugins.py").read_text())
        head.write("study.yaml", STUDY)
        head.run(START)
        head.start("skewtune run study.yaml --trials 50000 --out long", "long.log")
        wait_until(lambda: len(list_worker_titles(head)) == 2, lambda: head.read("long.log"))
        yield head


def list_worker_titles(head):
    commands = head.run("cat /proc/[0-9]*/cmdline 2>/dev/null || true").split("\0")
    return [command.strip() for command in commands if "SkewTuneWorker training" in command]


def count_finished_trials(head, study):
    return json.loads(head.run(f"skewtune status {study} --json"))["trials_done"]


def test_the_dashboard_names_the_workers_and_their_work(head):
    listed = head.run("ray list actors --detail --format json --filter state=ALIVE 2>/dev/null")
    actors = [(actor["class_name"], actor["repr_name"]) for actor in json.loads(listed)]
    assert actors == [("SkewTuneWorker", "skewtune worker (CPU)")] * 2
    title = "ray::SkewTuneWorker training 2 trials of plugins:toy on haberman"
    wait_until(lambda: title in list_worker_titles(head), lambda: str(list_worker_titles(head)))


def test_a_second_study_finishes_while_the_first_continues(head):
    head.run("skewtune run study.yaml --trials 4 --out short")
    assert count_finished_trials(head, "short") == 4
    before = count_finished_trials(head, "long")
    wait_until(
        lambda: before < count_finished_trials(head, "long") < 50000, lambda: head.read("long.log")
    )
