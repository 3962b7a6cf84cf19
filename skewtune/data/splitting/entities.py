"""Finds a column that names repeated entities, such as patients, whose rows share their labels.

A shop's rows are alike too, but new rows come from known shops. The statistics cannot tell the two
apart unless the label hardly varies within a group, so the column's name counts as well.
"""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from skewtune.data.columns import cells
from skewtune.data.splitting.dependence import measure_intraclass_correlation
from skewtune.data.splitting.row_sample import CandidateColumn, LeakFinding, RowSample

ENTITY_WORDS = frozenset(
    {"patient", "subject", "subj", "participant", "person", "individual", "respondent", "donor"}
    | {"customer", "cust", "client", "user", "member", "account", "policyholder", "borrower"}
    | {"applicant", "student", "pupil", "employee", "worker", "child", "mother", "household"}
    | {"speaker", "animal", "device", "session", "serial", "mrn", "pid", "uid", "ssn"}
)
CATEGORY_WORDS = frozenset(
    {"shop", "store", "outlet", "merchant", "branch", "vendor", "supplier", "product", "item"}
    | {"brand", "category", "type", "model", "region", "country", "state", "county", "city", "zip"}
    | {"postcode", "district", "area", "location", "department", "channel", "diagnosis", "sku"}
)
IDENTIFIER_WORDS = frozenset({"id", "uuid", "guid", "key"})
# They may follow an entity's word, as in `patient_no`. `patient_age` names no entity.
SUFFIX_WORDS = IDENTIFIER_WORDS | {"no", "nr", "num", "number", "code", "name", "ref", "hash"}

MIN_GROUP_COUNT, MIN_UNNAMED_GROUP_COUNT = 10, 20
# Without a suggestive name, every column is tested, so the threshold is stricter.
MIN_Z_SCORE, MIN_UNNAMED_Z_SCORE = 3.0, 4.0
# As intraclass correlations of the label.
WEAK_CORRELATION, MODERATE_CORRELATION, STRONG_CORRELATION = 0.02, 0.2, 0.8
# An entity's rows resemble each other: this share of the features has this correlation.
CLUSTERED_SHARE, CLUSTERED_CORRELATION, MAX_COMPARED_FEATURES = 0.3, 0.5, 30
# A larger group is more likely a category.
MAX_ENTITY_ROWS = 30
# Shares of rows: in any repeated group, and in the largest group, which excludes count columns.
MIN_REPEATED_SHARE, MAX_GROUP_SHARE = 0.5, 0.1

# As in `patientid` and `idcode`.
_JOINED_NAME = re.compile(
    f"({'|'.join(sorted(ENTITY_WORDS | CATEGORY_WORDS))})?(id)?({'|'.join(sorted(SUFFIX_WORDS))})"
)

NameHint = Literal["entity", "category", "identifier", None]


@dataclass(frozen=True)
class _Candidate:
    column: CandidateColumn
    groups: np.ndarray  # codes from 0
    hint: NameHint
    correlation: float


def find_entity_column(sample: RowSample) -> LeakFinding | None:
    """Return the strongest finding: of nested entities, the outer one, such as a household."""
    findings = []
    for column in sample.columns:
        candidate = _measure_column(column, sample.y)
        if candidate and (is_certain := _classify_candidate(candidate, sample)) is not None:
            group_count = candidate.groups.max() + 1
            reason = (
                f"rows with the same {column.name!r} have correlated labels (a correlation of "
                f"{min(candidate.correlation, 1):.2f}, in {group_count:,} groups)"
            )
            priority = not is_certain, candidate.hint not in ("entity", "identifier"), group_count
            findings.append((priority, LeakFinding(column.name, is_certain, reason)))
    return min(findings, key=lambda pair: pair[0])[1] if findings else None


def _split_name(column: CandidateColumn) -> list[str]:
    joined = _JOINED_NAME.fullmatch("".join(column.words))
    return list(filter(None, joined.groups())) if joined else column.words


def _infer_name_hint(column: CandidateColumn) -> NameHint:
    words = _split_name(column)
    subject = next((word for word in reversed(words) if word not in SUFFIX_WORDS), None)
    if subject in ENTITY_WORDS or (subject is None and IDENTIFIER_WORDS & set(words)):
        return "entity"
    if subject in CATEGORY_WORDS:
        return "category"
    return "identifier" if IDENTIFIER_WORDS & set(words) else None


def _measure_column(column: CandidateColumn, y: np.ndarray) -> _Candidate | None:
    """Return None unless the labels depend significantly on the values of `column`."""
    if column.kind == "date":
        return None
    hint = _infer_name_hint(column)
    is_named = hint in ("entity", "identifier")
    if not (is_named or _looks_like_codes(column)):
        return None
    codes, distinct = cells.factorize_values(column.cells)
    min_group_count = MIN_GROUP_COUNT if is_named else MIN_UNNAMED_GROUP_COUNT
    if not min_group_count <= len(distinct) < np.count_nonzero(codes >= 0):
        return None
    groups = np.where(codes < 0, len(distinct) - 1 + np.cumsum(codes < 0), codes)
    shares = np.bincount(groups) / len(groups)
    repeated_share = shares[shares > 1 / len(groups)].sum()
    if not is_named and (repeated_share < MIN_REPEATED_SHARE or shares.max() > MAX_GROUP_SHARE):
        return None
    correlation, z_score = measure_intraclass_correlation(groups, y)
    if z_score < (MIN_Z_SCORE if is_named else MIN_UNNAMED_Z_SCORE):
        return None
    if not is_named and cells.is_numeric(column.cells) and column.kind != "categorical":
        correlation -= _measure_neighbour_correlation(distinct.to_numpy(float), codes, y)
    return _Candidate(column, groups, hint, correlation)


def _measure_neighbour_correlation(values: np.ndarray, codes: np.ndarray, y: np.ndarray) -> float:
    """Return the label correlation at adjacent `values`, the baseline for a measurement's ties."""
    codes, scores = codes[codes >= 0], ((y - y.mean()) / y.std())[codes >= 0]
    order = np.argsort(values)
    sizes = np.bincount(codes)[order]
    means = np.bincount(codes, scores)[order] / sizes
    return float(np.average(means[1:] * means[:-1], weights=sizes[1:] + sizes[:-1]))


def _classify_candidate(candidate: _Candidate, sample: RowSample) -> bool | None:
    """Return True for an entity, None for an ordinary column, and False if it is ambiguous."""
    correlation, hint = candidate.correlation, candidate.hint
    if hint == "entity" or (hint == "identifier" and candidate.column.kind is None):
        # A bare `subject` may be a topic.
        is_identifier = not SUFFIX_WORDS.isdisjoint(_split_name(candidate.column))
        return (
            (is_identifier or correlation >= MODERATE_CORRELATION)
            if correlation >= WEAK_CORRELATION
            else None
        )
    if correlation < MODERATE_CORRELATION:
        return None
    is_constant, is_clustered = correlation >= STRONG_CORRELATION, _are_clustered(candidate, sample)
    if hint == "identifier":
        return is_constant or is_clustered
    if hint == "category":
        return False if is_constant and is_clustered else None
    if is_constant and is_clustered:
        return True
    has_small_groups = len(sample.y) <= MAX_ENTITY_ROWS * (candidate.groups.max() + 1)
    return False if has_small_groups and (is_constant or is_clustered) else None


def _looks_like_codes(column: CandidateColumn) -> bool:
    """Return whether `column` has text, or nearly consecutive integers."""
    if column.kind != "numeric" or column.values is None:
        return True
    values = column.values[np.isfinite(column.values)]
    if not len(values) or (values % 1).any():
        return False
    steps = np.diff(np.sort(values))
    return bool(np.count_nonzero(steps == 1) > 0.95 * np.count_nonzero(steps))


def _are_clustered(candidate: _Candidate, sample: RowSample) -> bool:
    features = sample.get_other_features(candidate.column)
    features = features[:, :: features.shape[1] // MAX_COMPARED_FEATURES + 1]
    correlations = [
        measure_intraclass_correlation(candidate.groups, values.clip(-1e30, 1e30)).strength
        for values in np.nan_to_num(features.T)
    ]
    clustered_count = sum(correlation >= CLUSTERED_CORRELATION for correlation in correlations)
    return clustered_count >= max(1, CLUSTERED_SHARE * len(correlations))
