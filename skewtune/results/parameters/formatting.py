"""Formats a `ParameterSummary` as text."""

from typing import Any

from skewtune.metrics import is_minimized
from skewtune.results.formatting import (
    format_count,
    format_list,
    format_metric_name,
    format_parameter_name,
    format_value,
)
from skewtune.results.parameters.summary import DatasetChoices, LossSummary, ParameterSummary
from skewtune.results.study_results import StudyResults


def format_advice(entry: ParameterSummary, study_results: StudyResults) -> str:
    """Describe the chosen values, and the recommended one for a new dataset."""
    name, suffix = format_parameter_name(entry.name), _format_model_suffix(entry, study_results)
    if len(entry.datasets) == 1:
        if len(study_results.datasets) > 1:
            suffix += f" on {next(iter(entry.datasets))}"
        return _describe_single_dataset(entry, name, suffix)
    if not entry.has_effect:
        return f"{_describe_no_effect(entry, f'{name}{suffix}')} {_describe_spread(entry, name)}"
    text = f"On a new dataset, take {name} = {format_value(entry.recommended)}{suffix}"
    if entry.at_edge:
        text += ", where the searched range ends"
    return f"{text}. {_describe_loss(entry, study_results.metric)} {_describe_spread(entry, name)}"


def index_by_title(parameters: dict[str, ParameterSummary]) -> dict[str, ParameterSummary]:
    """Key by display title, which includes the family if there are several."""
    if len({entry.family for entry in parameters.values()}) < 2:
        return parameters
    return {
        f"{entry.family}.{key}" if key == entry.name else key: entry
        for key, entry in parameters.items()
    }


def format_chosen_range(choices: DatasetChoices) -> str:
    if choices.low is None:
        return f"{choices.times_chosen} of {choices.searches}"
    return _format_range(choices.low, choices.high)


def format_flat_range(entry: ParameterSummary, choices: DatasetChoices) -> str:
    if choices.flat is None:
        return "too few trials"
    if choices.flat_throughout:
        return "all that was tried"
    return (
        _format_range(*choices.flat)
        if entry.ordered
        else format_list(list(map(format_value, choices.flat)))
    )


def format_loss_range(loss: LossSummary) -> str:
    """Over the datasets. Their losses share the fixed value, so they give no valid interval."""
    return f"{loss.best:z.4f} to {loss.worst:z.4f}"


def get_supported(entry: ParameterSummary, value: Any) -> Any:
    """`value` is read off the curves, and is None unless the parameter's effect is significant."""
    return value if entry.has_effect else None


def describe_scored_rows(entry: ParameterSummary) -> str:
    return "selected on test" if entry.selected_on_test else "on validation rows"


def _describe_no_effect(entry: ParameterSummary, subject: str) -> str:
    if entry.p_value is None:
        return f"The trials are too few to tell whether {subject} matters."
    return (
        f"The trials show no effect of {subject}, {describe_scored_rows(entry)} "
        f"(p = {entry.p_value:.2f})."
    )


def _is_flat_at(value: Any, entry: ParameterSummary, choices: DatasetChoices) -> bool:
    if choices.flat is None:
        return False
    return choices.flat[0] <= value <= choices.flat[1] if entry.ordered else value in choices.flat


def _format_model_suffix(entry: ParameterSummary, study_results: StudyResults) -> str:
    siblings = [
        sibling
        for sibling in study_results.parameter_summaries.values()
        if sibling.model == entry.model
    ]
    if len({sibling.family for sibling in siblings}) > 1:
        return f" for {entry.family} in {entry.model}"
    models = {result.key.model for result in study_results.tuned_methods}
    return f" for {entry.model}" if len(models) > 1 else ""


def _format_range(low: Any, high: Any) -> str:
    return (
        format_value(low)
        if format_value(low) == format_value(high)
        else f"{format_value(low)} to {format_value(high)}"
    )


def _describe_single_dataset(entry: ParameterSummary, name: str, suffix: str) -> str:
    (choices,) = entry.datasets.values()
    median = format_value(choices.median)
    if choices.searches == 1:
        text = f"The one search chose {name} = {median}{suffix}"
    elif entry.ordered:
        text = (
            f"{choices.searches:,} searches chose {name} = {format_chosen_range(choices)}{suffix}"
        )
        text += f", with a median of {median}"
    else:
        text = f"{format_chosen_range(choices)} searches chose {name} = {median}{suffix}"
    if not entry.has_effect:
        return f"{text}. {_describe_no_effect(entry, name)}"
    if choices.flat is None:
        return f"{text}."
    score = f"The score, {describe_scored_rows(entry)}, is within one trial's noise of its best"
    return f"{text}. {score} for {format_flat_range(entry, choices)}."


def _describe_loss(entry: ParameterSummary, metric: str) -> str:
    if not (loss := entry.loss):
        return "What that loses against tuning takes more trials, seeds or folds to estimate."
    worse, better = ("adds", "saves") if is_minimized(metric) else ("loses", "gains")
    verb = worse if round(loss.mean, 4) >= 0 else better
    amount = f"{abs(loss.mean):.4f} {format_metric_name(metric)}"
    text = (
        f"With each dataset left out in turn, the others' value {verb} an estimated {amount} "
        f"against tuning, {describe_scored_rows(entry)}, as the "
        f"mean of {loss.datasets:,} datasets"
    )
    if round(loss.worst, 3) > 0:
        text += f"; at worst it {worse} {loss.worst:.3f}, on {loss.worst_dataset}"
    return f"{text}."


def _describe_spread(entry: ParameterSummary, name: str) -> str:
    datasets = entry.datasets
    if entry.ordered:
        medians = sorted((choices.median, dataset) for dataset, choices in datasets.items())
        low, high = (
            f"{format_value(value)} ({dataset})" for value, dataset in (medians[0], medians[-1])
        )
        text = f"The median chosen {name} runs from {low} to {high}"
        if medians[0][0] == medians[-1][0]:
            text = f"The median chosen {name} is {format_value(medians[0][0])} on every dataset"
    else:
        agreeing_count = sum(choices.median == entry.recommended for choices in datasets.values())
        value = format_value(entry.recommended)
        text = f"{value} is the commonest choice on {format_count(agreeing_count, 'dataset')}"
    fitted = [choices for choices in datasets.values() if choices.flat is not None]
    if fitted and entry.has_effect:
        flat_count = sum(_is_flat_at(entry.recommended, entry, choices) for choices in fitted)
        text += (
            f", and {format_value(entry.recommended)} is within "
            "one trial's noise of the best on "
            f"{flat_count} of {format_count(len(fitted), 'dataset')}"
        )
    return f"{text}."
