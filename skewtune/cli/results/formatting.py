"""Table cells and truncated tables of results."""

from collections.abc import Sequence
from typing import Any

from skewtune.cli.console import output, print_table
from skewtune.results.method_results import MethodResult
from skewtune.storage.records import BASELINE, BOOSTED_BASELINE

ON_TEST = "selected on test, as in the paper: new data will score worse"


def print_truncated_table(
    header: Sequence[str], lines: Sequence[Sequence[Any]], max_count: int
) -> None:
    print_table(header, lines[:max_count])
    if len(lines) > max_count:
        output.print(f"... and {len(lines) - max_count} more, in the report")


def format_metric(result: MethodResult, metric: str) -> str:
    if (mean := result.test.means.get(metric)) is None:
        return "-" if result.status == "ok" else result.status
    spread = result.test.sds.get(metric)
    return f"{mean:.3f}" if spread is None else f"{mean:.3f} ± {spread:.3f}"


def format_number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def format_model_name(model: str) -> str:
    return {BASELINE: "balanced forest", BOOSTED_BASELINE: "plain LightGBM"}.get(model, model)
