"""Converts parsed command-line options to study spec fields."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from skewtune.data.options import DataOptions
from skewtune.errors import InputError
from skewtune.storage.spec import Resources, StudySpec


def get_given_options(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def build_table_fields(options: Namespace, source: str) -> dict[str, Any]:
    names = DataOptions.model_fields.keys() - {"name"}
    fields = get_given_options(options, names) | {"source": source}
    if "missing" in fields:
        fields["missing"] = _parse_missing_values(fields["missing"])
    return fields


def _parse_missing_values(assignments: Iterable[str]) -> dict[str, list[str]]:
    by_column: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, value = map(str.strip, assignment.partition("="))
        if not (name and equals):
            raise InputError(f"--missing takes COLUMN=VALUE, such as age=-1; got {assignment!r}")
        by_column.setdefault(name, []).extend([value] if value else [])
    return by_column


def build_study_fields(options: Namespace) -> dict[str, Any]:
    """Most options have the same name as their spec field."""
    fields = get_given_options(options, StudySpec.model_fields.keys() - {"name"})
    for option, key in (("model", "models"), ("searcher", "searchers"), ("seed", "seeds")):
        if (value := getattr(options, option, None)) is not None:
            fields[key] = [value]
    if "set" in fields:
        fields["set"] = dict(map(_parse_assignment, fields["set"]))
    if resources := get_given_options(options, Resources.model_fields):
        fields["resources"] = resources
    return fields


def _parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise InputError(f"--set takes NAME=VALUE, such as epochs=200; got {text!r}")
    return name.strip(), value
