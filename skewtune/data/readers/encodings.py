"""Detects the encoding of a text file, and selects the candidates for a model's new files."""

import codecs
from collections.abc import Sequence

import chardet
from chardet.registry import lookup_encoding

from skewtune.errors import InputError

UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
# With more candidates, chardet misclassifies Western text that has few accented letters.
DETECTED_ENCODINGS = (
    *("cp1252", "cp1251", "cp1253", "cp1254", "cp1256"),
    *("cp932", "euc_jp", "gb18030", "big5", "cp949"),
)
_OTHER_ENCODINGS = ("cp1250", "cp1255", "cp1257", "cp874", "koi8-r")


def detect_encoding(head: bytes, legacy_encodings: Sequence[str]) -> str:
    """Return the codec name for `head`: a Unicode encoding, or one of `legacy_encodings`."""
    encoding = chardet.detect(
        head,
        max_bytes=len(head) + 1,
        include_encodings=[*UNICODE_ENCODINGS, *legacy_encodings],
        no_match_encoding=legacy_encodings[0],
    )["encoding"]
    if encoding is None:
        raise InputError(
            "the file is not text in a detected encoding, nor Excel or Parquet; give --encoding, "
            "or if it is compressed, its name must end in .gz, .bz2, .xz or .zip"
        )
    # The rest of a file that starts in ASCII need not be ASCII.
    return "utf-8" if encoding == "ascii" else codecs.lookup(encoding).name


def resolve_encoding(name: str) -> str:
    """Return the codec name for the value of `--encoding`."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding: unknown text encoding {name!r}; give one such as utf-8, cp1250 or big5"
        ) from None
    encoding = codecs.lookup(name).name
    return "utf-8-sig" if encoding == "utf-8" else encoding  # skips a byte-order mark, if any


def select_legacy_encodings(training_encoding: str | None, model_text: str) -> tuple[str, ...]:
    """Return the candidates for new non-Unicode files, which may be too short for detection.

    `model_text` has the model's column names, categories and classes.
    """
    if training_encoding not in (None, *UNICODE_ENCODINGS) and lookup_encoding(training_encoding):
        return (training_encoding,)
    compatible = tuple(
        encoding
        for encoding in (*DETECTED_ENCODINGS, *_OTHER_ENCODINGS)
        if model_text.encode(encoding, "ignore").decode(encoding) == model_text
    )
    return ("cp1252",) if "cp1252" in compatible or not compatible else compatible
