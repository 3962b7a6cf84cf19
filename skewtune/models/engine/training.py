"""The training loop: copies networks to the device, trains them in blocks, and reads them back."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from skewtune.models.deadline import check_deadline
from skewtune.models.engine.batch_loader import build_augmentation
from skewtune.models.engine.batches import Batches, BatchSampler, StackedRows
from skewtune.models.engine.loops import Loop, open_loop
from skewtune.models.engine.losses import Loss
from skewtune.models.engine.network_spec import (
    FrozenEncoder,
    NetworkSpec,
    TrainingState,
    get_widths,
    list_parameters,
)
from skewtune.models.engine.stack import (
    StackLayout,
    compute_adam_corrections,
    extract_training_state,
)
from skewtune.models.engine.step import StepConfig
from skewtune.models.network import Network


@dataclass(frozen=True)
class TrainingConfig:
    """The settings that all networks of a stack share."""

    loss: Loss
    sampler: BatchSampler
    batch_rows: int  # the largest batch that `sampler` yields
    n_views: int = 1  # a batch holds this many copies of its rows, each with its own noise

    def estimate_float_counts(self, widths: Sequence[int]) -> tuple[int, int]:
        """Return the approximate float counts of one network's layers and of its loss."""
        n_rows = self.n_views * self.batch_rows
        n_weights = sum(d_in * d_out for d_in, d_out in pairwise(widths))
        return 3 * n_rows * sum(widths) + 6 * n_weights, self.loss.pair_matrix_count * n_rows**2

    def estimate_gpu_bytes(self, widths: Sequence[int]) -> int:
        layer_floats, loss_floats = self.estimate_float_counts(widths)
        return 4 * (layer_floats + 2 * loss_floats)


def train_networks_in_stacks(
    specs: Sequence[NetworkSpec], config: TrainingConfig, rows: StackedRows, device: str
) -> list[TrainingState]:
    """Return each network's state after its `n_steps`. `rows` must contain every source."""
    states = [spec.state for spec in specs]
    # Adam's corrections and batch sizes depend on the step, so a stack has one start step.
    by_start = defaultdict(list)
    for index, spec in enumerate(specs):
        if spec.n_steps > spec.state.n_steps:
            by_start[spec.state.n_steps].append(index)
    for indices in by_start.values():
        trained = _train_stack([specs[index] for index in indices], config, rows, device)
        for stack_index, index in enumerate(indices):
            states[index] = trained[stack_index]
    return states


def _train_stack(
    specs: Sequence[NetworkSpec], config: TrainingConfig, rows: StackedRows, device: str
) -> dict[int, TrainingState]:
    """Read each network's state at its own `n_steps`. Its later updates are discarded."""
    start = specs[0].state.n_steps
    ends = sorted({spec.n_steps for spec in specs})
    sources = [spec.source for spec in specs]
    steps = range(start, ends[-1])
    batches = Batches(rows, sources, config.sampler, config.batch_rows, config.n_views, steps)
    step_config = _build_step_config(specs, config, rows)
    arrays = _build_arrays(specs, config, rows, step_config) | {
        "block": batches.table,
        "corrections": compute_adam_corrections(start, ends[-1]),
        "positions": np.array([*batches.first_lines, 0], np.int64),
    }
    n_bytes = len(specs) * config.estimate_gpu_bytes(
        (step_config.encoder or step_config.layout).widths
    )

    trained = {}
    with open_loop(step_config, arrays, device, n_bytes) as loop, np.errstate(all="ignore"):
        for first_step, end in pairwise([start, *ends]):
            _run_steps(loop, batches, end - first_step)
            parameters = step_config.layout.split(loop.read("state"))
            for stack_index, spec in enumerate(specs):
                if spec.n_steps == end:
                    trained[stack_index] = extract_training_state(
                        parameters, stack_index, spec.state, end
                    )
    return trained


def _run_steps(loop: Loop, batches: Batches, n_steps: int) -> None:
    """Run `n_steps` steps with one transfer per block. Sampling overlaps a GPU's execution."""
    while n_steps:
        sizes = batches.sample_block(min(n_steps, batches.block_steps))
        loop.write("block", batches.table)
        for n_rows in sizes:
            check_deadline()
            loop.step(n_rows)
        loop.rewind(len(sizes))
        n_steps -= len(sizes)


def _build_step_config(
    specs: Sequence[NetworkSpec], config: TrainingConfig, rows: StackedRows
) -> StepConfig:
    def build_layout(network: Network, widths: tuple[int, ...]) -> StackLayout:
        return StackLayout(len(specs), widths, network.activation, network.activates_output)

    network, encoder = specs[0].state.network, specs[0].encoder
    if encoder is None:
        trained = build_layout(network, (rows.width, *get_widths(network)[1:]))
        is_scaled = specs[0].state.scales is not None
        return StepConfig(replace(trained, is_scaled=is_scaled), config.loss)
    classifier = build_layout(network, (*get_widths(network)[:-1], rows.n_classes))
    frozen = build_layout(encoder.network, (rows.width, *get_widths(encoder.network)[1:]))
    return StepConfig(classifier, config.loss, frozen)


def _build_arrays(
    specs: Sequence[NetworkSpec], config: TrainingConfig, rows: StackedRows, step_config: StepConfig
) -> dict[str, np.ndarray]:
    states = [spec.state for spec in specs]
    arrays = {
        "state": step_config.layout.pack_states(states, [spec.learning_rate for spec in specs]),
        "loss": config.loss.compute_constants(specs),
        "x": rows.x,
        **build_augmentation(specs, rows.width, config.n_views * config.batch_rows),
    }
    if config.loss.needs_labels:
        arrays["labels"] = rows.labels
    if step_config.encoder:
        arrays |= _build_encoder_arrays(
            [spec.encoder for spec in specs if spec.encoder], step_config.encoder
        )
    return arrays


def _build_encoder_arrays(
    encoders: list[FrozenEncoder], layout: StackLayout
) -> dict[str, np.ndarray]:
    arrays = {
        "encoder": layout.pack_parameters(
            [list_parameters(encoder.network) for encoder in encoders]
        )
    }
    if centres := [encoder.centre for encoder in encoders if encoder.centre is not None]:
        spreads = np.array([encoder.spread for encoder in encoders], np.float32)
        arrays |= {"centre": np.stack(centres), "spread": spreads.reshape(-1, 1, 1)}
    return arrays
