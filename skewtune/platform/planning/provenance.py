"""Stores what a rerun of a study needs besides its spec."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from typing import Any

from skewtune.code_digest import map_packages_to_distributions
from skewtune.data.readers.sources import compute_file_checksum
from skewtune.platform.planning.plugin_sources import PluginSources
from skewtune.platform.planning.study_plan import StudyPlan
from skewtune.searchers.registry import list_default_options
from skewtune.storage.database import StudyDatabase
from skewtune.storage.provenance import Provenance
from skewtune.storage.spec import StudySpec
from skewtune.trainables.defaults import list_default_parameters

_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def record_provenance(inputs: StudyPlan, database: StudyDatabase) -> None:
    known_checksums = Provenance.load(database).checksums
    plugins = PluginSources.collect(inputs.spec, inputs.plans)
    searches = [search for plan in inputs.plans for search in plan.searches]
    trainables = {search.family: search.trainable for search in searches}
    searchers = {search.searcher.title: search.searcher for search in searches if search.trials}
    Provenance(
        checksums={
            path: checksum
            for path in _list_data_files(inputs.spec)
            if (checksum := known_checksums.get(path) or compute_file_checksum(path))
        },
        plugin_files=plugins.files,
        libraries=_list_library_versions(plugins.library_modules),
        default_parameters={
            family: _convert_to_json(list_default_parameters(trainable))
            for family, trainable in trainables.items()
        },
        default_options={
            title: _convert_to_json(list_default_options(searcher.algorithm))
            for title, searcher in searchers.items()
            if not searcher.given_as_object
        },
    ).store(database)


def _list_data_files(spec: StudySpec) -> list[str]:
    paths = [path for options in spec.datasets for path in (options.source, options.test) if path]
    return [*paths, *(spec.refit.files if spec.refit else ())]


def _list_library_versions(plugin_imports: Iterable[str]) -> dict[str, str]:
    """Of skewtune, of its direct requirements, and of the libraries that plug-ins import."""
    versions = dict(_list_requirement_versions())
    for module in sorted(set(plugin_imports) - {"skewtune", *sys.stdlib_module_names}):
        for name in map_packages_to_distributions().get(module, ()):
            versions[name.lower()] = metadata.version(name)
    return versions


@cache
def _list_requirement_versions() -> dict[str, str]:
    requirements = metadata.requires("skewtune") or ()
    names = [re.split(r"[^\w.-]", line)[0] for line in requirements if ";" not in line]
    return {name.lower(): metadata.version(name) for name in ("skewtune", *names)}


def _convert_to_json(values: dict[str, Any]) -> dict[str, Any]:
    """A default may be any object, such as a function or a nested estimator."""

    def convert_value(value: Any) -> Any:
        is_plain = isinstance(value, str | int | float | None) and value == value
        return value if is_plain else _MEMORY_ADDRESS.sub("", repr(value))

    return {name: convert_value(value) for name, value in values.items()}
