"""When tasks for CPUs are joined. test_gpus.py has a GPU's stacks."""

import pytest

from skewtune.platform.pipeline.task import BatchKey
from skewtune.platform.pipeline.trial_batch import TrialBatch, TrialBatchItem
from skewtune.platform.scheduling.queue import CpuQueue


def make_batch_task(search, dataset="table"):
    item = TrialBatchItem(
        search, dataset, None, trials=(None,) * 4, n_folds=3, evaluator=None, scheduler=None
    )
    return TrialBatch(
        items=(item,), batch_key=BatchKey(True, "scl", "scl", True), family="scl", scorer=None
    )


@pytest.mark.parametrize(
    ("n_workers", "n_packs", "seconds", "n_joined"),
    [
        (2, 400, 0.3, 6),
        (2, 400, 4.0, 2),
        (2, 10, 0.3, 3),
        (200, 400, 0.3, 13),
        (200, 400, 10.0, 1),
        (200, 12, 0.3, 1),
    ],
    ids=[
        "a full stack",
        "limited by duration",
        "the last tasks",
        "many workers",
        "long tasks",
        "too few tasks for every worker",
    ],
)
def test_short_tasks_are_joined(n_workers, n_packs, seconds, n_joined):
    queue = CpuQueue()
    queue.worker_count = n_workers
    for search in range(n_packs):
        queue.add(make_batch_task(search))
    first = queue.take()
    assert len(first.items) == 1, "nothing is known of its length yet"
    queue.record_completion(first, seconds)
    assert len(queue.take().items) == n_joined


@pytest.mark.parametrize(("max_stack_seconds", "expected"), [(10, [1, 3, 5, 7]), (0, [1])])
def test_a_large_stack_has_one_dataset_and_a_limited_duration(max_stack_seconds, expected):
    queue = CpuQueue(max_stack_seconds)
    for search in range(9):
        queue.add(make_batch_task(search, f"table {search % 2}"))
    queue.record_completion(queue.take(), 0.3)
    assert [item.id for item in queue.take().items] == expected
