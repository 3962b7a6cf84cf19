"""A study's selections, grouped by method: dataset, model, searcher and protocol."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skewtune.metrics import apply_sign
from skewtune.results.units import has_shared_folds
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import BASELINES, FINAL, SelectionKey, SelectionResult
from skewtune.storage.spec import StudySpec


class MethodKey(NamedTuple):
    dataset: str
    model: str
    searcher: str
    protocol: str

    @classmethod
    def from_selection(cls, key: SelectionKey) -> "MethodKey":
        return cls(key.dataset, key.model, key.searcher, key.protocol)

    @property
    def on_test(self) -> bool:
        return self.protocol.startswith("paper")

    @property
    def repeat_count(self) -> int:
        """How many times the protocol tests each row under one seed."""
        return 5 if self.protocol == "paper-dfsvm" else 1


class SelectionRecord(NamedTuple):
    id: int
    key: SelectionKey
    result: SelectionResult | None  # None until the selection has ended


@dataclass
class Method:
    """One model and searcher on one dataset, over all its seeds and folds."""

    key: MethodKey
    selections: list[SelectionRecord] = field(default_factory=list)

    @property
    def is_baseline(self) -> bool:
        return self.key.model in BASELINES

    @property
    def results(self) -> list[SelectionResult]:
        return [entry.result for entry in self.selections if entry.result]

    @property
    def tested(self) -> list[SelectionRecord]:
        """The selections with test rows, which excludes the final one on all rows."""
        return [entry for entry in self.selections if entry.key.fold != FINAL]

    @property
    def confusion(self) -> np.ndarray | None:
        """Summed over test folds and seeds. Rows are true classes."""
        matrices = [result.confusion for result in self.results if result.confusion]
        return np.sum(matrices, axis=0) if matrices else None

    @property
    def positive_index(self) -> int | None:
        """The flagged class: the second of two, or the one that a multiclass goal names."""
        for result in self.results:
            if len(result.confusion) == 2:
                return 1
            if "goal_class" in result.decision:
                return int(result.decision["goal_class"])
        return None


def load_methods(database: StudyDatabase) -> list[Method]:
    return group_by_method(map(SelectionRecord._make, database.iterate_selections()))


def group_by_method(selections: Iterable[SelectionRecord]) -> list[Method]:
    methods: dict[MethodKey, Method] = {}
    for entry in selections:
        key = MethodKey.from_selection(entry.key)
        methods.setdefault(key, Method(key)).selections.append(entry)
    return list(methods.values())


def to_metric_value(metric: str, score: float | None) -> float | None:
    """Undo the negation with which the database stores a minimized metric's score."""
    return None if score is None else apply_sign(metric, score)


def get_split_key(key: SelectionKey, spec: StudySpec) -> Hashable:
    """Equal for the searches of one dataset whose trials were scored on the same rows."""
    if has_shared_folds(spec):
        return key.protocol, key.fold
    return key.protocol, key.fold, key.seed
