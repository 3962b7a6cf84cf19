"""An additive model: logistic regression on binned columns, with one shape function per column."""

import copy
import warnings
from dataclasses import dataclass

from skewtune.data.preprocessing import Scaling
from skewtune.models.bounds import Positive
from skewtune.models.deadline import check_deadline
from skewtune.models.fitted import FittedEstimator
from skewtune.models.members import Member

# The regularization path. With warm starts, it costs little more than a fit at its last `C`.
PATH = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# Above this row count, the majority classes are undersampled.
MAX_ROWS = 200_000


@dataclass(frozen=True, kw_only=True)
class AdditiveSettings:
    C: Positive = 0.1  # the inverse of the ridge penalty
    scaling: Scaling = "bins"  # with "standard", each shape function is nearly linear


class AdditiveRun:
    def __init__(self, member: Member[AdditiveSettings]) -> None:
        from sklearn.linear_model import LogisticRegression

        self._settings, self._data = member.settings, member.data
        self._subset = member.data.thinned(MAX_ROWS)
        self._x = self._subset.scaled(member.settings.scaling)
        self._estimator = LogisticRegression(warm_start=True, max_iter=60, tol=3e-4)
        self._fitted_c = 0.0

    def advance(self, share: float) -> FittedEstimator:
        target_c = float(
            f"{share * self._settings.C:.12g}"
        )  # removes rounding error, to match PATH
        intermediate = [c for c in PATH if self._fitted_c < c < target_c]
        for c in [*intermediate, target_c]:
            check_deadline()
            with warnings.catch_warnings(action="ignore"):  # hides ConvergenceWarning
                self._estimator.set_params(C=c).fit(self._x, self._subset.y, self._subset.weights)
        self._fitted_c = target_c
        scaler, data = self._subset.scaler(self._settings.scaling), self._data
        estimator = copy.deepcopy(self._estimator)
        return FittedEstimator(estimator, data.n_classes, scaler, data.thinned_by(self._subset))
