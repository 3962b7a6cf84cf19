"""Selects the split options of a table: `group`, `time`, both or neither."""

import shlex
from dataclasses import dataclass, replace

import numpy as np

from skewtune.data import splits
from skewtune.data.columns import ordering
from skewtune.data.dataset import Dataset
from skewtune.data.options import DataOptions
from skewtune.data.splitting.entities import find_entity_column
from skewtune.data.splitting.periods import find_time_column
from skewtune.data.splitting.row_sample import LeakFinding, RowSample
from skewtune.data.training_table import TrainingTable
from skewtune.errors import InputError

# The nested protocol's minimum for each class: groups, and rows in each half of the time range.
MIN_GROUPS, MIN_PERIOD_ROWS = 3, 3
# Splitting by both tests only the later rows of new entities, which must be this share of them.
MIN_NEW_ENTITY_SHARE = 0.3


class UnsettledSplitError(InputError):
    """A random split may leak, and the data does not determine which split to use instead."""


@dataclass(frozen=True)
class _LeakFindings:
    group: LeakFinding | None
    time: LeakFinding | None

    def make_error(self, cause: str) -> UnsettledSplitError:
        reasons, choices = [], []
        if self.group:
            reasons.append(self.group.reason)
            choices.append(f"--group {shlex.quote(self.group.column)} to score on new groups")
        if self.time:
            reasons.append(self.time.reason)
            choices.append(f"--time {shlex.quote(self.time.column)} to score on later rows")
        return UnsettledSplitError(
            f"a random split may leak: {', and '.join(reasons)}. {cause} Give "
            f"{', or '.join(choices)}, or --split random if new rows will be like these"
        )


def choose_split(training: TrainingTable, options: DataOptions) -> DataOptions:
    """Return `options` with the split that the training rows require.

    Raise `UnsettledSplitError` if that split is ambiguous or infeasible.
    """
    sample, frame = RowSample.from_training(training), training.frame
    if sample.y.min() == sample.y.max():
        return options
    group = find_entity_column(sample)
    cells = {column.name: column.cells for column in sample.columns}
    time = find_time_column(sample, ordering.encode_groups(cells[group.column]) if group else None)
    if group and time and group.column == time.column:  # such as a day's number
        group = None
    if not (group or time):
        return options
    findings = _LeakFindings(group, time)
    if not all(finding.is_certain for finding in (group, time) if finding):
        raise findings.make_error("The table does not show whether new rows will differ so.")
    try:
        times = ordering.parse_times(frame[time.column]) if time else None
    except InputError as error:
        raise findings.make_error(f"But {error}.") from None
    groups = ordering.encode_groups(frame[group.column]) if group else None
    if cause := _explain_infeasible_split(replace(training.dataset, groups=groups, times=times)):
        raise findings.make_error(cause)
    columns = {"group": group and group.column, "time": time and time.column}
    # A model would extrapolate a date's trend, which seldom holds for later rows.
    ignored = (*options.ignore, time.column) if time and not time.has_cycles else options.ignore
    return options.model_copy(update={"split": "detected", "ignore": ignored, **columns})


def describe_split(options: DataOptions, unsettled_split: str | None) -> list[str]:
    """Return one note for a detected or an ambiguous split, and otherwise none."""
    if unsettled_split:
        return [f"A{unsettled_split[1:]}."]
    if options.split != "detected" or not (options.group or options.time):
        return []
    parts = []
    if options.group:
        parts.append(f"by {options.group!r}, whose rows share their labels and stay together")
    if options.time:
        parts.append(f"by time ({options.time!r}), and tested on later rows")
    return [f"A random split would leak, so it is split {', and '.join(parts)}."]


def _explain_infeasible_split(dataset: Dataset) -> str | None:
    rows = np.arange(len(dataset.y))
    if splits.count_possible_folds(dataset, rows, MIN_GROUPS) < MIN_GROUPS:
        return f"But the rare class is in fewer than {MIN_GROUPS} groups."
    if dataset.times is None:
        return None
    is_later = dataset.times >= splits.list_period_starts(dataset.times, [0.5])[0]
    is_tested = is_later
    if dataset.groups is not None:
        is_tested = is_later & ~np.isin(dataset.groups, dataset.groups[~is_later])
        if is_tested.sum() < MIN_NEW_ENTITY_SHARE * is_later.sum():
            return "Too few groups are new in the later rows to split by both."
    for side, name in ((~is_later, "earlier"), (is_tested, "later")):
        if np.sort(np.bincount(dataset.y[side], minlength=2))[-2] < MIN_PERIOD_ROWS:
            return f"But the {name} rows have fewer than {MIN_PERIOD_ROWS} of the rare class."
    return None
