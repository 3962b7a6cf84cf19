"""Any scikit-learn classifier as a trainable, with an optional sampler before it."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from skewtune import space as spaces
from skewtune.data.dataset import Dataset
from skewtune.data.preprocessing import Scaling
from skewtune.errors import InputError, NotApplicableError, make_unknown_name_error
from skewtune.models.deadline import check_deadline
from skewtune.models.fitted import FittedEstimator
from skewtune.models.members import Member, TrainingSet
from skewtune.models.samplers.registry import resample
from skewtune.plugins import load_object
from skewtune.space import Config, Space
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import Input
from skewtune.trainables.class_weights import index_class_weights
from skewtune.trainables.derived import DerivedFeatureSupport, select_model_settings

SAMPLER_PREFIX = "sampler__"
RESERVED_PARAMETERS = ("scaling", "recentre")


@dataclass
class EstimatorTrainable(DerivedFeatureSupport, Trainable):
    """A scikit-learn classifier with a search space, as a family that studies can tune.

    Parameters
    ----------
    estimator : classifier or str
        Unfitted, or its class as "module:Class".
    parameters : dict
        Ranges, such as "log(0.1, 100)", a list or a domain of Tune's, and fixed values. Beside the
        estimator's own there are `scaling`, `recentre`, `derived_features`, and a sampler's as
        `sampler__NAME`.
    scaling : {"standard", "minmax", "bins"} or None
    sampler : str, optional
        Resamples the training rows, as "smote" does.
    n_trials : int
        The budget of a search, unless the user gives one.
    paper : callable, optional
        From a `Dataset` to the space under the preset "paper".
    max_rows : int, optional
        Past this, the large classes are undersampled.
    quadratic : bool
        It refuses a table that undersampling leaves far above `max_rows`.
    slowness : float
        Its time against an SVM's, for `--dry-run`.
    weighs_classes : bool
        Its scores do not follow the classes' frequencies, so row weights count within each class.
    takes : {"numbers", "trees"}
        See `Trainable`. With a sampler it always takes numbers.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> bayes = EstimatorTrainable(GaussianNB(), {"var_smoothing": "log(1e-9, 0.1)"})
    """

    estimator: Any
    parameters: Space = field(default_factory=dict)
    scaling: Scaling | None = "standard"
    sampler: str | None = None
    n_trials: int = 16
    paper: Callable[[Dataset], Space] | None = None
    max_rows: int | None = None
    quadratic: bool = False
    slowness: float = 1.0
    weighs_classes: bool = False
    takes: Input = "numbers"

    @property
    def takes_weights(self) -> bool:  # type: ignore[override]
        """A sampler's new rows would have none."""
        from sklearn.utils.validation import has_fit_parameter

        return not self.sampler and has_fit_parameter(self.create_estimator(), "sample_weight")

    def space(self, preset: str, dataset: Dataset) -> Space:
        if preset == "paper" and self.paper:
            return self.paper(dataset)
        return {name: spaces.parse_dimension(value) for name, value in self.parameters.items()}

    def trials(self, preset: str) -> int:
        return self.n_trials

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        return self.slowness * super().seconds(
            config, min(n_rows, self.max_rows or n_rows), n_columns
        )

    def check(self, config: Config) -> None:
        from skewtune.models.svm.fuzzy import FuzzySVMClassifier  # imports scikit-learn

        if config.get("scaling") not in (None, *get_args(Scaling)):
            raise make_unknown_name_error("scaling", config["scaling"], get_args(Scaling))
        own, sampler = _split_config(config)
        if sampler and not self.sampler:
            raise InputError(f"{SAMPLER_PREFIX}{next(iter(sampler))} needs a model with a sampler")
        estimator = self.create_estimator()
        for name in own:
            if name not in estimator.get_params():
                raise make_unknown_name_error(
                    "parameter", name, [*estimator.get_params(), *RESERVED_PARAMETERS]
                )
        if isinstance(estimator, FuzzySVMClassifier):
            estimator.set_params(**own).check_parameters()
        elif hasattr(estimator, "_parameter_constraints"):
            try:
                estimator.set_params(**own)._validate_params()
            except ValueError as error:
                raise InputError(str(error)) from None

    def fit(self, members: Sequence[Member[Config]], device: str) -> list[FittedEstimator]:
        return [self._fit(member.settings, member.data) for member in members]

    def _fit(self, config: Config, data: TrainingSet) -> FittedEstimator:
        check_deadline()
        own, options = _split_config(index_class_weights(config, data.classes))
        scaling = config.get("scaling", self.scaling)
        kept = data.thinned(self.max_rows) if self.max_rows else data
        if self.quadratic and self.max_rows and len(kept.y) > 2 * self.max_rows:
            raise NotApplicableError(
                f"this model takes {2 * self.max_rows:,} rows at most, and keeping every row of "
                f"the rarest class needs {len(kept.y):,}"
            )
        scaler = kept.scaler(scaling) if scaling else None
        x, y = kept.scaled(scaling) if scaling else kept.x, kept.y
        if self.sampler:
            key = (self.sampler, scaling, self.max_rows, repr(sorted(options.items())))
            x, y = data.once(key, partial(resample, self.sampler, x, y, data.seed, **options))
        estimator = self.create_estimator()
        unseeded = [k for k, v in estimator.get_params().items() if v is None]
        seeds = {name: data.seed for name in unseeded if name.split("__")[-1] == "random_state"}
        estimator.set_params(**seeds | own)
        if (getattr(estimator, "n_neighbors", None) or 0) > len(y):
            raise NotApplicableError(f"{estimator.n_neighbors} neighbours need that many rows")
        balances_classes = self.weighs_classes or own.get("class_weight") == "balanced"
        weights = kept.weights_within_class if balances_classes else kept.weights
        # A search tries configs that do not converge.
        with warnings.catch_warnings(action="ignore"):
            estimator.fit(x, y, **({} if weights is None else {"sample_weight": weights}))
        # Otherwise a fold and the refit, thinned unequally, would need different calibrations.
        rebalanced = self.weighs_classes or self.sampler or own.get("class_weight")
        thinned_by = None if rebalanced else data.thinned_by(kept)
        fitted = FittedEstimator(estimator, data.n_classes, scaler, thinned_by)
        return fitted.recentre(x, y) if config.get("recentre") else fitted

    def create_estimator(self) -> Any:
        from sklearn.base import clone

        named = isinstance(self.estimator, str)
        return load_object(self.estimator)() if named else clone(self.estimator)


def _split_config(config: Config) -> tuple[Config, Config]:
    """The estimator's parameters, and the sampler's."""
    own = {
        k: v
        for k, v in select_model_settings(config).items()
        if k not in RESERVED_PARAMETERS and not k.startswith(SAMPLER_PREFIX)
    }
    sampler = {k: v for k, v in config.items() if k.startswith(SAMPLER_PREFIX)}
    return own, {name.removeprefix(SAMPLER_PREFIX): value for name, value in sampler.items()}
