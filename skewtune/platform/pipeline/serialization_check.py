"""The task that checks, before any search, that a user-defined family's model can be saved."""

from dataclasses import dataclass

import numpy as np

from skewtune.data.splits import undersample_majority
from skewtune.errors import InputError
from skewtune.models.members import Member
from skewtune.platform.pipeline.context import WorkerContext, build_training_set
from skewtune.platform.pipeline.task import Task, TaskItem
from skewtune.space import Config
from skewtune.trainables.base import Trainable

N_ROWS = 300


@dataclass(frozen=True, kw_only=True, eq=False)
class SerializationCheckTask(Task[TaskItem]):
    family: str
    trainable: Trainable
    config: Config

    @property
    def title(self) -> str:
        return f"checking that {self.family} can be saved"

    def run(self, context: WorkerContext) -> list[str | None]:
        """Return the serialization error, if any. A failing fit is reported by the trials."""
        from skewtune.models.inference.archive import check_storable

        (item,) = self.items
        dataset, rng = context.dataset(item.dataset), np.random.default_rng(0)
        rows, _ = item.splitter.split_outer(dataset)
        rows = rng.permutation(rows[undersample_majority(dataset.y[rows], N_ROWS, rng)])[:N_ROWS]
        _, data = build_training_set(dataset, rows, 0, self.trainable.get_input_form(self.config))
        _, shortest = self.trainable.stages(self.config)[0]
        (model,) = self.trainable.fit([Member(shortest, data)], context.device)
        try:
            check_storable(model, data.x)
        except InputError as error:
            return [f"{self.family}: {error}"]
        return [None]
