"""The interface of a run store. Times are milliseconds since 1970, as in MLflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

PARENT_TAG, NAME_TAG = "mlflow.parentRunId", "mlflow.runName"


class MetricPoint(NamedTuple):
    """One value of a metric."""

    name: str
    value: float
    step: int = 0


@dataclass(frozen=True)
class RunTermination:
    """The values that are written when a run ends."""

    status: str
    time: int
    points: list[MetricPoint]
    params: dict[str, str]
    tags: dict[str, str]


@dataclass(frozen=True)
class StoredRun:
    """A run that MLflow has already."""

    id: str
    start: int
    running: bool
    deleted: bool
    tags: dict[str, str]


class Store(Protocol):
    """The runs of one experiment."""

    def iterate_runs(self, tag_names: tuple[str, ...]) -> Iterator[StoredRun]:
        """Every run, deleted or not, with at least those of these tags that it has."""

    def create(self, name: str, start: int, tags: dict[str, str]) -> str:
        """Returns the new run's id."""

    def end(self, run: str, termination: RunTermination) -> None: ...

    def set_tag(self, run: str, name: str, value: str) -> None: ...

    def delete(self, run: str) -> None:
        """Soft-delete the run. It remains readable."""

    def commit(self) -> None:
        """Make the writes visible to other processes."""

    def close(self) -> None:
        """Drop what has not been committed."""
