"""The mirror against an MLflow server as teams run it: on PostgreSQL, with proxied artifacts."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
from mlflow_servers import downgrade_schema, run_mlflow_server
from pandas.testing import assert_frame_equal
from processes import find_free_port
from records import assert_run_times, get_mlflow_runs, read_mlflow_content
from tables import make_customers

from skewtune import InputError, Study, load_model
from skewtune.platform.tracking.process import MirrorProcess, build_local_uri, check_uri

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def postgres():
    """A server of its own, on loopback."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))  # Debian keeps it off PATH
    pg_ctl = shutil.which("pg_ctl") or max(installed, default=None)
    assert pg_ctl, "install PostgreSQL, as .ci/run does"
    user, port = (
        "postgres" if os.getuid() == 0 else None,
        find_free_port(),
    )  # it refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        if user:
            shutil.chown(directory, user)

        def control(*words):
            command = [pg_ctl, *words, "--pgdata", f"{directory}/data", "--silent"]
            subprocess.run(command, user=user, cwd=directory, check=True)

        control("init", "-o", "--username mlflow --auth trust --encoding UTF8 --no-sync")
        control("start", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k {directory} -F")
        try:
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "--mode", "immediate")


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    """Its address, and the directory where it keeps artifacts."""
    directory = tmp_path_factory.mktemp("server")
    with run_mlflow_server(postgres, directory) as address:
        yield address, directory / "artifacts"


def views(client):
    (experiment,) = client.search_experiments(filter_string="name != 'Default'")
    stored = {key: text for key, text in experiment.tags.items() if "sharedViewState" in key}
    return {key: json.loads(text)["state"] for key, text in stored.items()}


def test_study_and_extension_are_mirrored_completely(server, tmp_path):
    address, artifacts = server
    directory, uri = tmp_path / "study", address.replace("://", "://someone:secret@")
    small = {"trials": 3, "protocol": "holdout", "set": {"max_steps": 27}, "workers": 0}
    study = Study(datasets={"customers": make_customers()}, tracking_uri=uri, **small)
    assert study.run(directory)["mlflow"]["error"] is None
    assert_run_times(directory, address)

    client, runs = get_mlflow_runs(directory, address)
    experiment = runs["summary"][0].info.experiment_id
    client.rename_experiment(experiment, "mine")
    client.delete_experiment(experiment)
    summary = study.resume(trials=5)
    result = summary["mlflow"]
    assert result["error"] is None
    assert result["address"].startswith(f"{address}/#/experiments/{experiment}/runs?")
    assert_run_times(directory, address)
    assert not (directory / "artifacts").exists()

    # The directory's own database, which `ui` serves, gets the same.
    with MirrorProcess(study.folder, build_local_uri(study.folder)):
        pass
    content = read_mlflow_content(directory, address)
    assert content == read_mlflow_content(directory)
    assert views(client) == views(get_mlflow_runs(directory)[0])
    tags = client.get_experiment(experiment).tags
    assert "secret" not in repr((content, tags, summary))

    report = tags["mlflow.note.content"].partition("/artifacts/report.html")[0].rpartition("/")[2]
    (stored,) = artifacts.glob(f"*/{report}/artifacts/report.html")
    assert stored.read_bytes() == (directory / "report.html").read_bytes()
    model = mlflow.artifacts.download_artifacts(
        result["model_uri"], dst_path=str(tmp_path), tracking_uri=address
    )
    predicted = mlflow.pyfunc.load_model(model).predict(make_customers())
    expected = load_model(directory).predict_table(make_customers())
    assert_frame_equal(predicted.drop(columns=["problem", "warning"]), expected)


def test_address_without_mlflow_is_rejected(server):
    check_uri(server[0])
    with pytest.raises(InputError, match="MLflow refuses the tracking URI"):
        check_uri(f"{server[0]}/elsewhere")


def test_a_postgres_database_of_an_earlier_revision_is_refused(postgres):
    engine = sqlalchemy.create_engine(postgres, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE DATABASE outdated")
    uri = postgres.removesuffix("postgres") + "outdated"
    mlflow.MlflowClient(uri).search_experiments()
    check_uri(uri)
    downgrade_schema(uri)
    with pytest.raises(InputError, match="mlflow db upgrade"):
        check_uri(uri)
