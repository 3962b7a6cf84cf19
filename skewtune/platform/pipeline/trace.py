"""The history of a search, from which a replay simulates wall time and held-out curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skewtune.storage.records import Trial


class TracedBatch(NamedTuple):
    n_told: int  # the number of results that the searcher had when it suggested the batch
    n_trials: int
    seconds: float


@dataclass
class Trace:
    packs: list[TracedBatch] = field(default_factory=list)
    choices: list[list[Trial]] = field(default_factory=list)  # the finalists after each trial

    def record_batch(self, trials: Sequence[Trial], result_count: int) -> None:
        seconds = sum(trial.seconds for trial in trials)
        self.packs.append(TracedBatch(result_count, len(trials), seconds))

    def record_finalists(self, select_finalists: Callable[[], list[Trial]]) -> None:
        self.choices.append(select_finalists())


class NullTrace(Trace):
    """Records nothing."""

    def record_batch(self, trials: Sequence[Trial], result_count: int) -> None:
        pass

    def record_finalists(self, select_finalists: Callable[[], list[Trial]]) -> None:
        pass
