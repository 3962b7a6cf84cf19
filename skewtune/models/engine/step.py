"""One training step, as a function of preallocated tensors only.

The step has no host transfer, no synchronization and no varying Python value: the batch position
and Adam's step count are device tensors. It can therefore be captured once and replayed.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from skewtune.models.engine.batch_loader import BatchLoader
from skewtune.models.engine.losses import Loss, normalize_rows
from skewtune.models.engine.stack import Stack, StackLayout

# The tensors that a step changes.
MUTABLE_TENSORS = ("state", "positions")
# The lookup tables. They are only indexed, so they may be longer than their contents.
TABLE_TENSORS = ("x", "labels", "block", "corrections")


@dataclass(frozen=True)
class StepConfig:
    """Everything that a step depends on, other than its tensors and its row count."""

    layout: StackLayout
    loss: Loss
    encoder: StackLayout | None = None


class Step:
    def __init__(self, step_config: StepConfig, tensors: Mapping[str, Tensor]) -> None:
        self._stack = Stack(step_config.layout, tensors["state"])
        self._encoder = (
            Stack(step_config.encoder, tensors["encoder"]) if step_config.encoder else None
        )
        self._centre, self._spread = tensors.get("centre"), tensors.get("spread")

        # Each member's line in the block, followed by the line in Adam's corrections.
        self._positions = tensors["positions"]
        self._lines, self._correction_line = self._positions[:-1], self._positions[-1:]
        self._gradient = step_config.loss.bind_gradient(tensors["loss"], self._correction_line)
        self._loader = BatchLoader(tensors, self._lines)
        self._corrections = tensors["corrections"]
        self._correction = self._corrections.new_empty(1, 3)
        self._epsilon, self._scale, self._averaging_rate = self._correction[0].unbind()
        self._one = self._positions.new_ones(())

    def __call__(self, n_rows: int) -> None:
        x, labels = self._loader.load_batch(n_rows)
        if self._encoder:
            x = normalize_rows(self._encoder.forward(x))
        if self._centre is not None and self._spread is not None:
            x.sub_(self._centre).div_(self._spread)
        self._stack.backward(self._gradient(self._stack.forward(x), labels))
        torch.index_select(self._corrections, 0, self._correction_line, out=self._correction)
        self._stack.update(self._epsilon, self._scale, self._averaging_rate)
        self._positions.add_(self._one)

    def rewind(self, n_steps: int) -> None:
        """Reset the members' lines to the start of the block, after `n_steps` steps."""
        self._lines.sub_(n_steps)
