"""Converts free text to numbers: a cell's word count, and the codes of its first words."""

import string
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from skewtune.data.columns import cells

MAX_WORDS_PER_CELL = 128
MAX_VOCABULARY_SIZE = 20_000
# A word that occurs once says nothing about other rows, and may be a name.
MIN_OCCURRENCES = 2
_PUNCTUATION = string.punctuation + "“”‘’„«»…¿¡"  # noqa: RUF001


def split_words(text: str) -> list[str]:
    """Return the first words in lower case, without the punctuation around them."""
    if cells.is_missing(text):
        return []
    tokens = cells.normalize_text(text).lower().split(" ", MAX_WORDS_PER_CELL)
    return [token.strip(_PUNCTUATION) or token for token in tokens[:MAX_WORDS_PER_CELL]]


def build_vocabulary(texts: Sequence[list[str]], row_counts: np.ndarray) -> tuple[str, ...]:
    """Return the sorted frequent words. `texts` are distinct cells, each in `row_counts` rows."""
    counts: Counter[str] = Counter()
    for words, row_count in zip(texts, row_counts.tolist(), strict=True):
        counts.update(words * min(row_count, MIN_OCCURRENCES))
    ranked = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_VOCABULARY_SIZE]
    return tuple(sorted(word for word in ranked if counts[word] >= MIN_OCCURRENCES))


def encode_words(
    texts: Sequence[list[str]], codes: Mapping[str, int], unseen_code: int, slot_count: int
) -> np.ndarray:
    """Return (n_texts, 1 + slot_count): the word count, then word codes that NaN pads."""
    kept = [words[:slot_count] for words in texts]
    lengths = np.array([len(words) for words in kept], int)
    values = np.full((len(texts), 1 + slot_count), np.nan)
    values[:, 0] = np.where(lengths > 0, lengths, np.nan)
    values[:, 1:][np.arange(slot_count) < lengths[:, None]] = [
        codes.get(word, unseen_code) for word in chain.from_iterable(kept)
    ]
    return values
