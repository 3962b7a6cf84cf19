"""A study's directory: its file layout and its write lock."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from skewtune.atomic import TEMPORARY_SUFFIX, write_bytes_atomically
from skewtune.errors import InputError
from skewtune.storage import provenance
from skewtune.storage.database import EmptyDatabaseError, StudyDatabase
from skewtune.storage.output_paths import check_output_path, get_default_studies_directory


def sanitize_file_name(text: str) -> str:
    """Make a user's text safe to use in a file name."""
    return re.sub(r"[^\w+=-]+", "_", text).strip("_")[:60] or "_"


@dataclass(frozen=True)
class StudyDirectory:
    path: Path

    @classmethod
    def open(cls, path: str | Path) -> "StudyDirectory":
        directory = cls(Path(path).expanduser().absolute())
        if not directory.database_file.is_file():
            raise InputError(
                f"{path} is not a study directory: it has no {directory.database_file.name}"
            )
        return directory

    @classmethod
    def create(cls, path: str | Path | None, name: str) -> "StudyDirectory":
        """Create `path`, which must be empty. The default is the first unused `studies/NAME-N`."""
        if path is not None:
            directory = cls(Path(path).expanduser().absolute())
            directory.check_unused()
            directory.path.mkdir(parents=True, exist_ok=True)
            directory._remove_startup_files()
            return directory
        parent, number = get_default_studies_directory(), 1
        while True:
            candidate = Path(
                parent, sanitize_file_name(name) + (f"-{number}" if number > 1 else "")
            )
            try:
                candidate.mkdir(parents=True)
            except FileExistsError:
                number += 1
            else:
                return cls(candidate.absolute())

    def check_unused(self) -> None:
        """A command that was killed before it stored its spec leaves the directory unused."""
        check_output_path(self.path)
        if not self.path.exists():
            return
        if self.has_spec() or (self.database_file.exists() and self.is_running()):
            raise InputError(f"{self.path} holds a study; change --out")
        if not self.path.is_dir() or set(self.path.iterdir()) - self._list_startup_files():
            raise InputError(f"{self.path} exists and is not an empty directory; change --out")

    def has_spec(self) -> bool:
        """Whether a study has stored its spec here, and so can be resumed."""
        if not self.database_file.is_file():
            return False
        try:
            with self.read() as database:
                return database.get_metadata("spec") is not None
        except EmptyDatabaseError:
            return False

    def discard_if_unused(self) -> None:
        """Remove a directory from `create` if its study was rejected before it had any result."""
        if not self.database_file.exists() or self.is_running():
            return
        with self.read() as database:
            if database.count_trials() or database.get_finished_selection_ids():
                return
        self._remove_startup_files()
        shutil.rmtree(self.path / provenance.PLUGIN_DIRECTORY, ignore_errors=True)
        for pattern in ("mlflow.db*", *provenance.FILE_NAMES, ".*lock"):
            for file in self.path.glob(pattern):
                file.unlink()
        if self.path != Path.cwd():
            with suppress(OSError):
                self.path.rmdir()

    @property
    def database_file(self) -> Path:
        return self.path / "ledger.db"

    @property
    def mlflow_file(self) -> Path:
        return self.path / "mlflow.db"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    def read(self) -> StudyDatabase:
        return StudyDatabase(self.database_file)

    @contextmanager
    def write(self) -> Iterator[StudyDatabase]:
        """The operating system releases the lock if its holder dies."""
        check_output_path(self.path)
        lock = self._make_lock()
        try:
            lock.acquire(timeout=0.5)  # `is_running` holds the lock briefly.
        except Timeout:
            raise InputError(f"another process is running the study in {self.path}") from None
        try:
            with StudyDatabase(self.database_file, write=True) as database:
                yield database
        finally:
            lock.release()

    def is_running(self) -> bool:
        try:
            with self._make_lock().acquire(timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only directory
            return False

    def replace(self, name: str, content: bytes) -> None:
        """Write the file `name` atomically."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes_atomically(path, content)

    def _list_startup_files(self) -> set[Path]:
        """The files that a command may have written before it stored its spec."""
        patterns = ("ledger.db", "ledger.db-*", ".lock", f".*{TEMPORARY_SUFFIX}*")
        return {file for pattern in patterns for file in self.path.glob(pattern)}

    def _remove_startup_files(self) -> None:
        for file in self._list_startup_files():
            file.unlink(missing_ok=True)

    def _make_lock(self) -> FileLock:
        return FileLock(self.path / ".lock")
