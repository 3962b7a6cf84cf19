"""Imports the object that a `module:attribute` path names."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from skewtune.errors import InputError

_added_directories: list[Path] = []


def load_object(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot load {path}: {error}. Its module must be installed, or on PYTHONPATH"
        ) from error


def add_import_directory(directory: Path) -> None:
    """Import modules from `directory` if they are nowhere else. Ray workers receive a copy."""
    if directory not in _added_directories:
        _added_directories.append(directory)
        sys.path.append(str(directory))


def read_added_source_files() -> dict[str, str]:
    """Of all added directories. As on import, an earlier one takes precedence."""
    files: dict[str, str] = {}
    for directory in reversed(_added_directories):
        files |= read_source_files(directory)
    return files


def read_source_files(directory: Path) -> dict[str, str]:
    """Return each Python file's text, by its path within `directory`."""
    return {
        file.relative_to(directory).as_posix(): file.read_text(encoding="utf-8")
        for file in directory.rglob("*.py")
    }
