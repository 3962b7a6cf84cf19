"""The files of a study directory that let it be rerun. They are derived from its database."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import yaml

from skewtune.storage.database import StudyDatabase
from skewtune.storage.serialization import to_plain_data
from skewtune.storage.study_file import RERUN_KEY

METADATA_KEY = "provenance"
STUDY_FILE, PROVENANCE_FILE, CONSTRAINTS_FILE = "study.yaml", "provenance.json", "constraints.txt"
FILE_NAMES = STUDY_FILE, PROVENANCE_FILE, CONSTRAINTS_FILE
PLUGIN_DIRECTORY = "plugins"


@dataclass(frozen=True)
class Provenance:
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256, by local data file
    plugin_files: dict[str, str] = field(default_factory=dict)  # source, by relative path
    libraries: dict[str, str] = field(default_factory=dict)  # version, by distribution
    default_parameters: dict[str, dict[str, Any]] = field(default_factory=dict)  # by family
    default_options: dict[str, dict[str, Any]] = field(default_factory=dict)  # by searcher

    @classmethod
    def load(cls, database: StudyDatabase) -> "Provenance":
        return cls(**database.get_metadata(METADATA_KEY, {}))

    def store(self, database: StudyDatabase) -> None:
        database.set_metadata(METADATA_KEY, asdict(self))


def build_rerun_files(database: StudyDatabase) -> dict[str, str]:
    """Return each file's text, by its path within the study directory."""
    provenance = Provenance.load(database)
    description = to_plain_data(_describe_study(database, provenance))
    files = {
        STUDY_FILE: format_study_file(database),
        PROVENANCE_FILE: json.dumps(description, indent=1) + "\n",
        CONSTRAINTS_FILE: "".join(
            f"{name}=={version}\n" for name, version in provenance.libraries.items()
        ),
    }
    for path, source in provenance.plugin_files.items():
        # A path from the database must not leave the directory.
        if all(map(str.isidentifier, path.removesuffix(".py").split("/"))):
            files[f"{PLUGIN_DIRECTORY}/{path}"] = source
    return files


def format_study_file(database: StudyDatabase) -> str:
    """The spec without the keys that belong to one machine, none of which changes a result."""
    spec, provenance = database.get_spec(), Provenance.load(database)
    fields = spec.to_stored_fields()
    for key in ("tracking_uri", "storage_uri"):
        fields.pop(key, None)
    del fields["resources"]["address"]
    if not spec.replay:  # A replay simulates its workers.
        del fields["resources"]["workers"]
    fields[RERUN_KEY] = {"checksums": provenance.checksums}
    if provenance.plugin_files:
        fields[RERUN_KEY]["plugin_directory"] = PLUGIN_DIRECTORY
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)


def _describe_study(database: StudyDatabase, provenance: Provenance) -> dict[str, Any]:
    return {
        "command": database.get_metadata("command"),
        "spec": database.get_metadata("spec"),
        "searches": _describe_searches(database, provenance),
        "datasets": {name: entry["digest"] for name, entry in database.get_datasets().items()},
        "checksums": provenance.checksums,
        "implementations": database.get_metadata("implementations", {}),
        "libraries": provenance.libraries,
        "runs": database.get_metadata("runs", []),
    }


def _describe_searches(database: StudyDatabase, provenance: Provenance) -> list[dict[str, Any]]:
    """One entry for each family of a method. Its folds and seeds differ only in `seed`."""
    options = {searcher.title: searcher.options for searcher in database.get_spec().searchers}
    selection_ids = {key[:4]: id_ for id_, key, _ in database.iterate_selections()}
    entries = []
    for (dataset, model, searcher, protocol), id_ in selection_ids.items():
        for _, family, plan, _ in database.get_searches(id_):
            del plan["seed"]
            defaults = provenance.default_parameters.get(family, {})
            default_options = provenance.default_options.get(searcher, {})
            entries.append(
                {"dataset": dataset, "model": model, "searcher": searcher, "protocol": protocol}
                | {"family": family, **plan}
                | {
                    "defaults": {k: v for k, v in defaults.items() if k not in plan["space"]},
                    "options": default_options | plan["options"] | options.get(searcher, {}),
                }
            )
    return entries
