"""Reads a study file, which another machine may have written, with its data and plug-ins."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from skewtune.data.readers.sources import compute_file_checksum
from skewtune.errors import InputError, convert_validation_error
from skewtune.platform.planning.plugin_sources import SCRIPT_FILE, find_module_source
from skewtune.platform.planning.relocation import (
    DataLocator,
    Paths,
    list_nearby_directories,
    parse_data_paths,
)
from skewtune.plugins import add_import_directory, read_source_files
from skewtune.storage.study_file import RERUN_KEY, load_study_file, read_spec


class _RerunSection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    checksums: dict[str, str] = {}
    plugin_directory: str | None = None  # relative to the study file


@dataclass(frozen=True)
class StudyFile:
    fields: dict[str, Any]
    notices: list[str]

    @classmethod
    def read(cls, path: Path, data_path: Paths) -> "StudyFile":
        path = path.expanduser()
        fields, section = read_spec(path), load_study_file(path).get(RERUN_KEY)
        try:
            rerun = _RerunSection.model_validate(section or {})
        except ValidationError as error:
            raise convert_validation_error(error, _RerunSection.model_fields) from None
        # Only a study's own file is searched for unasked, since its checksums confirm a match.
        nearby = list_nearby_directories(path.parent) if section else []
        locator = DataLocator([*parse_data_paths(data_path), *nearby], rerun.checksums)
        fields |= locator.relocate_fields(fields)
        notices = locator.describe_moves() + _verify_checksums(locator)
        if rerun.plugin_directory:
            notices += _add_plugin_directory(path.absolute().parent / rerun.plugin_directory)
        return cls(fields, notices)


def _verify_checksums(locator: DataLocator) -> list[str]:
    notices = []
    for source, expected in locator.checksums.items():
        path = locator.moves.get(source, source)
        if compute_file_checksum(path) in (expected, None):
            continue
        if path != source:
            raise InputError(
                f"{source} does not exist, and {path} has other contents than it had. Name the "
                "study's data with --data-path, or change `source` in the study file"
            )
        notices.append(f"{source} has changed since the study file was written.")
    return notices


def _add_plugin_directory(directory: Path) -> list[str]:
    """An importable module takes precedence, since its copy lacks any data files beside it."""
    stored = read_source_files(directory)
    stored.pop(SCRIPT_FILE, None)
    importable = {path: find_module_source(path) for path in stored}
    notices = [
        f"The importable {path} differs from the copy in {directory}, and is used in its place."
        for path, source in importable.items()
        if source not in (None, stored[path])
    ]
    if None in importable.values():
        add_import_directory(directory)
        notices.append(f"Plug-ins are imported from {directory}.")
    return notices
