"""A cooperative timeout: training loops call `check_deadline` between steps."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=math.inf)


class DeadlineExceeded(BaseException):
    """Derives from `BaseException`, so that it is never caught as one trial's failure."""


@contextmanager
def set_deadline(seconds: float) -> Iterator[None]:
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    if time.monotonic() > _deadline.get():
        raise DeadlineExceeded
