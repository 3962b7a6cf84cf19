"""Writes runs through MLflow's client, to any server or database. A run is three round trips."""

from collections.abc import Iterator
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType

from skewtune.platform.tracking.pagination import iterate_results
from skewtune.platform.tracking.stores.base import RunTermination, StoredRun


class ClientStore:
    """A `Store` for one experiment."""

    def __init__(self, client: MlflowClient, experiment: str) -> None:
        self._client, self._experiment = client, experiment

    def iterate_runs(self, tag_names: tuple[str, ...]) -> Iterator[StoredRun]:
        search = partial(self._client.search_runs, [self._experiment], run_view_type=ViewType.ALL)
        for run in iterate_results(search):
            yield StoredRun(
                run.info.run_id,
                run.info.start_time,
                running=run.info.status == "RUNNING",
                deleted=run.info.lifecycle_stage == "deleted",
                tags=run.data.tags,
            )

    def create(self, name: str, start: int, tags: dict[str, str]) -> str:
        return self._client.create_run(self._experiment, start, tags, name).info.run_id

    def end(self, run: str, termination: RunTermination) -> None:
        self._client.log_batch(
            run,
            [
                Metric(name, value, termination.time, step)
                for name, value, step in termination.points
            ],
            [Param(name, value) for name, value in termination.params.items()],
            [RunTag(name, value) for name, value in termination.tags.items()],
            synchronous=True,
        )
        self._client.set_terminated(run, termination.status, termination.time)

    def set_tag(self, run: str, name: str, value: str) -> None:
        self._client.set_tag(run, name, value, synchronous=True)

    def delete(self, run: str) -> None:
        self._client.delete_run(run)

    def commit(self) -> None:
        """Each call has taken effect already."""

    def close(self) -> None:
        """The client holds no transaction open."""
