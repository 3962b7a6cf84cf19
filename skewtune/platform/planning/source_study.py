"""The finished study that a refit starts from, and the refit's own spec."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skewtune.data.columns import cells, names
from skewtune.data.columns.schema import Schema
from skewtune.data.options import DataOptions, TableLayout
from skewtune.errors import InputError, make_unknown_name_error
from skewtune.platform.planning.refit_configs import load_chosen_configs, make_fold_key
from skewtune.platform.planning.spaces import split_parameter_name
from skewtune.results.evaluation.reference_metrics import find_method_of_model
from skewtune.results.execution import has_finished
from skewtune.results.methods import Method, SelectionRecord, load_methods
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import BASELINES, NO_SEARCHER
from skewtune.storage.spec import EVERY_FOLD, GOALS, ModelSpec, RefitSpec, SearcherSpec, StudySpec
from skewtune.trainables import registry

# The values of these keys in a study whose configs are given.
NO_SEARCH: dict[str, Any] = {
    **dict.fromkeys(("trials", "patience", "in_flight", "pack_size")),
    "learn_from": (),
    "points_to_evaluate": [],
    "halving": False,
    "scheduler": None,
    "objectives": (),
}


def locate_source_study(path: str | Path) -> tuple[StudyDirectory, str | None]:
    """Return the study directory, and the model's relative path if `path` is a model file."""
    path = Path(path).expanduser().absolute()
    if not path.is_file():
        return StudyDirectory.open(path), None
    directory = StudyDirectory(path.parent.parent)
    if not directory.database_file.is_file():
        raise InputError(f"{path} is not in a study's folder, which has what a refit needs")
    return directory, f"{path.parent.name}/{path.name}"


@dataclass(frozen=True)
class SourceStudy:
    """One method of a study, with the baselines that it was tested beside."""

    directory: StudyDirectory
    database: StudyDatabase
    method: Method
    baseline: list[SelectionRecord]

    @classmethod
    def from_database(
        cls, directory: StudyDirectory, database: StudyDatabase, file: str | None
    ) -> "SourceStudy":
        methods, resume = (
            load_methods(database),
            f"skewtune resume {shlex.quote(str(directory.path))}",
        )
        files = [result.model for method in methods for result in method.results if result.model]
        if file is None and len(files) > 1:
            example = directory.path / files[0]
            raise InputError(
                f"{directory.path} holds {len(files)} models; name one, such as {example}"
            )
        method = find_method_of_model(file or files[0], database) if files else None
        if not all(has_finished(one, database) for one in ([method] if method else methods)):
            raise InputError(f"the study is unfinished; `{resume}` finishes it")
        if method is None:
            what = f"did not deliver {file}" if file else "has no model; `skewtune tune` makes one"
            raise InputError(f"the study in {directory.path} {what}")
        if failed := [result.error for result in method.results if result.status != "ok"]:
            raise InputError(f"a fold failed ({failed[0]}); `{resume} --retry-failed` tries again")
        keys = [method.key._replace(model=name, searcher=NO_SEARCHER) for name in BASELINES]
        entries = [entry for one in methods if one.key in keys for entry in one.selections]
        is_complete = all(entry.result and entry.result.status == "ok" for entry in entries)
        return cls(directory, database, method, entries if is_complete else [])

    @property
    def delivered(self) -> SelectionRecord:
        return next(one for one in self.method.selections if one.result and one.result.model)

    @property
    def model_file(self) -> Path:
        assert self.delivered.result
        return self.directory.path / str(self.delivered.result.model)

    @property
    def about(self) -> dict[str, Any]:
        """The stored digest and description of its dataset."""
        return self.database.get_datasets()[self.method.key.dataset]

    @property
    def files(self) -> tuple[str, ...]:
        """The files that its model was trained on."""
        refit = self.database.get_spec().refit
        return refit.files if refit and refit.files else (self._options.source,)

    def find_class(self, label: object) -> str:
        classes = self.about["description"]["labels"]
        by_category = {cells.normalize_category(name): name for name in classes}
        if (key := cells.normalize_category(str(label))) not in by_category:
            raise InputError(f"--positive: {make_unknown_name_error('class', str(label), classes)}")
        return by_category[key]

    def spec(self, goal: Mapping[str, Any], positive: str | None) -> StudySpec:
        """Return the spec of this method alone, with `goal` and the class `positive`."""
        spec, key = self.database.get_spec(), self.method.key
        earlier = spec.refit or RefitSpec(of="")
        options = self._options.model_copy(update={"positive": positive} if positive else {})
        name = spec.name if len(spec.datasets) == 1 else key.dataset
        model = next(one for one in spec.models if one.title == key.model)
        searcher = next(one for one in spec.searchers if one.title == key.searcher)
        fields = {
            "name": name if spec.refit else f"{name}-refit",
            "datasets": [options],
            "models": [model],
            "searchers": [searcher],
            "protocol": spec.protocol[0],  # the one that delivers
            "baseline": bool(self.baseline) and spec.baseline,
            "refit": earlier.model_copy(update={"of": str(self.directory.path)}),
            **dict.fromkeys(("time_budget", "storage_uri", "published")),
        }
        if len(spec.models) > 1:
            fields |= _without_other_models(spec, model, searcher)
        if goal:
            fields |= dict.fromkeys(GOALS) | dict(goal)
        return StudySpec.parse(dict(spec) | fields)

    def plan_on_same_rows(self, spec: StudySpec) -> StudySpec:
        """Each fold trains the configs that its own search chose, which saw none of its rows."""
        configs = {
            make_fold_key(key): load_chosen_configs(id_, result, self.database)
            for id_, key, result in self.method.selections
            if result
        }
        return _with_configs(spec, {"configs": configs})

    def plan_on_files(self, spec: StudySpec, files: Sequence[str], schema: Schema) -> StudySpec:
        """Every fold trains the delivered model's configs."""
        id_, _, result = self.delivered
        assert result and spec.refit
        about, (options,) = self.about["description"], spec.datasets
        layout = TableLayout(
            columns=schema.columns,
            inputs={column.name: column.kind for column in schema.inputs},
            ignored=about["ignored"],
            identifiers=schema.identifiers,
            labels=dict(zip(schema.classes, schema.labels or schema.classes, strict=True)),
            sentinels={one.name: one.sentinels for one in schema.inputs if one.sentinels},
            day_first={
                one.name: one.day_first for one in schema.inputs if one.day_first is not None
            },
            legacy_encodings=schema.legacy_encodings,
        )
        roles = {
            role: names.resolve_name(name, schema.columns, role)
            for role in ("group", "time", "weight", "fold_column")
            if (name := getattr(options, role))
        }
        reading: dict[str, Any] = {
            "source": files[0],
            "test": None,
            "target": schema.target,
            **roles,
        }
        reading["missing"] = {
            names.resolve_name(name, schema.columns, "missing"): values
            for name, values in options.missing.items()
        }
        reading["positive"] = options.positive or about["positive"]
        taken = {
            "configs": {EVERY_FOLD: load_chosen_configs(id_, result, self.database)},
            "files": tuple(files),
            "layout": layout,
            "searched_on": spec.refit.searched_on or self.files,
        }
        spec = spec.model_copy(update={"datasets": (options.model_copy(update=reading),)})
        return _with_configs(spec, taken)

    @property
    def _options(self) -> DataOptions:
        name = self.method.key.dataset
        return next(
            one for one in self.database.get_spec().datasets if name in (one.name, one.source)
        )


def _without_other_models(
    spec: StudySpec, model: ModelSpec, searcher: SearcherSpec
) -> dict[str, Any]:
    """A setting such as `dfsvm.steps` is refused where the study has no such model."""
    owners = {"", *registry.get_families(model.name)}

    def kept(values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value for key, value in values.items() if split_parameter_name(key)[0] in owners
        }

    return {
        "set": kept(spec.set),
        "points_to_evaluate": list(map(kept, spec.points_to_evaluate)),
        "searchers": [searcher.model_copy(update={"set": kept(searcher.set)})],
    }


def _with_configs(spec: StudySpec, taken: dict[str, Any]) -> StudySpec:
    """Any searcher suggests the given points first, and `random` needs nothing else."""
    assert spec.refit
    (model,), (searcher,) = spec.models, spec.searchers
    fields = {
        "models": [model.model_copy(update={"trials": None})],
        "searchers": [{"name": "random", "label": searcher.title}],
        "refit": spec.refit.model_copy(update=taken),
    }
    return StudySpec.parse(dict(spec) | NO_SEARCH | fields)
