"""An operating point as whole row counts, and sentences for non-specialists."""

from dataclasses import dataclass
from typing import Any

from skewtune.results.formatting import format_count, format_percent
from skewtune.results.method_results import MethodResult
from skewtune.results.operating import OperatingPoint

BASES = (1000, 10_000, 100_000, 1_000_000)
MIN_POSITIVES = 10


@dataclass(frozen=True)
class OutcomeCounts:
    """Counts for every `rows` rows."""

    rows: int
    found: int
    missed: int
    false_alarms: int

    @classmethod
    def from_operating_point(cls, point: OperatingPoint) -> "OutcomeCounts":
        """Choose the smallest of `BASES` at which no non-zero share rounds to 0."""
        shares = point.found, point.missed, point.false_alarms
        for rows in BASES:
            counts = cls(rows, *(round(rows * share) for share in shares))
            are_all_visible = all(round(rows * share) for share in shares if share)
            if are_all_visible and counts.positives >= MIN_POSITIVES:
                break
        return counts

    @property
    def positives(self) -> int:
        return self.found + self.missed

    @property
    def flagged(self) -> int:
        return self.found + self.false_alarms

    def describe(self, description: dict[str, Any]) -> str:
        """`description` is the dataset's, and names the target and the positive class."""
        prefix = (
            f"Of every {self.rows:,} rows, {self.positives:,} have {description['target']} = "
            f"“{description['positive']}”."
        )
        if not self.flagged:
            return f"{prefix} The model flags no row, so it misses them all."
        return (
            f"{prefix} The model flags {format_count(self.flagged, 'row')}: "
            f"it finds {self.found:,} "
            f"of the {self.positives:,}, misses {self.missed:,}, and raises "
            f"{format_count(self.false_alarms, 'false alarm')}."
        )


def describe_flagged_rows(point: OperatingPoint, positive: str) -> str:
    if point.recall is None or point.precision is None:
        return f"It flags {format_percent(point.flagged)} of all rows."
    return (
        f"It flags {format_percent(point.flagged)} of all rows and "
        f"finds {format_percent(point.recall)} of "
        f"the “{positive}” rows. Of those it flags, "
        f"{format_percent(point.precision)} are right: a "
        f"lift of {point.lift:.1f} over flagging at random."
    )


def describe_top_share(result: MethodResult) -> str | None:
    """The held-out result of `--top`, or None without that option."""
    point, top = result.test.operating_point, result.decision.get("goal", {}).get("top")
    if top is None or point is None or point.precision is None or point.lift is None:
        return None
    return (
        f"Asked for the top {format_percent(top)}, it flagged "
        f"{point.flagged:.1%} of the test rows, "
        f"with a precision of {format_percent(point.precision)} "
        f"and a lift of {point.lift:.1f}."
    )
