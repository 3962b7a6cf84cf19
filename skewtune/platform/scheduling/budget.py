"""Divides a time budget among a study's searches, and reserves time for the steps after them."""

import math
import time
from collections import Counter, deque
from collections.abc import Collection

from skewtune.platform.planning.selections import Priority
from skewtune.platform.scheduling.pending_batches import PendingBatches

# Reserved for the tables, the report, MLflow's last writes and stopping Ray.
REPORT_SECONDS, SHUTDOWN_SHARE = 5.0, 0.02
MIN_FINALIZE_SECONDS = 0.5
# The number of recent finalize tasks whose mean duration predicts the next one's.
FINALIZE_HISTORY_LENGTH = 20
# The largest share of the budget that low priorities may take while searches are running.
LOW_PRIORITY_SHARE = 0.1


class TimeBudget:
    def __init__(self, seconds: float | None, started: float, has_report: bool) -> None:
        """`started` is a value of `time.monotonic`."""
        self.started = started
        self.is_limited = seconds is not None
        seconds = math.inf if seconds is None else seconds
        report_seconds = REPORT_SECONDS if has_report else 0.0
        self._deadline = started + seconds * (1 - SHUTDOWN_SHARE) - report_seconds
        self._low_priority_limit, self._low_priority_seconds = LOW_PRIORITY_SHARE * seconds, 0.0
        self.worker_count = 1
        self.unfinished_counts: Counter[Priority] = Counter()  # of selections
        self.unopened_search_count = 0
        self._finalize_seconds: deque[float] = deque(maxlen=FINALIZE_HISTORY_LENGTH)
        self._longest_batch_seconds = MIN_FINALIZE_SECONDS

    def record_batch(self, seconds: float) -> None:
        self._longest_batch_seconds = max(self._longest_batch_seconds, seconds)

    def record_finalization(self, priority: Priority, seconds: float, item_count: int) -> None:
        if priority is Priority.LOW:
            self._low_priority_seconds += seconds
        else:
            self._finalize_seconds.append(seconds / item_count)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def compute_batch_timeout(self) -> float:
        # A first result matters more than the time that is reserved for finalizing.
        return max(self._compute_search_seconds(), self.seconds_left / 2)

    def compute_finalize_timeout(self, priority: Priority) -> float:
        if priority is Priority.NORMAL:
            return math.inf  # its searches would otherwise be wasted
        if not self.unfinished_counts[Priority.NORMAL]:
            return self.seconds_left
        allowed = self._low_priority_limit * self.worker_count - self._low_priority_seconds
        return min(allowed, self._compute_search_seconds())

    def allows_batch(self, pending: PendingBatches, active: Collection[PendingBatches]) -> bool:
        """Whether another batch keeps a search within an equal share of the workers' time."""
        if not self.is_limited:
            return True
        spent = sum(other.seconds for other in active)
        total = self._compute_search_seconds() * self.worker_count + spent
        share = total / (len(active) + self.unopened_search_count)
        if pending.last_seconds:
            return pending.seconds + (pending.batch_count + 1) * pending.last_seconds <= share
        # The search's cost is unknown before its first result.
        has_spare_time = share > 4 * self._longest_batch_seconds
        return self.seconds_left > 0 and (not pending.batch_count or has_spare_time)

    def _compute_search_seconds(self) -> float:
        """Until a finalize task has been timed, it is assumed to take as long as a batch."""
        measured = self._finalize_seconds
        seconds = sum(measured) / len(measured) if measured else self._longest_batch_seconds
        round_count = math.ceil(self.unfinished_counts[Priority.NORMAL] / self.worker_count)
        return self.seconds_left - seconds * round_count
