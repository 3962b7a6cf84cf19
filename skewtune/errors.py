"""Exceptions for invalid input, which the command line prints as one line, and warnings."""

import difflib
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# As Python, torch, LightGBM, Ray and a forked worker report it.
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|allocate memory|bad_alloc|low on memory|OOM killer|by signal 9\b"
)
_PACKAGE_PREFIX = f"{Path(__file__).parent}{os.sep}"


class InputError(ValueError):
    """A file, option or study that cannot be used as it is. The message names the cause.

    Examples
    --------
    >>> try:
    ...     Study("glass0", set={"tau": -1}).check()
    ... except InputError as error:
    ...     print("tau" in str(error))
    True
    """


class NotApplicableError(ValueError):
    """A method that cannot run on this data, such as SMOTE on a class of two rows.

    A trial that raises it is recorded as not applicable, and does not fail the study.

    Examples
    --------
    >>> isinstance(NotApplicableError("this model needs two classes"), ValueError)
    True
    """


class DataWarning(UserWarning):
    """A note on how a table was read or split, as the command line prints it.

    It is the base class of `LeakageWarning`, `IgnoredColumnWarning` and `UnusualValueWarning`.

    Examples
    --------
    >>> warnings.simplefilter("error", DataWarning)
    >>> issubclass(LeakageWarning, DataWarning)
    True
    """


class LeakageWarning(DataWarning):
    """A training table with a column that leaks the target, or with duplicated rows.

    Examples
    --------
    >>> search = SkewTuneClassifier("logistic", n_trials=1, workers=0)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = search.fit(pd.DataFrame(X).assign(outcome=y).rename(columns=str), y)
    >>> LeakageWarning in [warning.category for warning in caught]
    True
    """


class IgnoredColumnWarning(DataWarning):
    """Training columns that are not features: identifiers, free text, constant or empty ones.

    Examples
    --------
    >>> search = SkewTuneClassifier("logistic", n_trials=1, workers=0)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = search.fit(pd.DataFrame(X).assign(constant=1).rename(columns=str), y)
    >>> IgnoredColumnWarning in [warning.category for warning in caught]
    True
    """


class UnusualValueWarning(DataWarning):
    """New rows with values unlike the training rows', such as an unseen category or -999.

    Examples
    --------
    >>> model = load_model("studies/customers")
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = model.predict(new_customers.assign(region="east"))
    >>> UnusualValueWarning in [warning.category for warning in caught]
    True
    """


def warn_caller(message: str, category: type[DataWarning]) -> None:
    """Issue a warning that is attributed to the first calling line outside this package."""
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(_PACKAGE_PREFIX,))


def make_unknown_name_error(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `known`, suggesting the closest match."""
    names = list(known)
    if close_matches := difflib.get_close_matches(str(name), names, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {close_matches[0]!r}?")
    name_list = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return InputError(f"unknown {kind} {name!r}; choose from: {name_list}")


def _make_key_error(location: Sequence[int | str], keys: Iterable[str]) -> InputError:
    """`keys` holds every valid key, and a nested one as `section.key`."""
    *parents, key = map(str, location)
    paths = sorted(keys)
    if matches := [path for path in paths if path.rpartition(".")[2] == key]:
        section = f"under {'.'.join(parents)}" if parents else "at the top level"
        return InputError(f"key {key!r} is not valid {section}; write it as {' or '.join(matches)}")
    return make_unknown_name_error("key", key, sorted({path.rpartition(".")[2] for path in paths}))


def convert_validation_error(error: "ValidationError", keys: Iterable[str]) -> InputError:
    """Convert pydantic's first error to one line. `keys` are the candidates for a wrong key."""
    problems = error.errors()
    problem = next(
        (candidate for candidate in problems if candidate["type"] == "extra_forbidden"), problems[0]
    )
    key_path = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return _make_key_error(problem["loc"], keys)
    if problem["type"] == "missing":
        return InputError(f"{key_path} is missing")
    if problem["type"] == "value_error":
        return InputError(str(problem["ctx"]["error"]))
    rule = problem["msg"].replace("Input should", "should")
    return InputError(f"{key_path or 'the study'} {rule}; got {problem['input']!r}")


def is_out_of_memory(cause: str | None) -> bool:
    """Return whether `cause` reports a failed allocation, or a worker that the kernel killed."""
    return _OUT_OF_MEMORY.search(cause or "") is not None


def format_exception(error: BaseException) -> str:
    """Return `error` as one line, with its type unless it is one of this module's errors."""
    text = " ".join(str(error).split())[:500]
    is_user_error = isinstance(error, InputError | NotApplicableError)
    return text if is_user_error else f"{type(error).__name__}: {text}"
