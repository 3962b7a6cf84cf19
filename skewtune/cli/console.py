"""The stdout and stderr consoles. They never interpret text as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_notice(text: str) -> None:
    errors.print(text)


def print_paragraph(text: str) -> None:
    """Wrap at word boundaries in a terminal, and not at all in a pipe."""
    output.print(text, soft_wrap=not output.is_terminal)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], console: Console = output
) -> None:
    table = Table(box=None, show_header=any(header), pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    # A pipe has no width, so it gets a generous one.
    Console(stderr=console.stderr, width=None if console.is_terminal else 200).print(table)
