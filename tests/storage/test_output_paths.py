"""Nothing is written where Ray deletes it. tests/cluster/test_ssh.py submits a real job."""

import shutil

import pytest

from skewtune import Study
from skewtune.cli.main import main
from skewtune.errors import InputError

SMALL_STUDY = {"models": "weighted-svm", "trials": 1, "protocol": "none", "workers": 0}


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    directory = tmp_path / "session/runtime_resources/working_dir_files/_ray_pkg_0a1b"
    directory.mkdir(parents=True)
    monkeypatch.chdir(directory)
    monkeypatch.setenv("HOME", str(tmp_path))
    return directory


def test_a_study_defaults_to_home_and_its_uploaded_copy_is_not_resumed(working_directory, tmp_path):
    summary = Study("glass0", name="job", **SMALL_STUDY).run(record=False)
    assert summary["folder"] == str(tmp_path / "studies/job")
    assert not list(working_directory.iterdir())

    shutil.copytree(summary["folder"], "uploaded")
    with pytest.raises(InputError, match="which Ray deletes"):
        Study.open("uploaded").resume(trials=2, record=False)


@pytest.mark.parametrize(
    "arguments",
    [
        "tune glass0 --out results",
        "tune glass0 --storage-uri results",
        "predict model.skewtune rows.csv --out results",
    ],
)
def test_an_output_path_in_the_working_directory_is_rejected(working_directory, arguments, capsys):
    assert main(arguments.split()) == 2
    assert "results: it is in the job's copy of --working-dir" in capsys.readouterr().err
    assert not list(working_directory.iterdir())
