"""Puts all SCL fits' scores on one scale, so that the folds' threshold applies to the refit.

A lower τ gives closer embeddings: at 0.01, they are within about 0.08 of their mean. The head's
input is then nearly constant, most of its ReLUs are inactive, and the scale of its logits varies
widely between fits. The head is therefore trained on standardised embeddings, and its logits are
shifted and scaled to fixed class means. Both transformations are folded into its weights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skewtune.models.network import Network

# A class's logit averages this on its own rows, and the negative of it on the others.
MEAN_LOGIT = 2.0
# A smaller spread is mostly rounding error.
MIN_SPREAD = 1e-3


@dataclass(frozen=True)
class Recentring:
    embeddings: np.ndarray  # (n_rows, d), of some training rows of each class
    y: np.ndarray
    centre: np.ndarray  # (1, d), with each class counting equally, as in the head's batches
    spread: float

    @classmethod
    def from_embedding(cls, embeddings: np.ndarray, y: np.ndarray) -> Self:
        shares = 1 / np.bincount(y)[y]
        shares = (shares / shares.sum()).astype(np.float32)
        centre = shares[None] @ embeddings
        variance = shares @ np.square(embeddings - centre).sum(1)
        return cls(embeddings, y, centre, max(float(np.sqrt(variance)), MIN_SPREAD))

    def transform_head(self, head: Network) -> Network:
        """Convert a head trained on standardised embeddings into one that takes raw embeddings."""
        first_weight = head.weights[0] / self.spread
        first_bias = head.biases[0] - self.centre @ first_weight
        head = replace(
            head, weights=[first_weight, head.weights[1]], biases=[first_bias, head.biases[1]]
        )
        offsets, scale = self._compute_offsets_and_scale(head(self.embeddings))
        return replace(
            head,
            weights=[first_weight, head.weights[1] * scale],
            biases=[first_bias, (head.biases[1] - offsets) * scale],
        )

    def _compute_offsets_and_scale(self, logits: np.ndarray) -> tuple[np.ndarray, float]:
        offsets = np.zeros(logits.shape[1], logits.dtype)
        present = np.unique(self.y)  # a very small class may have no training row
        if len(present) < 2:
            return offsets, 1.0
        row_means = logits[:, present].mean(1, keepdims=True)
        margins = logits[:, present] - row_means
        in_class = self.y[:, None] == present
        inside, outside = margins.mean(0, where=in_class), margins.mean(0, where=~in_class)
        offsets[present] = (inside + outside) / 2
        half_distance = float((inside - outside).mean()) / 2
        return offsets, MEAN_LOGIT / half_distance if half_distance > 1e-6 else 1.0
