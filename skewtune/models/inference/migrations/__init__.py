"""Converts model files of older formats to the current one, as they are loaded.

Format 2 needs no migration, because each field that format 3 added has a default.
"""

from skewtune.models.inference.files import ZipReader
from skewtune.models.inference.migrations import format_1
from skewtune.models.inference.migrations.format_1 import migrate_schema

__all__ = ["migrate_archive", "migrate_schema"]


def migrate_archive(files: ZipReader, format_version: int) -> ZipReader:
    """Return the model's files in the layout that `ModelReader` reads."""
    return format_1.migrate_archive(files) if format_version == 1 else files
