"""The Pareto fronts of a study with several objectives."""

from skewtune.reporting.blocks import Block, Cell, Picture, ReportTable, make_number_cell
from skewtune.reporting.canvas import Canvas, format_label
from skewtune.reporting.styles import GREY, MethodStyles
from skewtune.results.formatting import format_config, format_metric_name
from skewtune.results.pareto import ParetoFront
from skewtune.results.study_results import StudyResults

MAX_PLOTTED = 6
COST_NAMES = {"member_steps": "training steps", "seconds": "compute seconds"}


def render_pareto_fronts(study_results: StudyResults) -> list[Block]:
    fronts = list(study_results.pareto_fronts.values())
    if not fronts:
        return []
    styles = MethodStyles(study_results.spec)
    pictures = [_plot_front(front, styles) for front in fronts[:MAX_PLOTTED]]
    return [*pictures, _tabulate_fronts(fronts)]


def _format_objective(objective: str) -> str:
    return COST_NAMES.get(objective) or format_metric_name(objective)


def _describe_search(front: ParetoFront) -> str:
    return f"{front.key.model} by {front.key.searcher} on {front.key.dataset}"


def _describe_rows(front: ParetoFront) -> str:
    return "selected on test" if front.key.on_test else "on validation rows"


def _plot_front(front: ParetoFront, styles: MethodStyles) -> Picture:
    vertical, horizontal = front.objectives[:2]
    style = styles.get_style(front.key.model, front.key.searcher)
    keys = {"on the front": (True, style.colour, "o"), "dominated": (False, GREY, "x")}
    canvas = Canvas(format_label(_describe_search(front)), is_half_width=True, keys=list(keys))
    (axes,) = canvas.panels
    handles = []
    for is_optimal, colour, marker in keys.values():
        points = [point for point in front.points if point.is_optimal == is_optimal]
        x, y = ([point.values[name] for point in points] for name in (horizontal, vertical))
        handles += axes.plot(x, y, linestyle="none", marker=marker, color=colour, markersize=5)
    canvas.legend(handles)
    axes.set(xlabel=_format_objective(horizontal), ylabel=_format_objective(vertical))
    caption = (
        f"Each trial of seed {front.key.seed}, fold {front.key.fold}, {_describe_rows(front)}."
    )
    return canvas.to_picture(f"pareto {_describe_search(front)}", caption)


def _tabulate_fronts(fronts: list[ParetoFront]) -> ReportTable:
    objectives = fronts[0].objectives
    formats = [",.0f" if name == "member_steps" else "z.3f" for name in objectives]
    rows: list[list[Cell | str]] = [
        [
            _describe_search(front),
            make_number_cell(point.trial, "d"),
            *map(make_number_cell, point.values.values(), formats),
            format_config(point.searched),
        ]
        for front in fronts
        for point in front.optimal_points
    ]
    header = ["search", "trial", *map(_format_objective, objectives), "searched parameters"]
    caption = (
        f"The trials that no other trial of their search dominates, {_describe_rows(fronts[0])}. "
        "The saved model follows the first objective."
    )
    return ReportTable("pareto front", caption, header, rows)
