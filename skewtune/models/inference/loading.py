"""Locates and loads a model file, and checks that its schema, model and profile agree."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from skewtune.data.columns.schema import Schema
from skewtune.errors import InputError
from skewtune.models.inference import archive, migrations
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.profile import Profile


def find_model_file(path: str | Path) -> Path:
    """Return `path` if it is not a directory, or else the only model file in it."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return path
    files = sorted(path.glob("models/*.skewtune")) or sorted(path.glob("*.skewtune"))
    if not files:
        raise InputError(f"{path} holds no model; `skewtune tune` writes one")
    if len(files) > 1:
        raise InputError(f"{path} holds {len(files)} models; name one, such as {files[0]}")
    return files[0]


def load_model_parts(
    file: Path, trusted: Sequence[str] | Literal[True]
) -> tuple[Schema, TunedModel, Profile | None]:
    tuned, stored, profile = archive.load_archive(file, trusted)
    try:
        schema = Schema.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{file} is damaged: its schema is invalid") from error
    if not _are_consistent(schema, tuned):
        raise InputError(f"{file} is damaged: its schema does not match its model")
    if profile is not None and not profile.matches(schema):
        raise InputError(f"{file} is damaged: its profile does not match its schema")
    return migrations.migrate_schema(schema, tuned.encoder), tuned, profile


def _are_consistent(schema: Schema, tuned: TunedModel) -> bool:
    per_class = (schema.labels, tuned.decision.weights)
    return len(schema.source_columns) == tuned.encoder.n_columns and all(
        len(values) == len(schema.classes) for values in per_class if values is not None
    )
