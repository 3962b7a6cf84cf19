"""Temporary changes to the process-wide settings that Ray reads."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from skewtune.platform.executors.tune import private


@contextmanager
def set_environment(values: Mapping[str, str]) -> Iterator[None]:
    previous = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in previous.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def silence_ray() -> Iterator[None]:
    """Silence Ray's loggers. Failures are reported through the study database instead."""
    loggers = [logging.getLogger(name) for name in ("ray", "ray.tune", "ray.train")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def init_ray(**options: Any) -> None:
    """Call `ray.init` without its logging, its SIGTERM handler or its `uv run` integration."""
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    with silence_ray(), private.override_attribute(private.UV_RUNTIME_ENV_FLAG, False):
        ray.init(log_to_driver=False, configure_logging=False, **options)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # `ray.init` replaces the handler.
