"""Connects to the Ray instance that a study runs on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import ray

from skewtune.errors import InputError, format_exception
from skewtune.platform.executors.tune.embedded import local_ray
from skewtune.platform.executors.tune.settings import init_ray


@contextmanager
def connect_to_ray(address: str | None) -> Iterator[None]:
    """Use the caller's Ray if initialized, else the cluster at `address`, else an embedded Ray."""
    address = address or os.environ.get("RAY_ADDRESS")
    if address and address.startswith("ray://"):
        raise InputError(
            f"--address cannot be a Ray Client address; got {address}. "
            "Run on the head node with --address auto"
        )
    if ray.is_initialized():
        yield
    elif address in (None, "local"):
        with local_ray():
            yield
    else:
        try:
            init_ray(address=address)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputError(
                f"cannot reach a Ray cluster at {address}: {format_exception(error)}"
            ) from error
        try:
            yield
        finally:
            ray.shutdown()
