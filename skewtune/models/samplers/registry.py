"""Runs any sampler by name. Libraries are imported on first use, so listing names is fast."""

import importlib
from typing import Any, NamedTuple

import numpy as np

from skewtune.errors import NotApplicableError, make_unknown_name_error


class _SamplerSpec(NamedTuple):
    module: str
    class_name: str
    max_rows: int | None = None  # set for samplers whose cost is quadratic in the row count


_UNDER, _OVER = "imblearn.under_sampling", "imblearn.over_sampling"
_SAMPLERS = {
    "rus": _SamplerSpec(_UNDER, "RandomUnderSampler"),
    "enn": _SamplerSpec(_UNDER, "EditedNearestNeighbours", max_rows=50_000),
    "cnn": _SamplerSpec(_UNDER, "CondensedNearestNeighbour", max_rows=5_000),
    "oss": _SamplerSpec(_UNDER, "OneSidedSelection", max_rows=50_000),
    "ros": _SamplerSpec(_OVER, "RandomOverSampler"),
    "smote": _SamplerSpec(_OVER, "SMOTE"),
    "adasyn": _SamplerSpec(_OVER, "ADASYN"),
    "borderline-smote": _SamplerSpec(_OVER, "BorderlineSMOTE"),
    "kmeans-smote": _SamplerSpec(_OVER, "KMeansSMOTE"),
    "somo": _SamplerSpec(f"{__package__}.somo", "SOMO"),
    "gan": _SamplerSpec(f"{__package__}.gan", "GANOverSampler"),
    "centre-distance": _SamplerSpec(f"{__package__}.centre_distance", "CentreDistanceOverSampler"),
}
SAMPLER_NAMES = tuple(_SAMPLERS)

# The name of each sampler's neighbour count: within an oversampled class, and among all rows.
_CLASS_NEIGHBOURS = {
    "smote": "k_neighbors",
    "adasyn": "n_neighbors",
    "borderline-smote": "k_neighbors",
    "kmeans-smote": "k_neighbors",
}
_TABLE_NEIGHBOURS = {"enn": "n_neighbors", "borderline-smote": "m_neighbors"}

# imbalanced-learn has no exception types, so only the message identifies unsuitable input.
_ADASYN_INPUT_ERRORS = {
    "Not any neigbours belong": "no row of a rare class has a neighbour in another class",
    "No samples will be generated": "the classes are too nearly equal for it to add a row",
}
# The second is a division by zero, when every qualifying cluster holds only duplicates.
_KMEANS_INPUT_ERRORS = ("No clusters found", "cannot convert float NaN to integer")
_KMEANS_CLUSTER_COUNTS = (8, 16, 32)
_KMEANS_MAX_CLASS_ROWS = 10_000  # it stores all pairwise distances within a cluster


def resample(
    name: str, x: np.ndarray, y: np.ndarray, seed: int, **params: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return `x` and `y` resampled by the sampler `name`, whose constructor receives `params`.

    Raises `NotApplicableError`, with the cause, if the sampler cannot run on these rows.
    """
    if name not in _SAMPLERS:
        raise make_unknown_name_error("sampler", name, SAMPLER_NAMES)
    x, y = np.asarray(x), np.asarray(y)
    if x.dtype.kind != "f":  # synthetic rows would be truncated to integers
        x = x.astype(np.float64)
    spec = _SAMPLERS[name]
    sampler = getattr(importlib.import_module(spec.module), spec.class_name)(**params)
    if "random_state" in sampler.get_params():
        sampler.set_params(random_state=seed)

    labels = np.unique(y).tolist()
    if len(labels) < 2:
        raise NotApplicableError(f"{name} needs two classes; got {len(labels)}")
    if spec.max_rows is not None and len(y) > spec.max_rows:
        raise NotApplicableError(f"{name} takes at most {spec.max_rows:,} rows; got {len(y):,}")
    _check_neighbours(name, sampler, x, y)
    run = {"adasyn": _run_adasyn, "kmeans-smote": _run_kmeans_smote}.get(name)
    new_x, new_y = run(sampler, x, y) if run else sampler.fit_resample(x, y)
    remaining = set(np.unique(new_y).tolist())
    if removed := [label for label in labels if label not in remaining]:
        raise NotApplicableError(f"{name} removes every row of class {removed[0]}")
    return new_x, new_y


def _list_oversampled_class_sizes(sampler: Any, x: np.ndarray, y: np.ndarray) -> list[int]:
    """Return the current size of each class that `sampler` will oversample."""
    counts = sampler.fit(x, y).sampling_strategy_
    return [int(np.count_nonzero(y == label)) for label, n_new in counts.items() if n_new > 0]


def _check_neighbours(name: str, sampler: Any, x: np.ndarray, y: np.ndarray) -> None:
    def require_rows(n_rows: int, parameter: str, scope: str) -> None:
        k = getattr(sampler, parameter)
        if isinstance(k, int | np.integer) and n_rows <= k:  # it may also be an estimator
            raise NotApplicableError(f"{name} needs {k + 1} rows in {scope}; got {n_rows}")

    if name in _CLASS_NEIGHBOURS:
        for n_rows in _list_oversampled_class_sizes(sampler, x, y):
            require_rows(n_rows, _CLASS_NEIGHBOURS[name], "each class to oversample")
    if name in _TABLE_NEIGHBOURS:
        require_rows(len(y), _TABLE_NEIGHBOURS[name], "total")


def _run_adasyn(sampler: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    try:
        return sampler.fit_resample(x, y)
    except (RuntimeError, ValueError) as error:
        for prefix, reason in _ADASYN_INPUT_ERRORS.items():
            if str(error).startswith(prefix):
                raise NotApplicableError(f"adasyn does not apply: {reason}") from error
        raise


def _run_kmeans_smote(sampler: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Retry with more clusters, then a lower threshold, unless the caller set those parameters."""
    sizes = _list_oversampled_class_sizes(sampler, x, y)
    if not sizes:
        return x, y
    if max(sizes) > _KMEANS_MAX_CLASS_ROWS:
        raise NotApplicableError(
            f"kmeans-smote oversamples classes of at most {_KMEANS_MAX_CLASS_ROWS:,} rows; "
            f"got {max(sizes):,}"
        )
    clusterings = [sampler.kmeans_estimator]
    if sampler.kmeans_estimator is None:
        clusterings = list(_KMEANS_CLUSTER_COUNTS)
    thresholds = [sampler.cluster_balance_threshold]
    if sampler.cluster_balance_threshold == "auto":
        thresholds.append(min(sizes) / len(y))
    for threshold in thresholds:
        for clustering in clusterings:
            if isinstance(clustering, int) and clustering > len(y):
                continue
            sampler.set_params(kmeans_estimator=clustering, cluster_balance_threshold=threshold)
            try:
                with np.errstate(invalid="ignore"):
                    return sampler.fit_resample(x, y)
            except (RuntimeError, ValueError) as error:
                if not str(error).startswith(_KMEANS_INPUT_ERRORS):
                    raise
    raise NotApplicableError("kmeans-smote finds no cluster with enough rows of a rare class")
