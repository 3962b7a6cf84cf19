"""The model file: a zip of JSON and arrays, without pickle. See docs/model-file.md."""

import json
import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from skewtune.errors import InputError, format_exception
from skewtune.models.inference import external_types, migrations, node_types
from skewtune.models.inference.checks import require
from skewtune.models.inference.conversion import convert_model, convert_scorer
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.files import ZipReader, build_zip
from skewtune.models.inference.profile import Profile
from skewtune.models.inference.reading import ModelReader, Node
from skewtune.models.inference.writing import ModelWriter
from skewtune.models.members import Scorer

FORMAT_VERSION = 3

# The distributions that importing skewtune, parsing a table and predicting always need.
BASE_REQUIREMENTS = ("joblib", "lazy-loader", "numpy", "onnx", "onnxruntime", "pandas", "pydantic")
# Allows for a float32 network that was trained on a GPU and is loaded on the CPU.
ROUND_TRIP_TOLERANCE = 1e-3
VERIFIED_ROW_COUNT = 500


class ArchiveContents(NamedTuple):
    model: TunedModel
    schema: dict[str, Any]
    profile: Profile | None  # older files have none


def serialize_model(
    model: TunedModel, schema: dict[str, Any], profile: Profile | None = None
) -> bytes:
    """Return the content of a `.skewtune` file."""
    versions = {name: version(name) for name in ("skewtune", "scikit-learn", "numpy")}
    manifest = {"format": FORMAT_VERSION, "versions": versions, "schema": schema}
    if profile is not None:
        manifest["profile"] = profile.model_dump(mode="json", exclude_defaults=True)
    return build_zip({"manifest.json": json.dumps(manifest).encode(), **ModelWriter(model).files})


def serialize_verified(
    model: TunedModel, schema: dict[str, Any], profile: Profile | None, x: np.ndarray
) -> bytes:
    """Serialize a model that was just fitted on the rows `x`, and verify the result.

    Raises `InputError` unless the reloaded model gives the same scores on a sample of `x`.
    """
    x = x[:: len(x) // VERIFIED_ROW_COUNT + 1]
    converted = convert_model(model, x)
    if not _are_close(_round_trip(converted).predict_scores(x), model.predict_scores(x)):
        raise InputError("the model predicts differently once saved and loaded")
    return serialize_model(converted, schema, profile)


def load_archive(path: Path, trusted: Sequence[str] | Literal[True] = ()) -> ArchiveContents:
    """Load a model file of any supported format."""
    with _open_archive(path) as (manifest, reader):
        if trusted is not True and (
            untrusted := set(external_types.find_untrusted_types(reader)) - set(trusted)
        ):
            raise InputError(
                f"{path} has types that skewtune does not know: {', '.join(sorted(untrusted))}. "
                "If you trust them, name each with --trust (`trusted=` in Python)"
            )
        model = reader.build(
            external_types.load_storable, partial(external_types.load_skops, reader)
        )
        require(isinstance(model, TunedModel), "its root node is not a model")
        # A user's model may reject the synthetic test row.
        if not reader.find_nodes("storable", "skops"):
            _check_shapes(model, n_classes=len(manifest["schema"]["classes"]))
        profile = Profile.model_validate(manifest["profile"]) if "profile" in manifest else None
        return ArchiveContents(model, manifest["schema"], profile)


def load_built_in_model(content: bytes) -> TunedModel | None:
    """Load the result of `serialize_model`, or return None if it has a custom object."""
    reader = ModelReader(ZipReader(content))
    if reader.find_nodes("storable", "skops"):
        return None
    return reader.build(external_types.load_storable, partial(external_types.load_skops, reader))


def list_requirements(path: Path) -> dict[str, str]:
    """Return the distributions that loading and running this model need, with their versions.

    The versions are those installed. If the model has a skops archive, scikit-learn's is the
    version that wrote it.
    """
    with _open_archive(path) as (manifest, reader):
        names = set(BASE_REQUIREMENTS)
        for node in reader.find_nodes(*node_types.BY_NAME):
            names.update(node_types.BY_NAME[node["kind"]].requirements)
        if packages := external_types.list_packages(reader):
            providers = packages_distributions()
            names.update(name for package in packages for name in providers.get(package, ()))
        # A local label, as in torch's "2.11.0+cpu", names a build that PyPI does not have.
        versions = {name: version(name).partition("+")[0] for name in sorted(names - {"skewtune"})}
        if reader.find_nodes("skops"):
            versions["scikit-learn"] = manifest["versions"]["scikit-learn"]
        return versions


def list_user_modules(path: Path) -> list[str]:
    """Return the modules of the types that must be trusted by name, without importing them."""
    with _open_archive(path) as (_, reader):
        return sorted(set(external_types.find_untrusted_types(reader).values()))


def check_storable(scorer: Scorer, x: np.ndarray) -> None:
    """Raise `InputError` unless `scorer` predicts the same for `x` once saved and loaded."""
    expected = np.asarray(scorer.predict_proba(x))
    try:
        actual = np.asarray(_round_trip(convert_scorer(scorer, x)).predict_proba(x))
        require(_are_close(actual, expected), "it predicts differently once saved and loaded")
    except Exception as error:
        name = type(getattr(scorer, "estimator", scorer)).__name__
        raise InputError(
            f"a fitted {name} cannot be saved: {_format_cause(error)}. Its class needs "
            "`to_arrays(self)`, which returns its fitted state as a dict of NumPy arrays and plain "
            "data, and the classmethod `from_arrays(cls, stored)`, which rebuilds it"
        ) from error


def _are_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    return actual.shape == expected.shape and np.allclose(
        actual, expected, rtol=0, atol=ROUND_TRIP_TOLERANCE, equal_nan=True
    )


def _round_trip[Stored](model: Stored) -> Stored:
    """Serialize and reload `model`, without importing classes from `__main__` or a notebook."""
    writer = ModelWriter(model)
    reader = ModelReader(ZipReader(build_zip(writer.files, compressed=False)))

    def load_storable(node: Node, stored: Any) -> Any:
        original = writer.originals[external_types.get_class_name(node)]
        _require_top_level(original)
        return type(original).from_arrays(stored)

    def load_skops(node: Node) -> Any:
        _require_top_level(writer.originals[node["file"]])
        if all(map(_is_importable, external_types.list_skops_untrusted_types(reader, node))):
            return external_types.load_skops(reader, node)
        return writer.originals[node["file"]]  # skops can only build what it can import

    return reader.build(load_storable, load_skops)


def _require_top_level(model: Any) -> None:
    in_function = "<locals>" in type(model).__qualname__
    require(not in_function, "its class is defined inside a function; move it to module level")


def _is_importable(name: str) -> bool:
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


@contextmanager
def _open_archive(path: Path) -> Iterator[tuple[dict[str, Any], ModelReader]]:
    """Yield the manifest and a reader. Errors in the block become an `InputError` naming `path`."""
    try:
        files = ZipReader(Path(path).read_bytes())
        manifest = json.loads(files.read("manifest.json"))
        stored_format = int(manifest["format"])
    except Exception as error:
        raise InputError(f"{path} is not a skewtune model: {_format_cause(error)}") from error
    if stored_format > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {stored_format}, from a later skewtune; this version reads "
            f"formats up to {FORMAT_VERSION}, so upgrade skewtune"
        )
    try:
        yield manifest, ModelReader(migrations.migrate_archive(files, stored_format))
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"cannot load {path}: {error}. Install that module, or add it to PYTHONPATH"
        ) from error
    except external_types.BuildError as error:
        raise InputError(f"cannot load {path}: {error}") from error
    except Exception as error:
        raise InputError(f"{path} is damaged: {_format_cause(error)}") from error


def _check_shapes(model: TunedModel, n_classes: int) -> None:
    """Predict one row, to verify that the shapes of consecutive nodes are compatible."""
    with np.errstate(all="ignore"):
        scores = model.predict_scores(np.zeros((1, model.encoder.n_columns)))
        require(scores.shape == (1, n_classes), "it does not return a score for each class")
        probabilities = model.decision.calibrate(scores)
        require(probabilities.shape == scores.shape, "its calibration is for other classes")
        model.decision.predict_labels(probabilities)


def _format_cause(error: Exception) -> str:
    return (
        format_exception(error)
        .removeprefix("ValueError: ")
        .removeprefix("BuildError: ")
        .rstrip(".")
    )
