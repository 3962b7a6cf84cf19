import shutil
import subprocess
from pathlib import Path

import pytest
from mlflow_servers import downgrade_schema
from processes import find_free_port

from skewtune import InputError
from skewtune.platform.tracking.process import check_uri
from skewtune.platform.tracking.uris import is_databricks_uri


def test_a_uri_that_mlflow_refuses_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "htp://someone:secret@127.0.0.1:5000?token=secret")
    with pytest.raises(InputError, match=r"MLFLOW_TRACKING_URI 'htp://127.*unsupported") as refusal:
        check_uri(None)
    assert "secret" not in str(refusal.value)


def test_a_server_that_is_down_passes():
    assert check_uri(f"http://127.0.0.1:{find_free_port()}") is None


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile", "databricks-uc"])
def test_a_databricks_uri_is_refused_before_any_request(uri, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("the probe was started"))
    with pytest.raises(InputError, match=f"'{uri}' is for Databricks.*--tracking-uri"):
        check_uri(uri)


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("https://dbc-1.cloud.databricks.com", True),
        ("https://adb-1.2.azuredatabricks.net/?o=1", True),
        ("https://databricks.example/cloud.databricks.com", False),
        ("sqlite:///databricks.db", False),
    ],
)
def test_a_databricks_workspace_is_recognized_by_its_host_name(uri, expected):
    assert is_databricks_uri(uri) == expected


def test_a_shared_database_of_an_earlier_revision_is_refused_unchanged(tmp_path, empty_database):
    file = Path(shutil.copy(empty_database, tmp_path))
    downgrade_schema(f"sqlite:///{file}")
    content = file.read_bytes()
    with pytest.raises(InputError, match=r"its schema revision is.*mlflow db upgrade"):
        check_uri(f"sqlite:///{file}")
    assert file.read_bytes() == content
