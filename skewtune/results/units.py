"""The experimental unit of a comparison: which searches count as one independent replicate."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from skewtune.storage.records import SelectionKey
from skewtune.storage.spec import StudySpec

# With fewer datasets, the variance between them is too uncertain for a useful interval.
MIN_DATASET_COUNT = 5


@dataclass(frozen=True)
class Unit:
    """Searches whose keys agree in `key_fields` are averaged into one value."""

    name: str
    key_fields: tuple[str, ...]

    def get_label(self, key: SelectionKey) -> Hashable:
        return tuple(getattr(key, field) for field in self.key_fields)

    def group_keys(self, keys: Iterable[SelectionKey]) -> list[list[int]]:
        """For each unit, the indices of its keys."""
        return group_indices(map(self.get_label, keys))


DATASET = Unit("dataset", ("dataset",))
SEED = Unit("seed", ("seed",))
FOLD = Unit("recorded fold", ("fold",))
DATASET_SEED = Unit("dataset-seed pair", ("dataset", "seed"))
DATASET_FOLD = Unit("dataset-fold pair", ("dataset", "fold"))


def has_shared_folds(spec: StudySpec) -> bool:
    """Whether all seeds use the same recorded folds, so that a further seed adds no new split."""
    return spec.tabulate or spec.replay is not None


def choose_rank_unit(dataset_count: int, spec: StudySpec) -> Unit:
    """The unit of mean ranks and rank tests. The folds of a live seed are never separate units."""
    if dataset_count > 1:
        return DATASET
    return FOLD if has_shared_folds(spec) else SEED


def choose_regret_unit(dataset_count: int, spec: StudySpec) -> Unit:
    """The unit of regret and speed-up. Unless it is `DATASET`, results hold for these data only."""
    if 1 < dataset_count < MIN_DATASET_COUNT:
        return DATASET_FOLD if has_shared_folds(spec) else DATASET_SEED
    return choose_rank_unit(dataset_count, spec)


def group_indices(labels: Iterable[Hashable]) -> list[list[int]]:
    """For each distinct label, in order of first occurrence, the indices that have it."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, label in enumerate(labels):
        groups[label].append(index)
    return list(groups.values())
