"""The field types of a study's spec, and the parsers of what users type for them."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
)

from skewtune import space
from skewtune.errors import InputError

MAX_SEEDS, MAX_TRIALS = 10_000, 100_000
SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _parse_duration(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    parts = re.findall(r"(\d+\.?\d*|\.\d+)\s*(min|[smhd]|$)\s*|(.)", value.strip().lower())
    if not parts or any(unparsed for _, _, unparsed in parts):
        raise InputError(f"cannot read the duration {value!r}; write it as 90s, 10m or 1h30m")
    return sum(float(number) * SECONDS_PER_UNIT[unit] for number, unit, _ in parts)


def wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def convert_paths(value: Any) -> Any:
    return [str(path) if isinstance(path, Path) else path for path in wrap_in_list(value)]


def make_entry_validator(key: str) -> BeforeValidator:
    """A list of entries, where a bare name stands for an entry with only `key`."""
    return BeforeValidator(
        lambda value: [
            {key: entry} if isinstance(entry, str) else entry for entry in wrap_in_list(value)
        ]
    )


def normalize_searchers(value: Any) -> list[Any]:
    """Convert names, such as `tpe` or `tpe/asha`, and Optuna samplers to entries."""
    entries = []
    for entry in wrap_in_list(value):
        if isinstance(entry, str):
            name, _, scheduler = entry.partition("/")
            entry = {"name": name, "scheduler": scheduler or None}
        elif hasattr(entry, "sample_independent"):
            entry = {"sampler": entry}
        if isinstance(entry, dict) and entry.get("sampler") is not None:
            entry = {"name": type(entry["sampler"]).__name__, "given_as_object": True} | entry
        entries.append(entry)
    return entries


def parse_top(value: Any) -> float | None:
    """A share, as 5% or 0.05, or a count of rows."""
    if value is None:
        return None
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0.0
    share = number / 100 if text.endswith("%") else number
    if 0 < share < 1:
        return share
    if text.isdecimal() and number:
        return int(text)
    raise InputError(f"--top takes a share below 100%, such as 5%, or a count; got {value!r}")


def _serialize_parameters(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {
        name: space.serialize_dimension(space.parse_dimension(value))
        for name, value in values.items()
    }


def _expand_seeds(value: Any) -> Any:
    """A count stands for the seeds from 0."""
    if isinstance(value, range):  # `len` overflows on a huge one.
        count = (value.stop - value.start) // value.step
    else:
        count = len(value) if isinstance(value, list | tuple) else value
    if isinstance(count, int) and count > MAX_SEEDS:
        raise InputError(f"seeds must number at most {MAX_SEEDS:,}; got {count:,}")
    return range(value) if isinstance(value, int) else value


TrialCount = Annotated[int, Field(gt=0, le=MAX_TRIALS)]
Duration = Annotated[PositiveFloat | None, BeforeValidator(_parse_duration)]
Parameters = Annotated[dict[str, Any], BeforeValidator(_serialize_parameters)]
Share = Annotated[float, Field(gt=0, le=1)]
Seeds = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=2**31)], ...],
    BeforeValidator(_expand_seeds),
    Field(min_length=1),
]
