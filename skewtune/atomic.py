"""Atomic file writes: a reader sees the previous file or the complete new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_SUFFIX = ".partial"


@contextmanager
def write_atomically(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a unique temporary path, which is renamed to `path` if the block succeeds.

    With `overwrite=False`, raise `FileExistsError` if `path` exists by then. Of several concurrent
    writers, exactly one succeeds.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if not overwrite:
            path.touch(exist_ok=False)  # A rename alone would replace another writer's file.
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes_atomically(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
