"""Detects the dialect of delimited text: each candidate is scored on a sample, and the best wins.

`csv.Sniffer` and CleverCSV take an apostrophe, as in `'s-Hertogenbosch`, for an opening quote.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from skewtune.data.readers.text import iterate_lines
from skewtune.errors import InputError

_SEPARATORS = ",;\t|"
_MIN_SAMPLE_LINES, _MAX_SAMPLE_LINES, _MAX_SAMPLE_CHARACTERS = 4, 60, 20_000
# Score factors: any dialect can read a file as one column, or as rows of different widths.
_SINGLE_COLUMN_FACTOR, _RAGGED_ROWS_FACTOR = 0.3, 0.7
# Replaces a quoted field or an escaped character, in which a separator is text.
_MASK = "\0"
# A field that is split wrongly keeps a separator, half a pair of quotes or an escaped quote.
_UNPARSED_FIELD = re.compile(
    r"""
    [\t|]
    | ; (?! [ ] | $ )                           # but not the punctuation of a sentence,
    | , (?! [ ] | $ | (?<=\d,) \d+ (?![\d,]) )  # nor a decimal comma
    | ^" | ^'[^']*$ | ^[^']*'$ | \\["']
    """,
    re.VERBOSE,
)


class Dialect(NamedTuple):
    separator: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'
    escape: str | None = None

    def parse_rows(self, lines: Iterable[str]) -> Iterator[tuple[list[str], int]]:
        """Yield the fields of each row, and the count of `lines` consumed so far."""
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        return ((row, reader.line_num) for row in reader)


def detect_dialect(head: str) -> Dialect:
    """Return the dialect that parses the first lines of `head` into the most regular table."""
    sample = _sample_lines(head)
    return max(_list_candidates(sample), key=lambda dialect: _score_dialect(dialect, sample))


def _sample_lines(head: str) -> str:
    """Return the first non-blank lines, without the spaces that pad their fields."""
    sample = ""
    for index, line in enumerate(islice(filter(str.strip, iterate_lines(head)), _MAX_SAMPLE_LINES)):
        if index >= _MIN_SAMPLE_LINES and len(sample) > _MAX_SAMPLE_CHARACTERS:
            break
        sample += line[:_MAX_SAMPLE_CHARACTERS].strip(" \r\n").replace(_MASK, "") + "\n"
    if not sample:
        raise InputError("the file is empty")
    return sample


def _list_candidates(sample: str) -> list[Dialect]:
    """Return the dialects whose characters occur in `sample`. Of equal scores, the first wins."""
    separators = [one for one in _SEPARATORS if one == "," or one in sample]
    # Otherwise the spaces of free text would outscore the separator.
    if sum(map(sample.count, _SEPARATORS)) <= sample.count("\n") / 2:
        separators.append(" ")
    quotes = ['"', "'"] if "'" in sample else ['"']
    escapes = [None, "\\"] if "\\" in sample else [None]
    return [Dialect(*characters) for characters in product(separators, quotes, escapes)]


def _score_dialect(dialect: Dialect, sample: str) -> tuple[float, bool]:
    """Return the regularity of the table from 0 to 1, and a tie-breaker for the quote."""
    masked = _mask_quoted_fields(sample, dialect)
    lines = masked.split("\n")[:-1] or [masked]
    rows = [line.split(None if dialect.separator == " " else dialect.separator) for line in lines]
    fields = [field.strip() for row in rows for field in row]
    if dialect.quote == "'" and any(field.startswith(("'", '"')) for field in fields):
        return 0, False  # It is an apostrophe, which would open a field that never ends.
    unparsed_share = sum(map(len, filter(_UNPARSED_FIELD.search, fields))) / len(sample)
    regularity = _score_widths(list(map(len, rows))) * (1 - unparsed_share)
    # Quotes around a few words are text. Writers quote the names, or a field of most rows.
    quoted_line_count = sum(_MASK in line for line in lines)
    is_quoted = lines[0].count(_MASK) > 1 or quoted_line_count >= len(lines) / 2
    return regularity, is_quoted


def _mask_quoted_fields(sample: str, dialect: Dialect) -> str:
    if dialect.escape:
        sample = re.sub(r"\\.", "_", sample)
    quote = dialect.quote
    boundary = "\n \t" if dialect.separator == " " else "\n" + dialect.separator
    # A double-quoted field can span lines, so the sample can end inside it.
    content = '(?:[^"]|"")*+(?:"|\\Z)' if quote == '"' else "(?:[^'\n]|'')*+'"
    return re.sub(rf"(?<![^{boundary}]) *+{quote}{content} *?(?![^{boundary}])", _MASK, sample)


def _score_widths(widths: list[int]) -> float:
    """Return the share of rows that have the most frequent width, times the score factors."""
    scores = {
        width: count / len(widths) * (1 if width > 1 else _SINGLE_COLUMN_FACTOR)
        for width, count in Counter(widths).items()
    }
    return max(scores.values()) * (1 if len(scores) == 1 else _RAGGED_ROWS_FACTOR)
