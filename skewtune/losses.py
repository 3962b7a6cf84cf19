"""Example losses for SCL. Select one as any other: `--set loss=skewtune.losses:NAME`.

Each takes unit rows `embeddings` (n, d), class indices `labels` (n,), and scalar tensors.
"""

import torch
from torch import Tensor


def compute_anchor_losses(embeddings: Tensor, labels: Tensor, tau: Tensor) -> Tensor:
    """Return the supervised contrastive loss of each row. Their mean is SCL's built-in loss."""
    itself = torch.eye(len(labels))
    logits = embeddings / tau @ embeddings.T  # (n, n)
    log_probabilities = (logits - 1e9 * itself).log_softmax(1)
    positives = (labels[:, None] == labels).float() - itself
    return -(log_probabilities * positives).sum(1) / positives.sum(1)


def scheduled_temperature(
    embeddings: Tensor,
    labels: Tensor,
    progress: Tensor,
    tau: Tensor,
    start_factor: Tensor | float = 4.0,
) -> Tensor:
    """The temperature moves from `start_factor * tau` to `tau` along half a cosine."""
    remaining = (1 + torch.cos(torch.pi * progress)) / 2
    return compute_anchor_losses(embeddings, labels, tau * start_factor**remaining).mean()


def class_balanced(
    embeddings: Tensor, labels: Tensor, progress: Tensor, tau: Tensor, power: Tensor | float = 1.0
) -> Tensor:
    """Each anchor weighs its class's row count to the power `-power`.

    At 1 the classes of a batch contribute equally, and at 0 this is the built-in loss.
    """
    weights = (labels[:, None] == labels).sum(1).float() ** -power
    return (weights * compute_anchor_losses(embeddings, labels, tau)).sum() / weights.sum()
