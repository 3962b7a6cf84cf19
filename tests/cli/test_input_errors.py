"""Invalid input gives a one-line error that names the cause, before any large import."""

import json
import subprocess
import sys

import pytest
from tables import make_customers

from skewtune.cli.arguments import build_parser
from skewtune.cli.main import MODULES, main


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_customers().to_csv("customers.csv", index=False)
    (tmp_path / "typo.yaml").write_text("datasets: [glass0]\nsearchrs: [tpe]\n")
    (tmp_path / "flat.yaml").write_text("datasets: [glass0]\nworkers: 2\n")
    (tmp_path / "broken.yaml").write_text("datasets: [glass0\n")
    (tmp_path / "rare.csv").write_text("x,y\n" + "".join(f"{n % 7},{n < 2}\n" for n in range(30)))
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tune glas0", "glass0"),
        ("tune missing.csv", "missing.csv"),
        ("tune customers.csv --target chrn", "churn"),
        ("tune customers.csv --target spend", "continuous"),
        ("tune rare.csv", "at least 3 rows"),
        ("tune glass0 --trials 0", "trials should be greater than 0; got 0"),
        ("tune glass0 --trails 3", "--trails"),
        ("tune glass0 --model slc", "'slc'"),
        ("tune glass0 --searcher tep", "did you mean 'tpe'"),
        ("tune glass0 --searcher nowhere:Class", "cannot load nowhere:Class"),
        ("tune glass0 --metric auc", "did you mean 'roc_auc'"),
        ("tune glass0 --set epoch=3", "did you mean 'epochs'"),
        ("tune glass0 --set tau", "NAME=VALUE"),
        ("tune glass0 --set tau=uniform(0,1)", "tau should be greater than or equal to 0.01"),
        ("tune glass0 --set steps=uniform(1,99)", "steps should be a valid integer"),
        ("tune glass0 --model svm --set C=-1", "'C' parameter"),
        ("tune glass0 --model auto --set tau=0.1", "scl.tau"),
        ("tune glass0 --time-budget soon", "90s, 10m"),
        ("tune glass0 --min-recall 90", "min_recall"),
        ("tune glass --min-recall 0.9", "needs two classes"),
        ("tune glass0 --out customers.csv", "not an empty directory"),
        ("compare glass0 --searchers tpe,tpe", "twice"),
        ("run typo.yaml", "did you mean 'searchers'"),
        ("run flat.yaml", "not valid at the top level; write it as resources.workers"),
        ("run broken.yaml", "not valid YAML"),
        ("run missing.yaml", "cannot read"),
        ("reproduce scl-hp", "did you mean 'scl-hpo'"),
        ("resume .", "not a study directory"),
        ("status .", "not a study directory"),
        ("predict . customers.csv", "holds no model"),
        ("predict customers.csv customers.csv", "not a skewtune model"),
        ("predict . glass0 --out customers.csv", "exists"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(
    arguments, cause, working_directory, capsys
):
    assert main(arguments.split()) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error
    assert not (working_directory / "studies").exists()


@pytest.mark.parametrize("arguments", ["--help", "tune glass0 --bad", "tune glass0 --set tua=1"])
def test_help_and_input_errors_import_no_large_library(arguments):
    code = f"""
import contextlib, sys
from skewtune.cli.main import main
with contextlib.suppress(SystemExit):
    main({arguments.split()})
print({{"torch", "ray", "mlflow", "sklearn"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("command", MODULES)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args([command, "--help"])
    assert f"usage: skewtune {command}" in capsys.readouterr().out


def test_a_dry_run_counts_a_study_files_trials_from_any_directory(
    working_directory, capsys, monkeypatch
):
    (working_directory / "study.yaml").write_text(
        "datasets: [suite:dfsvm, {source: 'cust*.csv', target: plan}, rare.csv]\n"
        "models: [scl, smote+svm]\nsearchers: [tpe, ga]\nseeds: 3\ntrials: 10\ndeliver: false\n"
    )
    monkeypatch.chdir("/")
    main(["run", str(working_directory / "study.yaml"), "--dry-run", "--json"])
    plan = json.loads(capsys.readouterr().out)
    assert (plan["searches"], plan["trials"]) == (13 * 2 * 2 * 3 * 5, 7800)
    assert list(plan["errors"]) == ["rare"]


def test_data_shows_how_a_table_is_read(working_directory, capsys):
    assert main(["data", "customers.csv"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["spend", "numeric"] in lines
    assert ["customer_id", "ignored:"] in [line[:2] for line in lines]
    assert main(["data", "glass0", "--json"]) == 0
    description = json.loads(capsys.readouterr().out)["dataset"]
    assert (description["rows"], description["classes"]) == (214, {"negative": 144, "positive": 70})
