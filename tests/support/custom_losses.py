"""Losses as a user would write them. Workers import this module too."""

import torch


def supcon(embeddings, labels, progress, tau):
    itself = torch.eye(len(labels))
    logits = embeddings / tau @ embeddings.T - 1e9 * itself
    positives = (labels[:, None] == labels).float() - itself
    return -((logits.log_softmax(1) * positives).sum(1) / positives.sum(1)).mean()


def triplet(embeddings, labels, progress, margin, weight=1.0):
    anchors, positives, negatives = embeddings.chunk(3)
    near, far = ((anchors - rows).square().sum(1) for rows in (positives, negatives))
    return (near - weight * far + margin).relu().mean()
