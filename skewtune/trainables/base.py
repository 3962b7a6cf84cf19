"""The base class of model families."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from skewtune.data.dataset import Dataset
from skewtune.models.members import Member, Scorer
from skewtune.space import Config, Space
from skewtune.trainables.capabilities import (
    CostEstimation,
    DeviceTraining,
    EnsembleSupport,
    InputSupport,
    SearchSupport,
    StagedTraining,
)


class Trainable(
    InputSupport,
    SearchSupport,
    CostEstimation,
    StagedTraining,
    DeviceTraining,
    EnsembleSupport,
    ABC,
):
    """A family of models that a study can tune. Subclass it, and write `space` and `fit`.

    The family goes to workers by cloudpickle, and each config as a plain dict. A fitted model
    that has `to_arrays` and `from_arrays` is saved by those, and any other by skops. Each base
    class is an optional ability, which a family takes up by overriding its members.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skewtune import Range, Trainable
    >>> class Bayes(Trainable):
    ...     def space(self, preset, dataset):
    ...         return {"var_smoothing": Range(1e-9, 1e-1, log=True)}
    ...     def fit(self, members, device):
    ...         return [GaussianNB(**m.settings).fit(m.data.x, m.data.y) for m in members]
    """

    @abstractmethod
    def space(self, preset: str, dataset: Dataset) -> Space:
        """A `Range` or `Choice` for each parameter to search, and a value for each that is fixed.

        A family may treat any preset as "default".
        """

    @abstractmethod
    def fit(self, members: Sequence[Member[Config]], device: str) -> Sequence[Scorer]:
        """A fitted model for each member: a config (`settings`) and its rows (`data`)."""
