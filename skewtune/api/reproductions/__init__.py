"""The papers' experiments. Each is an ordinary study file, with a `quick` section of overrides."""

from importlib import resources
from typing import Any

import yaml

from skewtune.api.study import Study
from skewtune.errors import make_unknown_name_error
from skewtune.platform.planning.extension import apply_overrides
from skewtune.storage.spec import StudySpec


def _load_study_files() -> dict[str, dict[str, Any]]:
    files = sorted(resources.files(__name__).iterdir(), key=lambda file: file.name)
    return {f.name[:-5]: yaml.safe_load(f.read_bytes()) for f in files if f.name.endswith(".yaml")}


def list_descriptions() -> dict[str, str]:
    return {name: fields["description"] for name, fields in _load_study_files().items()}


def build_study(name: str, quick: bool = False, **overrides: Any) -> Study:
    if name not in (files := _load_study_files()):
        raise make_unknown_name_error("reproduction", name, files)
    fields: dict[str, Any] = {"name": name} | files[name]
    smaller = fields.pop("quick")
    if "protocol" in overrides:  # the figures stay the paper's, whichever protocol is kept
        fields["metric"] = StudySpec.parse(fields).objective
    fields = apply_overrides(fields, smaller if quick else {})
    if "replay" in overrides:
        fields = _adapt_to_replay(fields)
    return Study.from_fields(apply_overrides(fields, overrides))


def _adapt_to_replay(fields: dict[str, Any]) -> dict[str, Any]:
    """The table gives the protocol and the space, and must have the experiment's preset."""
    searchers = [
        {key: value for key, value in one.items() if key != "set"} if isinstance(one, dict) else one
        for one in fields.get("searchers", ["tpe"])
    ]
    kept = {key: value for key, value in fields.items() if key != "protocol"}
    return kept | {"searchers": searchers, "metric": StudySpec.parse(fields).objective}
