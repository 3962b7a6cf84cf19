"""Reads a study's datasets and plans their selections, before any executor starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skewtune.data.columns import cells
from skewtune.data.dataset import Dataset
from skewtune.data.fingerprint import compute_fingerprint
from skewtune.data.loading import LoadedDataset, load_dataset, load_from_frame
from skewtune.data.options import DataOptions
from skewtune.data.readers import sources
from skewtune.data.stacking import load_stacked
from skewtune.errors import InputError
from skewtune.platform.planning.frames import IN_MEMORY, InMemoryTable
from skewtune.platform.planning.goals import with_metric_mode
from skewtune.platform.planning.implementations import record_implementations
from skewtune.platform.planning.refit_configs import with_given_configs
from skewtune.platform.planning.replay import plan_replay
from skewtune.platform.planning.selections import SelectionPlan, plan_selections
from skewtune.platform.planning.steps import resolve_steps
from skewtune.searchers.experience import SearchArchive
from skewtune.searchers.registry import TRANSFER, check_searcher_name
from skewtune.storage.database import StudyDatabase
from skewtune.storage.migrations.compatibility import is_migrated
from skewtune.storage.recorded_table import RecordedTable
from skewtune.storage.records import FINAL, RowIdentifiers
from skewtune.storage.secrets import remove_secrets
from skewtune.storage.spec import PAPER_METRICS, RefitSpec, StudySpec
from skewtune.trainables import registry


class DatasetRecord(NamedTuple):
    """What the database stores of a dataset."""

    digest: str
    description: dict[str, Any]
    fingerprint: list[int] | None


@dataclass
class StudyPlan:
    spec: StudySpec  # with what was resolved from the data
    data: dict[str, LoadedDataset] = field(default_factory=dict)
    table: RecordedTable | None = None  # in place of the data, in a replay
    about: dict[str, DatasetRecord] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # of the datasets that cannot be used
    plans: list[SelectionPlan] = field(default_factory=list)

    @classmethod
    def from_spec(cls, spec: StudySpec, tables: Mapping[str, InMemoryTable]) -> "StudyPlan":
        """An invalid dataset is recorded in `errors`. Raise `InputError` if none is valid."""
        _check_names(spec)
        inputs = cls(spec, table=RecordedTable(spec.replay) if spec.replay else None)
        archive = SearchArchive.from_studies(spec.learn_from)
        for options in spec.datasets:
            assert options.name is not None
            try:
                if inputs.table:
                    inputs._add_recorded(options.name, inputs.table, archive)
                else:
                    inputs._add(options, tables, archive)
            except InputError as error:
                inputs.errors[options.name] = remove_secrets(str(error))
        if not inputs.about:
            raise InputError(next(iter(inputs.errors.values())))
        inputs.plans = [resolve_steps(plan, inputs.spec) for plan in inputs.plans]
        return inputs

    @property
    def datasets(self) -> dict[str, Dataset]:
        return {name: loaded.dataset for name, loaded in self.data.items()}

    def record(self, database: StudyDatabase) -> None:
        """Store the datasets. Raise `InputError` first if one differs from its stored digest."""
        for name, known in database.get_datasets().items():
            if known["digest"] and name in self.errors:
                raise InputError(f"the study cannot go on without {name}: {self.errors[name]}")
            if known["digest"] and known["digest"] != self.about[name].digest:
                what = f"the table's record of {name}" if self.table else name
                how = ", or an earlier release misread it" if is_migrated(database) else ""
                raise InputError(f"{what} has changed since the study began{how}; start a new one")
        record_implementations(self.plans, self.datasets, database)
        for name, about in self.about.items():
            database.set_dataset(name, about.digest, about.description, None)
            database.set_fingerprint(name, about.fingerprint)
        for name in {plan.key.dataset for plan in self.plans if plan.key.fold != FINAL}:
            if name in self.data:
                database.set_row_identifiers(
                    name, _build_row_identifiers(self.data[name].identities)
                )
        for name, error in self.errors.items():
            database.set_dataset(name, None, {"name": name}, error)

    def _add(
        self, options: DataOptions, tables: Mapping[str, InMemoryTable], archive: SearchArchive
    ) -> None:
        name, loaded = str(options.name), self._load_with_split(options, tables)
        self.spec = spec = with_metric_mode(self.spec, loaded.description)
        dataset = loaded.dataset
        fingerprint = loaded.whole_fingerprint or compute_fingerprint(dataset)
        self.plans += with_given_configs(plan_selections(spec, loaded, archive, fingerprint), spec)
        columns = {"features": loaded.schema.feature_names, "labels": list(dataset.classes)}
        self.about[name] = DatasetRecord(dataset.digest, loaded.description | columns, fingerprint)
        self.data[name] = loaded

    def _load_with_split(
        self, options: DataOptions, tables: Mapping[str, InMemoryTable]
    ) -> LoadedDataset:
        """A split that is detected goes into the spec, so that every later run has it."""
        spec, requested = self.spec, options
        if options.detects_split and PAPER_METRICS.keys() & set(spec.protocol):
            requested = options.model_copy(update={"split": "random"})
        loaded = _load_dataset(requested, tables, spec.refit)
        # The split cannot leak if the user gives a test file, or no metric is called held out.
        is_split_here = not (options.test or spec.refit or spec.protocol == ("none",))
        if loaded.unsettled_split and is_split_here:
            raise InputError(f"{options.name}: {loaded.unsettled_split}")
        if not isinstance(tables.get(str(options.name)), LoadedDataset):
            datasets = tuple(loaded.options if one is options else one for one in spec.datasets)
            self.spec = spec.model_copy(update={"datasets": datasets})
        return loaded

    def _add_recorded(self, name: str, table: RecordedTable, archive: SearchArchive) -> None:
        if name not in table.protocols:
            raise InputError(f"the table in {self.spec.replay} has no dataset {name}")
        description = table.datasets[name]["description"]
        self.spec = with_metric_mode(self.spec, description)
        self.plans += list(plan_replay(self.spec, table, name, archive))
        self.about[name] = DatasetRecord(
            table.compute_digest(name), description, table.fingerprints[name]
        )


def _build_row_identifiers(frame: pd.DataFrame) -> RowIdentifiers:
    columns: dict[str, list[str | None]] = {}
    for name, column in frame.items():
        codes, texts = cells.factorize_texts(column)
        columns[str(name)] = np.array([*texts, None], object)[codes].tolist()
    return RowIdentifiers((frame.index + 1).tolist(), columns)


def _check_names(spec: StudySpec) -> None:
    for model in spec.models:
        registry.get_families(model.name)
    for searcher in spec.searchers:
        if not searcher.given_as_object:
            check_searcher_name(searcher.algorithm)
        elif searcher.sampler is None:
            raise InputError(
                f"{searcher.title} was given as an object, which is not stored; give it again "
                "from Python, as in `Study.open(folder).resume(searchers=[sampler])`"
            )
    if spec.learn_from and all(searcher.algorithm != TRANSFER for searcher in spec.searchers):
        raise InputError(f"--learn-from is for the searcher {TRANSFER}")


def _load_dataset(
    options: DataOptions, tables: Mapping[str, InMemoryTable], refit: RefitSpec | None
) -> LoadedDataset:
    table = tables.get(options.name or "")
    if isinstance(table, LoadedDataset):
        return table
    if table is None and options.source.startswith(IN_MEMORY):
        raise InputError(
            f"{options.name} was given as a DataFrame, which is not stored; give it again from "
            f"Python, as in `Study.open(folder).resume(datasets={{{options.name!r}: frame}})`"
        )
    if refit and refit.layout:
        return load_stacked(refit.files if table is None else [table], options, refit.layout)
    return load_dataset(options) if table is None else load_from_frame(table, None, options)


def resolve_spec(spec: StudySpec) -> StudySpec:
    """Return the spec with globs and suites expanded, absolute paths, and named datasets."""
    datasets: dict[str, DataOptions] = {}
    for options in spec.datasets:
        is_unread = spec.replay or options.source.startswith(IN_MEMORY)
        found = [options.source] if is_unread else sources.expand_pattern(options.source)
        for source in map(sources.make_absolute, found):
            name = options.name if options.name and len(found) == 1 else sources.get_stem(source)
            test = options.test and sources.make_absolute(options.test)
            one = options.model_copy(update={"source": source, "name": name, "test": test})
            if name in datasets and datasets[name].source != source and not options.name:
                name = f"{Path(source).parent.name}/{name}"
                one = one.model_copy(update={"name": name})
            first = datasets.setdefault(name, one)
            is_repeated_source = first.source == source and options == DataOptions(
                source=options.source
            )
            if first != one and not is_repeated_source:
                raise InputError(f"two datasets are called {name!r}; give one of them a name")
    name = spec.name or (next(iter(datasets)) if len(datasets) == 1 else "study")
    learn_from = tuple(str(Path(path).expanduser().absolute()) for path in spec.learn_from)
    resolved = {"datasets": tuple(datasets.values()), "name": name, "learn_from": learn_from}
    return spec.model_copy(update=resolved)
