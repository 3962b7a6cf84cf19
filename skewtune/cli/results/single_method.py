"""Prints the results of a study of one method on one dataset."""

from typing import Any

from skewtune.cli.console import output, print_paragraph, print_table
from skewtune.cli.results.formatting import (
    ON_TEST,
    format_metric,
    format_model_name,
)
from skewtune.cli.results.parameters import print_choices
from skewtune.results.caveats import list_caveats
from skewtune.results.effects import ColumnEffect
from skewtune.results.formatting import (
    REPLAYED,
    format_config,
)
from skewtune.results.method_results import ChosenModel, MethodResult
from skewtune.results.outcome_counts import OutcomeCounts, describe_top_share
from skewtune.results.study_results import StudyResults

MAX_EFFECTS = 3


def print_single_method(result: MethodResult, study_results: StudyResults) -> None:
    description = study_results.get_description(result)
    if study_results.is_replayed:
        output.print(f"\n{REPLAYED}")
    if result.chosen and not result.is_untuned:
        _print_best_config(result.chosen)
    if result.chosen and result.model_file:
        _print_ensemble(result.chosen)
    print_choices(study_results.parameter_summaries)
    if result.test.means:
        _print_test_metrics(result, study_results)
    _print_effects(result.effects, description)
    if sentences := [*_describe_operating_point(result, description), *list_caveats(study_results)]:
        output.print()
        print_paragraph("\n".join(sentences))


def _print_best_config(chosen: ChosenModel) -> None:
    family, config = chosen.family, format_config(chosen.config)
    if chosen.score is None:
        output.print(f"\nnothing was searched ({family}): {config or 'default settings'}")
    else:
        output.print(f"\nbest config ({family}) of {chosen.describe_origin()}: {config}")


def _print_ensemble(chosen: ChosenModel) -> None:
    parts = [part for part in chosen.ensemble if part["weight"]]
    if sum(len(part["configs"]) for part in parts) > 1:
        shares = [f"{len(p['configs'])} {p['family']} ({p['weight']:.0%})" for p in parts]
        output.print(f"the model averages the best configs: {', '.join(shares)}")
    if "threshold" in chosen.decision:
        output.print(f"it flags a row above a probability of {chosen.decision['threshold']:.3g}")


def _print_test_metrics(result: MethodResult, study_results: StudyResults) -> None:
    test = result.test
    spread = f"{test.fold_count} folds" if test.fold_count > 1 else "bootstrap"
    if not test.is_complete:
        spread += ", unfinished"
    kind = ON_TEST if result.key.on_test else study_results.protocols[0].kind
    output.print(f"\n{result.key.protocol} protocol, {kind}; mean ± sd ({spread})")
    methods = [result, *study_results.baselines]
    print_table(
        ["", *(format_model_name(method.key.model) for method in methods)],
        ([name, *(format_metric(method, name) for method in methods)] for name in test.means),
    )
    if (interval := test.intervals.get("recall")) and "recall" in test.means:
        output.print(f"recall lies between {interval[0]:.2f} and {interval[1]:.2f} (95%)")


def _print_effects(effects: list[ColumnEffect], description: dict[str, Any]) -> None:
    if effects:
        subject = f"{description['target']} = “{effects[0].class_name}”"
        output.print(f"\nwhat most moves the probability of {subject}")
        print_table(["", ""], ((e.column, e.direction) for e in effects[:MAX_EFFECTS]))


def _describe_operating_point(result: MethodResult, description: dict[str, Any]) -> list[str]:
    if not (point := result.test.operating_point):
        return []
    sentences = [OutcomeCounts.from_operating_point(point).describe(description)]
    if top := describe_top_share(result):
        sentences.append(top)
    if result.key.on_test:
        sentences.append("These are the test rows that chose it.")
    return sentences
