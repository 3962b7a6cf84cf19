"""End to end: tune a file, predict, and serve the model."""

import io
import json
import os
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from processes import find_free_port, list_addresses, start_module, wait_until
from records import get_mlflow_runs
from tables import make_customers

from skewtune import load_model
from skewtune.cli.main import main

SAFEGUARDS = ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED")


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """The study directory, stdout, stderr, and every address that the command used."""
    working_directory = tmp_path_factory.mktemp("tune")
    make_customers().to_csv(
        working_directory / "customers.csv", index=False, sep=";", decimal=",", encoding="cp1252"
    )
    # skewtune itself must bind to loopback. The private HOME remains as a safeguard.
    environment = {name: value for name, value in os.environ.items() if name not in SAFEGUARDS}
    arguments = ["tune", "customers.csv", "--trials", 4, "--folds", 2, "--set", "max_steps=90"]
    arguments += ["--workers", 1]  # so that it starts a Ray
    contacted_addresses = set()
    with start_module("skewtune", *arguments, cwd=working_directory, env=environment) as process:
        wait_until(
            lambda: (
                contacted_addresses.update(list_addresses(process)) or process.poll() is not None
            )
        )
        out, error = process.communicate()
    assert process.returncode == 0, error
    return working_directory / "studies" / "customers", out, error, contacted_addresses


def test_tune_prints_a_short_table_and_only_the_expected_notices(tuned):
    directory, out, error, _ = tuned
    summary = json.loads((directory / "summary.json").read_text())
    score, baseline_score = summary["test"]["roc_auc"], summary["baseline"]["test"]["roc_auc"]
    row = next(line.split() for line in out.splitlines() if line.startswith("roc_auc"))
    assert (row[1], row[2], row[4]) == (f"{score:.3f}", "±", f"{baseline_score:.3f}")
    assert min(score, baseline_score) > 0.85
    assert "tau=" in out and "skewtune ui studies/customers" in out
    notices = [line for line in error.splitlines() if "%" not in line]
    first_words = [line.split()[0] for line in notices]
    assert first_words == ["customers:", "target", "ignored:", "The", "Numbers"]
    assert "cp1252" in notices[3]


def test_tune_uses_only_loopback_addresses(tuned):
    assert {"127.0.0.1"} <= tuned[3] <= {"127.0.0.1", "::1"}


def test_the_same_probabilities_in_python_on_the_command_line_and_over_http(
    tuned, skewtune, tmp_path
):
    directory, new_rows = tuned[0], make_customers(40, seed=1).drop(columns="churn")
    new_rows.loc[3, "plan"] = "never seen"
    expected = load_model(directory).predict_proba(new_rows)
    new_rows.assign(extra=1)[["extra", *new_rows.columns[::-1]]].to_csv(
        tmp_path / "new.csv", index=False
    )
    printed = pd.read_csv(io.StringIO(skewtune("predict", directory, tmp_path / "new.csv").stdout))
    assert printed.customer_id.tolist() == new_rows.customer_id.tolist()
    np.testing.assert_allclose(printed[["probability_no", "probability_yes"]], expected, atol=1e-12)

    run = next(
        run for run in get_mlflow_runs(directory)[1]["summary"] if run.data.tags["model"] == "scl"
    )
    port, model = find_free_port(), f"{run.info.artifact_uri}/model"
    body = '{"dataframe_split": ' + new_rows.to_json(orient="split", index=False) + "}"
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": "application/json"}
    )

    def request_prediction():
        with suppress(urllib.error.URLError, ConnectionError):
            return json.load(urllib.request.urlopen(request))

    arguments = ["models", "serve", "-m", model, "--env-manager", "local", "--port", port]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with start_module("mlflow", *arguments, cwd=tmp_path, env=os.environ | {"PATH": path}):
        served = pd.DataFrame(wait_until(request_prediction)["predictions"])
    np.testing.assert_allclose(served[["probability_no", "probability_yes"]], expected, atol=1e-12)
    assert served.prediction.tolist() == printed.prediction.tolist()


def test_a_missing_column_is_named_and_leaves_no_file(tuned, tmp_path, capsys):
    make_customers().drop(columns="spend").to_csv(tmp_path / "new.csv", index=False)
    assert (
        main(
            [
                "predict",
                str(tuned[0]),
                str(tmp_path / "new.csv"),
                "--out",
                str(tmp_path / "out.csv"),
            ]
        )
        == 2
    )
    assert "'spend'" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["new.csv"]


@pytest.mark.slow
def test_a_search_in_which_every_trial_fails_prints_the_cause_and_exits_non_zero(
    skewtune, tmp_path
):
    arguments = [
        "--model",
        "plugins:toy",
        "--set",
        "below=2",
        "--set",
        "fault=raise",
        "--trials",
        2,
    ]
    completed = skewtune(
        "tune", "haberman", *arguments, "--protocol", "holdout", "--json", cwd=tmp_path, status=1
    )
    assert json.loads(completed.stdout)["trials"] == {"failed": 4}
    assert "failed (4 trials): RuntimeError: boom" in completed.stderr
    assert "Traceback" not in completed.stderr
