"""A search's batches in flight, and the order in which its searcher receives their results."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from skewtune.platform.scheduling.search import Search
from skewtune.storage.records import Trial


@dataclass(eq=False)
class PendingBatch:
    """One batch of trials. It is committed atomically, even if it ran as several tasks."""

    recorded: list[Trial]  # already in the database
    repeats: list[Trial]  # repeats of scored configs, not yet in the database
    waiting: dict[int, Trial]  # by trial number: those that a worker has yet to score
    scored: list[Trial] = field(default_factory=list)
    seconds: float = 0.0


class PendingBatches:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.seconds = 0.0  # the total of its finished batches
        self.last_seconds = 0.0
        self._batches: deque[PendingBatch] = deque()

    def advance(self, may_ask: Callable[["PendingBatches"], bool]) -> Iterator[PendingBatch]:
        """Yield each newly suggested batch. A batch is complete when no trial is waiting.

        Results are reported oldest first, and new batches are requested after each, so the
        searcher's state never depends on which worker finished first.
        """
        plan = self.search.plan
        while True:
            while len(self._batches) < plan.in_flight // plan.pack_size:
                if (batch := self._ask(may_ask)) is None:
                    break
                self._batches.append(batch)
                yield batch
            if not self._batches or self._batches[0].waiting:
                return
            self.search.tell(self._batches.popleft().recorded)

    @property
    def batch_count(self) -> int:
        return len(self._batches)

    def find_batch(self, trial: Trial) -> PendingBatch:
        return next(batch for batch in self._batches if trial.number in batch.waiting)

    def _ask(self, may_ask: Callable[["PendingBatches"], bool]) -> PendingBatch | None:
        search = self.search
        if search.has_more and not search.has_recorded and not may_ask(self):
            search.cut = True
        recorded, repeats, new = search.ask()
        if not (recorded or repeats or new):
            return None
        return PendingBatch(recorded, repeats, {trial.number: trial for trial in new})
