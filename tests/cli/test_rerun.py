"""A study directory is rerun or resumed on a machine without its paths and its plug-ins."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from final_models import make_patients
from mlflow import MlflowClient

from skewtune import InputError, Study, plugins
from skewtune.api.progress_bar import format_breakdown
from skewtune.cli.main import main

PLUGIN_FILES = {
    "lab/__init__.py": "",
    "lab/constants.py": "UPPER_BOUND = 0.5  # Köln\n",
    "lab/family.py": (
        "from sklearn.naive_bayes import GaussianNB\n"
        "from skewtune import EstimatorTrainable, Range\n"
        "from .constants import UPPER_BOUND\n"
        "bayes = EstimatorTrainable(GaussianNB(), {'var_smoothing': Range(0.01, UPPER_BOUND)})\n"
    ),
    "lab_metric.py": (
        "def gap(y_true, y_score):\n"
        "    import lab_helper\n"
        "    return lab_helper.compute_gap(y_true, y_score)\n"
    ),
    "lab_scheduler.py": (
        "from skewtune.schedulers.racing import Racing\nclass Keep(Racing): ...\n"
    ),
    "lab_helper.py": "def compute_gap(y, s):\n    return s[y == 1].mean() - s[y == 0].mean()\n",
}
FIELDS = {"trials": 2, "protocol": "holdout", "baseline": False, "deliver": False, "workers": 0}
COMPARED_COLUMNS = ["dataset", "fold", "trial", "status", "score", "var_smoothing"]


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def unload_plugins():
    for name in [name for name in sys.modules if name.split(".")[0].split("_")[0] == "lab"]:
        del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project with a finished study, which has since been moved to `tmp_path / "moved"`."""
    original = tmp_path / "original"
    write_files(original / "code", PLUGIN_FILES | {"lab/unused.py": ""})
    write_files(original, {"data/patients.csv": make_patients(300).to_csv(index=False)})
    monkeypatch.setattr(plugins, "_added_directories", [])
    monkeypatch.setattr(sys, "path", [*sys.path, str(original / "code")])
    monkeypatch.chdir(tmp_path)
    study = Study(
        original / "data/patients.csv",
        models="lab.family:bayes",
        metric="lab_metric:gap",
        scheduler="lab_scheduler:Keep",
        storage_uri=str(tmp_path / "upload"),
        **FIELDS,
    )
    study.run(original / "studies/first", record=False)
    shutil.rmtree(original / "code")
    unload_plugins()
    yield original.rename(tmp_path / "moved")
    unload_plugins()


def test_the_study_file_runs_unedited_with_the_same_trials(project):
    directory = project / "studies/first"
    assert plugins.read_source_files(directory / "plugins") == PLUGIN_FILES
    study = Study.from_file(directory / "study.yaml", workers=0)
    summary = study.run("again", record=False)
    assert str(project / "data/patients.csv") in summary["notices"][0]
    expected = Study.open(directory).trials()[COMPARED_COLUMNS]
    pd.testing.assert_frame_equal(study.trials()[COMPARED_COLUMNS], expected)
    assert (expected["status"] == "ok").all()
    assert plugins.read_source_files(Path("again/plugins")) == PLUGIN_FILES

    provenance = json.loads((directory / "provenance.json").read_text())
    (search,) = provenance["searches"]
    assert search["defaults"] == {"scaling": "standard", "priors": None}
    assert {"n_startup_trials", "n_ei_candidates"} <= search["options"].keys()
    assert f"pandas=={pd.__version__}\n" in (directory / "constraints.txt").read_text()


def test_resume_rejects_a_scheduler_whose_code_has_changed(project, monkeypatch):
    directory = project / "studies/first"
    monkeypatch.syspath_prepend(directory / "plugins")
    with (directory / "plugins/lab_scheduler.py").open("a") as file:
        file.write("THRESHOLD = 1\n")
    study = Study.open(directory)
    study.extend()
    with pytest.raises(InputError, match="the code of the scheduler of tpe has changed"):
        study.estimate_cost()


@pytest.mark.slow
def test_ray_workers_and_mlflow_receive_the_stored_plugins(project, skewtune):
    skewtune("run", project / "studies/first/study.yaml", "--workers", 1, "--out", "again")
    expected = Study.open(project / "studies/first").trials()[COMPARED_COLUMNS]
    pd.testing.assert_frame_equal(Study.open("again").trials()[COMPARED_COLUMNS], expected)
    client = MlflowClient(f"sqlite:///{Path('again/mlflow.db').absolute()}")
    run_id = client.get_experiment_by_name("patients").tags["skewtune.rerun"].split()[0]
    logged = Path(client.download_artifacts(run_id, "study"))
    assert plugins.read_source_files(logged / "plugins") == PLUGIN_FILES
    for name in ("study.yaml", "provenance.json", "constraints.txt"):
        assert (logged / name).read_text() == Path("again", name).read_text()


def test_other_data_under_the_same_name_is_rejected(project, tmp_path):
    study_file, data_file = project / "studies/first/study.yaml", project / "data/patients.csv"
    renamed = shutil.copy(data_file, tmp_path / "renamed.csv")
    make_patients(300, seed=1).to_csv(data_file, index=False)
    with pytest.raises(InputError, match="has other contents"):
        Study.from_file(study_file)
    assert Study.from_file(study_file, renamed).spec.datasets[0].source == str(renamed)
    data_file.unlink()
    with pytest.raises(InputError, match="name it with --data-path"):
        Study.from_file(study_file)
    with pytest.raises(InputError, match="must be an existing file"):
        Study.from_file(study_file, "absent")


def test_resume_plans_and_runs_only_the_remaining_work_on_moved_data(tmp_path, capsys):
    def run_command(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()

    old_file, directory = tmp_path / "patients.csv", tmp_path / "study"
    make_patients(300).to_csv(old_file, index=False)
    Study(old_file, models="logistic", **FIELDS).run(directory, record=False)
    new_file = old_file.rename(tmp_path / "renamed.csv")
    make_patients(300, seed=1).iloc[:, ::-1].to_csv(tmp_path / "march.csv", index=False)
    stored = {file: file.read_bytes() for file in directory.iterdir() if file.is_file()}

    assert "--data-path" in run_command("resume", directory, status=2).err
    resume = "resume", directory, "--dry-run", "--data-path", new_file
    assert "nothing would run" in run_command(*resume).out
    assert "--datasets" in run_command(*resume, "--target", "ill", status=2).err
    additions = "--datasets", tmp_path / "march.csv", "--target", "ill", "--trials", 5
    estimate = json.loads(run_command(*resume, *additions, "--json").out)
    assert {row["dataset"]: row["trials"] for row in estimate["methods"]} == {
        "patients": 3,
        "march": 5,
    }
    assert stored == {file: file.read_bytes() for file in stored}

    lines, datasets = [], [str(new_file), {"source": tmp_path / "march.csv", "target": "ill"}]
    Study.open(directory).resume(
        lambda progress: lines.append(format_breakdown(progress)),
        record=False,
        datasets=datasets,
        searchers=["random"],
        trials=5,
    )
    assert lines[-1] == [
        "datasets: patients 2/2 models, march 2/2 models",
        "searchers: tpe 2/2 models, random 2/2 models",
    ]
    first, _ = yaml.safe_load((directory / "study.yaml").read_text())["datasets"]
    assert (first["name"], first["source"]) == ("patients", str(new_file))
    status = json.loads(run_command("status", directory, "--json").out)
    counts = {"trials_done": 10, "trials_failed": 0, "selections_done": 2, "selections": 2}
    assert status["by_dataset"]["march"] == status["by_searcher"]["random"] == counts
    assert [node["trials"] for node in status["by_node"].values()] == [20]
    assert "2 of 2" in run_command("status", directory).out
