"""Builds and classifies tracking URIs, without importing MLflow."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from skewtune.storage.directory import StudyDirectory

SQLITE_PREFIX = "sqlite:///"
_DATABRICKS_URI = re.compile(
    r"(databricks|databricks-uc|uc)(:|$)"
    r"|https?://[^/]*\.((cloud|gcp)\.databricks\.com|azuredatabricks\.net)([:/?]|$)",
    re.IGNORECASE,
)


def build_sqlite_uri(file: Path) -> str:
    # MLflow hands this to SQLAlchemy, for which a question mark would begin the options.
    return SQLITE_PREFIX + str(file).replace("%", "%25").replace("?", "%3F")


def resolve_uri(uri: str | None, directory: StudyDirectory) -> str:
    """Return `uri`, else `MLFLOW_TRACKING_URI`, else the URI of the study's own database.

    Any other path to that database, such as a relative one, is replaced by the canonical URI.
    """
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri or _points_to_file(uri, directory.mlflow_file):
        return build_sqlite_uri(directory.mlflow_file)
    return uri


def is_http_uri(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


def is_databricks_uri(uri: str) -> bool:
    """Whether `uri` is one of MLflow's Databricks schemes, or the address of a workspace."""
    return _DATABRICKS_URI.match(uri) is not None


def _points_to_file(uri: str, file: Path) -> bool:
    path = Path(unquote(uri.removeprefix(SQLITE_PREFIX)))
    return uri.startswith(SQLITE_PREFIX) and path.resolve() == file.resolve()
