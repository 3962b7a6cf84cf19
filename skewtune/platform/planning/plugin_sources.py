"""Collects the source files of a study's plug-ins, and of the user's modules that they import."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from typing import Any

from skewtune.code_digest import is_users_module, list_definitions, list_functions
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.storage.spec import StudySpec
from skewtune.trainables.estimator import EstimatorTrainable

SCRIPT_FILE = "__main__.py"
_PLUGIN_NAME = re.compile(r"([A-Za-z_][\w.]*):[A-Za-z_]")
# The keys whose text is free, or is a path.
_KEYS_WITHOUT_PLUGINS = {"name", "description", "datasets", "tracking_uri", "storage_uri"}


@dataclass
class PluginSources:
    files: dict[str, str] = field(default_factory=dict)  # by path below an import directory
    library_modules: set[str] = field(default_factory=set)  # the other top-level imports

    @classmethod
    def collect(cls, spec: StudySpec, plans: Sequence[SelectionPlan]) -> "PluginSources":
        """A plug-in is any `module:attribute` in `spec`, or an object that the caller gave."""
        sources = cls()
        for name in _PLUGIN_NAME.findall(repr(spec.model_dump(exclude=_KEYS_WITHOUT_PLUGINS))):
            sources._add_module(name)
        for plugin in _list_plugin_objects(spec, plans):
            for definition in list_definitions(plugin):
                module = inspect.getmodule(definition)
                if module and module.__name__ != "__main__":
                    sources._add_module(module.__name__)
                else:
                    sources._add_script_definition(definition)
        return sources

    def _add_script_definition(self, definition: Any) -> None:
        """Of a script or a notebook, only the plug-in's own functions are kept."""
        for function in list_functions(definition):
            with suppress(OSError, TypeError):  # It has no source.
                source = textwrap.dedent(inspect.getsource(function))
                text = f"# {function.__qualname__}\n{source}\n"
                if text not in (script := self.files.get(SCRIPT_FILE, "")):
                    self.files[SCRIPT_FILE] = script + text

    def _add_module(self, name: str) -> None:
        """Add the module and its parent packages, without importing any."""
        for module in _iterate_module_specs(name):
            locations = module.submodule_search_locations
            file = module.origin if module.has_location else next(iter(locations or ()), None)
            if not is_users_module(module.name, file):
                self.library_modules.add(module.name)
                return
            path = module.name.replace(".", "/") + ("/__init__.py" if locations else ".py")
            if file and file.endswith(".py") and path not in self.files:
                self.files[path] = decode_source(Path(file).read_bytes())
                for imported in _list_imports(self.files[path], module.parent):
                    self._add_module(imported)


def find_module_source(path: str) -> str | None:
    """The source of the importable module that a key of `PluginSources.files` stands for."""
    name = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    for module in _iterate_module_specs(name):
        if module.name == name and module.origin and module.origin.endswith(".py"):
            return decode_source(Path(module.origin).read_bytes())
    return None


def _list_plugin_objects(spec: StudySpec, plans: Sequence[SelectionPlan]) -> list[Any]:
    trainables = {search.family: search.trainable for plan in plans for search in plan.searches}
    plugins = [
        *trainables.values(),
        *(one.estimator for one in trainables.values() if isinstance(one, EstimatorTrainable)),
        *(searcher.sampler for searcher in spec.searchers),
        spec.metric_object,
    ]
    return [plugin for plugin in plugins if plugin is not None]


def _iterate_module_specs(name: str) -> Iterator[ModuleSpec]:
    """Yield the specs of `a`, `a.b` and `a.b.c`, up to the first that is not a module."""
    top_level, *children = name.split(".")
    module = None
    with suppress(ValueError):  # An imported module may have no spec.
        module = find_spec(top_level)
    while module:
        yield module
        if not (children and module.submodule_search_locations):
            return
        child = f"{module.name}.{children.pop(0)}"
        imported = getattr(sys.modules.get(child), "__spec__", None)
        module = imported or PathFinder.find_spec(child, list(module.submodule_search_locations))


def _list_imports(source: str, package: str | None) -> list[str]:
    """Imports within functions count too. An imported name may be a module or an attribute."""
    names = []
    with suppress(SyntaxError, ImportError):  # in a module that is imported lazily, or never
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{parent}.{alias.name}" for alias in node.names]
    return names
