"""Migrates a database of format 1 to format 2."""

import json
import sqlite3
import zlib
from itertools import islice
from typing import Any

from skewtune.data.options import DataOptions
from skewtune.storage.records import RowIdentifiers

SCL_SETTINGS = {"scl.recentre": False, "scl.averaging": False, "scl.input_scales": False}


def migrate_database(connection: sqlite3.Connection) -> None:
    """Migrate in one transaction."""
    with connection:
        connection.execute("BEGIN")
        connection.execute("ALTER TABLE trials ADD COLUMN job INTEGER")
        connection.execute("ALTER TABLE jobs ADD COLUMN gpus REAL NOT NULL DEFAULT 0")
        connection.execute("ALTER TABLE predictions ADD COLUMN test_scores BLOB")
        _link_trials_to_jobs(connection)
        _store_searcher_seeds(connection)
        _pin_defaults(connection)
        connection.execute("INSERT INTO notes VALUES ('began_in_format', '1')")
        connection.execute("PRAGMA user_version = 2")


def _pin_defaults(connection: sqlite3.Connection) -> None:
    """Searches that are added later must use the same model settings and splits."""
    for (text,) in connection.execute("SELECT value FROM notes WHERE name = 'spec'").fetchall():
        spec = json.loads(text) | {"group_copies": False}
        for model in spec["models"]:
            if model["name"] in ("scl", "auto"):
                model["set"] |= SCL_SETTINGS
        connection.execute("UPDATE notes SET value = ? WHERE name = 'spec'", (json.dumps(spec),))


def _store_searcher_seeds(connection: sqlite3.Connection) -> None:
    """Format 1 did not store a searcher's seed, which depended on neither dataset nor fold."""
    searches = connection.execute(
        "SELECT searches.id, seed, searcher, family FROM searches "
        "JOIN selections ON selections.id = selection"
    ).fetchall()
    seeds = [
        (zlib.crc32(repr(tuple(identity)).encode()) >> 1, search_id)
        for search_id, *identity in searches
    ]
    connection.executemany(
        "UPDATE searches SET plan = json_set(plan, '$.seed', ?) WHERE id = ?", seeds
    )


def _link_trials_to_jobs(connection: sqlite3.Connection) -> None:
    """A job and its trials were committed together, so the two tables are in the same order."""
    # A repeated config has a score but no predictions, and no job trained it.
    trained = connection.execute(
        "SELECT id FROM trials LEFT JOIN predictions USING (search, number) "
        "WHERE scores NOTNULL OR status != 'ok' ORDER BY id"
    ).fetchall()
    jobs = connection.execute("SELECT rowid, n_trials FROM jobs ORDER BY rowid").fetchall()
    if sum(n_trials for _, n_trials in jobs) != len(trained):
        return  # Some trials were retried or timed out, and it is not recorded which.
    remaining = iter(trained)
    for job, n_trials in jobs:
        links = [(job, trial) for (trial,) in islice(remaining, n_trials)]
        connection.executemany("UPDATE trials SET job = ? WHERE id = ?", links)


def infer_row_identifiers(description: dict[str, Any], options: DataOptions) -> RowIdentifiers:
    """Format 1 stored none. Its rows are the file's only if none was dropped or appended."""
    is_whole_file = not description["unlabelled_rows"] and options.test is None
    return RowIdentifiers(list(range(1, description["rows"] + 1)) if is_whole_file else [], {})
