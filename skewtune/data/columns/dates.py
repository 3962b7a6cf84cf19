"""Detects and parses dates, and extracts numeric features from them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from skewtune.data.columns import cells

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_OF_DAY = r"(?:,?[ t]\d{1,2}:\d\d.{0,24})?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME_OF_DAY}|(?:19|20)\d\d-[01]\d"
_NAMED_MONTH = rf"(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]\d\d(?:\d\d)?{_TIME_OF_DAY}"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|(?<!\.)\d\d)({_TIME_OF_DAY})", re.I)
_DATE = re.compile(f"{_YEAR_FIRST}|{_NAMED_MONTH}|{_YEAR_LAST.pattern}", re.I)
_TIME_ZONE = re.compile(
    r"(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(z|(?:utc|gmt)? ?[-+]\d\d?(?::?\d\d)?|utc|[a-z]{2,3}t)$",
    re.I,
)
_UTC_ZONE = re.compile(r"z|(?:utc|gmt)? ?(?:[-+][0:]+)?", re.I)
# A smaller share of dates in the other order is treated as typing errors.
_MIN_CONFLICT_SHARE = 0.05
_DAY_SECONDS = 86_400
_DAYS_TO_EPOCH, _DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS = 719_468, 146_097, 1461
# Spreadsheets count days from 1899-12-30. The range is 1908 to 2118, so it excludes years.
_SERIAL_NUMBER_RANGE, _EPOCH_SERIAL_NUMBER = (3000, 80_000), 25_569


class LocalTimes(NamedTuple):
    """The wall-clock times of a column. Each array has one value for each row."""

    seconds: np.ndarray
    is_unparsed: np.ndarray
    is_utc: np.ndarray  # the cell states that it is in UTC
    has_offset: np.ndarray  # the cell states another time zone


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text.strip()) is not None


def select_year_last_dates(texts: list[str]) -> list[str]:
    """Return the dates like 01/02/2024, in which the day or the month can come first."""
    return list(filter(_YEAR_LAST.fullmatch, map(str.strip, texts)))


def infer_day_first(texts: list[str]) -> bool | None:
    """Return whether dates like 01/02/2024 start with the day, or None if none shows it."""
    matches = _match_year_last(texts)
    orders = list(map(_infer_single_date_order, matches))
    if True in orders or False in orders:
        return orders.count(True) >= orders.count(False)
    return _infer_monthly_order(matches)


def describe_order_problem(texts: list[str]) -> str | None:
    """Return why the dates in `texts` have no single order of day and month, if they have none."""
    matches = [date for date in _match_year_last(texts) if date[2] != "."]
    ambiguous = [
        d[0] for d in matches if _infer_single_date_order(d) is None and int(d[1]) != int(d[3])
    ]
    if not ambiguous:
        return None
    if infer_day_first(texts) is None:
        return (
            f"{ambiguous[0]!r} could start with the day or the month, and no other date shows which"
        )
    day_first = [date[0] for date in matches if int(date[1]) > 12 >= int(date[3])]
    month_first = [date[0] for date in matches if int(date[3]) > 12 >= int(date[1])]
    minority_count, majority_count = sorted([len(day_first), len(month_first)])
    if minority_count > _MIN_CONFLICT_SHARE * majority_count:
        return f"{day_first[0]!r} starts with the day, but {month_first[0]!r} with the month"
    return None


def explain_parse_failure(text: str, day_first: bool | None) -> str:
    """Return why `parse_seconds` could not parse `text`."""
    match = _YEAR_LAST.fullmatch(text.strip())
    if match is None or _reorder_year_first(match[0], day_first) is not None:
        return "is not a date"
    if day_first is None:
        return "could start with the day or the month; write it as 2024-01-31"
    return f"does not start with the {'day' if day_first else 'month'}, as training's dates did"


def parse_seconds(column: pd.Series, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds since 1970 in UTC (or NaN), and a mask of the unparsed rows.

    If `day_first` is None, a date with an ambiguous order is unparsed.
    """
    if column.dtype.kind == "M":
        return _to_epoch_seconds(pd.to_datetime(column, utc=True)), np.zeros(len(column), bool)
    return _parse_texts(*cells.factorize_texts(column), day_first)


def parse_local_times(column: pd.Series, day_first: bool | None) -> LocalTimes:
    """Like `parse_seconds`, but `22:00-08:00` is 22:00, and not 06:00 on the next day."""
    if column.dtype.kind == "M":
        times = pd.to_datetime(column)
        local, is_zoned = (
            _to_epoch_seconds(times),
            times.notna().to_numpy() & (times.dt.tz is not None),
        )
        is_utc = is_zoned & (local == parse_seconds(column, day_first)[0])
        return LocalTimes(local, np.zeros(len(column), bool), is_utc, is_zoned & ~is_utc)
    codes, texts = cells.factorize_texts(column)
    is_utc = np.full(len(texts), np.nan)  # NaN for a text with no time zone
    for index, text in enumerate(texts):
        if ":" in text and (zone := _TIME_ZONE.search(text := text.strip())):
            texts[index] = text[: zone.end(1)]
            is_utc[index] = _UTC_ZONE.fullmatch(zone[2]) is not None
    is_utc = cells.expand_to_rows(is_utc, codes)
    return LocalTimes(*_parse_texts(codes, texts, day_first), is_utc == 1, is_utc == 0)


def _parse_texts(
    codes: np.ndarray, texts: list[str], day_first: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    reordered = pd.Series(
        [_reorder_year_first(text.strip(), day_first) for text in texts], dtype=object
    )
    values = _to_epoch_seconds(
        pd.to_datetime(reordered, format="ISO8601", utc=True, errors="coerce")
    )
    # The general parser is a hundred times slower, so it gets only the non-ISO texts.
    needs_general_parser = np.isnan(values) & reordered.notna().to_numpy()
    if needs_general_parser.any():
        timestamps = pd.to_datetime(
            reordered[needs_general_parser], format="mixed", utc=True, errors="coerce"
        )
        values[needs_general_parser] = _to_epoch_seconds(timestamps)
    for index in np.flatnonzero(reordered.isna()):
        values[index] = _parse_serial_number(texts[index])
    is_unparsed = np.isnan(values)
    is_unparsed[is_unparsed] = [
        not cells.is_missing(texts[index]) for index in np.flatnonzero(is_unparsed)
    ]
    return cells.expand_to_rows(values, codes), cells.expand_to_rows(is_unparsed, codes) == 1


def extract_part(name: str, timestamps: np.ndarray) -> np.ndarray:
    """Return the days since 1970, the month (1 to 12), the weekday (0 is Monday) or the hour."""
    if name == "days":
        return compute_part(name, timestamps)
    codes, distinct = pd.factorize(timestamps)
    return np.append(compute_part(name, distinct), np.nan)[codes]


def compute_part(name: str, seconds: np.ndarray) -> np.ndarray:
    """Like `extract_part`, in arithmetic that an exported model can trace."""
    match name:
        case "days":
            return seconds / _DAY_SECONDS
        case "month":
            return _compute_month(seconds // _DAY_SECONDS)
        case "weekday":
            return (seconds // _DAY_SECONDS + 3) % 7
    return seconds % _DAY_SECONDS / 3600


def _compute_month(days: np.ndarray) -> np.ndarray:
    """Count from 1 March of the year 0, so that a leap day is the last of its year or century."""
    century_day = (4 * (days + _DAYS_TO_EPOCH) + 3) % _DAYS_IN_400_YEARS // 4
    year_day = (4 * century_day + 3) % _DAYS_IN_4_YEARS // 4
    # From March on, every five months have 153 days.
    return ((5 * year_day + 2) // 153 + 2) % 12 + 1


def _match_year_last(texts: list[str]) -> list[re.Match[str]]:
    return [date for date in map(_YEAR_LAST.fullmatch, map(str.strip, texts)) if date]


def _infer_monthly_order(matches: list[re.Match[str]]) -> bool | None:
    """Return whether the day comes first, if the dates are one day of each month of several years.

    Within one year they could equally be the first days of one month.
    """
    first_count, second_count, year_count = (
        len({int(date[group]) for date in matches}) for group in (1, 3, 4)
    )
    if year_count > 1 and min(first_count, second_count) == 1 and first_count + second_count > 3:
        return first_count == 1
    return None


def _infer_single_date_order(date: re.Match[str]) -> bool | None:
    """Return whether the day comes first, or None if `date` alone is ambiguous."""
    if int(date[1]) > 12 or date[2] == ".":
        return True
    return False if int(date[3]) > 12 else None


def _reorder_year_first(text: str, day_first: bool | None) -> str | None:
    date = _YEAR_LAST.fullmatch(text)
    if date is None:
        return text if is_date(text) else None
    first, separator, second, year, time_of_day = date.groups()
    if day_first is None or separator == ".":
        day_first = _infer_single_date_order(date)
    if day_first is None and int(first) != int(second):
        return None
    day, month = (first, second) if day_first else (second, first)
    if len(year) == 2:
        year = ("20" if int(year) < 69 else "19") + year
    return f"{year}-{month:0>2}-{day:0>2}{time_of_day}" if int(month) <= 12 else None


def _parse_serial_number(text: str) -> float:
    text = text.strip().replace(",", ".")
    first, last = _SERIAL_NUMBER_RANGE
    if cells.PLAIN_NUMBER.fullmatch(text) and first <= float(text) <= last:
        return round((float(text) - _EPOCH_SERIAL_NUMBER) * _DAY_SECONDS)
    return np.nan


def _to_epoch_seconds(timestamps: pd.Series) -> np.ndarray:
    microseconds = timestamps.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(microseconds), np.nan, microseconds.astype(np.int64) / 1e6)
