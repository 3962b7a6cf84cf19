"""Uploads a finished study to a storage URI. It overwrites only an earlier copy of that study."""

import tempfile
from pathlib import Path
from typing import Any

import fsspec

from skewtune.errors import InputError, format_exception
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.output_paths import check_output_path
from skewtune.storage.secrets import remove_secrets


def check_storage_uri(uri: str | None, directory: StudyDirectory | None = None) -> None:
    """Raise `InputError` if `uri` is unreachable, or if uploading `directory` would lose data."""
    if uri is None:
        return
    try:
        filesystem, path = fsspec.url_to_fs(uri)
        problem = _find_conflict(filesystem, path, directory)
    except (ImportError, ValueError, OSError) as error:
        problem = f"cannot be used: {format_exception(error)}"
    if problem:
        message = f"the storage URI {uri} {problem}; change --storage-uri"
        raise InputError(remove_secrets(message))


def upload_study(directory: StudyDirectory, uri: str | None) -> None:
    if uri is None:
        return
    check_storage_uri(uri, directory)  # The target may have changed while the study ran.
    filesystem, path = fsspec.url_to_fs(uri)
    if _get_local_path(filesystem, path) == directory.path.resolve():
        return
    # The database is uploaded first, since it identifies the study.
    files = sorted(
        filter(Path.is_file, directory.path.rglob("*")), key=directory.database_file.__ne__
    )
    for file in files:  # `filesystem.put` would expand `run[1]` as a glob pattern.
        target = f"{path.rstrip('/')}/{file.relative_to(directory.path).as_posix()}"
        filesystem.makedirs(target.rpartition("/")[0], exist_ok=True)
        filesystem.put_file(str(file), target)


def _find_conflict(filesystem: Any, path: str, directory: StudyDirectory | None) -> str | None:
    local_path = _get_local_path(filesystem, path)
    if local_path:
        check_output_path(local_path)
    if directory and local_path and local_path.is_relative_to(directory.path.resolve()):
        # An uploaded copy may be resumed in place.
        return None if local_path == directory.path.resolve() else "is inside the study directory"
    if directory and local_path and directory.path.resolve().is_relative_to(local_path):
        return "holds the study directory"
    if not (filesystem.exists(path) and filesystem.ls(path)):
        return None
    remote_database_file = f"{path.rstrip('/')}/ledger.db"
    if (
        directory is None
        or not directory.database_file.exists()
        or not filesystem.exists(remote_database_file)
    ):
        return "is not empty"
    with tempfile.TemporaryDirectory() as temporary_directory:
        copy = StudyDirectory(Path(temporary_directory))
        filesystem.get_file(remote_database_file, str(copy.database_file))
        with copy.read() as remote, directory.read() as source:
            if remote.get_metadata("id") != source.get_metadata("id"):
                return "holds another study"
            source_runs = {run["started"] for run in source.get_metadata("runs", [])}
            if any(run["started"] not in source_runs for run in remote.get_metadata("runs", [])):
                return "holds a copy of this study that was resumed separately"
    return None


def _get_local_path(filesystem: Any, path: str) -> Path | None:
    return Path(path).resolve() if "file" in filesystem.protocol else None
