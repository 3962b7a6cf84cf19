"""`skewtune evaluate` and its terminal output."""

import json
import re
from argparse import Namespace

from skewtune.api.evaluation import compute_evaluation
from skewtune.cli.console import output, print_paragraph, print_table
from skewtune.results.evaluation.conclusion import (
    MAX_SHIFTS_NAMED,
    format_evaluation,
    format_percent,
    serialize_evaluation,
)
from skewtune.results.evaluation.metrics import FEW_ROWS
from skewtune.results.evaluation.result import (
    Breakdown,
    Evaluation,
    GroupResult,
    ReferenceMetrics,
    Shift,
)

EXIT_SKIPPED_ROWS = 1
MAX_SHIFTS = 20


def evaluate(options: Namespace) -> int:
    evaluation = compute_evaluation(
        options.model,
        options.data,
        by=options.by,
        sheet=options.sheet,
        header=options.header,
        encoding=options.encoding,
        trusted=options.trust,
    )
    if options.json:
        print(json.dumps(serialize_evaluation(evaluation)))
    else:
        _print_evaluation(evaluation)
    rows = evaluation.rows
    return EXIT_SKIPPED_ROWS if rows.unreadable or rows.unknown_label else 0


def _print_evaluation(evaluation: Evaluation) -> None:
    for line in (*format_evaluation(evaluation).splitlines(), *evaluation.notes):
        print_paragraph(_escape_control_characters(line))
    if evaluation.metrics.test:
        _print_metrics(evaluation)
    if evaluation.positive is None:
        _print_classes(evaluation)
    if evaluation.by:
        _print_groups(evaluation, evaluation.by)
    if evaluation.shifted and len(evaluation.shifted) > MAX_SHIFTS_NAMED:
        _print_shifts(evaluation.shifted)


def _print_shifts(shifted: list[Shift]) -> None:
    lines = [
        (_escape_control_characters(shift.column), _escape_control_characters(shift.change))
        for shift in shifted[:MAX_SHIFTS]
    ]
    output.print()
    print_table(["shifted column", "now"], lines)
    if len(shifted) > MAX_SHIFTS:
        output.print(f"... and {len(shifted) - MAX_SHIFTS} more, which --json lists")


def _print_metrics(evaluation: Evaluation) -> None:
    study, names = evaluation.study, list(evaluation.metrics.test)
    columns = {
        "": names,
        "new rows": [_format_number(evaluation.metrics.test[name]) for name in names],
        "95% interval": [
            _format_interval(evaluation.metrics.test_interval.get(name)) for name in names
        ],
    }
    if study:
        kind = study.kind
        columns[f"the study, {kind} (mean ± sd)"] = [
            _format_reference_metric(study, name) for name in names
        ]
    output.print()
    print_table(list(columns), zip(*columns.values(), strict=True))


def _print_classes(evaluation: Evaluation) -> None:
    lines = [
        [
            name,
            format_percent(entry.share),
            "-" if entry.was is None else format_percent(entry.was),
        ]
        for name, entry in evaluation.predicted.items()
    ]
    output.print()
    print_table(["class", "predicted", "in the study"], lines)


def _print_groups(evaluation: Evaluation, breakdown: Breakdown) -> None:
    groups, positive = breakdown.groups, evaluation.positive
    columns = [
        (breakdown.column, [_escape_control_characters(group.name) for group in groups]),
        ("rows", [f"{group.rows:,}" for group in groups]),
    ]
    if positive is not None:
        shares = [format_percent(group.predicted[positive].share) for group in groups]
        columns.append(("flagged", shares))
    if positive is not None and evaluation.metrics.test:
        columns.append(
            (f"“{positive}”", [f"{group.metrics.classes[positive]:,}" for group in groups])
        )
    for name in dict.fromkeys([evaluation.metric, "recall", "precision"]):
        if name in evaluation.metrics.test:
            columns.append((name, [_format_with_interval(group, name) for group in groups]))
    if has_small := any(group.metrics.small for group in groups):
        columns.append(("", ["small" if group.metrics.small else "" for group in groups]))
    header, cells = zip(*columns, strict=True)
    output.print()
    print_table(header, zip(*cells, strict=True))
    if has_small:
        output.print(f"A small group has fewer than {FEW_ROWS} rows of a class: too few to judge.")


def _escape_control_characters(text: str) -> str:
    """Control characters in a cell must not be interpreted by the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)


def _format_reference_metric(study: ReferenceMetrics, name: str) -> str:
    mean, spread = study.test.get(name), study.test_sd.get(name)
    return _format_number(mean) if spread is None else f"{_format_number(mean)} ± {spread:.3f}"


def _format_with_interval(group: GroupResult, name: str) -> str:
    value, interval = group.metrics.test.get(name), group.metrics.test_interval.get(name)
    if interval is None:
        return _format_number(value, digits=2)
    return f"{value:.2f} ({interval[0]:.2f}–{interval[1]:.2f})"


def _format_number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _format_interval(interval: list[float] | None) -> str:
    return "-" if interval is None else f"{interval[0]:.3f} to {interval[1]:.3f}"
