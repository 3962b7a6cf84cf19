import shutil

import pytest
from mlflow import MlflowClient
from staged import StagedStudy


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """MLflow takes seconds to make one."""
    file = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    MlflowClient(f"sqlite:///{file}").search_experiments()
    return file


@pytest.fixture
def staged(tmp_path, empty_database):
    """Makes a `StagedStudy`."""

    def make(name="study", **fields):
        study = StagedStudy(tmp_path / name, **fields)
        shutil.copy(empty_database, study.folder.mlflow_file)
        return study

    return make
