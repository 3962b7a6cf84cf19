"""Checks that the tracking URI in the environment is usable. Writes nothing."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

import sqlalchemy
from alembic.migration import MigrationContext
from mlflow import MlflowClient
from mlflow.exceptions import InvalidUrlException, MlflowException

from skewtune.errors import InputError
from skewtune.platform.tracking.process import URI_HINT
from skewtune.platform.tracking.server_check import check_server
from skewtune.platform.tracking.stores.recovery import list_known_revisions
from skewtune.platform.tracking.uris import is_http_uri

# Those that MLflow documents for its backend store. A URI may add `+DRIVER`.
DATABASE_DIALECTS = ("sqlite", "postgresql", "mysql", "mssql")
REJECTION_STATUSES = (400, 401, 403, 404)
CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS = 3, 10


def main() -> None:
    """Exit with the cause and the remedy if the URI is rejected. An unavailable server passes."""
    uri = os.environ["MLFLOW_TRACKING_URI"]
    try:
        if urlsplit(uri).scheme.partition("+")[0] in DATABASE_DIALECTS:
            _check_database(uri)
        elif is_http_uri(uri):
            _check_http_server(uri)
        else:
            _check_plugin_store(uri)
    except InputError as error:
        sys.exit(str(error))
    except Exception as error:
        # SQLAlchemy wraps its driver's error, and MLflow's go on for several sentences.
        cause = " ".join(str(getattr(error, "orig", error)).split())
        sys.exit(f"{cause.partition('. ')[0][:300]}. {URI_HINT}")


def _check_database(uri: str) -> None:
    """A client would create or migrate tables, and retry an unavailable database for minutes."""
    engine = sqlalchemy.create_engine(uri)  # loads the driver, and connects to nothing
    is_sqlite = engine.dialect.name == "sqlite"
    if is_sqlite:
        file = Path(engine.url.database or "").absolute()
        nearest = next(path for path in (file, *file.parents) if path.exists())
        if not os.access(nearest, os.W_OK) or not (nearest == file or nearest.is_dir()):
            raise PermissionError(f"cannot write to {nearest}")
        if not file.exists():
            return
    try:
        connection = engine.connect()
    except sqlalchemy.exc.DBAPIError:
        if is_sqlite:
            raise
        return
    with connection:
        _check_revision(MigrationContext.configure(connection).get_current_revision())


def _check_revision(revision: str | None) -> None:
    """Other programs may use this database, so migrating it is the user's decision."""
    latest, *earlier = list_known_revisions()
    if revision in (None, latest):
        return
    remedy = (
        "Back it up, then run `mlflow db upgrade URI`"
        if revision in earlier
        else "Upgrade MLflow to the version that wrote it"
    )
    raise InputError(
        f"its schema revision is {revision}, and the installed MLflow requires {latest}. {remedy}"
    )


def _check_http_server(uri: str) -> None:
    try:
        check_server(uri, CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS)
    except InvalidUrlException:
        raise
    except (ConnectionError, MlflowException):
        return


def _check_plugin_store(uri: str) -> None:
    client = MlflowClient(uri)  # raises for a scheme that no plugin provides
    try:
        client.search_experiments(max_results=1)
    except MlflowException as error:
        if error.get_http_status_code() in REJECTION_STATUSES:
            raise


if __name__ == "__main__":
    main()
