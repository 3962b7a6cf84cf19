"""Matplotlib figures with a fixed layout. An automatic layout would draw each twice."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from skewtune.reporting.blocks import Picture
from skewtune.reporting.styles import BLACK, GREY

TEXT_COLOUR, GRID_COLOUR = BLACK, "#e6e9ee"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a user's name is only a `$`
    "svg.fonttype": "none",
    "svg.hashsalt": "skewtune",  # the same database gives the same bytes
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "text.color": TEXT_COLOUR,
    "axes.labelcolor": TEXT_COLOUR,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID_COLOUR,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": TEXT_COLOUR,
    "ytick.labelcolor": TEXT_COLOUR,
    "legend.frameon": False,
}
# In inches.
WIDTH, LEFT, RIGHT, BOTTOM, TOP, LEGEND_ROW = 10.4, 0.8, 0.15, 0.62, 0.15, 0.24
CHARACTER_WIDTH, LEGEND_KEY, MIN_PANEL_WIDTH = 0.07, 0.68, 2.5
MAX_LEGEND_COLUMNS = 6
# Plots with fewer points are omitted.
MIN_POINTS = 4


@contextmanager
def apply_style() -> Iterator[None]:
    """Temporarily replace the user's Matplotlib settings with `STYLE`."""
    defaults = {key: v for key, v in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|.*does not support")  # the browser draws the text
        yield


def format_label(text: str, max_length: int = 48) -> str:
    """Replace the characters that XML forbids, and truncate to `max_length`."""
    text = "".join(c if c.isprintable() else " " for c in text)
    if len(text) <= max_length:
        return text
    n_first = max_length * 2 // 3
    n_last = max_length - n_first - 1
    return f"{text[:n_first]}…{text[-n_last:]}"


def compute_margin(names: Sequence[str]) -> float:
    """The left margin, in inches, that fits `names` as tick labels."""
    return max(LEFT, 0.25 + CHARACTER_WIDTH * max(map(len, names)))


def set_log_scale(axes: Axes, axis_name: Literal["x", "y"]) -> None:
    """Use plain tick labels, since Matplotlib's default ones for a log axis need mathtext."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    low, high = axes.get_xlim() if axis_name == "x" else axes.get_ylim()
    if high > 300 * low:
        axis.set_major_locator(LogLocator(numticks=8))
    elif high > 4 * low:
        multiples = (1.0, 3.0) if high > 30 * low else (1.0, 2.0, 5.0)
        axis.set_major_locator(LogLocator(subs=multiples, numticks=12))
    else:
        axis.set_major_locator(_create_tick_locator())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def _create_tick_locator() -> MaxNLocator:
    """Use few ticks, since they dominate the rendering time."""
    return MaxNLocator(6, steps=[1, 2, 5, 10])


class Canvas:
    """A grid of panels under a legend.

    `title` is not drawn. `keys` are the legend's labels.
    Two half-width figures share a row of the page.
    """

    def __init__(
        self,
        title: str,
        n_panels: int = 1,
        n_columns: int = 1,
        height: float = 2.5,
        keys: Sequence[str] = (),
        left: float = LEFT,
        is_half_width: bool = False,
    ) -> None:
        self._title, self._keys = title, [format_label(key) for key in keys]
        self._height, self._left, self._is_half_width = height, left, is_half_width
        self._figure = Figure()
        self._handles: Sequence[Artist] = []
        self.panels: list[Axes] = [self._figure.add_axes((0, 0, 1, 1)) for _ in range(n_panels)]
        for axes in self.panels:
            axes.xaxis.set_major_locator(_create_tick_locator())
            axes.yaxis.set_major_locator(_create_tick_locator())
            # Fixed label coordinates avoid measuring the tick labels.
            axes.xaxis.set_label_coords(0.5, -0.3 / height)
        self._arrange(WIDTH / 2 if is_half_width else WIDTH, n_columns)

    def legend(self, handles: Sequence[Artist]) -> None:
        """A handle for each of the keys."""
        self._handles = handles
        self._figure.legends.clear()
        self._figure.legend(
            handles,
            # Older versions leave out a name that begins with `_`.
            [f"\u200b{key}" if key.startswith("_") else key for key in self._keys],
            loc="upper left",
            bbox_to_anchor=(0, 1),
            ncols=self._count_legend_columns(self._figure.get_figwidth()),
            borderaxespad=0.1,
            columnspacing=1.2,
            handlelength=2.6,
        )

    def to_picture(self, name: str, caption: str) -> Picture:
        make_narrow = None if self._is_half_width else self._make_narrow
        return Picture(name, self._title, caption, self._figure, make_narrow)

    def _make_narrow(self) -> None:
        self._arrange(max(WIDTH / 2, self._left + MIN_PANEL_WIDTH), n_columns=1)
        if self._handles:
            self.legend(self._handles)

    def _arrange(self, width: float, n_columns: int) -> None:
        height, left = self._height, self._left
        top = TOP + LEGEND_ROW * math.ceil(len(self._keys) / self._count_legend_columns(width))
        total = top + math.ceil(len(self.panels) / n_columns) * (height + BOTTOM)
        self._figure.set_size_inches(width, total)
        step = (width - RIGHT) / n_columns
        for index, axes in enumerate(self.panels):
            row, column = divmod(index, n_columns)
            x, y = column * step + left, total - top - row * (height + BOTTOM) - height
            axes.set_position((x / width, y / total, (step - left) / width, height / total))
            axes.yaxis.set_label_coords(-0.58 / (step - left), 0.5)

    def _count_legend_columns(self, width: float) -> int:
        key_width = LEGEND_KEY + CHARACTER_WIDTH * max(map(len, self._keys), default=0)
        return max(1, min(MAX_LEGEND_COLUMNS, int(width / key_width)))
