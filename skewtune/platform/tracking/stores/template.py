"""Creates a study's MLflow database from an empty template in the user's cache.

MLflow makes a new database by running every migration in its history, with a write to disk for
each table. MLflow itself creates the template, which is cached for each MLflow version.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import mlflow
from mlflow import MlflowClient

from skewtune.atomic import write_bytes_atomically
from skewtune.platform.tracking.stores.schema import has_tested_revision
from skewtune.platform.tracking.uris import build_sqlite_uri
from skewtune.startup import get_cache_directory


def create_client(file: Path) -> MlflowClient:
    """Return a client of the database in `file`, which is created if it is missing."""
    uri = build_sqlite_uri(file)
    template = get_cache_directory() / f"mlflow-{mlflow.__version__}.db"
    if not file.exists() and (content := _read_if_valid(template)):
        write_bytes_atomically(file, content)
    is_new = not file.exists()
    client = MlflowClient(uri, registry_uri=uri)  # MLFLOW_REGISTRY_URI may name another registry.
    if is_new and has_tested_revision(file):  # The template is made with SQL.
        with suppress(OSError):  # a read-only cache directory
            template.parent.mkdir(parents=True, exist_ok=True)
            write_bytes_atomically(template, _serialize_without_experiments(file))
    return client


def _read_if_valid(template: Path) -> bytes | None:
    with closing(sqlite3.connect(":memory:")) as db, suppress(OSError, sqlite3.Error, MemoryError):
        content = template.read_bytes()
        db.deserialize(content)
        has_version = db.execute("SELECT 1 FROM alembic_version").fetchone()
        if has_version and db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
            return content
    return None


def _serialize_without_experiments(file: Path) -> bytes:
    """Without the default experiment, which names a directory. MLflow adds it again."""
    with closing(sqlite3.connect(file)) as new, closing(sqlite3.connect(":memory:")) as copy:
        new.backup(copy)
        copy.executescript("DELETE FROM experiments; VACUUM")
        return copy.serialize()
