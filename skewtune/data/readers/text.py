"""Decodes text files: CSV, ARFF and KEEL."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO

from skewtune.data.readers import encodings
from skewtune.data.readers.options import ReadOptions
from skewtune.errors import InputError

HEAD_BYTES = 4 * 2**20

_NON_ASCII_WORD = re.compile(r"\w{0,12}[^\0-\x7f]\w{0,12}")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

type FileOpener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class TextFile:
    head: str  # the first lines, each complete
    encoding: str
    notes: list[str]
    open_bytes: FileOpener

    @contextmanager
    def open(self, skipped_line_count: int) -> Iterator[IO[str]]:
        """Open a text stream that starts after `skipped_line_count` lines."""
        # Line breaks inside cells are preserved, but pandas needs CR line endings translated.
        newline = "" if "\n" in self.head else None
        with (
            self.open_bytes() as file,
            io.TextIOWrapper(file, self.encoding, newline=newline) as stream,
        ):
            for _ in range(skipped_line_count):
                stream.readline()
            yield stream


def read_head(file: IO[bytes]) -> bytes:
    """Read up to a line ending, since a truncated character would make UTF-8 invalid."""
    return file.read(HEAD_BYTES) + file.readline(HEAD_BYTES)


def decode_file(head: bytes, open_bytes: FileOpener, options: ReadOptions) -> TextFile:
    """`head` is the result of `read_head` for the file that `open_bytes` opens."""
    if options.encoding is not None:
        encoding = encodings.resolve_encoding(options.encoding)
    else:
        encoding = encodings.detect_encoding(head, options.legacy_encodings)
    text = head.decode(encoding, errors="replace")  # UTF-16 can end in a truncated character.
    if len(head) >= HEAD_BYTES:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
        if not text:
            raise InputError(f"expected a table, but line 1 is longer than {HEAD_BYTES:,} bytes")
    notes = []
    is_uncertain = options.encoding is None and encoding not in encodings.UNICODE_ENCODINGS
    if is_uncertain and options.schema is None and (word := _NON_ASCII_WORD.search(text)):
        notes.append(f"The text is read as {encoding}, as in {word[0]!r}; --encoding overrides it.")
    return TextFile(text, encoding, notes, open_bytes)


def iterate_lines(text: str) -> Iterator[str]:
    """Split `text` only where a file's `readline` does, unlike `str.splitlines`."""
    return (line[0] for line in _LINE.finditer(text))
