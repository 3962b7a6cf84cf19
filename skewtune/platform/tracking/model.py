"""Saves a model in MLflow's format, with skewtune's code so that it needs no installation."""

import io
import json
import shutil
import tempfile
import zipfile
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

import skewtune
from skewtune.errors import InputError
from skewtune.models.inference import archive
from skewtune.models.reasons import N_REASONS
from skewtune.models.served import PARAMETERS
from skewtune.platform.tracking import model_loader

LOADER = "skewtune_model_loader"
LABEL_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}


def is_readable(file: Path) -> bool:
    try:
        archive.list_user_modules(file)
    except InputError:
        return False
    return True


def save_mlflow_model(file: Path, target: Path, metadata: dict[str, Any]) -> None:
    """Write the `.skewtune` file as a pyfunc model, which holds no pickle either.

    Parameters
    ----------
    file : Path
    target : Path
        The directory to make.
    metadata : dict
        For the `MLmodel` file.
    """
    requirements = archive.list_requirements(file)
    with tempfile.TemporaryDirectory() as temporary_directory:
        loader = shutil.copyfile(model_loader.__file__, Path(temporary_directory, f"{LOADER}.py"))
        code = Path(temporary_directory, model_loader.CODE)
        code.write_bytes(_build_code_archive(_list_uninstalled_modules(file)))
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=LOADER,
            data_path=str(file),
            code_paths=[str(loader), str(code)],
            signature=_build_signature(file),
            pip_requirements=[f"{name}=={version}" for name, version in requirements.items()],
            metadata=metadata,
        )


def _build_signature(file: Path) -> ModelSignature:
    """Inputs are untyped: MLflow rejects integers for `double`, and missing values for `string`."""
    with zipfile.ZipFile(file) as content:
        schema = json.loads(content.read("manifest.json"))["schema"]
    identifiers = [ColSpec(AnyType(), name, required=False) for name in schema["identifiers"]]
    inputs = [ColSpec(AnyType(), column["name"]) for column in schema["inputs"]]
    labels = schema.get("labels") or schema["classes"]  # `labels` is optional
    outputs = [
        ColSpec(LABEL_TYPES[type(labels[0])], "prediction", required=False),
        *(ColSpec("double", f"probability_{label}", required=False) for label in schema["classes"]),
        *(ColSpec("string", f"reason_{rank + 1}", required=False) for rank in range(N_REASONS)),
        ColSpec("string", "warning", required=False),
        ColSpec("string", "problem", required=False),
    ]
    parameters = [
        ParamSpec(name, LABEL_TYPES[type(default)], default) for name, default in PARAMETERS.items()
    ]
    return ModelSignature(
        Schema([*identifiers, *inputs]), Schema([*identifiers, *outputs]), ParamSchema(parameters)
    )


def _list_uninstalled_modules(file: Path) -> tuple[str, ...]:
    """The user's modules that the model needs and no installed distribution provides."""
    packages = {module.partition(".")[0] for module in archive.list_user_modules(file)}
    if not packages:
        return ()
    return tuple(sorted(packages - packages_distributions().keys() - {"skewtune", "__main__"}))


@cache
def _build_code_archive(user_modules: tuple[str, ...]) -> bytes:
    """Include all of skewtune, since it replaces an installed copy once the model is loaded."""
    package = Path(skewtune.__file__).parent
    files = {path: package.parent for path in package.rglob("*") if path.is_file()}
    for name in user_modules:
        files |= _list_source_files(name)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as code:
        for path, root in sorted(files.items()):
            if "__pycache__" not in path.parts:
                code.write(path, path.relative_to(root))
    return content.getvalue()


def _list_source_files(name: str) -> dict[Path, Path]:
    """A module's or a package's Python files, each with the directory that it is imported from."""
    module = find_spec(name)
    if module and module.submodule_search_locations:
        directories = map(Path, module.submodule_search_locations)
        return {
            file: directory.parent for directory in directories for file in directory.rglob("*.py")
        }
    if module and module.has_location and module.origin:
        return {Path(module.origin): Path(module.origin).parent}
    return {}
