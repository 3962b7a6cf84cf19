"""The shipped ssh config and script, under the real `ray up`, `ray submit` and `ray job submit`.

One study runs twice on one cluster: as a reference, and then losing its connection and its worker.
"""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import yaml
from hosts import HOME, wait_until
from launching import build_launcher_command, create_site
from sklearn.datasets import make_classification

from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import TaskExecution

pytestmark = pytest.mark.cluster

N_TRIALS, SEARCHERS = 12, ["tpe", "grid", "random", "ga"]
STUDY = {
    "datasets": ["private.csv"],
    "models": [{"name": "gated:scl", "label": "scl"}],
    "searchers": [
        *SEARCHERS[:2],
        {"name": "random", "set": {"loss": "custom_losses:supcon"}},
        {"name": "ga", "options": {"population": 4}},
    ],
    "protocol": "none",
    "preset": "tau",
    "set": {"steps": 5},
    "trials": N_TRIALS,
    "in_flight": 2,
    "pack_size": 2,
    "halving": False,
    "ensemble": False,
    "baseline": False,
}
SUBMIT = "clusters/submit.py -- project/study.yaml"


@dataclass(frozen=True)
class StudyRun:
    directory: Path  # the downloaded copy
    trained: Counter  # each member that any node trained, and how often


@dataclass(frozen=True)
class InterruptedRun:
    run: StudyRun
    state_after_disconnect: str
    worker_files: list[str]
    second_submission: str


@pytest.fixture(scope="module")
def site():
    with create_site() as site:
        x, y = make_classification(120, n_features=5, weights=[0.75], flip_y=0.1, random_state=0)
        rows = [",".join(map(str, [*row, label])) for row, label in zip(x, y, strict=True)]
        site.laptop.write("project/private.csv", "\n".join(["a,b,c,d,e,label", *rows]))
        site.laptop.write("project/study.yaml", yaml.safe_dump(STUDY))
        site.laptop.run("checkout/clusters/bundle.sh --no-build-isolation")
        site.run_ray("up", "--yes")
        site.run_ray("rsync-up", "~/project/ project/")
        yield site


@pytest.fixture(scope="module")
def download_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    yield directory
    shutil.rmtree(directory)


def download_run(site, name, trained_on_worker, download_directory):
    site.run_ray("rsync-down", f"studies/{name}/ ~/{name}/")
    shutil.copytree(site.laptop.path(name), download_directory / name)
    trained = Counter((site.head.read("trained") + trained_on_worker).splitlines())
    return StudyRun(download_directory / name, trained)


@pytest.fixture(scope="module")
def reference(site, download_directory):
    """By `ray job submit`, through the tunnel of `ray dashboard`."""
    laptop = site.laptop
    laptop.start(build_launcher_command("dashboard", ""), "tunnel.log")
    wait_until(lambda: ":8265" in laptop.run("ss -ltn"), lambda: laptop.read("tunnel.log"))
    laptop.run(
        "ray job submit --address http://127.0.0.1:8265 -- python skewtune-bundle/submit.py"
        " project/study.yaml --foreground --nodes 2 --out studies/reference"
    )
    return download_run(site, "reference", site.worker.read("trained"), download_directory)


@pytest.fixture(scope="module")
def interrupted(site, reference, download_directory):
    """Run by `ray submit`. Each node trains a few batches, and then blocks in the next."""
    laptop, head, worker = site.laptop, site.head, site.worker
    for node in site.nodes:
        node.write("trained", "")
        node.write("member_limit", str(reference.trained.total() // 4))
    first = laptop.start(build_launcher_command("submit", SUBMIT), "first.log")
    wait_until(
        lambda: all(node.read("blocked") for node in site.nodes) or first.poll() is not None,
        lambda: laptop.read("first.log"),
    )
    assert first.poll() is None, laptop.read("first.log")

    # Cut every ssh connection. The laptop's /proc lists no process but its own.
    laptop.run(
        "for comm in /proc/[0-9]*/comm; do if [[ $(cat $comm || true) == ssh ]]; "
        "then kill -9 $(basename $(dirname $comm)) || true; fi; done"
    )
    first.wait()
    wait_until(lambda: not head.run("ss -Htn '( sport = :22 )' dst 192.0.2.1"), lambda: "connected")
    status = head.run("skewtune-env/bin/skewtune status studies/study --json")

    second = laptop.start(build_launcher_command("submit", SUBMIT), "second.log")
    wait_until(lambda: "Its log is" in laptop.read("second.log"), lambda: laptop.read("second.log"))
    files = worker.run(f"find {HOME} /tmp /var/tmp /dev/shm -type f 2>/dev/null || true")
    trained_on_worker = worker.read("trained")
    worker.kill()
    head.path("member_limit").unlink()
    wait_until(lambda: second.poll() is not None, lambda: head.read("studies/study.log"))
    assert second.returncode == 0, laptop.read("second.log")

    run = download_run(site, "study", trained_on_worker, download_directory)
    state = json.loads(status)["state"]
    return InterruptedRun(run, state, files.splitlines(), laptop.read("second.log"))


def load_trials(run: StudyRun) -> dict[str, list]:
    with StudyDirectory(run.directory).read() as database:
        return {
            key.searcher: [replace(trial, seconds=0) for trial in database.get_trials(search)]
            for selection, key, _ in database.iterate_selections()
            for search, *_ in database.get_searches(selection)
        }


def load_executions(run: StudyRun) -> list[TaskExecution]:
    with StudyDirectory(run.directory).read() as database:
        return list(database.iterate_executions())


def test_a_worker_of_another_python_patch_version_joins(site, reference):
    command = "skewtune-env/bin/python -c 'import sys; print(sys.version_info.micro)'"
    assert site.head.run(command) != site.worker.run(command)
    list_nodes = "ray list nodes --filter state=ALIVE --format json 2>/dev/null"
    addresses = {node["node_ip"] for node in json.loads(site.head.run(list_nodes))}
    assert addresses == {site.head.address, site.worker.address}


def test_ray_job_submit_runs_every_searcher(reference):
    statuses = {
        name: [trial.status for trial in searcher_trials]
        for name, searcher_trials in load_trials(reference).items()
    }
    assert statuses == {name: ["ok"] * N_TRIALS for name in SEARCHERS}


def test_results_of_a_job_with_a_working_dir_outlast_that_directory(site, reference):
    site.laptop.write("upload/table.csv", site.laptop.read("project/private.csv"))
    submit_job = "ray job submit --address http://127.0.0.1:8265 --working-dir upload --"
    tune = "skewtune tune table.csv --target label --model weighted-svm --trials 2 --folds 2"
    output = site.laptop.run(f"{submit_job} {tune} --out results", status=1)
    assert "--working-dir, which Ray deletes" in output
    site.laptop.run(f"{submit_job} {tune}")
    site.head.run("rm -r /tmp/ray/session_latest/runtime_resources/working_dir_files/_ray_pkg_*")
    site.head.run("skewtune-env/bin/skewtune predict studies/table project/private.csv --out p")
    assert len(site.head.read("p").splitlines()) == 1 + 120


def test_the_job_server_requires_the_token_and_listens_on_loopback_only(site):
    listening = [line.split()[3] for line in site.head.run("ss -Hltn sport = :8265").splitlines()]
    assert listening == ["127.0.0.1:8265"]
    request = "import urllib.request as r; r.urlopen('http://127.0.0.1:8265/api/jobs/')"
    assert "HTTP Error 401" in site.head.run(f'python -c "{request}"', status=1)


def test_trials_run_on_both_nodes(site, interrupted):
    nodes = {execution.node for execution in load_executions(interrupted.run) if execution.n_trials}
    assert nodes == {site.head.address, site.worker.address}


def test_ray_submit_trains_with_a_custom_loss(interrupted):
    trials = load_trials(interrupted.run)["random"]
    outcomes = [(trial.config["loss"], trial.status) for trial in trials]
    assert outcomes == [("custom_losses:supcon", "ok")] * N_TRIALS


def test_the_worker_has_neither_the_data_nor_the_study(interrupted):
    names = {Path(file).name for file in interrupted.worker_files}
    assert "trained" in names
    assert not names & {"private.csv", "ledger.db", "mlflow.db", "study.yaml"}


def test_the_study_outlives_the_connection(interrupted):
    assert interrupted.state_after_disconnect == "running"


def test_submitting_a_running_study_follows_it_to_its_end(interrupted):
    assert "is running already" in interrupted.second_submission
    assert "The study ended with status 0." in interrupted.second_submission


def test_a_dead_worker_node_changes_no_trial_or_score(reference, interrupted):
    expected = load_trials(reference)
    assert len({trial.score for trial in expected["tpe"]}) > 1
    assert load_trials(interrupted.run) == expected


def test_no_finished_trial_is_trained_again(reference, interrupted):
    assert interrupted.run.trained == reference.trained


def test_mlflow_has_one_finished_run_a_trial(interrupted):
    query = """
        SELECT searcher.value, CAST(trial.value AS INTEGER), status FROM runs
        JOIN tags trial ON trial.run_uuid = runs.run_uuid AND trial.key = 'trial'
        JOIN tags searcher ON searcher.run_uuid = runs.run_uuid AND searcher.key = 'searcher'
    """
    with closing(sqlite3.connect(interrupted.run.directory / "mlflow.db")) as connection:
        runs = connection.execute(query).fetchall()
    trials_by_searcher = load_trials(interrupted.run)
    assert sorted(runs) == sorted(
        (searcher, trial.number, "FINISHED")
        for searcher in SEARCHERS
        for trial in trials_by_searcher[searcher]
    )


def test_the_study_directory_opens_after_download(site, interrupted):
    laptop = site.laptop
    assert json.loads(laptop.run("skewtune status study --json"))["state"] == "finished"
    model = min(interrupted.run.directory.rglob("*.skewtune")).relative_to(
        interrupted.run.directory
    )
    laptop.run(f"skewtune predict study/{model} project/private.csv --out labels.csv")
    assert len(laptop.read("labels.csv").splitlines()) == 1 + 120

    ui = laptop.start("skewtune ui study", "ui.log")
    wait_until(lambda: laptop.read("ui.log") or ui.poll() is not None, lambda: "MLflow is silent")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(laptop.path("study/mlflow.db").read_bytes())
        query = "SELECT artifact_uri FROM runs JOIN tags USING (run_uuid) WHERE value = 'summary'"
        artifact_paths = [uri.removeprefix("file://") for (uri,) in connection.execute(query)]
    assert len(artifact_paths) == len(SEARCHERS)
    for artifact_path in artifact_paths:
        assert laptop.path(f"{artifact_path}/model/MLmodel").is_file(), laptop.read("ui.log")
    assert (
        sum(
            laptop.path(f"{artifact_path}/report.html").is_file()
            for artifact_path in artifact_paths
        )
        == 1
    )


def test_submitting_a_finished_study_resumes_it(site, interrupted):
    trained = site.head.read("trained")
    output = site.run_ray("submit", SUBMIT)
    assert "Resuming" in output
    assert site.head.read("studies/study.exit") == "0\n"
    assert site.head.read("trained") == trained
    assert not site.head.path("studies/study.pid").exists()
