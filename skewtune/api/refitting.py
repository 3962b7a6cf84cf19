"""A new model from a finished study, without searching."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from skewtune.api.study import Study, StudyDefinition
from skewtune.data.frames import convert_dataframe
from skewtune.data.readers import sources
from skewtune.data.stacking import TableSource, load_stacked
from skewtune.errors import InputError
from skewtune.models.saved import load_model
from skewtune.platform import upload
from skewtune.platform.planning.extension import extend_spec
from skewtune.platform.planning.frames import IN_MEMORY, Source
from skewtune.platform.planning.source_study import SourceStudy, locate_source_study
from skewtune.platform.running import Listener, StudyRun
from skewtune.platform.scheduling.threshold_update import ThresholdUpdate
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.spec import GOALS, StudySpec


def refit(
    study: str | Path | Study,
    data: Source | Sequence[Source] = (),
    *,
    out: str | Path | None = None,
    top: str | float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    cost_ratio: float | None = None,
    positive: object = None,
    encoding: str | None = None,
    metric: Callable[..., float] | None = None,
    workers: int | None = None,
    resources: Mapping[str, Any] | None = None,
    tracking_uri: str | None = None,
    storage_uri: str | None = None,
    trusted: Sequence[str] | Literal[True] = (),
    listener: Listener | None = None,
    record: bool = True,
) -> dict[str, Any]:
    """Make a new model from a finished study without searching: at another goal, or on other rows.

    Parameters
    ----------
    study : str, Path or Study
        Its directory, or one of the models in it. It is not changed.
    data : str, Path, DataFrame or a list of them, optional
        The chosen configs are trained on exactly these tables, stacked. Name the study's own too,
        to keep its rows. Without any, the same model gets another threshold.
    out : str or Path, default "studies/NAME-refit"
        A new directory, which is a study like any other.
    top, min_recall, min_precision, cost_ratio
        At most one, as for `Study`. By default the goal is the study's.
    positive : label, default the study's
        The class to find.
    encoding : str, optional
        The text encoding of the files in `data`. By default each is in Unicode or in the encoding
        of the study's table.
    metric : callable, optional
        The study's metric again, if it was given as an object.
    workers, resources, tracking_uri, storage_uri
        As for `Study`. All but the last are the study's by default.
    trusted : sequence of str, or True
        As for `load_model`.
    listener, record
        As for `Study.run`.

    Returns
    -------
    dict
        What the new study's `summary.json` holds.

    Examples
    --------
    >>> refit("studies/customers", top="5%", out="top-5", record=False)["refit"]["trained"]
    False
    >>> files = ["customers.csv", "march.csv"]
    >>> refit("studies/customers", files, out="april", record=False)["refit"]["trained"]
    True
    """
    if workers is not None:
        resources = dict(resources or {}) | {"workers": workers}
    if isinstance(study, Study):
        metric, study = metric or study.spec.metric_object, study.summary()["folder"]
    fields = {
        "top": top,
        "min_recall": min_recall,
        "min_precision": min_precision,
        "cost_ratio": cost_ratio,
        "metric": metric,
        "resources": resources,
        "tracking_uri": tracking_uri,
        "storage_uri": storage_uri,
    }
    given = {key: value for key, value in fields.items() if value is not None}
    planned = plan_refit(study, data, positive, given, trusted, encoding)
    return planned.run(out, listener, record)


class RefitStudy(Study):
    """A study that trains the configs that its source study chose."""

    def __init__(self, definition: StudyDefinition, source_directory: StudyDirectory) -> None:
        super().__init__(definition)
        self._source_directory = source_directory

    def check(self, out: str | Path | None = None) -> None:
        self._check_output_is_outside_source(out)
        super().check(out)

    def list_dataset_descriptions(self) -> list[dict[str, Any]]:
        """Return a description of each table that it trains on."""
        return [record.description for record in self.inputs.about.values()]

    def _check_output_is_outside_source(self, out: str | Path | None) -> None:
        source_path = self._source_directory.path.resolve()
        if out and Path(out).expanduser().resolve().is_relative_to(source_path):
            raise InputError(
                f"--out {out} is inside the study, which a refit does not change; name another "
                "directory"
            )


class ThresholdUpdateStudy(RefitStudy):
    """A refit that keeps the source study's models and only sets new thresholds."""

    def __init__(self, update: ThresholdUpdate, source_directory: StudyDirectory) -> None:
        super().__init__(StudyDefinition(update.spec), source_directory)
        self._update = update

    def check(self, out: str | Path | None = None) -> None:
        self._check_output_is_outside_source(out)
        upload.check_storage_uri(self.spec.storage_uri, StudyDirectory(Path(out)) if out else None)

    def _run_in_new_directory(self, listener: Listener | None, record: bool) -> dict[str, Any]:
        directory = self._get_directory()
        with self._source_directory.read() as database:
            self._update.write(database, directory)
        return StudyRun(self.spec, directory, self.command, listener, record).publish()

    def list_dataset_descriptions(self) -> list[dict[str, Any]]:
        return []


def plan_refit(
    path: str | Path,
    data: Source | Sequence[Source],
    positive: object,
    fields: Mapping[str, Any],
    trusted: Sequence[str] | Literal[True],
    encoding: str | None = None,
) -> RefitStudy:
    """`fields` has study keys: a goal, and those that `resume` may change."""
    tables, goal = _expand_tables(data), {key: fields[key] for key in GOALS if key in fields}
    if not (tables or goal or positive is not None):
        raise InputError("name the files to train on, or a new goal such as --top 5%")
    directory, model_file = locate_source_study(path)
    with directory.read() as database:
        source = SourceStudy.from_database(directory, database, model_file)
        positive_class = None if positive is None else source.find_class(positive)
        changes = {key: value for key, value in fields.items() if key not in goal}
        spec = extend_spec(source.spec(goal, positive_class), changes)
        model = load_model(source.model_file, trusted)
        if tables:
            spec = source.plan_on_files(spec, _name_sources(tables), model.schema)
            return RefitStudy(_load_tables(spec, tables, encoding), directory)
        # With two classes, the positive one determines the training and the folds.
        if len(model.classes) == 2 and positive_class == model.schema.classes[0]:
            spec = source.plan_on_files(spec, source.files, model.schema)
            return _plan_on_source_data(spec, directory, expected_digest=None)
        if update := ThresholdUpdate.from_source(source, spec, model):
            return ThresholdUpdateStudy(update, directory)
        spec = source.plan_on_same_rows(spec)
        return _plan_on_source_data(spec, directory, source.about["digest"])


def _load_tables(
    spec: StudySpec, tables: Sequence[TableSource], encoding: str | None
) -> StudyDefinition:
    assert spec.refit and spec.refit.layout
    options = spec.datasets[0].model_copy(update={"encoding": encoding})
    loaded = load_stacked(tables, options, spec.refit.layout)
    if not all(isinstance(table, str) for table in tables):
        options = options.model_copy(update={"source": f"{IN_MEMORY}{options.name}"})
    spec = spec.model_copy(update={"datasets": (options,)})
    return StudyDefinition(spec, {str(options.name): loaded})


def _plan_on_source_data(
    spec: StudySpec, directory: StudyDirectory, expected_digest: str | None
) -> RefitStudy:
    """Plan a refit that reads the source study's table again."""
    study = RefitStudy(StudyDefinition(spec), directory)
    advice = "name the table after the study, as in `skewtune refit DIR DATA`"
    if spec.datasets[0].source.startswith(IN_MEMORY):
        raise InputError("this refit must train, and a DataFrame is not stored; give `data`")
    try:
        (record,) = study.inputs.about.values()
    except InputError as error:
        raise InputError(f"this refit must train, but {error}. If it moved, {advice}") from None
    if expected_digest not in (None, record.digest):
        raise InputError(f"the study's data has changed; to train on it as it is, {advice}")
    return study


def _expand_tables(data: Source | Sequence[Source]) -> list[TableSource]:
    """Expand glob patterns. A file that is named twice counts once."""
    tables: list[TableSource] = []
    data = convert_dataframe(data)
    for entry in [data] if isinstance(data, Source) else map(convert_dataframe, data):
        if isinstance(entry, pd.DataFrame):
            tables.append(entry)
            continue
        named = {table for table in tables if isinstance(table, str)}
        tables += [
            s
            for s in map(sources.make_absolute, sources.expand_pattern(str(entry)))
            if s not in named
        ]
    return tables


def _name_sources(tables: Sequence[TableSource]) -> list[str]:
    return [
        table if isinstance(table, str) else f"{IN_MEMORY}table {number}"
        for number, table in enumerate(tables, start=1)
    ]
