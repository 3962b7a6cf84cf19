"""Writes runs with SQL to the MLflow database in a study directory.

MLflow's client uses about 12 transactions for each run, which takes CPU time from training.
MLflow still creates the tables, and a test compares these rows with those of its client.
"""

import math
import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from skewtune.platform.tracking.stores.base import NAME_TAG, RunTermination, StoredRun
from skewtune.platform.tracking.stores.schema import begin_write, open_database


class DatabaseStore:
    """A `Store` for one experiment. `artifacts` is the current root URI of its artifacts."""

    def __init__(self, file: Path, experiment: str, artifacts: str) -> None:
        self._db = open_database(file)
        self._experiment, self._artifacts = int(experiment), artifacts

    def iterate_runs(self, tag_names: tuple[str, ...]) -> Iterator[StoredRun]:
        tags: dict[str, dict[str, str]] = defaultdict(dict)
        for name in tag_names:
            rows = self._db.execute("SELECT run_uuid, value FROM tags WHERE key = ?", (name,))
            for run, value in rows:
                tags[run][name] = value
        rows = self._db.execute(
            "SELECT run_uuid, start_time, status, lifecycle_stage FROM runs "
            "WHERE experiment_id = ?",
            (self._experiment,),
        )
        for run, start, status, stage in rows.fetchall():
            yield StoredRun(run, start, status == "RUNNING", stage == "deleted", tags[run])

    def create(self, name: str, start: int, tags: dict[str, str]) -> str:
        run = uuid.uuid4().hex
        begin_write(self._db)
        self._db.execute(
            "INSERT INTO runs (run_uuid, name, start_time, artifact_uri, experiment_id, status, "
            "lifecycle_stage, user_id, source_type, source_name, source_version, entry_point_name) "
            "VALUES (?, ?, ?, ?, ?, 'RUNNING', 'active', 'unknown', 'UNKNOWN', '', '', '')",
            (run, name, start, f"{self._artifacts}/{run}/artifacts", self._experiment),
        )
        self._upsert("tags", run, tags | {NAME_TAG: name})
        return run

    def end(self, run: str, termination: RunTermination) -> None:
        sorted_points = sorted(termination.points, key=lambda point: point.step)
        history = [
            (
                name,
                0 if math.isnan(value) else value,
                step,
                termination.time,
                run,
                math.isnan(value),
            )
            for name, value, step in sorted_points
        ]
        latest = {row[0]: row for row in history}.values()
        begin_write(self._db)
        for table, rows in (("metrics", history), ("latest_metrics", latest)):
            self._db.executemany(
                f"REPLACE INTO {table} (key, value, step, timestamp, run_uuid, is_nan) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                rows,
            )
        self._upsert("params", run, termination.params)
        self._upsert("tags", run, termination.tags)
        self._db.execute(
            "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?",
            (termination.status, termination.time, run),
        )

    def set_tag(self, run: str, name: str, value: str) -> None:
        begin_write(self._db)
        self._upsert("tags", run, {name: value})

    def delete(self, run: str) -> None:
        begin_write(self._db)
        self._db.execute(
            "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?",
            (round(time.time() * 1000), run),
        )

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def _upsert(self, table: str, run: str, values: dict[str, str]) -> None:
        self._db.executemany(
            f"REPLACE INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)",
            [(name, value, run) for name, value in values.items()],
        )


def find_tagged_experiment(file: Path, name: str, value: str) -> str | None:
    """The experiment's id. None if there is none, or MLflow is still creating the database."""
    query = "SELECT experiment_id FROM experiment_tags WHERE key = ? AND value = ?"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=60)) as db:
            row = db.execute(query, (name, value)).fetchone()
    except sqlite3.DatabaseError:
        return None
    return str(row[0]) if row else None
