"""Warnings that limit how far a study's metrics can be trusted, as sentences."""

from collections.abc import Sequence

from skewtune.results.calibration import describe_miscalibration
from skewtune.results.formatting import format_count, format_list
from skewtune.results.method_results import MethodResult
from skewtune.results.study_results import StudyResults
from skewtune.storage.spec import StudySpec

NEAR_PERFECT_ROC_AUC = 0.995
MAX_COLUMNS_NAMED = 3


def list_caveats(study_results: StudyResults) -> list[str]:
    methods = study_results.tuned_methods
    if len(methods) == 1:
        (result,) = methods
        sentences = [
            _describe_missing_model(result),
            _describe_untuned_model(result),
            _describe_unmet_goal(result, study_results.baselines),
            describe_miscalibration(result.test.calibration),
        ]
    else:
        sentences = [
            _describe_missing_models(methods),
            _describe_untuned_models(methods),
            _describe_unmet_goals(methods),
        ]
    sentences += [_describe_suspected_leak(methods), describe_refit_overlap(study_results.spec)]
    return list(filter(None, sentences))


def describe_refit_overlap(spec: StudySpec) -> str | None:
    """A refit on other files may test rows that were used to choose its configs."""
    if not (refit := spec.refit) or not refit.files:
        return None
    searched_on = _format_file_names(refit.searched_on)
    if set(refit.searched_on) & set(refit.files):
        return (
            f"The configs were chosen on {searched_on}, whose rows are tested here too, so the "
            "figures are cross-validated, and may be a little too good."
        )
    files = _format_file_names(refit.files)
    return (
        f"It learned from {files} alone. The configs were chosen on {searched_on}: if rows of that "
        "are here too, the cross-validated figures may be a little too good."
    )


def _describe_suspected_leak(methods: Sequence[MethodResult]) -> str | None:
    """Only for saved models, since only their columns' effects are measured."""
    suspects = [
        result
        for result in methods
        if result.model_file and not result.key.on_test
        if (result.test.means.get("roc_auc") or 0) >= NEAR_PERFECT_ROC_AUC
    ]
    if not suspects:
        return None
    datasets = format_list(sorted({result.key.dataset for result in suspects}))
    location = f" on {datasets}" if len(methods) > 1 else ""
    score = suspects[0].test.means["roc_auc"]
    text = f"A ROC AUC of {score:.3f}{location} is near perfect, which often means a leak."
    if columns := [repr(effect.column) for effect in suspects[0].effects[:MAX_COLUMNS_NAMED]]:
        text += f" It rests on {format_list(columns)}."
    return (
        f"{text} Check that each column is known before the outcome is (--ignore), and that "
        "related rows are kept together (--group, --time)."
    )


def _describe_missing_model(result: MethodResult) -> str | None:
    if not (result.test.is_complete and result.error):
        return None
    return f"The test figures stand, but no model was delivered: {result.error.rstrip('.')}."


def _describe_missing_models(methods: Sequence[MethodResult]) -> str | None:
    if not (names := [_format_name(r) for r in methods if r.test.is_complete and r.error]):
        return None
    return f"The test figures stand, but no model was delivered for {format_list(names)}."


def _describe_untuned_model(result: MethodResult) -> str:
    sentences = []
    if result.is_untuned:
        sentences.append("No trial finished, so the model has default settings.")
    if count := result.untuned_fold_count:
        folds = f"{count} of {format_count(result.test.fold_count, 'test fold')}"
        sentences.append(f"In {folds} no trial finished, and default settings were tested.")
    elif result.is_untuned and result.test.means:
        sentences.append("The test figures are of tuned models, and may not hold for it.")
    return " ".join(sentences)


def _describe_untuned_models(methods: Sequence[MethodResult]) -> str | None:
    if not (names := [_format_name(r) for r in methods if r.is_untuned or r.untuned_fold_count]):
        return None
    return (
        f"No trial finished in searches of {format_list(names)}: "
        "those models have default settings."
    )


def _describe_unmet_goal(result: MethodResult, baselines: Sequence[MethodResult]) -> str | None:
    goal = result.goal
    if not goal or goal.is_significant or not result.chosen:
        return None
    prefix = f"The requested {goal.metric} of {goal.requested:g} was not shown on held-out rows"
    if goal.held_out is None:
        return f"{prefix}: none tested it."
    text = f"{prefix}: they gave {goal.held_out:.3f}"
    if goal.is_reached and goal.interval:
        return f"{text}, but are so few that it may be as low as {goal.interval[0]:.3f} (95%)."
    for baseline in baselines:
        if baseline.goal and baseline.goal.held_out is not None:
            text += f", and {baseline.goal.held_out:.3f} for the {baseline.name}"
    return f"{text}."


def _describe_unmet_goals(methods: Sequence[MethodResult]) -> str | None:
    unmet = [(_format_name(r), r.goal) for r in methods if r.goal and not r.goal.is_significant]
    if not unmet:
        return None
    _, first = unmet[0]
    text = (
        f"The requested {first.metric} of {first.requested:g} was not shown on held-out rows "
        f"in {len(unmet)} of {format_count(len(methods), 'result')}"
    )
    tested = [(name, goal) for name, goal in unmet if goal.held_out is not None]
    if missed := [f"{name} ({goal.held_out:.3f})" for name, goal in tested if not goal.is_reached]:
        return f"{text}. It was missed by {format_list(missed)}."
    return f"{text}: {'the rows are too few' if tested else 'none tested it'}."


def _format_file_names(sources: Sequence[str]) -> str:
    return format_list([source.rpartition("/")[2] for source in sources])


def _format_name(result: MethodResult) -> str:
    return f"{result.key.model} · {result.key.searcher} on {result.key.dataset}"
