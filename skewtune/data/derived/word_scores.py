"""Summarizes free text by the target encodings of its words."""

from dataclasses import dataclass

import numpy as np

from skewtune.data.derived.features import FittedFeature
from skewtune.data.lookup import look_up_rows
from skewtune.data.target_encoding import EncodingTargets, fit_target_encoding

# As in `columns.words`, whose vocabulary also counts test rows. This count is of training rows.
MIN_OCCURRENCES = 2
# The rows of a table of encodings. The word with code 0 follows them.
_PADDING, _RARE_WORD, _FIRST_WORD = 0, 1, 2


@dataclass(frozen=True)
class WordScores:
    """The sum of a cell's word encodings (naive Bayes), the highest one and the lowest one."""

    columns: np.ndarray  # those with the word codes of one text column
    table: np.ndarray  # (n_words + 3, n_encoded_classes); the last row is for any later code

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _summarize(look_up_rows(_to_table_rows(x[:, self.columns]), self.table))


def fit_word_scores(x: np.ndarray, columns: np.ndarray, targets: EncodingTargets) -> FittedFeature:
    table_rows = _to_table_rows(x[:, columns])
    is_frequent = np.bincount(table_rows.ravel(), minlength=_FIRST_WORD) >= MIN_OCCURRENCES
    is_frequent = np.append(is_frequent, False)
    is_frequent[:_FIRST_WORD] = False
    categories = np.where(is_frequent, np.cumsum(is_frequent), 0)  # Rare words share category 0.
    rows, slots = np.nonzero(table_rows != _PADDING)
    class_count = targets.is_class.shape[1]
    table, encodings = (
        np.zeros((len(categories), class_count)),
        np.zeros((*table_rows.shape, class_count)),
    )
    if len(rows):
        by_category, encodings[rows, slots] = fit_target_encoding(
            categories[table_rows[rows, slots]], targets.select(rows)
        )
        table[_RARE_WORD:] = by_category[categories[_RARE_WORD:]]
    return FittedFeature(WordScores(columns, table), _summarize(encodings))


def _to_table_rows(codes: np.ndarray) -> np.ndarray:
    """An unseen word has the code -1."""
    return np.where(np.isnan(codes), _PADDING, codes + _FIRST_WORD).astype(np.int64)


def _summarize(encodings: np.ndarray) -> np.ndarray:
    """Reduce (n_rows, n_slots, n_classes). With 0 as a bound, padding changes no result."""
    highest, lowest = encodings.max(axis=1).clip(min=0), (-encodings).max(axis=1).clip(min=0)
    return np.hstack([encodings.sum(axis=1), highest, lowest])
