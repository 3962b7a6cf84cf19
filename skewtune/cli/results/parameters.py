"""Prints the chosen and the recommended parameter values."""

from skewtune.cli.console import output
from skewtune.cli.results.formatting import (
    format_number,
    print_truncated_table,
)
from skewtune.results.formatting import (
    format_value,
)
from skewtune.results.parameters.formatting import (
    describe_scored_rows,
    format_chosen_range,
    format_flat_range,
    format_loss_range,
    get_supported,
    index_by_title,
)
from skewtune.results.parameters.summary import DatasetChoices, ParameterSummary

MAX_PARAMETERS = 8


def print_choices(parameters: dict[str, ParameterSummary]) -> None:
    lines = []
    for key, entry in index_by_title(parameters).items():
        (choices,) = entry.datasets.values()
        lines.append(
            [key, *format_choices(entry, choices), format_number(choices.importance, ".0%")]
        )
    if lines:
        searches = f"{choices.searches:,} searches" if choices.searches > 1 else "one search"
        output.print(f"\nchosen by {searches}, {describe_scored_rows(entry)}")
        _print_parameter_table(["", "median", "range", "score is flat for", "importance"], lines)


def print_recommendations(parameters: dict[str, ParameterSummary]) -> None:
    lines = []
    for key, entry in index_by_title(parameters).items():
        loss = get_supported(entry, entry.loss)
        loss_text = f"{loss.mean:z.4f} ({format_loss_range(loss)})" if loss else "-"
        value = format_value(entry.recommended) if entry.has_effect else "no effect shown"
        lines.append([key, value, loss_text, format_number(entry.importance, ".0%")])
    output.print()
    _print_parameter_table(
        ["", "for a new dataset", "estimated loss against tuning (range)", "importance"], lines
    )


def _print_parameter_table(header: list[str], lines: list[list[str]]) -> None:
    """Omit the last column, the importance, if it is empty."""
    if all(line[-1] == "-" for line in lines):
        header, lines = header[:-1], [line[:-1] for line in lines]
    print_truncated_table(header, lines, MAX_PARAMETERS)


def format_choices(entry: ParameterSummary, choices: DatasetChoices) -> list[str]:
    return [
        format_value(choices.median),
        format_chosen_range(choices),
        format_flat_range(entry, choices),
    ]
