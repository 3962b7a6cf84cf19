"""Renders the comparison of searchers: scores, ranks and costs."""

import math
from collections import defaultdict
from itertools import chain

from skewtune.metrics import apply_sign
from skewtune.reporting import searcher_figures as figures
from skewtune.reporting.blocks import Block, Cell, ReportTable, Section, make_number_cell
from skewtune.reporting.styles import assign_searcher_styles
from skewtune.results.efficiency import SearchHistory
from skewtune.results.formatting import (
    format_count,
    format_duration,
    format_metric_name,
    format_significant,
)
from skewtune.results.protocol_results import ProtocolResults
from skewtune.results.searcher_costs import SearcherCost, compute_searcher_costs
from skewtune.results.searcher_ranking import SearcherRanking
from skewtune.results.study_results import StudyResults

# With more pairs of dataset and model than this, none gets its own plots.
MAX_PLOTTED = 4

REGRET_NOTE = (
    "Regret is the gap to the best score that any searcher found on the same split, as a share of "
    "the dataset's usual gap from worst to best. Held-out regret is on a scale of its own."
)
TARGET_NOTE = (
    "The target is the final mean relative regret of random search or, without it, of the median "
    "searcher. Relative regret is scaled so that every dataset has the same weight."
)
SECONDS_NOTE = (
    "Compute seconds are CPU time or, for a trial on a GPU, its worker's wall time, without "
    "start-up. Trials that train together share theirs by size and length, and work that searches "
    "have in common is charged in full to each."
)


def render_searchers(protocol_results: ProtocolResults, study_results: StudyResults) -> list[Block]:
    if len(study_results.spec.searchers) < 2:
        return []
    groups: dict[str, list[SearchHistory]] = defaultdict(list)
    for result in protocol_results.by_method.values():
        if histories := [
            history
            for history in study_results.get_histories(result.method)
            if not history.has_failed
        ]:
            groups[f"{result.key.model} on {result.key.dataset}"] += histories
    if not groups:
        return []
    costs_by_subject = {
        subject: compute_searcher_costs(histories, protocol_results.spec)
        for subject, histories in groups.items()
    }
    styles = assign_searcher_styles(study_results.spec.searchers)
    blocks: list[Block] = []
    if ranking := study_results.rank_searchers(protocol_results):
        blocks.append(_render_ranking(ranking, protocol_results, study_results))
        blocks += figures.plot_overall(ranking, protocol_results, styles)
    if len(costs_by_subject) == 1:
        ((subject, compared),) = costs_by_subject.items()
        blocks += figures.plot_single_dataset(
            subject, compared, protocol_results, styles, figures.COSTS
        )
        blocks.append(
            _render_costs(
                costs_by_subject, protocol_results, f"efficiency {protocol_results.title}"
            )
        )
    else:
        pooled = compute_searcher_costs(chain.from_iterable(groups.values()), protocol_results.spec)
        blocks.append(
            _render_costs({"all": pooled}, protocol_results, f"efficiency {protocol_results.title}")
        )
        collapsed: list[Block] = [
            _render_costs(
                costs_by_subject,
                protocol_results,
                f"efficiency by dataset {protocol_results.title}",
            )
        ]
        if len(costs_by_subject) <= MAX_PLOTTED:
            for subject, compared in costs_by_subject.items():
                collapsed += figures.plot_single_dataset(
                    subject, compared, protocol_results, styles, ["trials"]
                )
        blocks.append(Section("By dataset and model", collapsed))
    return [*blocks, f"{REGRET_NOTE} {TARGET_NOTE} {SECONDS_NOTE}"]


def _render_ranking(
    ranking: SearcherRanking, protocol_results: ProtocolResults, study_results: StudyResults
) -> ReportTable:
    entries = study_results.summarize_searchers(protocol_results)

    def make_column(key: str, spec: str) -> list[Cell | str]:
        """The lowest is the best."""
        values = [getattr(entry, key) for entry in entries.values()]
        return [make_number_cell(value, spec, best=value == min(values)) for value in values]

    rows = "selected on test" if protocol_results.on_test else "validation"
    columns: dict[tuple[str, str], list[Cell | str]] = {
        ("", "searcher"): list(entries),
        (rows, "regret"): make_column("regret", ".3f"),
        (rows, "mean rank"): make_column("mean_rank", ".2f"),
    }
    if ranking.has_held_out:
        columns["held out", "regret"] = make_column("held_out_regret", ".3f")
        columns["held out", "mean rank"] = make_column("held_out_mean_rank", ".2f")
    unit = ranking.get_unit("regret").name
    caption = (
        f"At the end of the searches, over {format_count(ranking.count_units('regret'), unit)}."
    )
    if ranking.has_held_out and len(study_results.spec.models) == 1:
        caption += " The held-out mean rank is among all methods of the results."
    if ranking.speed_ups:
        group = f"speed-up over {ranking.random}"
        intervals = [entry.speed_up_interval or (None, None) for entry in entries.values()]
        columns[group, "times"] = [
            make_number_cell(entry.speed_up, ".2f") for entry in entries.values()
        ]
        columns[group, "95% from"] = [make_number_cell(low, ".2f") for low, _ in intervals]
        columns[group, "to"] = [make_number_cell(high, ".2f") for _, high in intervals]
        caption += (
            " The speed-up is how many times fewer trials reach the same mean relative regret "
            f"({rows}), and its intervals hold for all searchers at once."
        )
    if simulated := study_results.simulation:
        wall_times = [simulated["wall_seconds"].get(searcher) for searcher in entries]
        group = f"simulated on {format_count(simulated['workers'], 'worker')}"
        columns[group, "wall time of a search"] = [
            make_number_cell(None)
            if wall_time is None
            else Cell(format_duration(wall_time), float(wall_time))
            for wall_time in wall_times
        ]
    group_headers, header = zip(*columns, strict=True)
    lines = list(zip(*columns.values(), strict=True))
    return ReportTable(f"searchers {protocol_results.title}", caption, header, lines, group_headers)


def _render_costs(
    groups: dict[str, dict[str, SearcherCost]], protocol_results: ProtocolResults, name: str
) -> ReportTable:
    lines = [
        _make_cost_cells(subject if len(groups) > 1 else None, cost, compared, protocol_results)
        for subject, compared in groups.items()
        for cost in compared.values()
    ]
    group_headers, header = zip(*lines[0], strict=True)
    caption = f"What each searcher reached and spent, {protocol_results.title}."
    return ReportTable(
        name, caption, header, [list(line.values()) for line in lines], group_headers
    )


def _make_cost_cells(
    subject: str | None,
    cost: SearcherCost,
    compared: dict[str, SearcherCost],
    protocol_results: ProtocolResults,
) -> dict[tuple[str, str], Cell | str]:
    """Keyed by (group header, column header)."""
    metric, target, search = (
        format_metric_name(protocol_results.metric),
        "to the target",
        "a search (mean)",
    )
    cells: dict[tuple[str, str], Cell | str] = {("", "search"): subject} if subject else {}
    efficiency = cost.efficiency
    cells["", "searcher"] = efficiency.searcher
    is_best = efficiency.best == max(other.efficiency.best for other in compared.values())
    cells[metric, "best trial"] = make_number_cell(
        apply_sign(protocol_results.metric, efficiency.best), best=is_best
    )
    if not protocol_results.on_test:
        cells[metric, "held out"] = make_number_cell(
            apply_sign(protocol_results.metric, efficiency.test)
        )
    return cells | {
        (target, "trials"): _format_cost_to_target(cost.to_target.get("trials")),
        (target, "seconds"): _format_cost_to_target(cost.to_target.get("seconds")),
        (search, "trials"): make_number_cell(efficiency.get_mean_cost("trials"), ",.0f"),
        (search, "training steps"): make_number_cell(
            efficiency.get_mean_cost("member_steps"), ",.0f"
        ),
        (search, "seconds"): _make_seconds_cell(efficiency.get_mean_cost("seconds")),
        (search, "searcher overhead (s)"): _make_seconds_cell(efficiency.thinking_seconds),
        (search, "trials at once"): make_number_cell(efficiency.histories[0].in_flight, "d"),
    }


def _format_cost_to_target(cost: float | None) -> Cell:
    if cost is None:
        return make_number_cell(None)
    return Cell(format_significant(cost), cost) if math.isfinite(cost) else Cell("not reached")


def _make_seconds_cell(seconds: float) -> Cell:
    return Cell(format_significant(seconds), float(seconds))
