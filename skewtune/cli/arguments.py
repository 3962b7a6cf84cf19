"""The command line's parser."""

import argparse
from importlib import metadata
from typing import NoReturn

from skewtune.cli.parsers import models, studies
from skewtune.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="skewtune", description="Tune classifiers for imbalanced tables.")
    parser.add_argument("--version", action="version", version=metadata.version("skewtune"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    studies.add_commands(add_command)
    models.add_commands(add_command)
    return parser
