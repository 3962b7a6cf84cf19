"""Target encoding: a category is replaced by the class frequencies in its training rows."""

from dataclasses import dataclass

import numpy as np

# With more categories, each has few rows, so a row's own label would leak into its encoding.
MAX_LEVELS_WITHOUT_CROSS_FITTING = 12
FOLD_COUNT = 5
MAX_ENCODED_CLASSES = 16
# The minimum and maximum weight of the class prior, in rows.
SMOOTHING_RANGE = 1.0, 200.0


@dataclass(frozen=True)
class EncodingTargets:
    """The data that a target encoding is fitted on. Each array has one entry for each row."""

    is_class: np.ndarray  # (n_rows, n_encoded_classes)
    weights: np.ndarray  # with a mean of 1
    folds: np.ndarray

    @classmethod
    def from_labels(
        cls,
        y: np.ndarray,
        n_classes: int,
        seed: int,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> "EncodingTargets":
        """Assign a group's rows to one fold, so that their labels do not leak to each other."""
        rarest_first = np.argsort(np.bincount(y, minlength=n_classes), kind="stable")
        encoded_classes = [1] if n_classes == 2 else np.sort(rarest_first[:MAX_ENCODED_CLASSES])
        group_indices = np.arange(len(y))
        if groups is not None:
            # Renumber the groups by first row, since their codes depend on the test rows.
            _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
            group_indices = first_rows.argsort().argsort()[group_indices]
        folds = (
            np.random.default_rng(seed).permutation(group_indices.max() + 1)[group_indices]
            % FOLD_COUNT
        )
        return cls(
            y[:, None] == encoded_classes, np.ones(len(y)) if weights is None else weights, folds
        )

    def select(self, rows: np.ndarray) -> "EncodingTargets":
        return EncodingTargets(self.is_class[rows], self.weights[rows], self.folds[rows])


def fit_target_encoding(
    categories: np.ndarray, targets: EncodingTargets
) -> tuple[np.ndarray, np.ndarray]:
    """Return the encoding of each category, for new rows, and that of each training row.

    An encoding is the category's log-odds minus the table's, so an unseen category has 0. With many
    categories, a training row is encoded from the other folds: otherwise its own label would leak,
    and the model would overfit the encoding.
    """
    category_count = categories.max() + 1
    fold_categories = targets.folds * category_count + categories

    def sum_by_fold(weights: np.ndarray) -> np.ndarray:
        return np.bincount(fold_categories, weights, FOLD_COUNT * category_count).reshape(
            FOLD_COUNT, category_count
        )

    counts = sum_by_fold(targets.weights)[:, :, None]
    class_counts = np.stack(
        [sum_by_fold(targets.weights * column) for column in targets.is_class.T], axis=2
    )
    total_counts, total_class_counts = counts.sum(0), class_counts.sum(0)
    smoothing = _estimate_smoothing(total_counts, total_class_counts)
    encodings = _compute_log_odds_ratios(total_counts, total_class_counts, smoothing)
    if np.count_nonzero(total_counts) <= MAX_LEVELS_WITHOUT_CROSS_FITTING:
        return encodings, encodings[categories]
    out_of_fold = [
        _compute_log_odds_ratios(
            total_counts - counts[fold], total_class_counts - class_counts[fold], smoothing
        )
        for fold in range(FOLD_COUNT)
    ]
    return encodings, np.stack(out_of_fold)[targets.folds, categories]


def _compute_class_priors(counts: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Return the share of each class, smoothed to lie strictly between 0 and 1."""
    return (class_counts.sum(0) + 0.5) / (counts.sum() + 1)


def _compute_log_odds_ratios(
    counts: np.ndarray, class_counts: np.ndarray, smoothing: np.ndarray
) -> np.ndarray:
    priors = _compute_class_priors(counts, class_counts)
    class_odds = 1 + class_counts / (smoothing * priors)
    other_odds = 1 + (counts - class_counts) / (smoothing * (1 - priors))
    return np.log(class_odds / other_odds)


def _estimate_smoothing(counts: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Estimate the prior's weight by empirical Bayes: more variance gives less shrinkage."""
    is_seen = counts[:, 0] > 0
    counts, class_counts, priors = (
        counts[is_seen],
        class_counts[is_seen],
        _compute_class_priors(counts, class_counts),
    )
    chi_square = ((class_counts - counts * priors) ** 2 / counts).sum(0) / (priors * (1 - priors))
    # The increase of the chi-square for each unit of intraclass correlation of the labels.
    slope = counts.sum() - (counts**2).sum() / counts.sum() - (len(counts) - 1)
    correlation = (chi_square - (len(counts) - 1)) / max(slope, 1.0)
    return (1 / correlation.clip(min=1e-9) - 1).clip(*SMOOTHING_RANGE)
