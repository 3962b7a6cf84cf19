"""Limits direct SQL writes to the revisions of MLflow's schema that they are tested on."""

import sqlite3
from contextlib import closing
from pathlib import Path

# Add a revision only when tests/platform/tracking passes under an MLflow that has it.
TESTED_REVISIONS = frozenset({"a8f7c2d654e9"})  # MLflow 3.19
LOCK_TIMEOUT_SECONDS = 60


def open_database(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=LOCK_TIMEOUT_SECONDS)


def read_revision(database: sqlite3.Connection) -> str | None:
    row = database.execute("SELECT version_num FROM alembic_version").fetchone()
    return row[0] if row else None


def has_tested_revision(file: Path) -> bool:
    with closing(open_database(file)) as database:
        return read_revision(database) in TESTED_REVISIONS


def begin_write(database: sqlite3.Connection) -> None:
    """Begin a transaction unless one is open. Another process may have migrated since the last."""
    if database.in_transaction:
        return
    database.execute("BEGIN IMMEDIATE")
    if (revision := read_revision(database)) not in TESTED_REVISIONS:
        database.rollback()
        raise sqlite3.NotSupportedError(f"cannot write SQL to untested schema revision {revision}")
