"""Computes a digest of a user's code, which changes when its behaviour may have changed."""

import ast
import hashlib
import inspect
import re
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

_LIBRARY_DIRECTORIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
map_packages_to_distributions = cache(metadata.packages_distributions)


def compute_code_digest(*plugins: Any, settings: Any = None) -> str:
    """Hash the modules that define `plugins`, and the user's modules that those import.

    Comments and layout do not count. Of a script or a notebook only the plug-ins' own functions
    count, since the call that resumes the study is there too.
    """
    sources: dict[str, str] = {}
    for definition in (member for plugin in plugins for member in list_definitions(plugin)):
        module = inspect.getmodule(definition)
        if module is None or module.__name__ == "__main__":
            sources[definition.__name__] = "".join(map(_read_source, list_functions(definition)))
        else:
            _collect_modules(module, sources)
    text = repr(sorted(sources.items())) + _MEMORY_ADDRESS.sub("", repr(settings))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def unwrap_scorer(plugin: Any) -> Any:
    """Return the function of a `make_scorer` result, and any other object unchanged."""
    if not type(plugin).__module__.startswith("sklearn.metrics"):
        return plugin
    # A scorer has no public accessor, and the function is its only callable attribute.
    return next(filter(callable, vars(plugin).values()), plugin)


def list_definitions(plugin: Any) -> Iterator[Any]:
    """Yield the module, the function or the classes that define `plugin`."""
    plugin = unwrap_scorer(plugin)
    if isinstance(plugin, partial):
        yield from list_definitions(plugin.func)
    elif inspect.ismodule(plugin) or inspect.isfunction(plugin):
        yield plugin
    else:
        yield from (plugin if inspect.isclass(plugin) else type(plugin)).__mro__


def list_functions(definition: Any) -> list[Any]:
    members = vars(definition).values() if inspect.isclass(definition) else [definition]
    return [member for member in members if inspect.isfunction(getattr(member, "__func__", member))]


def _collect_modules(module: ModuleType, sources: dict[str, str]) -> None:
    if module.__name__ in sources or not is_users_module(
        module.__name__, getattr(module, "__file__", None)
    ):
        return
    sources[module.__name__] = _read_source(module)
    for value in list(vars(module).values()):
        is_definition = inspect.isclass(value) or inspect.isfunction(value)
        imported = sys.modules.get(value.__module__) if is_definition else value
        if inspect.ismodule(imported):
            _collect_modules(imported, sources)


def is_users_module(name: str, file: str | None) -> bool:
    """Return False for a library from a package index, whose upgrade must not block a resume."""
    package = name.partition(".")[0]
    if file is None or package in ("skewtune", "__main__", *sys.stdlib_module_names):
        return False
    is_installed = any(map(Path(file).is_relative_to, _LIBRARY_DIRECTORIES))
    return not is_installed or _is_installed_from_source(package)


@cache
def _is_installed_from_source(package: str) -> bool:
    """pip records a path or a URL for a distribution that did not come from an index."""
    names = map_packages_to_distributions().get(package, [])
    return any(metadata.distribution(name).read_text("direct_url.json") for name in names)


def _read_source(definition: Any) -> str:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(definition))))
    except (OSError, TypeError, SyntaxError):  # It has no source, or is a lambda within a call.
        return ""
