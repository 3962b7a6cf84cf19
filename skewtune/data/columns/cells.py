"""Parses the text of a cell as a missing value, a number or a category.

A column is converted through its distinct values, which are usually few.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from skewtune.data.columns import regions

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<null>", "<na>", "\\n"})
# These can be categories or labels, but in a numeric column they are missing values.
_NUMERIC_MISSING = MISSING | {"-", "--", "–", "—", ".", "..", "none", "missing", "unknown", "nil"}
_NUMERIC_MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "n.a."}

PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_FORMATTED_NUMBER = re.compile(
    r"(?P<sign>[-+(]?) ?[$€£¥₹]? ?(?P<late_sign>-?)"
    r"(?P<digits>[0-9]{1,3}(?:[ ,'’][0-9]{3})+(?:\.[0-9]*)?|[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"  # noqa: RUF001
    r"(?P<end>[-)]?)(?: ?[$€£¥₹%]| (?P<unit>[^\W\d][\w/]{0,7}|°[cf]))?"
)
_COMMA_NUMBER = re.compile(
    r"(?:(?:[<>]=?|[≤≥])\s?)?"
    r"[-+−(]?[$€£]?\s?(?:[0-9]{1,3}(?:[.\s][0-9]{3})+|[0-9]+)(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?"
    r"[-)]?(?:\s?[$€£%]|\s[^\W\d]{1,8})?"
)
_CENSORED = re.compile(r"(<=?|>=?|≤|≥) ?(.+)")
# `<0.6` is read as this fraction below 0.6, so that it differs from an exact 0.6 in float32 too.
_CENSORING_OFFSETS = {"<": -1e-3, ">": 1e-3}
_INFINITIES = {"∞": math.inf, "+∞": math.inf, "-∞": -math.inf}
_UNIT_SIGN = re.compile("[$€£¥₹%]")
_WIDTH_FORMS = re.compile("[\uff00-\uffef]+")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?")
_AMBIGUOUS_NUMBER = re.compile(r"\D*[1-9][0-9]{0,2}[.,][0-9]{3}\D*")


class ParsedNumber(NamedTuple):
    value: float  # NaN for a missing value
    units: tuple[str, ...] = ()  # its currency sign, % or unit


class ParsedNumberColumn(NamedTuple):
    """The values of a numeric column, and their format."""

    values: np.ndarray  # NaN for a missing or unparsed cell
    is_unparsed: np.ndarray  # whether each row has text that is not a number
    decimal_comma: bool = False
    units: tuple[str, ...] = ()
    censored_count: int = 0  # of the distinct texts


def as_text(value: object) -> str:
    """Return `value` as a text file would have it, with no `.0` after an integer."""
    if isinstance(value, float | np.floating) and abs(float(value)) < 1e16 and value % 1 == 0:
        return str(int(value))
    return str(value)


def factorize_values(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each row's code (-1 if missing), and the distinct values that the codes index."""
    try:
        return pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and dictionaries cannot be hashed.
        return pd.factorize(column.map(str, na_action="ignore"))


def factorize_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Like `factorize_values`, with each value as text."""
    codes, values = factorize_values(column)
    return codes, as_texts(values)


def as_texts(values: pd.Index) -> list[str]:
    if isinstance(values.dtype, pd.StringDtype):
        return values.to_numpy().tolist()
    return [as_text(value) for value in values.tolist()]


def expand_to_rows(distinct_values: Iterable[float], codes: np.ndarray) -> np.ndarray:
    """Return `distinct_values[codes]`, with NaN where the code is -1."""
    if not isinstance(distinct_values, np.ndarray):
        distinct_values = np.fromiter(distinct_values, np.float64)
    return np.append(distinct_values, np.nan)[codes]


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with each run of whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def fold_text(text: str) -> str:
    """Return `text` normalized, case-folded and without East Asian width variants."""
    if text.isascii():
        return normalize_text(text).casefold()
    # NFKC on all of it would turn 10² into 102.
    return normalize_text(
        _WIDTH_FORMS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    ).casefold()


def normalize_category(text: str) -> str | None:
    """Return one name for equivalent spellings (`Yes ` and `yes`, `1.0` and `1`), or None."""
    name = fold_text(text)
    if name in MISSING:
        return None
    if not PLAIN_NUMBER.fullmatch(name):
        return name
    if name.isdigit():  # A float would merge long account numbers.
        return name.lstrip("0") or "0"
    return as_text(float(name))


def parse_number(text: str) -> ParsedNumber | None:
    """Parse `text` with a decimal point. Return None if it is neither numeric nor missing."""
    if "_" not in text:
        try:
            return ParsedNumber(float(text))
        except ValueError:
            pass
    text = fold_text(text).replace("−", "-")
    if text in _NUMERIC_MISSING:
        return ParsedNumber(math.nan)
    if PLAIN_NUMBER.fullmatch(text):
        return ParsedNumber(float(text))
    if clock := _TIME_OF_DAY.fullmatch(text):
        return ParsedNumber(int(clock[1]) + int(clock[2]) / 60 + int(clock[3] or 0) / 3600)
    match = _FORMATTED_NUMBER.fullmatch(text)
    if match is None or (match["sign"] == "(") != (match["end"] == ")"):
        return None
    negative = match["sign"] == "-" or match["late_sign"] or match["end"]
    value = float(re.sub(r"[^0-9.]", "", match["digits"]))
    units = _UNIT_SIGN.findall(text)
    if match["unit"]:
        units.append(match["unit"])
    return ParsedNumber(-value if negative else value, tuple(units))


def parse_measurement(text: str) -> ParsedNumber | None:
    """Like `parse_number`, but also parse `∞` and a censored value such as `<0.6` or `≥ 120`."""
    return parse_number(text) or _parse_censored(text)


def _parse_censored(text: str) -> ParsedNumber | None:
    text = fold_text(text).replace("−", "-")
    if text in _INFINITIES:
        return ParsedNumber(_INFINITIES[text])
    match = _CENSORED.fullmatch(text)
    limit = parse_number(match[2]) if match else None
    if match is None or limit is None or not math.isfinite(limit.value):
        return None
    offset = _CENSORING_OFFSETS.get(match[1], 0) * (abs(limit.value) or 1)
    return ParsedNumber(limit.value + offset, limit.units)


def could_be_number(text: str) -> bool:
    """Return whether `text` is a missing value, or a number with either decimal mark."""
    return parse_measurement(with_decimal_point(text)) is not None


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _NUMERIC_MISSING


def has_ambiguous_separator(text: str) -> bool:
    """Return whether the single mark, as in 8.000 or 1,234, could be decimal or thousands."""
    return _AMBIGUOUS_NUMBER.fullmatch(text) is not None


def has_decimal_commas(texts: Iterable[str], *, default: bool = False) -> bool:
    """Return whether `texts` has numbers like 1.234,5, or `default` if they are all like 1,234."""
    comma_count = point_count = ambiguous_count = 0
    for text in map(str.strip, texts):
        if has_ambiguous_separator(text):
            ambiguous_count += "," in text and parse_measurement(text) is not None
        elif "," in text and _COMMA_NUMBER.fullmatch(text):
            comma_count += 1
        elif "." in text or "," in text:
            point_count += parse_measurement(text) is not None and not is_missing(text)
    if comma_count or point_count:
        return comma_count > point_count
    return default and ambiguous_count > 0


def with_decimal_point(text: str) -> str:
    if _COMMA_NUMBER.fullmatch(text.strip()):
        return text.replace(".", "").replace(",", ".")
    return text


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iufm"


def replace_infinities(values: np.ndarray) -> np.ndarray:
    """Return a copy with NaN for infinities and no -0.0, so that equal tables have equal bytes."""
    values = values + 0.0
    values[~np.isfinite(values)] = np.nan
    return values


def parse_number_column(column: pd.Series) -> ParsedNumberColumn:
    """Like `parse_measurements`, with NaN for infinities and censored values."""
    parsed = parse_measurements(column, reads_censored=False)
    return parsed._replace(values=replace_infinities(parsed.values))


def parse_measurements(column: pd.Series, *, reads_censored: bool = True) -> ParsedNumberColumn:
    """Parse a training column, inferring its decimal mark and its unit from its cells."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_numeric(column) or column.dtype.kind == "b":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return ParsedNumberColumn(values + 0.0, np.zeros(len(column), bool))
    codes, texts = factorize_texts(column)
    decimal_comma = has_decimal_commas(texts[:1000])
    if decimal_comma:
        texts = [with_decimal_point(text) for text in texts]
    numbers = [parse_number(text) for text in texts]
    censored_count = 0
    if reads_censored and (unparsed_count := numbers.count(None)):
        numbers = [cell or _parse_censored(text) for cell, text in zip(numbers, texts, strict=True)]
        censored_count = unparsed_count - numbers.count(None)
    units = {unit for cell in numbers if cell for unit in cell.units}
    unit_words = {unit for unit in units if not _UNIT_SIGN.fullmatch(unit)}
    if len(unit_words) > 1:  # 3 kg and 3 lb are not comparable.
        numbers = [cell if cell and unit_words.isdisjoint(cell.units) else None for cell in numbers]
        units -= unit_words
    values = expand_to_rows((cell.value if cell else np.nan for cell in numbers), codes)
    is_unparsed = expand_to_rows((cell is None for cell in numbers), codes) == 1
    return ParsedNumberColumn(
        values + 0.0, is_unparsed, decimal_comma, tuple(sorted(units)), censored_count
    )


def encode_categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's code (NaN if missing), and the sorted category names that it indexes."""
    return encode_factorized_categories(*factorize_texts(column))


def encode_factorized_categories(
    codes: np.ndarray, texts: list[str]
) -> tuple[np.ndarray, list[str]]:
    """Like `encode_categories`, from the result of `factorize_texts`."""
    return index_categories(codes, get_category_names(texts))


def get_category_names(texts: Sequence[str]) -> list[str | None]:
    """Apply `normalize_category` to distinct `texts`. Among country codes, `NA` is a category."""
    category_names = [normalize_category(text) for text in texts]
    if None in category_names and regions.are_region_codes(
        {name for name in category_names if name}
    ):
        return ["na" if fold_text(text) == "na" else normalize_category(text) for text in texts]
    return category_names


def index_categories(
    codes: np.ndarray, category_names: Sequence[str | None]
) -> tuple[np.ndarray, list[str]]:
    """Like `encode_categories`, where `category_names` has the name for each of `codes`."""
    names = sorted({name for name in category_names if name is not None})
    index: dict[str | None, int] = {name: code for code, name in enumerate(names)}
    return expand_to_rows((index.get(name, np.nan) for name in category_names), codes), names
