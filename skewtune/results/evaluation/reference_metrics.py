"""The study's held-out metrics for a saved model, against which new rows are compared."""

import math
from statistics import fmean

import numpy as np

from skewtune.results.evaluation.result import ReferenceMetrics
from skewtune.results.formatting import name_test_kind
from skewtune.results.method_results import HeldOutMetrics, load_method_results
from skewtune.results.methods import Method, load_methods
from skewtune.results.statistics import ALPHA
from skewtune.storage.database import StudyDatabase


def find_method_of_model(name: str, database: StudyDatabase) -> Method | None:
    """`name` is that of a model's file, within the study's directory."""
    for method in load_methods(database):
        if any(result.model == name for result in method.results):
            return method
    return None


def load_reference_metrics(
    method: Method, database: StudyDatabase, classes: tuple[str, ...]
) -> ReferenceMetrics | None:
    """None if no rows tested `method`."""
    test = load_method_results([method], database)[0].test
    if not test.means:
        return None
    results = [entry.result for entry in method.tested if entry.result]
    confusion = np.sum([result.confusion for result in results], axis=0)
    shares = confusion / confusion.sum()
    refit = database.get_spec().refit
    return ReferenceMetrics(
        protocol=method.key.protocol,
        selected_on_test=method.key.on_test,
        test=test.means,
        test_sd=test.sds,
        test_folds=test.fold_count,
        kind=name_test_kind(method.key.on_test, refit.files if refit else ()),
        test_margin={name: _compute_margin(method, test, name) for name in test.means},
        actual=dict(zip(classes, shares.sum(1).tolist(), strict=True)),
        predicted=dict(zip(classes, shares.sum(0).tolist(), strict=True)),
    )


def _compute_margin(method: Method, test: HeldOutMetrics, metric: str) -> float:
    """The half-width of the 95% interval of the held-out mean of `metric`.

    Every seed tests the same rows again, so only the folds of one pass over the rows count.
    """
    from scipy.special import ndtri, stdtrit

    results = [(key.seed, result) for _, key, result in method.tested if result]
    fold_count = test.fold_count / len({seed for seed, _ in results}) / method.key.repeat_count
    spread = test.sds.get(metric) or 0.0
    if fold_count >= 2:
        # Folds share training rows, so their scores are correlated (Nadeau and Bengio 2003).
        variance_factor = 1 / fold_count + 1 / (fold_count - 1)
        return float(stdtrit(fold_count - 1, 1 - ALPHA / 2)) * spread * math.sqrt(variance_factor)
    # Seeds may share one test set, whose sampling error only the bootstrap measures.
    bootstrap_spread = fmean(result.bootstrap_sd.get(metric) or 0.0 for _, result in results)
    return float(ndtri(1 - ALPHA / 2)) * max(spread, bootstrap_spread)
