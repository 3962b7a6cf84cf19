"""Formats a study's `answer`: its main result in a few sentences."""

import math
from statistics import fmean

from skewtune.metrics import apply_sign, is_minimized
from skewtune.results.caveats import list_caveats
from skewtune.results.comparison import Comparison
from skewtune.results.formatting import (
    REPLAYED,
    format_count,
    format_list,
    format_metric_name,
    format_speed_up,
)
from skewtune.results.method_results import MethodResult
from skewtune.results.outcome_counts import describe_flagged_rows
from skewtune.results.parameters.formatting import format_advice
from skewtune.results.power import MAX_SAMPLE_SIZE, PowerAnalysis
from skewtune.results.protocol_results import ProtocolResults
from skewtune.results.searcher_ranking import SearcherRanking
from skewtune.results.speed_up import MIN_UNIT_COUNT
from skewtune.results.statistics import ALPHA
from skewtune.results.study_results import StudyResults
from skewtune.results.units import DATASET, SEED
from skewtune.storage.database import StudyDatabase

MAX_LISTED_MEANS = 4


def compose_answer(database: StudyDatabase) -> str:
    """One line each for the result, the caveats, the speed-up and the first parameter."""
    return format_answer(StudyResults(database))


def format_answer(study_results: StudyResults) -> str:
    prefix = [REPLAYED] if study_results.is_replayed else []
    if not study_results.is_finished:
        prefix.append("The study is unfinished.")
    lines = [
        " ".join([*prefix, _describe_result(study_results)]),
        " ".join(list_caveats(study_results)),
        describe_speed_up(study_results),
        _describe_first_parameter(study_results),
    ]
    return "\n".join(line for line in lines if line)


def describe_verdict(comparison: Comparison) -> str:
    """Name the methods that are significantly worse than the one with the best mean rank."""
    leader, tied, others = comparison.names[0], comparison.tied_with_leader, comparison.names[1:]
    units = format_count(comparison.n_units, comparison.unit)
    if not comparison.test:
        return (
            f"With {units}, no test could tell them apart: "
            f"that takes at least {comparison.minimum_unit_count}."
        )
    test_label = f"({comparison.test}, {units}, α = {ALPHA})"
    if comparison.friedman and comparison.friedman.p >= ALPHA:
        test_label = f"(Friedman, {units}, p = {comparison.friedman.p:.2f})"
    if not tied:
        worse = others[0] if len(others) == 1 else "every other"
        return f"It is significantly ahead of {worse} {test_label}."
    if len(tied) < len(others):
        worse = format_list([name for name in others if name not in tied])
        ahead = f"{leader} is significantly ahead of {worse}"
        return f"{ahead}, but indistinguishable from {format_list(tied)} {test_label}."
    return f"{leader} is indistinguishable from {format_list(tied)} {test_label}."


def _describe_result(study_results: StudyResults) -> str:
    descriptions = [
        (protocol_results, text)
        for protocol_results in study_results.protocols
        if (text := _describe_protocol(protocol_results, study_results))
    ]
    if not descriptions:
        return _describe_no_result(study_results)
    (first, text), *others = descriptions
    for protocol_results, _ in others:
        if (
            protocol_results.on_test
            and not first.on_test
            and (comparison := protocol_results.comparison)
        ):
            text += " Selected on test, as in the paper, "
            if comparison.tied_with_leader:
                return f"{text}none is shown to be best, with {_format_means(comparison)}."
            return f"{text}{comparison.names[0]} ranks first, with {comparison.means[0]:.3f}."
    return text


def _describe_no_result(study_results: StudyResults) -> str:
    trials = format_count(sum(study_results.trial_counts.values()), "trial")
    text = f"There is no result after {trials}."
    if study_results.failures:
        text += f" The commonest fault: {study_results.failures[0]['cause']}"
    return text


def _describe_protocol(
    protocol_results: ProtocolResults, study_results: StudyResults
) -> str | None:
    tuned = [
        result for result in protocol_results.by_method.values() if not result.method.is_baseline
    ]
    if len(tuned) == 1 or not protocol_results.metrics:
        best = max(
            tuned,
            key=lambda result: _get_validation_score(result, protocol_results.metric),
            default=None,
        )
        return _describe_single_method(best, protocol_results, study_results) if best else None
    metric = format_metric_name(protocol_results.metric)
    kind = f"{metric} selected on test" if protocol_results.on_test else f"held-out {metric}"
    if comparison := protocol_results.comparison:
        return _describe_ranking(comparison, protocol_results, kind)
    scored = {
        result: score
        for result in tuned
        if (score := result.test.means.get(protocol_results.metric)) is not None
    }
    if len(scored) < 2:
        return (
            _describe_single_method(next(iter(scored)), protocol_results, study_results)
            if scored
            else None
        )
    name = next(iter(scored)).name
    scores = [score for result, score in scored.items() if result.name == name]
    return (
        f"On {format_count(len(scores), 'dataset')}, {name} has a mean {kind} of "
        f"{fmean(scores):.3f}, from {min(scores):.3f} to {max(scores):.3f}."
    )


def _describe_ranking(comparison: Comparison, protocol_results: ProtocolResults, kind: str) -> str:
    """A method is said to rank first only if the tests put it ahead of every other."""
    scope = (
        format_count(comparison.n_units, "dataset")
        if protocol_results.unit is DATASET
        else protocol_results.datasets[0]
    )
    if not comparison.tied_with_leader:
        text = f"On {scope}, {comparison.names[0]} ranks first of {len(comparison.names)}"
        text += f", with a mean {kind} of {comparison.means[0]:.3f}"
        if len(comparison.names) == 2:
            text += f" against {comparison.means[1]:.3f} for {comparison.names[1]}"
        return f"{text}. {describe_verdict(comparison)}"
    subject = (
        "neither method"
        if len(comparison.names) == 2
        else f"none of {len(comparison.names)} methods"
    )
    text = (
        f"On {scope}, {subject} is shown to be best in mean {kind}: {_format_means(comparison)}. "
        f"{describe_verdict(comparison)}"
    )
    if comparison.n_units < comparison.wilcoxon_unit_count:
        if comparison.test:
            required = format_count(comparison.wilcoxon_unit_count, comparison.unit)
            text += f" With fewer than {required}, even a large difference can go undetected."
        return (
            text
            if protocol_results.unit is SEED
            else f"{text} Seeds do not count as {comparison.unit}s."
        )
    runner_up = comparison.tied_with_leader[0]
    power = protocol_results.analyze_power(comparison, runner_up)
    if power.detectable_difference is None:
        return text
    return (
        f"{text} Between {comparison.names[0]} and {runner_up}, the study could have detected a "
        f"difference of about {power.detectable_difference:.2g}. "
        f"{_describe_sample_size(power, f'{power.observed_difference:.2g}')}"
    )


def _format_means(comparison: Comparison) -> str:
    if len(comparison.names) > MAX_LISTED_MEANS:
        return f"from {comparison.means.min():.3f} to {comparison.means.max():.3f}"
    pairs = zip(comparison.names, comparison.means, strict=True)
    return format_list([f"{mean:.3f} for {name}" for name, mean in pairs])


def _describe_sample_size(power: PowerAnalysis, observed: str) -> str:
    size, subject = power.estimate_sample_size(), f"Settling the observed {observed}"
    if size.seed_count:
        return f"{subject} would take about {format_count(size.seed_count, 'seed')}."
    if "seed" in power.unit.key_fields:
        return f"{subject} would take far more seeds."
    if size.unit_count is None:
        return f"{subject} would take over {format_count(MAX_SAMPLE_SIZE, power.unit.name)}."
    text = f"{subject} would take about {format_count(size.unit_count, power.unit.name)}"
    return f"{text}; more seeds alone would not." if power.has_replicate_seeds else f"{text}."


def _get_validation_score(result: MethodResult, metric: str) -> float:
    score = result.best_score
    return -math.inf if score is None else apply_sign(metric, score)


def _describe_single_method(
    result: MethodResult, protocol_results: ProtocolResults, study_results: StudyResults
) -> str | None:
    dataset, metric = result.key.dataset, format_metric_name(protocol_results.metric)
    if (score := result.test.means.get(protocol_results.metric)) is None:
        if result.best_score is None or result.error:
            return None
        return (
            f"On {dataset}, the best trial of {result.name} has {result.best_score:.3f} {metric} "
            "on the rows that chose it. No rows have tested it, and new data will score worse."
        )
    spread = result.test.sds.get(protocol_results.metric)
    score_text = f"{score:.3f} ± {spread:.3f}" if spread else f"{score:.3f}"
    text = f"On {dataset}, {result.name} scores {score_text} {metric}"
    if is_minimized(protocol_results.metric):
        text += " (lower is better)"
    if protocol_results.on_test:
        return f"{text}, selected on test as in the paper: new data will score worse."
    text += " on held-out rows"
    baselines = {
        other.name: other_score
        for other in protocol_results.list_ranked_results(dataset)
        if other.method.is_baseline
        if (other_score := other.test.means.get(protocol_results.metric)) is not None
    }
    if baselines:  # They are ranked, so the first is the one to beat.
        (name, best), *others = baselines.items()
        text += f", against {best:.3f} for an {name}"
        text += "".join(f" ({value:.3f} for an {other})" for other, value in others)
        if spread and abs(score - best) < spread:
            text += ": a gap smaller than that spread"
    if not (point := result.test.operating_point):
        return f"{text}."
    return (
        f"{text}. {describe_flagged_rows(point, study_results.get_description(result)['positive'])}"
    )


def describe_speed_up(study_results: StudyResults) -> str | None:
    """A searcher is called faster only if its simultaneous interval is above 1."""
    ranking = study_results.searcher_ranking
    if not ranking or not ranking.speed_ups:
        return None
    rows = "Selected on test" if study_results.protocols[0].on_test else "On validation rows"
    if ranking.get_unit("regret") is not DATASET:
        rows += ", for these data only"
    by_ratio = sorted(ranking.speed_ups.items(), key=lambda item: -item[1].ratio)
    if faster := [(name, speed_up) for name, speed_up in by_ratio if speed_up.is_faster]:
        ratios = [
            f"{format_speed_up(speed_up.ratio, speed_up.interval)} for {name}"
            for name, speed_up in faster
        ]
        return f"{rows}, the speed-up over {ranking.random}, in trials, is {format_list(ratios)}."
    return f"{rows}, {_describe_no_speed_up(ranking, by_ratio[0][0])}"


def _describe_no_speed_up(ranking: SearcherRanking, name: str) -> str:
    highest = ranking.speed_ups[name]
    if highest.interval is None:
        units = format_count(ranking.count_units("regret"), ranking.get_unit("regret").name)
        return (
            f"a speed-up over {ranking.random} cannot be tested with {units}: "
            f"that takes at least {MIN_UNIT_COUNT}."
        )
    text = (
        f"no searcher is shown to need fewer trials than {ranking.random}. The highest speed-up, "
        f"of {name}, is {format_speed_up(highest.ratio, highest.interval)}."
    )
    power = ranking.analyze_power(name)
    if power.detectable_difference is None:
        return text
    if detectable := ranking.find_detectable_speed_up(name):
        text += f" The study could have detected about {detectable:.1f}×."
    else:
        text += " Even a large one could have gone undetected."
    if round(highest.ratio, 2) > 1:
        text += f" {_describe_sample_size(power, f'{highest.ratio:.2f}×')}"
    return text


def _describe_first_parameter(study_results: StudyResults) -> str | None:
    first_parameter = next(iter(study_results.parameter_summaries.values()), None)
    return format_advice(first_parameter, study_results) if first_parameter else None
