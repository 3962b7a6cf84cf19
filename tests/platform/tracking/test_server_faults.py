"""The mirror against a real MLflow server, behind a proxy that fails or rejects requests."""

import re
import shlex
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException
from mlflow_servers import Response, purge_deleted_runs, run_mlflow_server, run_proxy
from records import assert_run_times, get_mlflow_runs, read_mlflow_content

from skewtune import InputError, Study
from skewtune.platform.tracking.process import MirrorProcess, check_uri

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*An input example was not")]

MODEL_FILE = Path(__file__).parents[2] / "storage/format-1/models/haberman-auto-tpe-5.skewtune"
LOGIN_PAGE = Response(200, b"<html><form>Sign in</form></html>", (("Content-Type", "text/html"),))
UNAVAILABLE = Response(503, b"<html>Service Unavailable</html>")


@pytest.fixture(scope="module")
def server_directory(tmp_path_factory, empty_database):
    directory = tmp_path_factory.mktemp("server")
    with closing(sqlite3.connect(shutil.copy(empty_database, directory))) as database:
        database.execute("PRAGMA journal_mode = WAL")  # fewer disk writes
    return directory


@pytest.fixture(scope="module")
def running_server(server_directory):
    with run_mlflow_server(f"sqlite:///{server_directory}/mlflow.db", server_directory) as address:
        yield address


@pytest.fixture
def server(running_server, server_directory, empty_database):
    """The address of a server with no experiments or artifacts."""
    with (
        closing(sqlite3.connect(empty_database)) as empty,
        closing(sqlite3.connect(server_directory / "mlflow.db")) as database,
    ):
        empty.backup(database)
    shutil.rmtree(server_directory / "artifacts", ignore_errors=True)
    return running_server


@pytest.fixture
def study(staged):
    """A finished study with a model and a report."""
    study = staged()
    shutil.copy(MODEL_FILE, study.folder.path / "model.skewtune")
    study.folder.report_file.write_text("report")
    return study.finish(model="model.skewtune")


def run_mirror_process(study, uri):
    with MirrorProcess(study.folder, uri) as mirroring:
        pass
    return mirroring.outcome


def assert_study_is_complete(study, server, server_directory):
    study.finalize()
    assert read_mlflow_content(study.folder.path, server) == read_mlflow_content(study.folder.path)
    [report] = server_directory.glob("artifacts/**/report.html")
    [model] = server_directory.glob("artifacts/**/model/data/model.skewtune")
    assert (report.read_text(), model.read_bytes()) == ("report", MODEL_FILE.read_bytes())


def test_the_final_pass_survives_503s_before_and_after_writes(study, server, server_directory):
    request_counts = Counter()
    failure_counts = {"experiments/search": 2, "runs/create": 2, "MLmodel": 4, "report.html": 1}

    def intercept(request, forward):
        for suffix, failure_count in failure_counts.items():
            if request.path.endswith(suffix):
                request_counts[suffix] += 1
                if request_counts[suffix] <= failure_count:
                    if suffix == "runs/create":
                        forward()  # The run exists, but the client does not learn its id.
                    return UNAVAILABLE
        return forward()

    with run_proxy(server, intercept) as proxy:
        assert run_mirror_process(study, proxy)["error"] is None
    assert all(request_counts[suffix] > limit for suffix, limit in failure_counts.items())
    assert_study_is_complete(study, server, server_directory)


def test_the_final_pass_waits_for_a_slow_upload(study, server, server_directory):
    def intercept(request, forward):
        if request.path.endswith("report.html"):
            time.sleep(11)  # The timeout is 10 seconds while the study runs.
        return forward()

    with run_proxy(server, intercept) as proxy:
        assert run_mirror_process(study, proxy)["error"] is None
    assert_study_is_complete(study, server, server_directory)


def test_the_final_pass_does_not_retry_rejected_credentials(study, server):
    request_numbers = count()

    def intercept(request, forward):
        next(request_numbers)
        return Response(401, b'{"error": "token expired"}')

    with run_proxy(server, intercept) as proxy:
        assert "HTTP 401" in run_mirror_process(study, proxy)["error"]
    assert next(request_numbers) <= 2  # One request may precede the final pass.


@pytest.mark.parametrize("failing_endpoint", ["runs/create", "runs/set-tag", "runs/delete"])
def test_an_interrupted_replacement_leaves_one_run_per_key(
    staged, server, monkeypatch, failing_endpoint
):
    def intercept(request, forward):
        return UNAVAILABLE if request.path.endswith(failing_endpoint) else forward()

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    study = staged()
    study.train(0, 1, 2, 3, status="failed", error="out of memory")
    study.finalize(server)
    study.finish()
    with run_proxy(server, intercept) as proxy, pytest.raises(MlflowException, match="503"):
        study.finalize(proxy)
    study.finalize(server)
    study.finalize()
    assert read_mlflow_content(study.folder.path, server) == read_mlflow_content(study.folder.path)


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (Response(401, b'{"error": "unauthorized"}'), "HTTP 401.*MLFLOW_TRACKING_TOKEN"),
        (Response(403, b'{"message": "Forbidden"}'), "HTTP 403.*MLFLOW_TRACKING_TOKEN"),
        (LOGIN_PAGE, "may be a login page"),
        (Response(200, b'{"login": "/sso"}'), "may be a login page"),
        (Response(302, headers=(("Location", "/login?state=1"),)), "a redirect to '/login'"),
    ],
)
def test_a_proxys_rejection_fails_the_check(server, tmp_path, response, expected_message):
    with run_proxy(server, lambda request, forward: response) as proxy:
        study = Study(datasets=["glass0"], tracking_uri=proxy.replace("://", "://me:secret@"))
        with pytest.raises(InputError, match=expected_message) as error:
            study.run(tmp_path / "study")
    assert "secret" not in str(error.value) and not (tmp_path / "study").exists()


def test_the_check_sends_the_users_credentials_and_follows_a_307(server, monkeypatch):
    paths = []

    def intercept(request, forward):
        paths.append(request.path)
        if request.headers["Authorization"] != "Bearer token":
            return Response(401)
        if request.path.startswith("/old"):
            return Response(307, headers=(("Location", request.path.removeprefix("/old")),))
        return forward()

    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "token")
    with run_proxy(server, intercept) as proxy:
        check_uri(f"{proxy}/old")
    assert paths[-1] == "/api/2.0/mlflow/experiments/search"


def test_a_503_passes_the_check(server):
    with run_proxy(server, lambda request, forward: UNAVAILABLE) as proxy:
        assert check_uri(proxy) is None


def test_an_untagged_experiment_is_found_beyond_the_first_page(staged, server, server_directory):
    study, client = staged().finish(), MlflowClient(server)
    address = study.finalize(server)["address"]
    client.rename_experiment("1", "mine")
    client.delete_experiment_tag("1", "skewtune.study")
    with closing(sqlite3.connect(server_directory / "mlflow.db")) as database, database:
        database.executemany(
            "INSERT INTO experiments (name, artifact_location, lifecycle_stage, creation_time, "
            "last_update_time) VALUES (?1, 'mlflow-artifacts:/other', 'active', ?2, ?2)",
            [(f"other {number}", 2**42 + number) for number in range(1100)],
        )
    assert "mine" not in [experiment.name for experiment in client.search_experiments()]
    assert study.finalize(server)["address"] == address


def test_a_run_that_is_purged_on_the_server_is_not_created_again(staged, server, server_directory):
    study = staged().finish()
    study.finalize(server)
    client, runs = get_mlflow_runs(study.folder.path, server)
    client.delete_run(runs["trial"][0].info.run_id)
    purge_deleted_runs(f"sqlite:///{server_directory}/mlflow.db", server)
    study.finalize(server)
    assert len(get_mlflow_runs(study.folder.path, server, ViewType.ALL)[1]["trial"]) == 7


def test_the_advised_command_completes_the_servers_record(server, tmp_path, skewtune):
    """The study does not store a URI with a password, so a bare `resume` would not reach it."""
    is_token_valid = True

    def intercept(request, forward):
        nonlocal is_token_valid
        if not is_token_valid:
            return Response(401)
        is_token_valid = not request.path.endswith("experiments/create")
        return forward()

    options = ["--trials", 2, "--set", "max_steps=27", "--protocol", "holdout", "--workers", 0]
    with run_proxy(server, intercept) as proxy:
        uri = proxy.replace("://", "://me:secret@")
        result = skewtune("tune", "glass0", *options, "--tracking-uri", uri, cwd=tmp_path)
        assert "HTTP 401" in result.stderr and "secret" not in result.stdout + result.stderr
        [command] = re.findall(r"`skewtune (resume .*?)`", result.stderr)
        is_token_valid = True
        skewtune(*(uri if word == "URI" else word for word in shlex.split(command)))
    assert_run_times(tmp_path / "studies" / "glass0", server)
