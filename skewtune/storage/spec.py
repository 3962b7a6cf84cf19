"""The study spec. `skewtune run` reads it from YAML, and other commands build it from options."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from skewtune.code_digest import unwrap_scorer
from skewtune.data.options import DataOptions, TableLayout
from skewtune.errors import InputError, convert_validation_error, make_unknown_name_error
from skewtune.metrics import OBJECTIVES, make_result_key
from skewtune.storage.records import COSTS, PORTFOLIO
from skewtune.storage.secrets import has_secret, remove_secrets
from skewtune.storage.serialization import to_plain_data
from skewtune.storage.spec_fields import (
    Duration,
    Parameters,
    Seeds,
    Share,
    TrialCount,
    convert_paths,
    make_entry_validator,
    normalize_searchers,
    parse_top,
    wrap_in_list,
)

Protocol = Literal["auto", "nested", "holdout", "paper-scl", "paper-dfsvm", "none"]
Preset = Literal["default", "paper", "tau", "wide"]
# With "merge", groups that share a duplicated row are merged into one.
GroupCopies = bool | Literal["merge"]

PAPER_METRICS = {"paper-scl": "paper_scl_auc", "paper-dfsvm": "paper_dfsvm_g_mean"}
# The keys that set the threshold's goal in place of the metric.
GOALS = ("min_recall", "min_precision", "cost_ratio", "top")
OBJECT = "<object>:"  # the prefix of the name of a metric that was given as an object
EVERY_FOLD = "*"


def _get_metric_name(metric: Any) -> str:
    """A function's name, or that of the function within a partial or a scorer."""
    function = unwrap_scorer(metric)
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name if name.isidentifier() else "custom"


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _NamedEntry(_StrictModel):
    name: str
    label: str = ""  # its name in results; required to use one `name` twice
    set: Parameters = {}
    trials: TrialCount | None = None

    @property
    def title(self) -> str:
        return self.label or self.name


class ModelSpec(_NamedEntry):
    preset: Preset | None = None
    shares: dict[str, TrialCount] | None = None  # for `auto`: its families, and their trials


class SchedulerSpec(_StrictModel):
    name: str
    options: dict[str, Any] = {}


SchedulerEntry = Annotated[
    SchedulerSpec | None,
    BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value),
]


class SearcherSpec(_NamedEntry):
    scheduler: SchedulerEntry = None  # by default, the study's
    options: dict[str, Any] = {}
    in_flight: PositiveInt | None = None
    given_as_object: bool = False
    sampler: Annotated[Any, Field(exclude=True)] = None  # the object, which is not stored

    @property
    def title(self) -> str:
        return self.label or (f"{self.name}/{self.scheduler.name}" if self.scheduler else self.name)

    @property
    def uses_portfolio(self) -> bool:
        return self.name.partition("+")[0] == PORTFOLIO

    @property
    def algorithm(self) -> str:
        """The name of the searcher that chooses the configs after any portfolio."""
        return self.name.removeprefix(f"{PORTFOLIO}+")


class Resources(_StrictModel):
    """Where a study runs. None of it changes a result, except CPU against GPU and the threads."""

    address: str | None = None
    workers: NonNegativeInt | None = None  # 0 runs the study in the caller's process
    cpus_per_trial: PositiveFloat = 1
    gpus_per_trial: Annotated[float, Field(ge=0, le=1)] | None = None
    trial_timeout: Duration = 3600.0

    @model_validator(mode="after")
    def _check_workers_and_address(self) -> Self:
        if self.workers == 0 and self.address:
            raise InputError(
                f"--workers 0 runs in this process and takes no --address; got {self.address}. "
                "Remove one of them"
            )
        return self


class GivenSearch(_StrictModel):
    """The configs that a search chose. `space` and `searched` are in their stored form."""

    space: dict[str, Any]
    searched: list[str]
    points: list[dict[str, Any]]


class RefitSpec(_StrictModel):
    """What a refit takes from an earlier study."""

    of: str  # the source study's directory
    # By "SEED/FOLD", then by family. They replace the search. EVERY_FOLD is the fallback key.
    configs: dict[str, dict[str, GivenSearch]] = {}
    # Set only if the refit trains on other files than the search did:
    files: tuple[str, ...] = ()
    layout: TableLayout | None = None
    searched_on: tuple[str, ...] = ()


class StudySpec(_StrictModel):
    name: str | None = None
    description: str = ""
    datasets: Annotated[
        tuple[DataOptions, ...], make_entry_validator("source"), Field(min_length=1)
    ]
    models: Annotated[tuple[ModelSpec, ...], make_entry_validator("name"), Field(min_length=1)] = (
        ModelSpec(name="scl"),
    )
    searchers: Annotated[
        tuple[SearcherSpec, ...], BeforeValidator(normalize_searchers), Field(min_length=1)
    ] = (SearcherSpec(name="tpe"),)  # A new study may default to the portfolio instead.
    seeds: Seeds = (0,)
    protocol: Annotated[
        tuple[Protocol, ...], BeforeValidator(wrap_in_list), Field(min_length=1)
    ] = ("auto",)
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    inner_folds: Annotated[int, Field(ge=2)] | None = None
    # Multiplies `auto`'s default inner folds. A new study derives it from its trial budget.
    fold_factor: PositiveInt = 1
    group_copies: GroupCopies = True
    metric: str | None = None  # a built-in one, a scikit-learn scorer's name, or module:function
    metric_object: Annotated[Any, Field(exclude=True)] = None  # not stored
    metric_mode: Literal["max", "min"] | None = None  # inferred for a custom metric
    objectives: tuple[str, ...] = ()  # `metric`, then costs or further built-in metrics
    preset: Preset | None = None  # "default", or for the searcher `transfer` "wide"
    portfolio: Literal["derived", "plain"] = "derived"  # of `auto`
    set: Parameters = {}
    trials: TrialCount | None = None
    time_budget: Duration = None
    patience: PositiveInt | None = None
    learn_from: Annotated[tuple[str, ...], BeforeValidator(convert_paths)] = ()
    points_to_evaluate: list[dict[str, Any]] = []
    in_flight: PositiveInt | None = None
    pack_size: PositiveInt | None = None
    scheduler: SchedulerEntry = None
    halving: bool = True  # applies where no scheduler is named
    ensemble: bool = True
    bagging: bool = True  # Where possible, the ensemble is the fold models, with no refit.
    min_recall: Share | None = None
    min_precision: Share | None = None
    cost_ratio: PositiveFloat | None = None
    top: Annotated[int | float | None, BeforeValidator(parse_top)] = None
    deliver: bool = True  # Build a final model, from one more search on all rows.
    baseline: bool | Literal["forest"] = True  # "forest" leaves out the LightGBM
    explain: bool = True  # measure each column's importance and effect, and draw the embedding
    tabulate: bool = False  # also keep each trial's test predictions, for replays
    replay: str | None = None  # a recorded table's directory, whose scores replace training
    refit: RefitSpec | None = None  # only `skewtune refit` writes it
    published: str | None = None  # the published table that the report compares the results with
    resources: Resources = Resources()
    tracking_uri: str | None = None
    storage_uri: str | None = None

    @classmethod
    def parse(cls, fields: Any) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            sections: dict[str, type[BaseModel]] = {
                "": cls,
                "datasets.": DataOptions,
                "models.": ModelSpec,
                "searchers.": SearcherSpec,
                "scheduler.": SchedulerSpec,
                "resources.": Resources,
            }
            keys = [path + key for path, model in sections.items() for key in model.model_fields]
            raise convert_validation_error(error, keys) from None

    def to_stored_fields(self) -> dict[str, Any]:
        """The spec as plain data, with credentials removed."""
        secret_keys = {
            key for key in ("tracking_uri", "storage_uri") if has_secret(getattr(self, key))
        }
        fields = to_plain_data(self.model_dump(exclude=secret_keys))
        for options in fields["datasets"]:
            for key in ("source", "test"):
                options[key] = options[key] and remove_secrets(options[key])
        if refit := fields.pop("refit"):
            fields["refit"] = refit | {"files": [remove_secrets(file) for file in refit["files"]]}
        return fields

    @property
    def objective(self) -> str:
        """The metric's key in results."""
        metric = self.metric or PAPER_METRICS.get(self.protocol[0], "roc_auc")
        return make_result_key(metric, self.metric_mode)

    @model_validator(mode="before")
    @classmethod
    def _name_metric_object(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and callable(metric := fields.get("metric")):
            return fields | {"metric": OBJECT + _get_metric_name(metric), "metric_object": metric}
        return fields

    @model_validator(mode="before")
    @classmethod
    def _take_metric_from_objectives(cls, fields: Any) -> Any:
        objectives = fields.get("objectives") if isinstance(fields, dict) else None
        if isinstance(objectives, list | tuple) and objectives and not fields.get("metric"):
            return fields | {"metric": objectives[0]}
        return fields

    @model_validator(mode="after")
    def _check_objectives(self) -> Self:
        if not self.objectives:
            return self
        first, *further = self.objectives
        if first != self.metric or first in COSTS or len({first, *further}) <= max(1, len(further)):
            raise InputError(
                "objectives takes the study's metric, then one or more other objectives, as in "
                f"[roc_auc, member_steps]; got {list(self.objectives)}"
            )
        for name in further:
            if name not in (*COSTS, *OBJECTIVES):
                raise make_unknown_name_error("objective", name, [*COSTS, *OBJECTIVES])
        return self

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(goals := [key for key in GOALS if getattr(self, key) is not None]) > 1:
            raise InputError(
                "give at most one of min_recall, min_precision, cost_ratio and top; "
                f"got {' and '.join(goals)}"
            )
        if self.tabulate and set(self.protocol) - {"auto", "nested", "holdout", "paper-scl"}:
            raise InputError(
                "tabulate takes the protocol nested, holdout or paper-scl; "
                f"got {', '.join(self.protocol)}"
            )
        titles_by_type: dict[str, list[Any]] = {
            "model": [model.title for model in self.models],
            "searcher": [searcher.title for searcher in self.searchers],
            "seed": list(self.seeds),
            "protocol": list(self.protocol),
        }
        for entry_type, titles in titles_by_type.items():
            if duplicates := [title for title, count in Counter(titles).items() if count > 1]:
                advice = (
                    "give each a label" if entry_type in ("model", "searcher") else "remove one"
                )
                raise InputError(f"the {entry_type} {duplicates[0]!r} is listed twice; {advice}")
        return self
