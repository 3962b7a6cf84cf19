"""Imports libraries and sets thread counts before any task, so that trials are repeatable."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from skewtune.trainables.base import Trainable


@contextmanager
def prepare_process(n_threads: int, gpus: float, families: Sequence[Trainable]) -> Iterator[str]:
    """Yield the device name. Raise `InputError` if a requested GPU fails its check."""
    torch_families = [family for family in families if family.uses_gpu]
    with ExitStack() as cleanup:
        if gc.isenabled():
            cleanup.callback(gc.enable)
        gc.disable()  # garbage collection would add a fifth to the import time
        import sklearn.model_selection  # noqa: F401
        from threadpoolctl import threadpool_limits

        if torch_families:
            import torch
    with ExitStack() as cleanup:
        if torch_families:
            cleanup.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(n_threads)
        cleanup.enter_context(threadpool_limits(n_threads))
        if not (gpus and torch_families):
            yield "cpu"
            return
        for family in torch_families:
            family.check_device("cuda")
        if torch.cuda.is_available():
            # Ray does not enforce fractions. Stacks are sized to this memory limit.
            torch.cuda.set_per_process_memory_fraction(float(gpus))
            cleanup.callback(torch.cuda.set_per_process_memory_fraction, 1.0)
        yield "cuda"
