"""A parameter's analysis, reduced to the values that are reported."""

import math
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from skewtune.results.parameters.advice import Parameter


@dataclass(frozen=True)
class DatasetChoices:
    """The choices of one dataset's searches. Values read from its curve are None without one."""

    searches: int
    median: Any
    low: Any  # `low` and `high` are None for an unordered parameter
    high: Any
    best: Any
    flat: list[Any] | None  # the two ends of a range, or every unordered option
    flat_throughout: bool | None
    noise: float | None
    effect: float | None
    from_others: Any  # the value that the other datasets recommend
    loss: float | None  # of `from_others`, against tuning
    importance: float | None
    times_chosen: int  # the number of searches that chose `median`


@dataclass(frozen=True)
class LossSummary:
    """The leave-one-dataset-out loss of a fixed value against tuning."""

    mean: float
    standard_error: float
    best: float
    worst: float
    worst_dataset: str
    datasets: int


@dataclass(frozen=True)
class ParameterSummary:
    """The field names here, and in the two classes above, are keys of `summary.json`."""

    name: str
    model: str
    family: str
    ordered: bool
    selected_on_test: bool
    recommended: Any
    at_edge: bool
    p_value: float | None
    has_effect: bool
    loss: LossSummary | None
    importance: float | None
    effect: float | None
    datasets: dict[str, DatasetChoices]


def summarize_parameter(parameter: Parameter) -> ParameterSummary:
    scale = parameter.scale
    effects = [response.effect for response in parameter.responses.values()]
    return ParameterSummary(
        name=parameter.name,
        model=parameter.model,
        family=parameter.family,
        ordered=scale.ordered,
        selected_on_test=parameter.on_test,
        recommended=parameter.recommended,
        at_edge=scale.continuous and parameter.recommended in (scale.values[0], scale.values[-1]),
        p_value=parameter.p_value,
        has_effect=parameter.has_effect,
        loss=_summarize_loss(parameter),
        importance=parameter.importance,
        effect=fmean(effects) if effects else None,
        datasets={name: _summarize_choices(parameter, name) for name in parameter.datasets},
    )


def _summarize_loss(parameter: Parameter) -> LossSummary | None:
    losses = {dataset: loss for dataset, (_, loss) in parameter.leave_one_out.items()}
    if len(losses) < 2:
        return None
    worst_dataset = max(losses, key=losses.__getitem__)
    return LossSummary(
        mean=fmean(losses.values()),
        standard_error=stdev(losses.values()) / math.sqrt(len(losses)),
        best=min(losses.values()),
        worst=losses[worst_dataset],
        worst_dataset=worst_dataset,
        datasets=len(losses),
    )


def _summarize_choices(parameter: Parameter, dataset: str) -> DatasetChoices:
    analysis, scale = parameter.datasets[dataset], parameter.scale
    values, response = analysis.values, analysis.response
    median = scale.compute_median(values)
    from_others, loss = parameter.leave_one_out.get(dataset, (None, None))
    flat, flat_throughout = None, None
    if response and (indices := parameter.get_flat_indices(dataset)) is not None:
        flat = [scale.values[index] for index in (indices[[0, -1]] if scale.ordered else indices)]
        flat_throughout = bool(len(indices) == response.tried.sum())
    return DatasetChoices(
        searches=len(values),
        median=median,
        low=min(values) if scale.ordered else None,
        high=max(values) if scale.ordered else None,
        best=scale.values[response.peak] if response else None,
        flat=flat,
        flat_throughout=flat_throughout,
        noise=response.noise if response else None,
        effect=response.effect if response else None,
        from_others=from_others,
        loss=loss,
        importance=analysis.importance if parameter.has_effect else None,
        times_chosen=values.count(median),
    )
