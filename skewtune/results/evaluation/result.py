"""The result of `evaluate`. Field names are the keys of its JSON form."""

from dataclasses import asdict, dataclass, field
from typing import Any

from skewtune.results.calibration import CalibrationCheck

type Interval = list[float] | None  # 95%


@dataclass(frozen=True)
class RowCounts:
    scored: int
    labelled: int
    unlabelled: int
    unknown_label: int
    unreadable: int


@dataclass(frozen=True)
class SampleMetrics:
    """Of the labelled rows of a table, or of one group. Without labels, only `classes` has keys."""

    classes: dict[str, int]  # row counts
    actual: dict[str, float] = field(default_factory=dict)  # each class's share
    test: dict[str, float | None] = field(default_factory=dict)
    test_interval: dict[str, Interval] = field(default_factory=dict)
    small: bool = False


@dataclass(frozen=True)
class ReferenceMetrics:
    """The study's held-out metrics."""

    protocol: str
    selected_on_test: bool
    test: dict[str, float | None]
    test_sd: dict[str, float | None]
    test_folds: int
    kind: str
    test_margin: dict[str, float]  # 95% half-widths
    actual: dict[str, float]  # each class's share of the labels
    predicted: dict[str, float]  # each class's share of the predictions


@dataclass(frozen=True)
class PredictedShare:
    share: float
    interval: Interval


@dataclass(frozen=True)
class ComparedShare(PredictedShare):
    was: float | None  # in the study


@dataclass(frozen=True)
class Shift:
    column: str
    change: str  # such as "median 41, was 3.4"
    size: float  # the largest difference between a share and training's


@dataclass(frozen=True)
class GroupResult:
    name: str
    rows: int
    metrics: SampleMetrics
    predicted: dict[str, PredictedShare]


@dataclass(frozen=True)
class Breakdown:
    column: str
    groups: list[GroupResult]


@dataclass(frozen=True)
class Dependence:
    """The column by which the study split its rows."""

    column: str
    unit: str  # "group" or "period"
    is_resampled: bool  # False if the new table lacks the column, or it cannot be read


@dataclass(frozen=True)
class Evaluation:
    target: str
    positive: str | None
    metric: str
    weighted: bool
    dependence: Dependence | None
    rows: RowCounts
    metrics: SampleMetrics
    calibration: CalibrationCheck | None
    study: ReferenceMetrics | None
    predicted: dict[str, ComparedShare]
    shifted: list[Shift] | None  # None if the model has no summaries of its columns
    by: Breakdown | None
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The fields of each `SampleMetrics` become keys of the object that has it."""
        return asdict(self, dict_factory=_flatten_metrics)


def _flatten_metrics(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    flattened: dict[str, Any] = {}
    for name, value in fields:
        flattened |= value if name == "metrics" else {name: value}
    return flattened
