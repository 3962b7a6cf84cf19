"""The model that a study logs to MLflow, where there is no skewtune."""

import json
import os
import subprocess
import sys
import sysconfig
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from processes import find_free_port, start_module, wait_until
from records import assert_run_times, get_mlflow_runs
from tables import make_customers

from skewtune import InputError, Study, load_model

# With -S the path files of an editable install are not read, so only its dependencies are there.
PREDICT = """
import json, sys
sys.path += sys.argv[3:]
import mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict(pandas.read_parquet(sys.argv[2])).to_parquet("predicted.parquet")
print(json.dumps({name: getattr(module, "__file__", None) for name, module in sys.modules.items()}))
"""


def table():
    """Integers, booleans, categories, dates and gaps, as pandas holds them."""
    rng, rows = np.random.default_rng(0), make_customers()
    churn = rows.pop("churn") == "yes"
    plan = rows.plan.astype("category").mask(rng.random(len(rows)) < 0.1)
    return rows.assign(
        plan=plan,
        member=rng.random(len(rows)) < 0.5,
        visits=pd.Series(rng.integers(0, 9, len(rows)), dtype="Int64").mask(plan.isna()),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, len(rows)), "D"),
        churn=churn,
    )


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """The study's directory, its summary, and the MLflow model's directory."""
    directory = tmp_path_factory.mktemp("model") / "study"
    study = Study(
        datasets={"customers": table()},
        protocol="holdout",
        trials=2,
        set={"max_steps": 27},
        baseline=False,
        workers=0,
    )
    summary = study.run(directory)
    (model,) = directory.glob("artifacts/*/artifacts/model")
    return directory, summary, model


def test_the_study_names_its_model_and_logs_the_threshold_with_it(logged):
    directory, summary, model = logged
    (run,) = get_mlflow_runs(directory)[1]["summary"]
    assert summary["mlflow"]["model_uri"] == f"runs:/{run.info.run_id}/model"
    threshold = summary["decision"]["threshold"]
    assert run.data.metrics["threshold"] == threshold
    assert mlflow.models.Model.load(model).metadata["threshold"] == threshold
    assert_run_times(directory)


def test_mlflow_and_the_report_show_the_models_size_and_latency(logged):
    directory, _, _ = logged
    (run,) = get_mlflow_runs(directory)[1]["summary"]
    (file,) = directory.glob("models/*.skewtune")
    assert run.data.metrics["model_bytes"] == file.stat().st_size
    text = f"MB), and predicts one record in {run.data.metrics['latency_ms']:,.2f} ms"
    assert text in (directory / "report.html").read_text()


def test_logged_model_predicts_with_its_bundled_code(logged, tmp_path):
    directory, _, model = logged
    table().to_parquet(tmp_path / "table.parquet")
    libraries = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", PREDICT, model, "table.parquet", *libraries],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    modules = json.loads(done.stdout)
    assert Path(modules["skewtune"]).is_relative_to(tmp_path)
    assert not {"ray", "torch"} & modules.keys()
    predicted = pd.read_parquet(tmp_path / "predicted.parquet")
    assert predicted.customer_id.tolist() == table().customer_id.tolist()
    assert_frame_equal(
        predicted,
        load_model(directory).predict_table(table()).assign(warning=None, problem=None),
        check_dtype=False,
    )
    requirements = (model / "requirements.txt").read_text().split()
    assert all("==" in line and "skewtune" not in line for line in requirements)


def test_an_unknown_class_is_named_in_an_error_that_mlflows_server_passes_on(logged):
    model = mlflow.pyfunc.load_model(str(logged[2]))
    with pytest.raises(InputError, match="unknown class 'maybe'") as refusal:
        model.predict(table()[:1], {"explain_class": "maybe"})
    assert refusal.value.get_http_status_code() == 400


@pytest.mark.slow
def test_logged_model_is_served_from_an_environment_that_mlflow_builds(logged, tmp_path):
    """Installs the model's requirements, from wherever uv is set to look."""
    directory, _, model = logged
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["MLFLOW_ENV_ROOT"] = str(tmp_path / "environments")
    environment["UV_PYTHON_DOWNLOADS"] = "never"
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": environment}
    choice = ["-m", str(model), "--env-manager", "uv"]
    subprocess.run(
        [sys.executable, "-m", "mlflow", "models", "prepare-env", *choice], check=True, **options
    )
    (python,) = tmp_path.glob("environments/**/bin/python")
    absent = "import importlib.util; assert not importlib.util.find_spec('skewtune')"
    subprocess.run([python, "-c", absent], check=True, **options)

    rows, port = table().drop(columns="churn"), find_free_port()
    body = '{"dataframe_split": ' + rows.to_json(orient="split", date_format="iso") + "}"
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": "application/json"}
    )

    def answer():
        assert server.poll() is None, server.stderr.read()
        with suppress(ConnectionError):
            try:
                return json.load(urllib.request.urlopen(request))
            except urllib.error.HTTPError as error:
                pytest.fail(error.read().decode())
            except urllib.error.URLError:
                return None

    with start_module("mlflow", "models", "serve", *choice, "--port", port, **options) as server:
        served = pd.DataFrame(wait_until(answer)["predictions"])
    assert_frame_equal(
        served,
        load_model(directory).predict_table(rows).assign(warning=None, problem=None),
        check_dtype=False,
    )
