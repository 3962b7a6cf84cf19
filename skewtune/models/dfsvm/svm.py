"""DFSVM's second stage: oversampling and an SVM fit in a trained network's embedding.

It needs neither torch nor a GPU, and its arguments and its result can be pickled.
"""

import hashlib
from functools import partial

import numpy as np

from skewtune.errors import NotApplicableError
from skewtune.models.deadline import check_deadline
from skewtune.models.dfsvm.identity import DFSVMMember, make_rng, undersample
from skewtune.models.dfsvm.model import DFSVMModel
from skewtune.models.fitted import FittedEstimator
from skewtune.models.network import Network
from skewtune.models.samplers.centre_distance import synthesize
from skewtune.models.samplers.registry import resample
from skewtune.models.svm.fuzzy import FuzzySVMClassifier

# The limit per class. More do not improve the SVM, so the class's weight is increased instead.
MAX_SYNTHETIC_ROWS = 20_000


def fit_svm_head(member: DFSVMMember, network: Network) -> DFSVMModel:
    check_deadline()
    member = undersample(member)
    settings, data = member.settings, member.data
    embedded = network(data.scaled(settings.scaling)).astype(np.float64)
    svm = FuzzySVMClassifier("none", settings.C, settings.sigma, random_state=data.seed)
    fitted = FittedEstimator(svm.fit(*oversample_embedding(embedded, member)), data.n_classes)
    if settings.recentre:
        fitted = fitted.recentre(embedded, data.y)
    return DFSVMModel(data.scaler(settings.scaling), network, fitted)


def oversample_embedding(
    x: np.ndarray, member: DFSVMMember
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rows, labels and memberships. A membership is a power of the imbalance ratio."""
    settings, y = member.settings, member.data.y
    counts = member.data.counts
    if np.count_nonzero(counts) < 2:
        raise NotApplicableError("DFSVM needs training rows of at least 2 classes; got 1")
    ratios = counts.max() / counts.clip(min=1)
    memberships = ratios**settings.weight_power
    if settings.sampler == "centre-distance":
        rng = make_rng(member, "oversampling")
        sizes = np.round(counts * ratios**settings.balance).astype(int)
        n_new = (sizes - counts).clip(max=MAX_SYNTHETIC_ROWS)
        labels = np.flatnonzero(n_new)
        synthetic = [synthesize(x[y == k], x[y != k], n_new[k], rng)[0] for k in labels]
        x, y = np.vstack([x, *synthetic]), np.concatenate([y, np.repeat(labels, n_new[labels])])
        memberships *= sizes / (counts + n_new).clip(min=1)
    elif settings.sampler != "none":
        # Keyed by the embedding, because paused training produces several for the same settings.
        key = (hashlib.sha256(x.tobytes()).digest(), settings.sampler)
        x, y = member.data.once(key, partial(resample, settings.sampler, x, y, member.data.seed))
    row_memberships = memberships[y]
    if (weights := member.data.weights_within_class) is not None:
        row_memberships[: len(weights)] *= weights  # synthetic rows come last, with weight 1
    return x, y, row_memberships
