"""The colour, dash pattern and marker of each series, for the report and for MLflow.

Dash patterns and markers identify a series in greyscale.
"""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from skewtune.results.protocol_results import ProtocolResults
from skewtune.storage.records import BASELINE, BASELINES, PORTFOLIO
from skewtune.storage.spec import SearcherSpec, StudySpec

# The first six are Okabe and Ito's colour-blind-safe palette.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#5d3a9b", "#7a5230", "#7b8594", "#1c2430"),
    *("#999933", "#882255", "#44aa99", "#ee3377"),
)
BLUE, ORANGE, GREEN, PINK, YELLOW, SKY_BLUE, PURPLE, BROWN, GREY, BLACK, *_ = COLOURS
MARKERS = "o<^DvPX*s>phd8"  # one for each colour
DASHES: tuple[Any, ...] = (
    *("solid", (0, (1, 1.2)), (0, (5, 2)), (0, (5, 1.5, 1, 1.5))),
    *((0, (9, 2)), (0, (2.5, 2.5)), (0, (4, 1.2, 1, 1.2, 1, 1.2))),
)
# Fixed, so that figures from different studies can be compared.
SEARCHER_COLOURS = {
    "tpe": BLUE,
    "gp": GREEN,
    "grid": YELLOW,
    "random": GREY,
    "ga": PINK,
    "transfer": ORANGE,
    PORTFOLIO: PURPLE,
}
SPARE_COLOURS = [colour for colour in COLOURS if colour not in (*SEARCHER_COLOURS.values(), BLACK)]
# The most series that one figure distinguishes.
MAX_SERIES = 10


class SeriesStyle(NamedTuple):
    colour: str
    dashes: Any  # a line style of Matplotlib's
    marker: str

    @classmethod
    def from_index(cls, index: int) -> "SeriesStyle":
        index %= len(COLOURS)
        return cls(COLOURS[index], DASHES[index % len(DASHES)], MARKERS[index])

    @classmethod
    def from_colour(cls, colour: str) -> "SeriesStyle":
        return cls.from_index(COLOURS.index(colour))

    def to_line_options(self, **overrides: Any) -> dict[str, Any]:
        """Keywords of `Axes.plot`. By default, markers are spaced evenly along the line."""
        markers = {"marker": self.marker, "markersize": 5, "markevery": 0.15}
        return {"color": self.colour, "linestyle": self.dashes} | markers | overrides


def assign_searcher_styles(searchers: Sequence[SearcherSpec]) -> dict[str, SeriesStyle]:
    """By title. Other searchers get the first unused spare colour from a hash of their title."""
    titles = [searcher.title for searcher in searchers]
    colours = {title: SEARCHER_COLOURS[title] for title in titles if title in SEARCHER_COLOURS}
    for searcher in searchers:  # a relabelled searcher keeps its colour, if that is unused
        if (
            searcher.name in SEARCHER_COLOURS
            and SEARCHER_COLOURS[searcher.name] not in colours.values()
        ):
            colours.setdefault(searcher.title, SEARCHER_COLOURS[searcher.name])
    for title in sorted(set(titles) - colours.keys()):
        start = zlib.crc32(title.encode(errors="replace")) % len(SPARE_COLOURS)
        free = [
            colour
            for colour in (*SPARE_COLOURS[start:], *SPARE_COLOURS[:start])
            if colour not in colours.values()
        ]
        colours[title] = free[0] if free else SPARE_COLOURS[start]
    return {title: SeriesStyle.from_colour(colour) for title, colour in colours.items()}


class MethodStyles:
    """A method has its searcher's style, and a marker for its model.

    With only one searcher, each further model has another style.
    """

    def __init__(self, spec: StudySpec) -> None:
        self._searcher_styles = assign_searcher_styles(spec.searchers)
        self._model_indices = {model.title: index for index, model in enumerate(spec.models)}

    def get_style(self, model: str, searcher: str) -> SeriesStyle:
        if model in BASELINES:
            style = SeriesStyle.from_colour(BLACK)
            return style if model == BASELINE else style._replace(dashes=DASHES[1], marker="s")
        # A model with nothing to search has no searcher.
        own_style = self._searcher_styles.get(searcher, SeriesStyle.from_colour(BROWN))
        index = self._model_indices[model]
        if len(self._searcher_styles) > 1:
            marker_index = (MARKERS.index(own_style.marker) + index) % len(MARKERS)
            return own_style._replace(marker=MARKERS[marker_index])
        others = [colour for colour in COLOURS if colour not in (own_style.colour, BLACK)]
        colours = [own_style.colour, *others]
        return SeriesStyle.from_colour(colours[index % len(colours)])


def assign_result_styles(protocol_results: ProtocolResults) -> dict[str, SeriesStyle]:
    """By the name of each method in the results."""
    styles = MethodStyles(protocol_results.spec)
    return {
        result.name: styles.get_style(result.key.model, result.key.searcher)
        for result in protocol_results.by_method.values()
    }
