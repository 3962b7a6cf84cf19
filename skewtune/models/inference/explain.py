"""Global explanations of a model, for the report. They never influence model selection."""

from typing import Any

import numpy as np

from skewtune.data.columns.inputs import UNSEEN, InputColumn
from skewtune.data.columns.schema import Schema
from skewtune.data.splits import undersample_majority
from skewtune.metrics import WeightedLabels, roc_auc
from skewtune.models.inference.ensemble import EncodedAverage, TunedModel
from skewtune.models.inference.profile import (
    extract_input_values,
    format_value,
    map_features_to_columns,
)

MAX_EXPLAINED_COLUMNS, MAX_EXPLAINED_ROWS = 100, 500
MAX_PROJECTED_ROWS = 300
MAX_EFFECTS, MAX_EFFECT_ROWS, MAX_SCREENED_ROWS = 12, 150, 60
MAX_EFFECT_VALUES = 8
EFFECT_QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


def compute_importance(
    model: TunedModel, x: np.ndarray, labels: WeightedLabels, feature_indices: np.ndarray
) -> list[float]:
    """Return each feature's permutation importance: the decrease in ROC AUC.

    The columns of `x` that have the same entry in `feature_indices` are permuted together.
    """
    feature_count, y = feature_indices[-1] + 1, labels.y
    if feature_count > MAX_EXPLAINED_COLUMNS or len(np.unique(y)) < 2:
        return []
    rng = np.random.default_rng(0)
    rows = _sample_rows(y, MAX_EXPLAINED_ROWS, rng)
    variants = np.repeat(x[None, rows], feature_count + 1, 0)
    for feature, variant in enumerate(variants[:-1]):
        columns = feature_indices == feature
        variant[:, columns] = variant[np.ix_(rng.permutation(len(rows)), columns)]
    scores = np.split(model.predict_scores(variants.reshape(-1, x.shape[1])), len(variants))
    ground_truth = labels[rows]
    *shuffled, baseline = (
        roc_auc(ground_truth.y, variant, ground_truth.weights) for variant in scores
    )
    return [baseline - value for value in shuffled]


def compute_effects(
    model: TunedModel, schema: Schema, x: np.ndarray, y: np.ndarray
) -> list[dict[str, Any]]:
    """Return the partial dependence on the most influential columns, strongest first.

    Each entry has `column`, `kind` and `points`. A point has a `label`, a `value` if it is a number
    or a date, `gap` (true for a missing value), and each class's mean `probabilities` when every
    row is set to that value.
    """
    if len(schema.feature_names) > MAX_EXPLAINED_COLUMNS:
        return []
    rng = np.random.default_rng(0)
    main_columns = _rank_columns(model, schema, x[_sample_rows(y, MAX_SCREENED_ROWS, rng)], rng)
    rows = _sample_rows(y, MAX_EFFECT_ROWS, rng)
    # The sample over-represents rare classes, and these weights correct for it.
    weights = np.bincount(y)[y[rows]] / np.bincount(y[rows])[y[rows]]
    all_values, effects = extract_input_values(schema, x), []
    for position in main_columns:
        if (column := schema.inputs[position]).kind == "text":  # It has no axis of values.
            continue
        values = _build_grid(column, all_values[position])
        variants = np.repeat(x[None, rows], len(values), 0)
        features = np.column_stack(column.extract_features(values))
        variants[:, :, map_features_to_columns(schema) == position] = features[:, None]
        means = np.average(_predict_variants(model, variants), axis=1, weights=weights)
        points = [_build_point(column, *pair) for pair in zip(values, means, strict=True)]
        effects.append({"column": column.name, "kind": column.kind, "points": points})
    return effects


def _rank_columns(
    model: TunedModel, schema: Schema, x: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """Rank columns by the change in probabilities when shuffled, which needs no test rows."""
    shuffled = rng.permutation(x)
    # The last variant has no column shuffled.
    is_shuffled = map_features_to_columns(schema) == np.arange(len(schema.inputs) + 1)[:, None]
    probabilities = _predict_variants(model, np.where(is_shuffled[:, None], shuffled, x))
    changes = np.abs(probabilities[:-1] - probabilities[-1]).mean((1, 2))
    return np.argsort(-changes, kind="stable")[:MAX_EFFECTS].tolist()


def _build_grid(column: InputColumn, values: np.ndarray) -> np.ndarray:
    is_missing = np.isnan(values)
    distinct, counts = np.unique(values[~is_missing], return_counts=True)
    if column.kind == "categorical":
        by_frequency = distinct[np.argsort(-counts, kind="stable")]
        chosen = by_frequency[by_frequency != UNSEEN][:MAX_EFFECT_VALUES]
    elif len(distinct) <= MAX_EFFECT_VALUES:
        chosen = distinct
    else:
        chosen = np.unique(np.quantile(values[~is_missing], EFFECT_QUANTILES, method="nearest"))
        if len(chosen) == 1:  # nearly every row has one value
            others = values[~is_missing & (values != chosen[0])]
            chosen = np.union1d(chosen, np.quantile(others, [0.25, 0.75], method="nearest"))
    return np.append(chosen, np.nan) if is_missing.any() else chosen


def _build_point(column: InputColumn, value: float, probabilities: np.ndarray) -> dict[str, Any]:
    is_number = column.kind != "categorical" and not np.isnan(value)
    return {
        "label": format_value(column, value),
        "value": float(value) if is_number else None,
        "gap": bool(np.isnan(value)),
        "probabilities": probabilities.tolist(),
    }


def _predict_variants(model: TunedModel, variants: np.ndarray) -> np.ndarray:
    """Map (n_variants, n_rows, n_features) to (n_variants, n_rows, n_classes) probabilities."""
    scores = model.predict_scores(variants.reshape(-1, variants.shape[-1]))
    return model.decision.calibrate(scores).reshape(*variants.shape[:2], -1)


def project_embedding(model: TunedModel, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Return t-SNE projections of sampled rows, before and after the best network's embedding."""
    first: Any = model.blends[0].members[0]
    if isinstance(first.models[0], EncodedAverage):  # Its configs have different encoders.
        first = first.models[0]
    network = first.models[0]
    rows = _sample_rows(y, MAX_PROJECTED_ROWS, np.random.default_rng(0))
    if not hasattr(network, "embed") or len(rows) < 10:
        return {}
    from sklearn.manifold import TSNE

    encoded = first.encoder(x[rows]) if first.encoder else x[rows]
    inputs = network.scaler(encoded)[:, : encoded.shape[1]]
    perplexity = min(30, len(rows) / 4)
    tsne = TSNE(perplexity=perplexity, max_iter=350, angle=0.8, init="random", random_state=0)
    return {
        "map_y": y[rows],
        "map_inputs": tsne.fit_transform(inputs),
        "map_embedding": tsne.fit_transform(network.embed(encoded)),
    }


def _sample_rows(y: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most `n_rows` row indices, keeping all of the rarest class if they fit."""
    return np.sort(rng.permutation(undersample_majority(y, n_rows, rng))[:n_rows])
