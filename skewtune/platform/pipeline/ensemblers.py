"""Where an ensemble's models come from: the inner folds, or a refit on all the training rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import cloudpickle

from skewtune.data.dataset import Dataset
from skewtune.models.members import Scorer
from skewtune.platform.pipeline.context import WorkerContext, build_outer_fold, build_training_set
from skewtune.platform.pipeline.fitting import EncodedSet
from skewtune.platform.pipeline.protocols import Splitter
from skewtune.platform.pipeline.task import TaskItem
from skewtune.trainables.capabilities import InputForm
from skewtune.trainables.trial_outputs import (
    BaggedTestPredictions,
    FoldModels,
    RefitTestPredictions,
    TrialOutputs,
)


class Ensembler(ABC):
    is_bagged: ClassVar[bool]  # stored in a recorded table
    trial_outputs: ClassVar[TrialOutputs]

    @abstractmethod
    def build_training_sets(
        self, item: TaskItem, form: InputForm, context: WorkerContext
    ) -> list[EncodedSet]:
        """Return the sets that each chosen config is fitted on."""

    @abstractmethod
    def build_test_outputs(
        self, dataset: Dataset, splitter: Splitter, form: InputForm
    ) -> TrialOutputs:
        """Return the outputs with which a trial predicts the test rows as its ensemble would."""

    def serialize_fold_models(self, models: Sequence[Scorer]) -> bytes | None:
        kept_models = self.trial_outputs.select_kept_models(models)
        return cloudpickle.dumps(kept_models) if kept_models else None


class BaggingEnsembler(Ensembler):
    is_bagged = True
    trial_outputs = FoldModels()

    def build_training_sets(
        self, item: TaskItem, form: InputForm, context: WorkerContext
    ) -> list[EncodedSet]:
        folds = context.get_folds(item.dataset, item.splitter, form)
        return [(fold.encoder, fold.train) for fold in folds]

    def build_test_outputs(
        self, dataset: Dataset, splitter: Splitter, form: InputForm
    ) -> TrialOutputs:
        return BaggedTestPredictions(build_outer_fold(dataset, splitter, InputForm("columns")))


class RefitEnsembler(Ensembler):
    is_bagged = False
    trial_outputs = TrialOutputs()

    def build_training_sets(
        self, item: TaskItem, form: InputForm, context: WorkerContext
    ) -> list[EncodedSet]:
        dataset = context.dataset(item.dataset)
        rows, _ = item.splitter.split_outer(dataset)
        return [build_training_set(dataset, rows, item.splitter.get_fit_seed(0), form)]

    def build_test_outputs(
        self, dataset: Dataset, splitter: Splitter, form: InputForm
    ) -> TrialOutputs:
        return RefitTestPredictions(build_outer_fold(dataset, splitter, form))
