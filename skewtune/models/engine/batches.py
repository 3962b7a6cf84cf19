"""Host-side batch sampling: the stacked rows, and a table of each step's row indices."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from skewtune.models.engine.network_spec import Source
from skewtune.models.members import TrainingSet

BatchSampler = Callable[
    ..., Iterator[np.ndarray]
]  # a function of `samplers`, with its options bound

NOISE_OFFSETS = 2**18
# A step reads the pool of normals three times: for noise, corrupted columns and donor rows.
N_OFFSETS = 3
# The approximate maximum number of elements in a block's table.
MAX_BLOCK_ELEMENTS = 2**20


class StackedRows:
    """The scaled rows of several training sets, concatenated and zero-padded to one width."""

    def __init__(self, sources: Sequence[Source], width_multiple: int = 1) -> None:
        self.starts: dict[Source, int] = {}
        n_rows = 0
        for data, scaling in dict.fromkeys(sources):
            self.starts[data, scaling] = n_rows
            n_rows += len(data.y)
        max_width = max(data.scaler(scaling).width for data, scaling in self.starts)
        self.width = -(-max_width // width_multiple) * width_multiple
        self.n_classes = max(data.n_classes for data, _ in self.starts)

        self.x = np.zeros((n_rows, self.width), np.float32)
        for (data, scaling), start in self.starts.items():
            self.x[start : start + len(data.y), : data.scaler(scaling).width] = data.scaled(scaling)
        y = np.concatenate([data.y for data, _ in self.starts])
        self.labels = np.eye(self.n_classes, dtype=np.float32)[y]


class Batches:
    """Samples blocks of steps for a stack. Members with the same source get the same rows.

    A block is a table with `block_steps` lines per source. A line describes one step: its offsets
    into the pool of normals, then its row indices repeated `n_views` times.
    """

    def __init__(
        self,
        rows: StackedRows,
        sources: Sequence[Source],
        sampler: BatchSampler,
        batch_rows: int,
        n_views: int,
        steps: range,
    ) -> None:
        distinct = {source: index for index, source in enumerate(dict.fromkeys(sources))}
        self._streams = [_BatchStream(data, sampler, steps.start) for data, _ in distinct]
        self._starts = [rows.starts[source] for source in distinct]
        self._n_views = n_views
        line_length = N_OFFSETS + n_views * batch_rows
        self.block_steps = min(
            len(steps), max(1, MAX_BLOCK_ELEMENTS // (len(distinct) * line_length))
        )
        self.table = np.zeros((len(distinct) * self.block_steps, line_length), np.int32)
        self.first_lines = [distinct[source] * self.block_steps for source in sources]

    def sample_block(self, n_steps: int) -> list[int]:
        """Fill `table` with the next `n_steps` steps, and return each step's row count."""
        by_source = self.table.reshape(len(self._streams), self.block_steps, -1)
        for lines, stream, start in zip(by_source, self._streams, self._starts, strict=True):
            lines[:n_steps, :N_OFFSETS] = stream.sample_offsets(n_steps)
            sizes: list[int] = []  # equal for all sources of one stack
            for rows in stream.sample_rows(n_steps):
                views = np.concatenate([rows + start] * self._n_views, axis=1, dtype=np.int32)
                first, (n_lines, n_rows) = len(sizes), views.shape
                lines[first : first + n_lines, N_OFFSETS : N_OFFSETS + n_rows] = views
                sizes += [n_rows] * n_lines
        return sizes


class _BatchStream:
    """One training set's batches from step `start_step` on, determined by its labels and seed."""

    def __init__(self, data: TrainingSet, sampler: BatchSampler, start_step: int) -> None:
        self._chunks = sampler(data.y, np.random.default_rng([data.seed, 0]), weights=data.weights)
        self._offset_rng = np.random.default_rng([data.seed, 1])
        self._remaining = np.empty((0, 0), np.int64)
        self.sample_offsets(start_step)
        for _ in self.sample_rows(start_step):
            pass

    def sample_offsets(self, n_steps: int) -> np.ndarray:
        return (self._offset_rng.random((n_steps, N_OFFSETS)) * NOISE_OFFSETS).astype(np.int64)

    def sample_rows(self, n_steps: int) -> Iterator[np.ndarray]:
        """Yield the next `n_steps` batches, in chunks of one batch size: (n_steps, n_rows)."""
        while n_steps:
            if not len(self._remaining):
                self._remaining = next(self._chunks)
            chunk, self._remaining = self._remaining[:n_steps], self._remaining[n_steps:]
            n_steps -= len(chunk)
            yield chunk
