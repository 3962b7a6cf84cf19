"""Infers the role and kind of each column, and the classes, from a table's training rows."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from skewtune.data.columns import labels, missing, names, ordering, type_inference, weights
from skewtune.data.columns.inputs import ColumnKind
from skewtune.data.columns.schema import Schema
from skewtune.data.dataset import Dataset
from skewtune.data.fingerprint import compute_fingerprint
from skewtune.data.formatting import format_count
from skewtune.data.options import DataOptions
from skewtune.data.readers import encodings, sources
from skewtune.data.readers.table import TableMetadata
from skewtune.errors import InputError


@dataclass(frozen=True)
class ColumnRoles:
    """The user's options, in the table's own spelling of its column names."""

    target: str | None  # None if the labels were passed separately
    group: str | None
    time: str | None
    weight: str | None
    fold: str | None
    excluded: dict[str, str]  # the reason, by column
    kinds: dict[str, ColumnKind]  # by --categorical and --text
    missing: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class InputTable:
    """A table as a reader or a caller provides it, before any column has a role."""

    frame: pd.DataFrame
    metadata: TableMetadata
    context: type_inference.InferenceContext
    # Passed separately from the frame, in place of a column.
    labels: pd.Series | None = None
    weights: pd.Series | None = None


@dataclass(frozen=True)
class TrainingTable:
    frame: pd.DataFrame  # the labelled rows
    dataset: Dataset
    schema: Schema
    roles: ColumnRoles
    ignored: dict[str, str]
    notes: list[str]
    unlabelled_count: int
    positive: str | None
    identities: pd.DataFrame
    whole_fingerprint: list[int] | None


def infer_training_table(table: InputTable, options: DataOptions) -> TrainingTable:
    frame, metadata, context = (
        _drop_trailing_empty_columns(table.frame),
        table.metadata,
        replace(table.context, detects_text=options.detects_text),
    )
    has_separate_labels = table.labels is not None
    roles = _resolve_roles(
        list(frame.columns), metadata, options, has_target=not has_separate_labels
    )
    frame = missing.mask_columns(frame, roles.missing)
    target = frame[roles.target] if table.labels is None else table.labels
    weight_column = frame[roles.weight] if roles.weight else table.weights
    notes = list(metadata.notes)
    if (
        weight_column is not None
        and not (is_nonzero := weights.find_nonzero_weights(weight_column)).all()
    ):
        weights.check_classes(weight_column, target)
        frame, target, weight_column = (
            frame[is_nonzero],
            target[is_nonzero],
            weight_column[is_nonzero],
        )
        notes.append(f"Left out: {format_count((~is_nonzero).sum(), 'row')} of weight 0.")
    declared = (metadata.kinds | roles.kinds).get(target.name) == "categorical"
    encoded = labels.infer_classes(
        target,
        options.positive,
        declared=declared or has_separate_labels,
        verbatim=has_separate_labels,
        weights=weight_column,
    )
    is_labelled = encoded.y != labels.UNLABELLED
    if not is_labelled.all():
        frame = frame[is_labelled]

    column_types = _infer_column_types(frame, metadata, context, roles)
    if options.split == "detected" and roles.time and _is_date(column_types[roles.time]):
        # Its hour or weekday may matter, and testing on later rows evaluates them without leakage.
        excluded = {name: reason for name, reason in roles.excluded.items() if name != roles.time}
        if not (
            roles.time in metadata.unused_columns or names.match_names(options.ignore, [roles.time])
        ):
            roles = replace(roles, excluded=excluded)
    used_types = [
        inferred
        for name, inferred in column_types.items()
        if inferred.input and name not in roles.excluded
    ]
    if errors := [inferred.error for inferred in used_types if inferred.error]:
        raise InputError(errors[0])
    inputs = tuple(inferred.input for inferred in used_types if inferred.input)
    reasons = {
        name: roles.excluded.get(name, inferred.ignored) for name, inferred in column_types.items()
    }
    ignored = {name: reason for name, reason in reasons.items() if reason}
    schema = Schema(
        columns=tuple(frame.columns),
        inputs=inputs,
        identifiers=tuple(
            name
            for name, inferred in column_types.items()
            if inferred.ignored == type_inference.IDENTIFIER
        ),
        target=str(target.name),
        classes=encoded.classes,
        labels=labels.restore_label_types(target, encoded, typed=context.is_typed),
        weight=roles.weight,
        group=roles.group,
        time=roles.time,
        legacy_encodings=encodings.select_legacy_encodings(
            metadata.encoding,
            "".join(chain(frame.columns, encoded.classes, *(c.categories for c in inputs))),
        ),
        # scikit-learn's scorers need a prediction for each row of an estimator's X.
        scores_blank_rows=has_separate_labels or all(column.gap_share for column in inputs),
    )
    if not schema.inputs:
        reason = ", ".join(f"{name!r}: {reason}" for name, reason in list(ignored.items())[:5])
        raise InputError(f"no column to learn from ({reason or 'there is only the target'})")

    is_word = np.array(
        [one.kind == "text" and slot > 0 for one in inputs for slot in range(one.width)]
    )
    is_category = np.array([one.kind == "categorical" for one in inputs for _ in range(one.width)])
    dataset = Dataset(
        name=options.name or sources.get_stem(options.source),
        x=_build_matrix(schema, used_types),
        y=encoded.y[is_labelled],
        classes=encoded.classes,
        categorical=is_category | is_word,
        is_word=is_word if is_word.any() else None,
        groups=ordering.encode_groups(frame[roles.group]) if roles.group else None,
        times=ordering.parse_times(frame[roles.time]) if roles.time else None,
        weights=None
        if weight_column is None
        else weights.parse_weights(weight_column[is_labelled]),
    )
    if roles.fold:
        folds, fold_names = ordering.encode_folds(frame[roles.fold])
        dataset = replace(dataset, folds=folds, fold_names=fold_names)
    notes += [inferred.note for inferred in used_types if inferred.note]
    identities = select_identifier_columns(frame, schema.identifiers, roles.group)
    unlabelled_count = int((~is_labelled).sum())
    whole_fingerprint = None
    if options.ignore or options.group or options.time:
        never_inputs = {*metadata.unused_columns, roles.weight, roles.fold}
        all_types = [
            inferred for name, inferred in column_types.items() if name not in never_inputs
        ]
        whole_fingerprint = compute_fingerprint(
            replace(dataset, x=_build_matrix(schema, all_types))
        )
    return TrainingTable(
        frame,
        dataset,
        schema,
        roles,
        ignored,
        notes,
        unlabelled_count,
        encoded.positive,
        identities,
        whole_fingerprint,
    )


def _is_date(inferred: type_inference.InferredColumnType) -> bool:
    return inferred.input is not None and inferred.input.kind == "date"


def select_identifier_columns(
    frame: pd.DataFrame, identifiers: tuple[str, ...], group: str | None
) -> pd.DataFrame:
    return frame[list(dict.fromkeys([*identifiers, *filter(None, [group])]))]


def _build_matrix(
    schema: Schema, column_types: list[type_inference.InferredColumnType]
) -> np.ndarray:
    """Return the features of the usable `column_types`, whether or not `schema` has them."""
    inputs = tuple(inferred.input for inferred in column_types if inferred.input)
    values = [inferred.values for inferred in column_types if inferred.values is not None]
    return schema.model_copy(update={"inputs": inputs}).build_matrix(values)


def _infer_column_types(
    frame: pd.DataFrame,
    metadata: TableMetadata,
    context: type_inference.InferenceContext,
    roles: ColumnRoles,
) -> dict[str, type_inference.InferredColumnType]:
    """Return the inferred type of each column except the target."""
    column_types = {}
    for index, (name, column) in enumerate(frame.items()):
        if name != roles.target:
            kind = roles.kinds.get(name) or metadata.kinds.get(name)
            is_first = context.is_first_unnamed and index == 0
            column_context = replace(
                context,
                declared=kind,
                is_first_unnamed=is_first,
                missing_values=roles.missing.get(name),
            )
            column_types[name] = type_inference.infer_column_type(column, column_context)
    return column_types


def _drop_trailing_empty_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Separators at the end of each line must not make an empty column the target."""
    width = frame.shape[1]
    while width > 1 and frame.columns[width - 1] == names.make_positional_name(width - 1):
        if frame.iloc[:, width - 1].notna().any():
            break
        width -= 1
    return frame.iloc[:, :width]


def _resolve_roles(
    column_names: list[str], metadata: TableMetadata, options: DataOptions, has_target: bool
) -> ColumnRoles:
    def resolve_column(name: str | None, option: str) -> str | None:
        return None if name is None else names.resolve_name(name, column_names, option)

    group, time = resolve_column(options.group, "--group"), resolve_column(options.time, "--time")
    weight, fold = (
        resolve_column(options.weight, "--weight"),
        resolve_column(options.fold_column, "--fold-column"),
    )
    if fold and (time or options.test):
        other = "--time" if time else "--test"
        raise InputError(f"--fold-column and {other} both say which rows to test on; give one")
    role_columns = {"--group": group, "--time": time, "--weight": weight, "--fold-column": fold}
    option_by_column = {
        names.resolve_name(name, column_names, "--ignore"): "--ignore" for name in options.ignore
    }
    option_by_column |= {name: option for option, name in role_columns.items() if name}
    target = None
    if has_target:
        default_target = next(
            (name for name in reversed(column_names) if name not in option_by_column),
            column_names[-1],
        )
        target = resolve_column(options.target, "--target") or metadata.target or default_target
        if target in option_by_column:
            raise InputError(
                f"{option_by_column[target]} names the target, {target!r}; see --target"
            )
    excluded = dict.fromkeys(metadata.unused_columns, "not among the file's @inputs")
    excluded |= {name: f"named by {option}" for name, option in option_by_column.items()}
    if options.split == "detected":
        excluded |= {name: role for name, role in ((group, "group"), (time, "time")) if name}
    kinds: dict[str, ColumnKind] = {
        names.resolve_name(name, column_names, "--categorical"): "categorical"
        for name in options.categorical
    }
    for name in (names.resolve_name(name, column_names, "--text") for name in options.text):
        if name == target or kinds.setdefault(name, "text") != "text":
            raise InputError(f"--text names {name!r}, which is the target or is in --categorical")
    declared = {
        names.resolve_name(name, column_names, "--missing"): values
        for name, values in options.missing.items()
    }
    return ColumnRoles(target, group, time, weight, fold, excluded, kinds, declared)
