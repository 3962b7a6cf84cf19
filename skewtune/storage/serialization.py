"""JSON that round-trips a config exactly, so that a refit gets the values that its trial got."""

import json
import zlib
from typing import Any

import numpy as np

_PAIRS, _TUPLE = "$pairs", "$tuple"


def encode_json(value: Any) -> str:
    """Raises TypeError for anything but plain data."""
    return json.dumps(_add_type_tags(value))


def decode_json(text: str) -> Any:
    return json.loads(text, object_hook=_restore_tagged_type if '"$' in text else None)


def compute_checksum(*blobs: bytes | None) -> int:
    checksum = 0
    for blob in blobs:
        checksum = zlib.crc32(blob or b"", checksum)
    return checksum


def to_plain_data(value: Any) -> Any:
    """Convert tuples and NumPy scalars to types that YAML can hold. Keys are not made strings."""
    if isinstance(value, dict):
        return {to_plain_data(key): to_plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain_data(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _add_type_tags(value: Any) -> Any:
    """Plain JSON would turn keys into text, and tuples into lists."""
    if isinstance(value, dict):
        if all(isinstance(key, str) and key not in (_PAIRS, _TUPLE) for key in value):
            return {key: _add_type_tags(item) for key, item in value.items()}
        return {
            _PAIRS: [[_add_type_tags(key), _add_type_tags(item)] for key, item in value.items()]
        }
    if isinstance(value, tuple):
        return {_TUPLE: [_add_type_tags(item) for item in value]}
    if isinstance(value, list):
        return [_add_type_tags(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _restore_tagged_type(fields: dict[str, Any]) -> Any:
    if _PAIRS in fields:
        return dict(fields[_PAIRS])
    return tuple(fields[_TUPLE]) if _TUPLE in fields else fields
