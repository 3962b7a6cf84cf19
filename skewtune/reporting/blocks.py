"""The report's block types. Their text is unescaped: each output format escapes it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from matplotlib.figure import Figure

MISSING = "–"
BAR_CELL_WIDTH = 24  # in characters, on a narrow screen


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # unrounded, for CSV
    sd: float | None = None
    is_sd_shown: bool = True  # in HTML. CSV and LaTeX always have it.
    best: bool = False
    shade: float = 0.0  # of its background, from 0 to 1
    bar: float = 0.0  # the length of a bar beside it, from 0 to 1
    note: str | None = None  # becomes a footnote


def to_cell(cell: Cell | str) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell


def make_number_cell(
    value: float | None, spec: str = "z.3f", missing: str = MISSING, **style: Any
) -> Cell:
    if value is None or not math.isfinite(value):
        return Cell(missing, note=style.get("note"))
    return Cell(format(value, spec), float(value), **style)


@dataclass(eq=False)
class ReportTable:
    name: str  # of its files
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]  # strings are left-aligned text
    groups: Sequence[str] = ()  # for each column, a heading above its own

    @property
    def notes(self) -> list[str]:
        cells = (cell for row in self.rows for cell in row if isinstance(cell, Cell))
        return list(dict.fromkeys(cell.note for cell in cells if cell.note))

    @property
    def prose(self) -> list[bool]:
        """For each column, whether it holds text rather than numbers."""
        return [isinstance(cell, str) for cell in self.rows[0]]

    @property
    def column_titles(self) -> list[str]:
        """Each column's heading, after that of its group."""
        groups = self.groups or [""] * len(self.header)
        pairs = zip(groups, self.header, strict=True)
        return [f"{group}: {name}" if group else name for group, name in pairs]

    @property
    def line_length(self) -> int:
        """The table's width in characters, if its text is wrapped at every space."""
        columns = zip(self.header, *self.rows, strict=True)
        return sum(2 + max(map(_measure_unbreakable_width, column)) for column in columns)

    @property
    def spans(self) -> list[tuple[str, int]]:
        return [(group, len(list(columns))) for group, columns in groupby(self.groups)]


def _measure_unbreakable_width(entry: Cell | str) -> int:
    if isinstance(entry, str):
        return max(map(len, entry.split()), default=0)
    if entry.bar:
        return BAR_CELL_WIDTH
    return len(entry.text if entry.sd is None or not entry.is_sd_shown else f"{entry.text} ± 0.000")


@dataclass(eq=False)
class Picture:
    name: str
    title: str  # on the page only, since a paper gives a figure its own caption
    caption: str
    figure: Figure
    # Rearranges `figure` for a phone's screen. None if it has half the page's width already.
    make_narrow: Callable[[], None] | None


@dataclass(frozen=True)
class Card:
    """A small bar chart, drawn in HTML so that it fits any screen width."""

    title: str
    remark: str
    bars: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Cards:
    caption: str
    cards: Sequence[Card]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass
class Section:
    """A nested section is collapsed by default."""

    title: str
    blocks: list["Block"] = field(default_factory=list)
    on_test: bool = False


Block = str | ReportTable | Picture | Cards | Code | Section


def flatten_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from flatten_blocks(block.blocks) if isinstance(block, Section) else [block]
