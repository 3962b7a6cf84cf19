"""Reads a study file."""

import glob
from pathlib import Path
from typing import Any

import yaml

from skewtune.data.catalogue import list_dataset_names
from skewtune.errors import InputError
from skewtune.storage.spec import StudySpec

RERUN_KEY = "rerun"  # of a study file, and not of its spec


def load_study_file(path: Path) -> dict[str, Any]:
    try:
        fields = yaml.safe_load(path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict) or not all(isinstance(key, str) for key in fields):
        raise InputError(f"{path} should hold keys and values, such as `datasets: [glass0]`")
    return fields


def read_spec(path: Path) -> dict[str, Any]:
    """Read a study file. Relative paths in it are resolved against the file's directory."""
    fields = load_study_file(path)
    fields.pop(RERUN_KEY, None)

    def resolve_source(source: str | None) -> str | None:
        matches = source and glob.glob(source, root_dir=path.parent, recursive=True)  # noqa: PTH207
        return (
            str(path.parent / source)
            if source and matches and source not in list_dataset_names()
            else source
        )

    if isinstance(fields.get("replay"), str):
        table = path.parent / Path(fields["replay"]).expanduser()
        return {"name": path.stem} | fields | {"replay": str(table)}
    spec = StudySpec.parse(fields)
    datasets = [
        options.model_copy(
            update={"source": resolve_source(options.source), "test": resolve_source(options.test)}
        )
        for options in spec.datasets
    ]
    learn_from = [
        str(path.parent / Path(study_path).expanduser()) for study_path in spec.learn_from
    ]
    return {"name": path.stem} | fields | {"datasets": datasets, "learn_from": learn_from}
