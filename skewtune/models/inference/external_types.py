"""Loads the stored objects that are not skewtune's: `Storable` classes and skops archives.

Loading one imports the types that it names, so those must be trusted first.
"""

import json
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skewtune.errors import format_exception
from skewtune.models.inference import node_types
from skewtune.models.inference.files import ZipReader
from skewtune.models.inference.reading import ModelReader, Node, iterate_dicts

# Types that a user's estimator may contain, in addition to those that skops trusts by default.
TRUSTED = {
    "imblearn.ensemble._forest.BalancedRandomForestClassifier",
    "imblearn.pipeline.Pipeline",
    "imblearn.under_sampling._prototype_selection._random_under_sampler.RandomUnderSampler",
    "skewtune.models.svm.fuzzy.FuzzySVMClassifier",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",  # in the preprocessor of trees with categorical splits
    *(f"{cls.__module__}.{cls.__name__}" for cls in node_types.BY_TYPE),
}


class BuildError(Exception):
    """Third-party code failed to load an object. The file itself may be valid."""


def get_class_name(node: Node) -> str:
    return f"{node['module']}.{node['class']}"


def find_untrusted_types(reader: ModelReader) -> dict[str, str]:
    """Return the types that the user must trust by name, mapped to their modules."""
    found = {get_class_name(node): node["module"] for node in reader.find_nodes("storable")}
    for node in reader.find_nodes("skops"):
        for name in set(list_skops_untrusted_types(reader, node)) - TRUSTED:
            found[name] = name.rpartition(".")[0]
    return found


def list_packages(reader: ModelReader) -> set[str]:
    """Return the top-level packages that loading the external objects imports."""
    found = {package for node in reader.find_nodes("storable") for package in node["packages"]}
    for node in reader.find_nodes("skops"):
        archive = ZipReader(reader.files.read(node["file"]))
        stored = iterate_dicts(json.loads(archive.read("schema.json")))
        modules = [item["__module__"] for item in stored if "__loader__" in item]
        found |= {"skops", "sklearn", *(module.partition(".")[0] for module in modules)}
    return found


def load_storable(node: Node, stored: Any) -> Any:
    """Import the class and build it. The caller must check `find_untrusted_types` first."""
    with _wrap_build_errors(get_class_name(node)):
        return pkgutil.resolve_name(f"{node['module']}:{node['class']}").from_arrays(stored)


def list_skops_untrusted_types(reader: ModelReader, node: Node) -> list[str]:
    import skops.io

    return skops.io.get_untrusted_types(data=reader.files.read(node["file"]))


def load_skops(reader: ModelReader, node: Node) -> Any:
    """Load with every type trusted. The caller must check `find_untrusted_types` first."""
    import skops.io

    content = reader.files.read(node["file"])
    with _wrap_build_errors("its skops archive, which may need the versions in its manifest.json"):
        return skops.io.loads(content, trusted=list_skops_untrusted_types(reader, node))


@contextmanager
def _wrap_build_errors(description: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise
    except Exception as error:
        raise BuildError(f"could not build {description}: {format_exception(error)}") from error
