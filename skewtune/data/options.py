"""The source of a table, and the user's options for reading it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from skewtune.errors import InputError


class DataOptions(BaseModel):
    """`source` is a catalogue name, a path or a URI. Everything else is optional."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    source: str
    name: str | None = None
    target: str | None = None
    positive: str | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    detects_text: bool = True  # Studies of format 2 ignored free text.
    group: str | None = None
    time: str | None = None
    # A study stores "detected" beside the `group` or `time` that "auto" found.
    split: Literal["auto", "random", "detected"] = "auto"
    duplicates_by_class: bool = True  # Studies of format 2 found their duplicates without it.
    prevalence: Annotated[float, Field(gt=0, lt=1)] | None = None
    weight: str | None = None
    fold_column: str | None = None
    test: str | None = None
    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    missing: dict[str, tuple[str, ...]] = {}  # by column, the values that mean "missing"

    @property
    def detects_split(self) -> bool:
        return self.split == "auto" and not (self.group or self.time or self.fold_column)

    @model_validator(mode="after")
    def _check_split(self) -> Self:
        if self.split == "random" and (self.group or self.time):
            raise InputError(
                f"--split random cannot be combined with --group or --time; got the column "
                f"{self.group or self.time!r}. Remove one of the options"
            )
        return self

    @field_validator("missing", mode="before")
    @classmethod
    def _wrap_single_values(cls, missing: Any) -> Any:
        if not isinstance(missing, Mapping):
            return missing
        return {
            name: values if isinstance(values, list | tuple | set) else [values]
            for name, values in missing.items()
        }


class TableLayout(BaseModel):
    """The column roles and kinds of a study's table, for reading other tables in the same way."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: tuple[str, ...]
    inputs: dict[str, Literal["numeric", "categorical", "date", "text"]]
    ignored: dict[str, str]  # the reason, by column
    identifiers: tuple[str, ...]
    labels: dict[str, bool | int | float | str]  # by class
    # Inferred from the study's table, since a smaller one may be ambiguous. The dicts are by
    # column.
    sentinels: dict[str, tuple[float, ...]] = {}
    day_first: dict[str, bool] = {}
    legacy_encodings: tuple[str, ...] = ("cp1252",)

    def list_inputs(self, kind: str) -> tuple[str, ...]:
        return tuple(name for name, input_kind in self.inputs.items() if input_kind == kind)
