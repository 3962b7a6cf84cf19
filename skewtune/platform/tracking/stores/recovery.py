"""Makes a study's MLflow database usable by the installed MLflow. The old file is always kept."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.db
import mlflow.store.db_migrations
from alembic.script import ScriptDirectory

from skewtune.atomic import write_atomically
from skewtune.errors import format_exception
from skewtune.platform.tracking.stores.schema import (
    has_tested_revision,
    open_database,
    read_revision,
)
from skewtune.platform.tracking.uris import build_sqlite_uri

TABLES = ("experiment_tags", "runs", "tags", "params", "metrics", "latest_metrics")
# A lock or a full disk does not mean that the file is damaged. SQLITE_ERROR is a missing table.
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

type Notify = Callable[[str], None]


@cache
def list_known_revisions() -> tuple[str, ...]:
    """Return the schema revisions of the installed MLflow, latest first."""
    scripts = ScriptDirectory(mlflow.store.db_migrations.__path__[0])
    return tuple(script.revision for script in scripts.walk_revisions())


def rename_if_damaged(file: Path, notify: Notify) -> None:
    if file.exists() and _is_damaged(file):
        _rename_for_rebuild(file, "damaged", "is damaged", notify)


def upgrade_schema(file: Path, notify: Notify) -> None:
    """Migrate `file` to the installed MLflow's revision. If that is impossible, rename it."""
    with closing(open_database(file)) as database:
        revision = read_revision(database)
    latest, *earlier = list_known_revisions()
    if revision == latest:
        return
    version = f"MLflow {mlflow.__version__}"
    if revision not in earlier:
        _rename_for_rebuild(file, "newer", f"is from a later version than {version}", notify)
        return
    # MLflow's migrations are not transactional, so they run on a copy.
    with TemporaryDirectory() as temporary_directory:
        copy = Path(temporary_directory, file.name)
        _copy_database(file, copy)
        try:
            mlflow.db.upgrade.main([build_sqlite_uri(copy)], standalone_mode=False)
        except Exception as error:
            reason = f"cannot be migrated to {version} ({format_exception(error)})"
            _rename_for_rebuild(file, revision, reason, notify)
        else:
            backup = replace_database(file, copy, revision)
            notify(f"{file} was migrated to {version}. The old file is kept as {backup.name}.")


def replace_database(file: Path, replacement: Path, backup_suffix: str) -> Path:
    """Back up `file`, and overwrite its content in one transaction. Return the backup's path."""
    backup = _find_backup_path(file, backup_suffix)
    with write_atomically(backup) as temporary_path:
        _copy_database(file, temporary_path)
    _copy_database(replacement, file)
    return backup


def _copy_database(source_file: Path, target_file: Path) -> None:
    """Unlike a file copy or a rename, this is safe while a server has either file open."""
    with closing(open_database(source_file)) as source, closing(open_database(target_file)) as copy:
        source.backup(copy)


def _rename_for_rebuild(file: Path, backup_suffix: str, reason: str, notify: Notify) -> None:
    backup = file.replace(_find_backup_path(file, backup_suffix))
    file.with_name(f"{file.name}-journal").unlink(missing_ok=True)
    notify(
        f"{file} {reason}, so it is rebuilt from the study. "
        f"Your notes and registered models remain in the old file, {backup.name}."
    )


def _find_backup_path(file: Path, suffix: str) -> Path:
    """Return the first unused path of FILE.SUFFIX, FILE.SUFFIX-2 and so on."""
    names = (f"{file.name}.{suffix}" + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(path for path in map(file.with_name, names) if not path.exists())


def _is_damaged(file: Path) -> bool:
    with closing(open_database(file)) as database:
        try:
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return True
            if has_tested_revision(file):  # Another revision may have other tables.
                for table in TABLES:
                    database.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone()
            # MLflow's last step in creating a database is to add its default experiment.
            has_experiment = database.execute("SELECT 1 FROM experiments LIMIT 1").fetchone()
            return not (has_experiment and read_revision(database))
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in DAMAGE_CODES:
                return True
            raise
