"""TPE, Gaussian-process search and Optuna's other samplers, through Tune's `OptunaSearch`."""

import copy
import warnings
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler
from ray.tune.search.optuna import OptunaSearch

from skewtune.searchers.base import get_finite_score
from skewtune.searchers.domains import SteppedDomain
from skewtune.searchers.paired_draws import PairedRandomSampler, PairedTPESampler
from skewtune.space import Range
from skewtune.storage.records import ChosenBy

CHOSEN_BY_SAMPLER: dict[str, ChosenBy] = {
    "GPSampler": "model",
    "CmaEsSampler": "model",
    "NSGAIISampler": "evolution",
    "NSGAIIISampler": "evolution",
    "QMCSampler": "design",
    "RandomSampler": "random",
}


class SamplerSearch(OptunaSearch):
    """Wraps any Optuna sampler, and tolerates failed trials and NaN scores."""

    takes_several_objectives = True

    def __init__(
        self,
        sampler: optuna.samplers.BaseSampler,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        ordered_steps: bool = True,
    ) -> None:
        """Without `ordered_steps`, the values of a stepped range are unordered categories."""
        self.last_chosen_by: ChosenBy = "searcher"
        self._ordered_steps, self._scored_count = ordered_steps, 0
        self._stepped_ranges: dict[str, Range] = {}
        distributions = self.convert_search_space(space) if space else None
        super().__init__(distributions, metric, mode, points_to_evaluate, sampler=sampler)

    def convert_search_space(self, spec: dict[str, Any]) -> dict[str, Any]:  # type: ignore[override]
        distributions = OptunaSearch.convert_search_space(spec)
        for name, domain in spec.items():
            if isinstance(domain, SteppedDomain) and self._ordered_steps:
                self._stepped_ranges[name] = domain.range
                distributions[name] = _make_stepped_distribution(domain)
        return distributions

    def suggest(self, trial_id: str) -> Any:
        with np.errstate(divide="ignore"):  # CMA-ES handles an infinite bound at a popsize of 3.
            config = super().suggest(trial_id) or {}
        self.last_chosen_by = self._identify_choice(self._ot_trials[trial_id])
        # Optuna's steps accumulate rounding errors, as in 0.30000000000000004.
        stepped = self._stepped_ranges.items()
        return config | {
            name: stepped_range.at(stepped_range.position_of(config[name]))
            for name, stepped_range in stepped
        }

    def _identify_choice(self, trial: optuna.Trial) -> ChosenBy:
        """A sampler that gives no relative parameters has fallen back to random sampling."""
        sampler = trial.study.sampler
        if isinstance(sampler, optuna.samplers.TPESampler):
            return "model" if self._scored_count >= sampler._n_startup_trials else "random"
        if (chosen_by := CHOSEN_BY_SAMPLER.get(type(sampler).__name__)) is None:
            return "searcher"
        if not trial.relative_params:
            return "random"
        # CMA-ES draws its first generation from a fixed distribution.
        attributes = trial.study.get_trials(deepcopy=False)[trial.number].system_attrs
        return "random" if attributes.get("cma:generation") == 0 else chosen_by

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        # Given a NaN, Optuna would leave the trial in the running state.
        metrics = self.metric if isinstance(self.metric, list) else [self.metric]
        failed = any(get_finite_score(result, metric, error) is None for metric in metrics)
        self._scored_count += not failed
        super().on_trial_complete(trial_id, None if failed else result, error=failed)


class _NamedSamplerSearch(SamplerSearch):
    sampler_type: type

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        *,
        ordered_steps: bool = True,
        paired: bool = True,
        **sampler_options: Any,
    ) -> None:
        if paired and seed is not None:
            sampler = self._create_paired_sampler(seed, sampler_options)
        else:
            sampler = create_sampler(self.sampler_type, seed=seed, **sampler_options)
        super().__init__(sampler, space, metric, mode, points_to_evaluate, ordered_steps)

    def _create_paired_sampler(self, seed: int, options: dict[str, Any]) -> BaseSampler:
        options = {"independent_sampler": PairedRandomSampler(seed)} | options
        return create_sampler(self.sampler_type, seed=seed, **options)


class TPESearch(_NamedSamplerSearch):
    """The tree-structured Parzen estimator, after ten random trials.

    Parameters
    ----------
    space, metric, mode, seed, points_to_evaluate, paired
        As for `RandomSearch`.
    ordered_steps : bool
        If false, the values of a stepped `Range` are unordered categories.
    **sampler_options
        For Optuna's `TPESampler`.

    Examples
    --------
    >>> from ray import tune
    >>> search = TPESearch({"tau": tune.loguniform(0.01, 1)}, "score", "max", n_startup_trials=5)
    >>> 0.01 <= search.suggest("first")["tau"] <= 1
    True
    """

    sampler_type = optuna.samplers.TPESampler

    def _create_paired_sampler(self, seed: int, options: dict[str, Any]) -> BaseSampler:
        return create_sampler(PairedTPESampler, seed=seed, **options)


class GPSearch(_NamedSamplerSearch):
    """Bayesian optimisation with a Gaussian process, after ten random trials.

    Parameters
    ----------
    space, metric, mode, seed, points_to_evaluate, paired
        As for `RandomSearch`.
    ordered_steps : bool
        If false, the values of a stepped `Range` are unordered categories.
    **sampler_options
        For Optuna's `GPSampler`.

    Examples
    --------
    >>> from ray import tune
    >>> config = tune.TuneConfig(search_alg=GPSearch(seed=0), metric="score", mode="max")
    """

    sampler_type = optuna.samplers.GPSampler


def _make_stepped_distribution(domain: SteppedDomain) -> optuna.distributions.BaseDistribution:
    first, last, step = domain.categories[0], domain.categories[-1], domain.range.step
    assert step is not None
    if domain.range.integer:
        return optuna.distributions.IntDistribution(first, last, step=int(step))
    return optuna.distributions.FloatDistribution(first, last, step=step)


def create_sampler(sampler_type: type, **options: Any) -> optuna.samplers.BaseSampler:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return sampler_type(**options)


def reseed_sampler(sampler: optuna.samplers.BaseSampler, seed: int) -> optuna.samplers.BaseSampler:
    """A copy of `sampler` seeded with `seed`, since each search needs its own random state."""
    initialized = copy.deepcopy(sampler)
    initialized.reseed_rng()  # Its generators are created lazily.
    copied_objects: dict[int, Any] = {}
    reseeded = copy.deepcopy(initialized, copied_objects)
    generators = [
        value for value in copied_objects.values() if isinstance(value, np.random.RandomState)
    ]
    for index, generator in enumerate(generators):
        generator.seed([seed, index])
    if isinstance(
        reseeded, optuna.samplers.QMCSampler
    ):  # It has no generator, and no public setter.
        reseeded._seed, reseeded._scramble = seed, True
    return reseeded
