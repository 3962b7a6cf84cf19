"""Random draws that depend on a parameter's name, and not on the other parameters of the space.

Two variants of a model then get the same random values for the parameters that they share.
"""

import zlib
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState


def derive_seed(*identity: object) -> int:
    return zlib.crc32(repr(identity).encode())


class PairedRandomSampler(optuna.samplers.RandomSampler):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._base_seed = seed

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        # A new sampler would first read system entropy, which takes longer than the draw.
        self._rng.rng.seed(derive_seed(self._base_seed, param_name, trial.number))
        return super().sample_independent(study, trial, param_name, param_distribution)


class PairedTPESampler(optuna.samplers.TPESampler):
    """Unlike `GPSampler`, `TPESampler` takes no sampler for its startup trials."""

    def __init__(self, seed: int, n_startup_trials: int = 10, **options: Any) -> None:
        super().__init__(seed=seed, n_startup_trials=n_startup_trials, **options)
        self._startup_sampler, self._startup_count = PairedRandomSampler(seed), n_startup_trials

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        scored_trials = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,))
        arguments = study, trial, param_name, param_distribution
        if len(scored_trials) < self._startup_count:
            return self._startup_sampler.sample_independent(*arguments)
        return super().sample_independent(*arguments)
