"""Replaces fitted estimators with array predictors, where those give the same probabilities."""

from dataclasses import replace

import numpy as np

from skewtune.models.dfsvm.model import DFSVMModel
from skewtune.models.fitted import FittedEstimator
from skewtune.models.inference import node_types
from skewtune.models.inference.ensemble import EncodedAverage, TunedModel
from skewtune.models.members import Scorer

# Allows for float32 arithmetic. A wrong branch in one tree of a thousand exceeds it.
CONVERSION_TOLERANCE = 1e-5


def convert_model(model: TunedModel, x: np.ndarray) -> TunedModel:
    """Convert every member. `x` holds the unencoded rows on which the results are compared."""
    blends = []
    for component in model.blends:
        inputs = x if component.takes_columns else model.encoder(x)
        members = [convert_scorer(member, inputs) for member in component.members]
        blends.append(replace(component, members=members))
    return replace(model, blends=blends)


def convert_scorer(scorer: Scorer, x: np.ndarray) -> Scorer:
    """An estimator that fails the comparison is returned unchanged, and skops stores it."""
    if isinstance(scorer, EncodedAverage):
        encoded = scorer.encoder(x) if scorer.encoder else x
        return replace(scorer, models=[convert_scorer(model, encoded) for model in scorer.models])
    if isinstance(scorer, DFSVMModel):
        return replace(scorer, svm=convert_scorer(scorer.svm, scorer.embed(x)))
    if not isinstance(scorer, FittedEstimator):
        return scorer
    estimator_type = type(scorer.estimator)
    try:
        predictor = node_types.convert_estimator(
            scorer.estimator, estimator_type.__module__, estimator_type.__name__
        )
        if predictor is None:
            return scorer
        converted = replace(scorer, estimator=predictor)
        actual = converted.predict_proba(x)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        return scorer  # A later release of its library has changed the fitted attributes.
    is_equal = np.allclose(actual, scorer.predict_proba(x), rtol=0, atol=CONVERSION_TOLERANCE)
    return converted if is_equal else scorer
