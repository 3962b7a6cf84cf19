"""Finds a column of times on which the labels depend, so that later rows differ from earlier."""

import numpy as np
import pandas as pd

from skewtune.data.columns import dates, ordering
from skewtune.data.splitting.dependence import measure_drift, measure_intraclass_correlation
from skewtune.data.splitting.row_sample import CandidateColumn, LeakFinding, RowSample
from skewtune.errors import InputError

TIME_WORDS = frozenset(
    {"year", "yr", "quarter", "month", "week", "day", "date", "hour", "minute", "time", "datetime"}
    | {"timestamp", "ts", "t", "period", "season", "wave", "step", "tick", "epoch", "when"}
)
# A date whose name has only these words and `TIME_WORDS` is the time of the row's event.
EVENT_WORDS = frozenset(
    {"at", "on", "of", "utc", "created", "event", "transaction", "trans", "txn", "order", "sale"}
    | {"visit", "claim", "record", "recorded", "reading", "observed", "report", "billing", "log"}
)
BIRTH_WORDS = frozenset({"birth", "birthday", "birthdate", "dob", "born"})
YEAR_RANGE = 1900, 2100
DAY_SECONDS, YEAR_SECONDS = 86_400, 365 * 86_400

MIN_SORTED_CORRELATION = 0.95
MIN_Z_SCORE = 3.5
# In standard deviations between the classes. Alone, 0.2 gives a ROC AUC of 0.556.
MIN_SEPARATION = 0.2
MIN_RARE_ROWS = 10
BLOCK_GROWTH, TREND_BLOCK_COUNT = 4, 10


def find_time_column(sample: RowSample, groups: np.ndarray | None) -> LeakFinding | None:
    """Return the strongest finding. Only one row of each of the entities in `groups` is used."""
    rows = np.random.default_rng(0).permutation(len(sample.y))  # Ties fall in random order.
    if groups is not None:
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    findings = []
    for column in sample.columns:
        if (times := _parse_candidate_times(column)) is not None:
            is_sorted = _is_sorted(times)
            # A row counter in a file that is sorted by label is not a time.
            is_counter = is_sorted and np.count_nonzero(np.diff(sample.y)) <= 2
            if _is_date(column) or (is_sorted and not is_counter):
                timed_rows = rows[np.isfinite(times[rows])]
                sorted_rows = timed_rows[np.argsort(times[timed_rows], kind="stable")]
                finding = _test_column(column, sample, times, sorted_rows, is_sorted)
                findings += [(not finding.is_certain, not is_sorted, finding)] if finding else []
    return min(findings, key=lambda entry: entry[:2])[2] if findings else None


def _is_date(column: CandidateColumn) -> bool:
    if column.kind is not None:
        return column.kind == "date"
    first_cells = column.cells.dropna().iloc[:5]
    return column.cells.dtype.kind == "M" or all(dates.is_date(str(cell)) for cell in first_cells)


def _parse_candidate_times(column: CandidateColumn) -> np.ndarray | None:
    """Return the times (seconds for a date), or None if the name and values suggest no time."""
    words = set(column.words)
    if words & BIRTH_WORDS:
        return None
    if column.kind == "date" and column.values is not None:
        return column.values * DAY_SECONDS
    if column.kind == "numeric" and column.values is not None:
        are_years = YEAR_RANGE[0] <= column.values.min() and column.values.max() <= YEAR_RANGE[1]
        return column.values if words & TIME_WORDS or are_years else None
    if words & TIME_WORDS or (column.kind is None and _is_date(column)):
        try:
            return ordering.parse_times(column.cells)
        except InputError:
            return None
    return None


def _is_sorted(times: np.ndarray) -> bool:
    """Return whether `times` ascend or descend, allowing for ties and slight disorder."""
    ranks = pd.Series(times).dropna().rank().to_numpy()
    if len(ranks) < 2 or ranks.min() == ranks.max():
        return False
    centred = ranks - ranks.mean()
    positions = np.arange(len(ranks)) - (len(ranks) - 1) / 2
    return bool(abs(centred @ positions) >= MIN_SORTED_CORRELATION * (np.sort(centred) @ positions))


def _test_column(
    column: CandidateColumn, sample: RowSample, times: np.ndarray, rows: np.ndarray, is_sorted: bool
) -> LeakFinding | None:
    """`rows` are in the order of their times."""
    y = sample.y[rows]
    if min(y.sum(), len(y) - y.sum()) < MIN_RARE_ROWS:
        return None
    residuals = _remove_cycles(y, times[rows]) if _is_date(column) else y - y.mean()
    if _has_runs(residuals, y.var()):
        reason = f"the rate of the rare class changes with {column.name!r}"
    else:
        drift = measure_drift(sample.get_other_features(column)[rows], y)
        if drift.z_score < MIN_Z_SCORE or drift.strength < MIN_SEPARATION:
            return None
        reason = f"the relation of the features to the label changes with {column.name!r}"
    # A sign-up date gives a smooth trend, as any attribute may. Only events give short runs.
    trend_blocks = np.arange(len(y)) * TREND_BLOCK_COUNT // len(y)
    is_event = is_sorted or set(column.words) <= TIME_WORDS | EVENT_WORDS
    is_certain = is_event or _has_runs(_remove_group_means(residuals, trend_blocks), y.var())
    has_cycles = _is_date(column) and _has_cycles(y, times[rows])
    return LeakFinding(column.name, is_certain, reason, has_cycles)


def _remove_cycles(y: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the residuals of `y` after recurring effects of the hour, weekday and month."""
    residuals = y - y.mean()
    for phases, _ in _list_cycles(seconds):
        residuals = _remove_group_means(residuals, phases)
    return residuals


def _list_cycles(seconds: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each row's phase and repetition index, for each cycle that recurs."""
    lengths = {"hour": DAY_SECONDS, "weekday": 7 * DAY_SECONDS, "month": YEAR_SECONDS}
    return [
        (dates.extract_part(part, seconds).astype(int), (seconds // length).astype(int))
        for part, length in lengths.items()
        if np.ptp(seconds) >= 1.9 * length
    ]


def _has_cycles(y: np.ndarray, seconds: np.ndarray) -> bool:
    """Return whether the positive rate at a phase correlates across repetitions of a cycle."""
    for phases, repetitions in _list_cycles(seconds):
        phase_means = pd.Series(y).groupby([phases, repetitions]).mean()
        mean_phases = phase_means.index.get_level_values(0).to_numpy()
        if (
            measure_intraclass_correlation(mean_phases, phase_means.to_numpy()).z_score
            >= MIN_Z_SCORE
        ):
            return True
    return False


def _remove_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - (np.bincount(groups, values) / np.bincount(groups).clip(min=1))[groups]


def _has_runs(residuals: np.ndarray, label_variance: float) -> bool:
    """Return whether consecutive rows have correlated labels, at any of several block sizes."""
    block_size = BLOCK_GROWTH
    while block_size <= len(residuals) // 2:
        blocks = np.arange(len(residuals)) // block_size
        correlation, z_score = measure_intraclass_correlation(blocks, residuals)
        if z_score >= MIN_Z_SCORE + 1 and correlation >= MIN_SEPARATION**2 * label_variance:
            return True
        block_size *= BLOCK_GROWTH
    return False
