"""Validates the constructor parameters of estimators and samplers that have no settings class."""

import math
from numbers import Integral, Real

from skewtune.errors import InputError


def check_parameter(name: str, value: object, is_valid: bool, expected: str) -> None:
    if not is_valid:
        raise InputError(f"{name} should be {expected}; got {value!r}")


def check_integer(name: str, value: object, minimum: int) -> None:
    is_valid = isinstance(value, Integral) and int(value) >= minimum
    check_parameter(name, value, is_valid, f"an integer of at least {minimum}")


def is_positive(value: object) -> bool:
    """Return whether `value` is a finite number greater than 0."""
    return isinstance(value, Real) and 0 < float(value) < math.inf
