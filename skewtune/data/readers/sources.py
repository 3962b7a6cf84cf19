"""Resolves a source (a catalogue name, a path, a URI or a glob pattern) and opens it."""

import difflib
import glob
import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec

from skewtune.data import catalogue
from skewtune.errors import InputError

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")


def expand_pattern(pattern: str) -> list[str]:
    """Return the sources that a glob or `suite:NAME` matches, or else `[pattern]`."""
    if pattern.startswith("suite:"):
        return list(catalogue.get_suite(pattern.removeprefix("suite:")))
    if not glob.has_magic(pattern) or pattern.startswith(("http://", "https://")):
        return [pattern]
    if _is_uri(pattern):
        matches = _glob_remote(pattern)
    elif Path(make_absolute(pattern)).exists():
        return [pattern]
    else:
        entries = glob.glob(_expand_home(pattern), recursive=True)  # noqa: PTH207 (may be absolute)
        matches = [path for path in entries if Path(path).is_file()]
    if not matches:
        raise InputError(f"no file matches {pattern!r}")
    return sorted(matches)


def make_absolute(source: str) -> str:
    if _is_uri(source) or source in catalogue.list_dataset_names():
        return source
    return str(Path(_expand_home(source)).absolute())


def get_stem(source: str) -> str:
    if source in catalogue.list_dataset_names():
        return source
    path = _get_file_name(source)
    return (
        PurePosixPath(path.stem).stem if path.suffix.lower() in _COMPRESSION_SUFFIXES else path.stem
    )


@contextmanager
def open_decompressed(source: str) -> Iterator[IO[bytes]]:
    """Open `source` as a stream of decompressed bytes."""
    compression = fsspec.utils.infer_compression(_get_file_name(source).name)
    with ExitStack() as stack:
        file = stack.enter_context(_open_source(source))
        if compression == "zip":  # fsspec would silently open the first of several members.
            archive = stack.enter_context(zipfile.ZipFile(file))
            yield stack.enter_context(archive.open(_get_single_member(archive)))
        else:
            yield stack.enter_context(fsspec.compression.compr[compression](file, mode="r"))


def get_file_size(source: str) -> int:
    """Return the size of a local file in bytes, or 0 for any other source."""
    path = Path(make_absolute(source))
    return path.stat().st_size if path.is_absolute() and path.is_file() else 0


def compute_file_checksum(source: str) -> str | None:
    """Return the SHA-256 of a local file, or None for any other source."""
    if not get_file_size(source):
        return None
    with Path(make_absolute(source)).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_uri(source: str) -> bool:
    return "://" in source


def _expand_home(path: str) -> str:
    return str(Path.home() / path[2:]) if path.startswith("~/") else path


def _get_file_name(source: str) -> PurePosixPath:
    return PurePosixPath(source.partition("?")[0] if _is_uri(source) else Path(source).name)


def _glob_remote(pattern: str) -> list[str]:
    try:
        file_system, path = fsspec.url_to_fs(pattern)
        entries = file_system.glob(path, detail=True)
    except Exception as error:  # Each file system has its own exception types.
        raise InputError(f"cannot list {pattern}: {error}") from error
    return [
        file_system.unstrip_protocol(name) for name in entries if entries[name]["type"] == "file"
    ]


def _open_source(source: str) -> IO[bytes]:
    if source in catalogue.list_dataset_names():
        return BytesIO(catalogue.read_keel_file(source))
    if _is_uri(source):
        return _open_remote(source)
    path = Path(make_absolute(source))
    if path.is_file():
        return path.open("rb")
    if path.exists():
        raise InputError("expected a file, but the path is a directory or a pipe")
    close_matches = difflib.get_close_matches(
        path.name, catalogue.list_dataset_names(), n=1, cutoff=0.7
    )
    hint = f"; did you mean {close_matches[0]!r}?" if close_matches else ""
    raise InputError(f"no such file or catalogue dataset{hint}")


def _open_remote(uri: str) -> IO[bytes]:
    try:
        file_system, path = fsspec.url_to_fs(uri)
        return file_system.open(path, "rb")
    except FileNotFoundError as error:
        raise InputError("no such file, or its server cannot be reached") from error
    except Exception as error:  # Each file system has its own exception types.
        raise InputError(f"cannot open the file: {error}") from error


def _get_single_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise InputError(f"the archive has {len(members)} files; extract it and give one of them")
    if members[0].flag_bits & 1:
        raise InputError("the archive is encrypted; extract it first")
    return members[0]
