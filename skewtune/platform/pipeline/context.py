"""A worker's state between tasks: its device and its cache of preprocessed folds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skewtune.data.dataset import Dataset
from skewtune.data.derived.selection import select_features
from skewtune.data.derived.word_scores import fit_word_scores
from skewtune.data.encoding import Encoder
from skewtune.data.target_encoding import EncodingTargets
from skewtune.metrics import WeightedLabels
from skewtune.models.members import TrainingSet
from skewtune.platform.pipeline.protocols import Splitter
from skewtune.trainables.capabilities import InputForm
from skewtune.trainables.folds import Fold

# Limits of the fold cache. The folds of one selection are kept whatever their size.
MAX_CACHED_CELLS, MAX_CACHED_SELECTIONS = 20_000_000, 256
NUMBERS = InputForm("numbers")


@dataclass
class WorkerContext:
    dataset: Callable[[str], Dataset]  # by name
    device: str = "cpu"
    worker: str = "driver"
    node: str = "127.0.0.1"
    gpus: float = 0.0
    _folds: dict[tuple[str, Splitter, InputForm], list[Fold]] = field(default_factory=dict)

    def get_folds(self, name: str, splitter: Splitter, form: InputForm) -> list[Fold]:
        key = name, splitter, form
        if key not in self._folds:
            dataset = self.dataset(name)
            self._evict_folds(3 * dataset.x.size)
            self._folds[key] = build_inner_folds(dataset, splitter, form)
        self._folds[key] = self._folds.pop(key)  # least recently used entries are evicted first
        return self._folds[key]

    def _evict_folds(self, n_cells: int) -> None:
        while self._folds:
            kept = sum(fold.train.x.size for folds in self._folds.values() for fold in folds)
            if len(self._folds) < MAX_CACHED_SELECTIONS and kept + n_cells <= MAX_CACHED_CELLS:
                return
            del self._folds[next(iter(self._folds))]


def build_inner_folds(
    dataset: Dataset, splitter: Splitter, form: InputForm = NUMBERS
) -> list[Fold]:
    return [
        _build_fold(dataset, train, held_out, splitter.get_fit_seed(index), form)
        for index, (train, held_out) in enumerate(splitter.split_inner(dataset), start=1)
    ]


def build_outer_fold(dataset: Dataset, splitter: Splitter, form: InputForm) -> Fold:
    return _build_fold(dataset, *splitter.split_outer(dataset), splitter.get_fit_seed(0), form)


def get_weighted_labels(dataset: Dataset, rows: np.ndarray) -> WeightedLabels:
    return WeightedLabels(dataset.y, dataset.scoring_weights)[rows]


def build_training_set(
    dataset: Dataset, rows: np.ndarray, seed: int, form: InputForm
) -> tuple[Encoder | None, TrainingSet]:
    """Return the encoder for `form`, and the encoded rows."""
    x, truth, classes = (
        dataset.x[rows],
        WeightedLabels(dataset.y, dataset.weights)[rows],
        dataset.classes,
    )
    # Normalised, so that the weights' unit does not change the regularisation strength.
    weights = None if truth.weights is None else truth.weights / truth.weights.mean()
    data = TrainingSet(x, truth.y, len(classes), seed, classes=classes, weights=weights)
    if form.takes == "columns":
        return None, replace(data, categorical=dataset.categorical)
    groups = dataset.copies if dataset.groups is None else dataset.groups
    row_groups = None if groups is None else groups[rows]
    labels = EncodingTargets.from_labels(data.y, len(classes), seed, weights, row_groups)
    derived = [fit_word_scores(x, columns, labels) for columns in dataset.list_word_columns()]
    if form.has_derived_features:
        derived += select_features(x, dataset.categorical, dataset.feature_columns, labels)
    encoder, encoded = Encoder.fit_transform(
        x, dataset.categorical, labels, form.takes == "trees", dataset.is_word, derived
    )
    return encoder, replace(data, x=encoded)


def _build_fold(
    dataset: Dataset, train: np.ndarray, held_out: np.ndarray, seed: int, form: InputForm
) -> Fold:
    encoder, data = build_training_set(dataset, train, seed, form)
    x, truth = dataset.x[held_out], get_weighted_labels(dataset, held_out)
    training_labels = WeightedLabels(dataset.y, dataset.weights)[held_out]
    return Fold(
        data, encoder(x) if encoder else x, truth.y, truth.weights, encoder, training_labels
    )
