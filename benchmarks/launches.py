"""A fake GPU that counts the kernel launches that Python would make."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from skewtune.models.engine.accelerators import StepFunction

# A quarter of an 80 GB card, of which a stack may take half.
FREE_BYTES = 10 * 10**9


class LaunchCounter(TorchDispatchMode):
    """Every operation but a view is a launch, and so is every replay of a recorded step."""

    def __init__(self) -> None:
        super().__init__()
        self.n_operations = self.n_replays = self.n_captures = 0

    @property
    def total(self) -> int:
        return self.n_operations + self.n_replays

    def __torch_dispatch__(
        self, operation: Any, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        self.n_operations += not operation.is_view
        return operation(*args, **kwargs or {})

    def get_memory_budget(self) -> int:
        return FREE_BYTES

    def activate(self) -> AbstractContextManager[object]:
        return nullcontext()

    def capture(self, work: StepFunction) -> Callable[[], None]:
        self.n_captures += 1
        work()  # recording it launches each operation once

        def replay() -> None:
            self.n_replays += 1
            with _disable_current_modes():
                work()

        return replay
