"""Partitions networks into stacks whose size suits the device."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from skewtune.models.engine.accelerators import get_accelerator
from skewtune.models.engine.batches import StackedRows
from skewtune.models.engine.network_spec import Source
from skewtune.models.engine.training import TrainingConfig

# A larger stack is no faster on a CPU, and its activations exceed the cache.
CPU_STACK_BYTES = 16 * 2**20
# Folds differ in width by a few columns. Padded to a multiple of this, they share a graph.
GPU_WIDTH_MULTIPLE = 16


@dataclass(frozen=True)
class StackRequirements:
    """The properties that determine which networks can share a stack."""

    stack_key: Hashable  # equal keys imply equal configs and equal layers after the first
    config: TrainingConfig
    source: Source
    widths: Sequence[int]
    n_steps: int


def plan_stacks(requirements: Mapping[int, StackRequirements], device: str) -> list[list[int]]:
    """Return the keys of `requirements`, grouped by stack.

    A CPU's cost is arithmetic, so its stacks have no padding. A GPU's cost is the number of
    sequential steps, so its stacks may mix input widths, class counts and step counts.
    """
    accelerator = get_accelerator(device)
    groups: dict[Hashable, dict[int, StackRequirements]] = defaultdict(dict)
    for index, requirement in requirements.items():
        sizes = requirement.widths[0], requirement.source[0].n_classes, requirement.n_steps
        groups[requirement.stack_key if accelerator else (requirement.stack_key, sizes)][index] = (
            requirement
        )
    stacks = []
    for group in groups.values():
        stacks += (
            _split_by_memory(group, accelerator.get_memory_budget())
            if accelerator
            else _split_by_cache_size(group)
        )
    return stacks


def stack_rows(sources: Sequence[Source], device: str) -> StackedRows:
    return StackedRows(sources, GPU_WIDTH_MULTIPLE if get_accelerator(device) else 1)


def _split_by_cache_size(requirements: Mapping[int, StackRequirements]) -> list[list[int]]:
    indices = list(requirements)
    first = requirements[indices[0]]
    layer_floats, loss_floats = first.config.estimate_float_counts(first.widths)
    # Only a band of the loss's pairs is in use at a time.
    max_stack_size = max(1, CPU_STACK_BYTES // (4 * layer_floats + loss_floats))
    n_stacks = -(-len(indices) // max_stack_size)
    stack_size = -(-len(indices) // n_stacks)
    return [indices[start : start + stack_size] for start in range(0, len(indices), stack_size)]


def _split_by_memory(
    requirements: Mapping[int, StackRequirements], memory_budget: int
) -> list[list[int]]:
    """Fill stacks in order of width: padding stays small, and the last network is the widest."""
    stacks: list[list[int]] = [[]]
    sources: set[Source] = set()
    n_rows = 0
    for index in sorted(requirements, key=lambda index: requirements[index].widths[0]):
        requirement = requirements[index]
        width = requirement.widths[0] + GPU_WIDTH_MULTIPLE
        n_source_rows = len(requirement.source[0].y)
        if requirement.source not in sources:
            n_rows += n_source_rows
        network_bytes = (len(stacks[-1]) + 1) * requirement.config.estimate_gpu_bytes(
            [width, *requirement.widths[1:]]
        )
        row_bytes = 2 * 4 * n_rows * width  # a table may be twice as long as its contents
        if stacks[-1] and network_bytes + row_bytes > memory_budget:
            stacks.append([])
            sources, n_rows = set(), n_source_rows
        stacks[-1].append(index)
        sources.add(requirement.source)
    return stacks
