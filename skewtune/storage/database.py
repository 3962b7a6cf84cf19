"""The study's SQLite database. MLflow, the CSV files and the report are derived from it."""

import io
import json
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from skewtune.errors import InputError
from skewtune.storage.migrations import format_1, format_2
from skewtune.storage.records import (
    RowIdentifiers,
    SearchState,
    SelectionKey,
    SelectionResult,
    TaskExecution,
    Trial,
)
from skewtune.storage.serialization import compute_checksum, decode_json, encode_json
from skewtune.storage.spec import StudySpec
from skewtune.storage.trial_rows import (
    TRIAL_COLUMNS,
    decode_scores,
    decode_trial,
    encode_scores,
    encode_trial,
)

FORMAT_VERSION = 3
# By the format that each migrates from.
MIGRATIONS = {1: format_1.migrate_database, 2: format_2.migrate_database}

_SCHEMA = f"""
BEGIN;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE datasets (name TEXT PRIMARY KEY, digest TEXT, description TEXT, error TEXT);
CREATE TABLE selections (
    id INTEGER PRIMARY KEY, dataset TEXT, model TEXT, searcher TEXT, protocol TEXT, seed INTEGER,
    fold TEXT, result TEXT, arrays BLOB, UNIQUE (dataset, model, searcher, protocol, seed, fold)
);
CREATE TABLE searches (
    id INTEGER PRIMARY KEY, selection INTEGER NOT NULL, family TEXT NOT NULL, plan TEXT NOT NULL,
    state TEXT, UNIQUE (selection, family)
);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY AUTOINCREMENT, search INTEGER NOT NULL, number INTEGER NOT NULL,
    asked TEXT, config TEXT, status TEXT, score REAL, seconds REAL, member_steps INTEGER,
    error TEXT, retried INTEGER, job INTEGER, chosen_by TEXT, details TEXT,
    UNIQUE (search, number)
);
CREATE TABLE predictions (
    search INTEGER, number INTEGER, scores BLOB, test_scores BLOB, checksum INTEGER,
    UNIQUE (search, number)
);
CREATE TABLE jobs (
    worker TEXT, node TEXT, device TEXT, started REAL, seconds REAL, n_trials INT, gpus REAL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_DROP_OTHER_SELECTIONS = "DELETE FROM selections WHERE id NOT IN (SELECT value FROM json_each(?))"
_DROP_OTHER_DATASETS_METADATA = (
    "DELETE FROM notes WHERE name LIKE '%/%' AND substr(name, instr(name, '/') + 1) != ?"
)
_DROP_ORPHANS = (
    "DELETE FROM searches WHERE selection NOT IN (SELECT id FROM selections)",
    "DELETE FROM trials WHERE search NOT IN (SELECT id FROM searches)",
    "DELETE FROM predictions WHERE search NOT IN (SELECT id FROM searches)",
)
_KEY_COLUMNS = ", ".join(SelectionKey._fields)
_TRIAL_COLUMNS = ", ".join(TRIAL_COLUMNS)
_INSERT_TRIAL = (
    f"REPLACE INTO trials (search, {_TRIAL_COLUMNS}) VALUES (?{',?' * len(TRIAL_COLUMNS)})"
)
_CORRUPTION_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ")


class EmptyDatabaseError(InputError):
    """The study was stopped before it stored its spec."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is empty: its study never began; run the same command again")


class StudyDatabase:
    """One connection, for one thread. Writes take effect when their `transaction` ends."""

    def __init__(self, path: Path, write: bool = False) -> None:
        self._path, self._write = path, write
        try:
            self._connection = _connect(path, write)
            self._validate_and_migrate()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._convert_error(error) or error from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._write:
            # Leave WAL mode, so that the database is one portable file. A reader may prevent this.
            with suppress(sqlite3.DatabaseError):
                self._connection.executescript(
                    "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE"
                )
        self._connection.close()
        if isinstance(error, sqlite3.DatabaseError) and (input_error := self._convert_error(error)):
            raise input_error from error

    def _validate_and_migrate(self) -> None:
        version = self._query_value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{self._path} has format {version}, from a later skewtune; upgrade")
        # SQLite reads the missing part of a truncated last page as zeros.
        if self._path.stat().st_size % self._query_value("PRAGMA page_size"):
            raise self._make_corruption_error("the file is truncated")
        if self._write and (problem := self._query_value("PRAGMA quick_check(1)")) != "ok":
            raise self._make_corruption_error(" ".join(problem.split()))
        if self._write:
            # In WAL mode readers never wait for the writer, and a commit survives a process crash.
            self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        if version == 0 and not self._write:
            raise EmptyDatabaseError(self._path)
        if version == 0:
            self._connection.executescript(_SCHEMA)
        if version in MIGRATIONS:
            self._connection = (
                self._connection if self._write else _copy_to_temporary_database(self._connection)
            )
            for old_version in range(version, FORMAT_VERSION):
                MIGRATIONS[old_version](self._connection)

    def _convert_error(self, error: Exception) -> InputError | None:
        name = getattr(error, "sqlite_errorname", "")
        # Python raises its own error, which has no name, for a text that is not UTF-8.
        if name.startswith(_CORRUPTION_CODES) or "decode" in str(error):
            return self._make_corruption_error(str(error)[:100])
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
            return InputError(f"cannot open the study database {self._path}: {error}")
        return None

    def _make_corruption_error(self, cause: str) -> InputError:
        advice = "restore it from a copy, or run the study again from its study.yaml"
        return InputError(f"the study is damaged: {self._path} is corrupt ({cause}); {advice}")

    @contextmanager
    def _detect_corruption(self, record: str) -> Iterator[None]:
        """Any error in decoding a stored record means that it is corrupt."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise self._make_corruption_error(f"cannot decode {record}") from error

    def _decode(self, text: str, record_type: Callable[..., Any] | None = None) -> Any:
        with self._detect_corruption("a JSON record"):
            return record_type(**decode_json(text)) if record_type else decode_json(text)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connection:
            yield

    def detach(self) -> None:
        """Continue on a temporary copy, so that no later write reaches the file."""
        self._connection = _copy_to_temporary_database(self._connection)

    def copy(self, path: Path, dataset: str, selections: Collection[int]) -> None:
        """Write a new database to `path` with only `selections`, which must all be of `dataset`."""
        with closing(sqlite3.connect(path)) as connection:
            self._connection.backup(connection)
            selection_ids = json.dumps(list(selections))
            with connection:
                connection.execute(_DROP_OTHER_SELECTIONS, (selection_ids,))
                connection.execute("DELETE FROM datasets WHERE name != ?", (dataset,))
                connection.execute(_DROP_OTHER_DATASETS_METADATA, (dataset,))
                for statement in _DROP_ORPHANS:
                    connection.execute(statement)
            connection.execute("VACUUM")

    # Metadata: the spec, versions, hardware, and each run's times.

    def get_metadata(self, name: str, default: Any = None) -> Any:
        value = self._query_value("SELECT value FROM notes WHERE name = ?", name)
        return default if value is None else self._decode(value)

    def set_metadata(self, name: str, value: Any) -> None:
        self._connection.execute("REPLACE INTO notes VALUES (?, ?)", (name, encode_json(value)))

    def remove_metadata(self, name: str) -> None:
        self._connection.execute("DELETE FROM notes WHERE name = ?", (name,))

    def get_spec(self) -> StudySpec:
        if (fields := self.get_metadata("spec")) is None:
            raise EmptyDatabaseError(self._path)
        return StudySpec.parse(fields)

    # Datasets

    def get_datasets(self) -> dict[str, dict[str, Any]]:
        """By dataset name: the digest, the description, and the error if loading failed."""
        rows = self._connection.execute("SELECT * FROM datasets ORDER BY rowid")
        return {
            name: {"digest": digest, "description": self._decode(description), "error": error}
            for name, digest, description, error in rows
        }

    def set_dataset(
        self, name: str, digest: str | None, description: Any, error: str | None
    ) -> None:
        self._connection.execute(
            "INSERT INTO datasets VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) "
            "DO UPDATE SET digest = ?2, description = ?3, error = ?4",
            (name, digest, encode_json(description), error),
        )

    def get_fingerprint(self, dataset: str) -> list[int] | None:
        return self.get_metadata(f"fingerprint/{dataset}")

    def set_fingerprint(self, dataset: str, fingerprint: list[int] | None) -> None:
        self.set_metadata(f"fingerprint/{dataset}", fingerprint)

    def get_row_identifiers(self, dataset: str) -> RowIdentifiers | None:
        """None unless the study has loaded the dataset and has test rows in it."""
        blob = self._query_value("SELECT value FROM notes WHERE name = ?", f"identities/{dataset}")
        if blob is None:
            return None
        with self._detect_corruption("the row identifiers"):
            differences, columns = json.loads(zlib.decompress(blob))
        return RowIdentifiers(np.cumsum(differences).tolist(), columns)

    def set_row_identifiers(self, dataset: str, identifiers: RowIdentifiers) -> None:
        differences = np.diff(identifiers.numbers, prepend=0).tolist()  # mostly 1, so they compress
        blob = zlib.compress(json.dumps([differences, identifiers.columns]).encode(), level=1)
        self._connection.execute(
            "REPLACE INTO notes VALUES (?, ?)", (f"identities/{dataset}", blob)
        )

    # Selections

    def add_selection(self, key: SelectionKey) -> int:
        insert = f"INSERT OR IGNORE INTO selections ({_KEY_COLUMNS}) VALUES (?,?,?,?,?,?)"
        self._connection.execute(insert, key)
        query = f"SELECT id FROM selections WHERE ({_KEY_COLUMNS}) = (?,?,?,?,?,?)"
        return self._query_value(query, *key)

    def iterate_selections(self) -> Iterator[tuple[int, SelectionKey, SelectionResult | None]]:
        """Every planned selection, with its result if it has ended."""
        query = f"SELECT id, {_KEY_COLUMNS}, result FROM selections ORDER BY id"
        for id_, *key, text in self._connection.execute(query):
            yield id_, SelectionKey(*key), text and self._decode(text, SelectionResult)

    def get_finished_selection_ids(self) -> set[int]:
        return {
            id_
            for (id_,) in self._connection.execute("SELECT id FROM selections WHERE result NOTNULL")
        }

    def get_result(self, selection: int) -> SelectionResult | None:
        text = self._query_value("SELECT result FROM selections WHERE id = ?", selection)
        return self._decode(text, SelectionResult) if text else None

    def get_arrays(self, selection: int) -> dict[str, np.ndarray]:
        blob = self._query_value("SELECT arrays FROM selections WHERE id = ?", selection)
        with self._detect_corruption("a result's arrays"):  # The zip format has checksums.
            if blob and (member := zipfile.ZipFile(io.BytesIO(blob)).testzip()):
                raise zipfile.BadZipFile(member)
            return dict(np.load(io.BytesIO(blob))) if blob else {}

    def set_result(self, selection: int, result: SelectionResult | None) -> None:
        text, blob = None, io.BytesIO()
        if result:
            names = [field.name for field in fields(result) if field.name != "arrays"]
            text = encode_json({name: getattr(result, name) for name in names})
            np.savez(blob, allow_pickle=False, **result.arrays)
        self._connection.execute(
            "UPDATE selections SET result = ?, arrays = ? WHERE id = ?",
            (text, blob.getvalue(), selection),
        )

    # Searches

    def set_search(self, selection: int, family: str, plan: dict[str, Any]) -> int:
        """Insert or replace a search's plan, clear its end state, and return its id."""
        return self._query_value(
            "INSERT INTO searches (selection, family, plan) VALUES (?1, ?2, ?3) ON CONFLICT "
            "(selection, family) DO UPDATE SET plan = ?3, state = NULL RETURNING id",
            *(selection, family, encode_json(plan)),
        )

    def get_searches(
        self, selection: int
    ) -> list[tuple[int, str, dict[str, Any], SearchState | None]]:
        """Each search's id, family, plan and end state, which is None until it has ended."""
        query = "SELECT id, family, plan, state FROM searches WHERE selection = ? ORDER BY id"
        return [
            (id_, family, self._decode(plan), state and self._decode(state, SearchState))
            for id_, family, plan, state in self._connection.execute(query, (selection,))
        ]

    def end_search(self, search: int, state: SearchState) -> None:
        self._connection.execute(
            "UPDATE searches SET state = ? WHERE id = ?", (encode_json(asdict(state)), search)
        )

    # Trials

    def add_trials(self, search: int, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._connection.execute(_INSERT_TRIAL, (search, *encode_trial(trial)))
            if trial.predictions is not None:
                blobs = encode_scores(trial.predictions), encode_scores(trial.test_predictions)
                row = search, trial.number, *blobs, compute_checksum(*blobs)
                self._connection.execute("REPLACE INTO predictions VALUES (?,?,?,?,?)", row)

    def get_trials(self, search: int) -> list[Trial]:
        query = f"SELECT {_TRIAL_COLUMNS} FROM trials WHERE search = ? ORDER BY number"
        return [self._decode_trial(*row) for row in self._connection.execute(query, (search,))]

    def get_trials_after(self, last_id: int, limit: int) -> list[tuple[int, int, Trial]]:
        """The trial id, search id and trial of each row after `last_id`, in commit order."""
        query = f"SELECT id, search, {_TRIAL_COLUMNS} FROM trials WHERE id > ? ORDER BY id LIMIT ?"
        rows = self._connection.execute(query, (last_id, limit))
        return [(id_, search, self._decode_trial(*row)) for id_, search, *row in rows]

    def list_parameter_names(self) -> list[str]:
        query = "SELECT DISTINCT json_each.key FROM trials, json_each(config)"
        return sorted(name for (name,) in self._connection.execute(query))

    def load_predictions(self, search: int, trial: Trial, n_classes: int) -> Trial:
        columns = "scores, test_scores, checksum"
        query = f"SELECT {columns} FROM predictions WHERE search = ? AND number = ?"
        if (row := self._connection.execute(query, (search, trial.number)).fetchone()) is None:
            return trial
        *blobs, checksum = row
        if checksum != compute_checksum(*blobs):
            raise self._make_corruption_error(
                f"wrong checksum for trial {trial.number}'s predictions"
            )
        inner, test = (decode_scores(blob, n_classes) for blob in blobs)
        return replace(trial, predictions=inner, test_predictions=test)

    def has_scored_trials(self, column: str, name: str) -> bool:
        """Whether any trial has a score, among those whose `family` or `searcher` is `name`."""
        query = (
            "SELECT 1 FROM trials JOIN searches ON searches.id = search JOIN selections "
            f"ON selections.id = selection WHERE status = 'ok' AND {column} = ? LIMIT 1"
        )
        return self._query_value(query, name) is not None

    def list_searches_with_failures(self) -> set[int]:
        rows = self._connection.execute(
            "SELECT DISTINCT search FROM trials WHERE status = 'failed'"
        )
        return {search for (search,) in rows}

    def count_trials(self) -> dict[str, int]:
        return dict(self._connection.execute("SELECT status, count(*) FROM trials GROUP BY status"))

    def count_selection_trials(self) -> dict[int, tuple[int, int]]:
        """By selection id: the counts of all its trials, and of those that failed."""
        rows = self._connection.execute(
            "SELECT selection, count(*), sum(status = 'failed') FROM trials "
            "JOIN searches ON searches.id = search GROUP BY selection"
        )
        return {id_: (count, failed_count) for id_, count, failed_count in rows}

    def list_failure_causes(self) -> list[tuple[str, str, str, str, int]]:
        """The dataset, model, status, error and count of the trials that failed."""
        return self._connection.execute(
            "SELECT dataset, model, status, error, count(*) FROM trials "
            "JOIN searches ON searches.id = search JOIN selections ON selections.id = selection "
            "WHERE status NOT IN ('ok', 'stopped') GROUP BY dataset, model, status, error "
            "ORDER BY count(*) DESC"
        ).fetchall()

    # Task executions

    def add_execution(self, execution: TaskExecution) -> int:
        return self._query_value(
            "INSERT INTO jobs VALUES (?,?,?,?,?,?,?) RETURNING rowid", *astuple(execution)
        )

    def iterate_executions(self) -> Iterator[TaskExecution]:
        return iter(self.get_executions_after(0).values())

    def get_executions_after(self, last_id: int) -> dict[int, TaskExecution]:
        """By the id that a trial or a result has as its `job`."""
        rows = self._connection.execute("SELECT rowid, * FROM jobs WHERE rowid > ?", (last_id,))
        return {id_: TaskExecution(*row) for id_, *row in rows}

    def _decode_trial(self, *row: Any) -> Trial:
        with self._detect_corruption("a JSON record"):
            return decode_trial(row)

    def _query_value(self, query: str, *values: Any) -> Any:
        rows = self._connection.execute(query, values).fetchall()
        return rows[0][0] if rows else None


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    if not write and not os.access(path.parent, os.W_OK) and _is_in_wal_mode(path):
        # After a crash, SQLite can read a WAL database only if it can write an index beside it.
        with tempfile.TemporaryDirectory() as temporary_directory:
            for file in path.parent.glob(f"{path.name}*"):
                shutil.copyfile(file, Path(temporary_directory, file.name))
            return _copy_to_temporary_database(
                sqlite3.connect(Path(temporary_directory, path.name))
            )
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
    return sqlite3.connect(uri, uri=True, timeout=60)


def _is_in_wal_mode(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(19)[18:] == b"\x02"  # the header's write version


def _copy_to_temporary_database(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Copy to a temporary file that is deleted on close, so that reading modifies nothing."""
    copy = sqlite3.connect("")
    connection.backup(copy)
    connection.close()
    return copy
