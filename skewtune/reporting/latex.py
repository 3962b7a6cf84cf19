"""Exports a table as LaTeX floats that fit a page."""

import re
from collections.abc import Iterator, Sequence
from math import ceil

from skewtune.reporting.blocks import Cell, ReportTable, to_cell

PREAMBLE = r"% Needs \usepackage{booktabs,adjustbox}"
# What fits 6.5 by 9 inches in \small, in characters and lines. A larger table is divided.
PAGE_WIDTH, PAGE_HEIGHT = 100, 40
COLUMN_GAP, MAX_TEXT_WIDTH = 3, 36
EM_PER_CHARACTER = 0.5

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # After a line's end, these two would be read as its options.
    | {"[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "α": r"$\alpha$", "χ": r"$\chi$", "²": "$^2$", "·": r"$\cdot$", "–": "--"}
    | {"τ": r"$\tau$", "ρ": r"$\rho$", "×": r"$\times$"}
)


def export_latex(table: ReportTable, stem: str) -> str:
    """One float for each part of `table`, labelled `tab:STEM`, `tab:STEM:2` and so on."""
    label = "tab:" + re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-")
    lines = [PREAMBLE]
    for number, part in enumerate(_split_table(table), start=1):
        if number == 1:
            lines += _format_float(part, _escape(table.caption), label)
        else:
            lines += _format_float(part, rf"Table~\ref{{{label}}}, continued.", f"{label}:{number}")
    return "\n".join(lines) + "\n"


def _split_table(table: ReportTable) -> Iterator[ReportTable]:
    """Each part repeats the leading text columns, which identify a row."""
    widths = [min(width, MAX_TEXT_WIDTH) + COLUMN_GAP for width in _measure_columns(table)]
    key_count = 2 if table.prose[:2] == [True, True] else 1
    keys = list(range(key_count))
    parts = [keys]
    for index in range(key_count, len(widths)):
        if parts[-1] != keys and sum(widths[i] for i in [*parts[-1], index]) > PAGE_WIDTH:
            parts.append(keys)
        parts[-1] = [*parts[-1], index]
    for indices in parts:
        header = [table.header[index] for index in indices]
        groups = [table.groups[index] for index in indices] if table.groups else []
        for rows in _split_rows([[row[index] for index in indices] for row in table.rows]):
            yield ReportTable(table.name, table.caption, header, rows, groups)


def _split_rows(rows: Sequence[Sequence[Cell | str]]) -> list[list[Sequence[Cell | str]]]:
    pages: list[list[Sequence[Cell | str]]] = [[]]
    used_line_count = 0
    for row in rows:
        line_count = ceil(max(1, *map(_measure_cell, row)) / MAX_TEXT_WIDTH)
        if pages[-1] and used_line_count + line_count > PAGE_HEIGHT:
            pages.append([])
            used_line_count = 0
        pages[-1].append(row)
        used_line_count += line_count
    return pages


def _measure_columns(table: ReportTable) -> list[int]:
    """In characters."""
    columns = zip(table.header, *table.rows, strict=True)
    return [max(map(_measure_cell, column)) for column in columns]


def _measure_cell(entry: Cell | str) -> int:
    cell = to_cell(entry)
    return len(cell.text if cell.sd is None else f"{cell.text} ± {cell.sd:.3f}")


def _format_float(table: ReportTable, caption: str, label: str) -> list[str]:
    notes = table.notes
    spans = [rf"\multicolumn{{{n}}}{{c}}{{{_escape(group)}}}" for group, n in table.spans]
    head = [row for row in (spans, list(map(_escape, table.header))) if row]
    body = [[_format_cell(to_cell(cell), notes) for cell in row] for row in table.rows]
    alignments = "".join(map(_format_alignment, table.prose, _measure_columns(table)))
    return [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\label{{{label}}}",
        r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.85\textheight}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        *(" & ".join(row) + r" \\" for row in head),
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        *(rf"\par{{\footnotesize $^{{{i}}}$ {_escape(note)}}}" for i, note in enumerate(notes, 1)),
        r"\end{table}",
    ]


def _format_alignment(is_text: bool, width: int) -> str:
    if width > MAX_TEXT_WIDTH:
        return f"p{{{MAX_TEXT_WIDTH * EM_PER_CHARACTER:g}em}}"
    return "l" if is_text else "r"


def _format_cell(cell: Cell, notes: list[str]) -> str:
    text = rf"\textbf{{{_escape(cell.text)}}}" if cell.best else _escape(cell.text)
    text += "" if cell.sd is None else rf" $\pm$ {cell.sd:.3f}"
    return text + (f"$^{{{notes.index(cell.note) + 1}}}$" if cell.note else "")


def _escape(text: str) -> str:
    return re.sub(r"[\x00-\x20\x7f]+", " ", text).translate(_ESCAPES)
