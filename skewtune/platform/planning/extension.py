"""Applies the changes that a started study allows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skewtune.data.options import DataOptions
from skewtune.errors import InputError, make_unknown_name_error
from skewtune.platform.planning.relocation import (
    DataLocator,
    list_nearby_directories,
    parse_data_paths,
)
from skewtune.platform.planning.study_plan import resolve_spec
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.provenance import Provenance
from skewtune.storage.records import PORTFOLIO
from skewtune.storage.secrets import remove_secrets
from skewtune.storage.spec import ModelSpec, SearcherSpec, StudySpec

APPENDED = ("datasets", "models", "searchers", "seeds")
REPLACED = ("trials", "time_budget", "resources", "tracking_uri", "storage_uri")


def apply_overrides(fields: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Overrides replace keys, but only add to `resources` and `set`."""
    shared = {"resources", "set"} & fields.keys() & overrides.keys()
    return fields | overrides | {key: dict(fields[key]) | dict(overrides[key]) for key in shared}


def relocate_spec(
    spec: StudySpec, changes: dict[str, Any], directory: StudyDirectory
) -> tuple[StudySpec, dict[str, Any], list[str]]:
    """Return `spec` with the new paths of moved data, the other `changes`, and notices.

    A moved file may be given as `data_path`, or among `datasets`, where it is then no addition.
    """
    changes = dict(changes)
    added = (
        StudySpec.parse({"datasets": changes["datasets"]}).datasets if "datasets" in changes else ()
    )
    added_paths = [Path(options.source).expanduser().absolute() for options in added]
    search_paths = [
        *parse_data_paths(changes.pop("data_path", ())),
        *added_paths,
        *list_nearby_directories(directory.path),
    ]
    with directory.read() as database:
        locator = DataLocator(search_paths, Provenance.load(database).checksums)
    spec = spec.model_copy(update=locator.relocate_fields(dict(spec)))
    changes["datasets"] = [
        options
        for options, path in zip(added, added_paths, strict=True)
        if str(path) not in locator.moves.values()
    ]
    if not changes["datasets"]:
        del changes["datasets"]
    return spec, changes, locator.describe_moves()


def extend_spec(spec: StudySpec, changes: dict[str, Any]) -> StudySpec:
    if unknown_keys := changes.keys() - {*APPENDED, *REPLACED, "metric"}:
        raise make_unknown_name_error("change", min(unknown_keys), [*APPENDED, *REPLACED])
    if spec.tabulate and "searchers" in changes:
        raise InputError(
            "`tabulate` takes no `searchers`; "
            f"got {changes['searchers']}. Use `compare --replay DIR --searchers NAME`"
        )
    spec = _apply_placement(spec, dict(changes.get("resources", {})))
    given = StudySpec.parse(apply_overrides(dict(spec), changes))
    if given.metric != spec.metric:  # it is given again only because an object is not stored
        raise InputError(f"the study's metric is {spec.objective}, and cannot change")
    if given.trials and spec.trials and given.trials < spec.trials:
        raise InputError(f"the study has {spec.trials} trials already; it can only grow")
    lists = {key: _merge_entries(getattr(spec, key), getattr(given, key)) for key in APPENDED}
    grows = any(len(lists[key]) > len(getattr(spec, key)) for key in APPENDED)
    if spec.refit and (grows or changes.keys() & {"trials", "time_budget"}):
        raise InputError(f"a refit does not search; extend {spec.refit.of}, and refit that again")
    return resolve_spec(StudySpec.parse(dict(given) | lists))


def _apply_placement(spec: StudySpec, requested: dict[str, Any]) -> StudySpec:
    """A requested `address` or `workers=0` replaces the stored placement."""
    resources = spec.resources
    if requested.get("address") and resources.workers == 0:
        resources = resources.model_copy(update={"workers": None})
    if requested.get("workers") == 0:
        resources = resources.model_copy(update={"address": None})
    return spec.model_copy(update={"resources": resources})


def _merge_entries(old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    entries = list(old)
    for entry in new:
        restored = [_restore_unstored_values(earlier, entry) for earlier in entries]
        if any(restored):
            entries = [one or earlier for one, earlier in zip(restored, entries, strict=True)]
        elif not any(_is_duplicate_entry(entry, earlier) for earlier in entries):
            entries.append(entry)
    return entries


def _is_duplicate_entry(given: Any, stored: Any) -> bool:
    is_entry = isinstance(given, ModelSpec | SearcherSpec)
    is_bare_name = is_entry and given == type(given)(name=stored.title)
    return given == stored or (is_bare_name and stored.name == given.name)


def _restore_unstored_values(stored: Any, given: Any) -> Any:
    """Return `stored` with the password or object from `given`, or None if they differ."""
    is_sampler = isinstance(given, SearcherSpec) and given.sampler
    if is_sampler and stored.title in (given.title, f"{PORTFOLIO}+{given.title}"):
        return stored.model_copy(update={"sampler": given.sampler})
    if isinstance(given, DataOptions) and stored.source == remove_secrets(given.source):
        is_in_memory = given.name == stored.name and "://" in given.source
        if given.source != stored.source or is_in_memory:
            return stored.model_copy(
                update={"source": given.source, "test": given.test or stored.test}
            )
    return None
