"""Options that several commands share."""

import argparse
from collections.abc import Callable

DATA_HELP = "a file, a URI or a catalogue name (`skewtune data` lists them)"

# Adds a command, from its name and its summary.
AddCommand = Callable[[str, str], argparse.ArgumentParser]


def parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON, and nothing else")


def add_trust(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--trust",
        metavar="TYPE",
        action="append",
        default=[],
        help="allow a type of your own in the model's file",
    )


def add_layout(command: argparse.ArgumentParser) -> None:
    command.add_argument("--sheet", help="the sheet of a workbook")
    command.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds column names",
    )
    add_encoding(command)


def add_encoding(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--encoding", metavar="NAME", help="of a text file, such as cp1250 (default: detected)"
    )
