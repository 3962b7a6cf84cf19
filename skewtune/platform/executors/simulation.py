"""Simulates the wall-clock time of a search on a given number of workers."""

import heapq
from collections.abc import Sequence

from skewtune.platform.pipeline.trace import TracedBatch


def simulate_wall_seconds(batches: Sequence[TracedBatch], n_workers: int) -> float:
    """A batch starts when a worker is free and the results that it depends on are available."""
    worker_free_times = [0.0] * n_workers
    result_times = [0.0]  # by the number of results reported, which are reported in order
    for batch in batches:
        start = max(heapq.heappop(worker_free_times), result_times[batch.n_told])
        heapq.heappush(worker_free_times, start + batch.seconds)
        result_times += [max(result_times[-1], start + batch.seconds)] * batch.n_trials
    return result_times[-1]
