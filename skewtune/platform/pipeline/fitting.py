"""Collects an ensemble's models: the trials' fold models, or newly fitted ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import cloudpickle

from skewtune.data.encoding import Encoder
from skewtune.models.inference.ensemble import EncodedAverage
from skewtune.models.members import Member, Scorer, TrainingSet
from skewtune.platform.pipeline.ensemble_plan import TopTrials
from skewtune.space import Config
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import InputForm
from skewtune.trainables.retrying import retry_in_halves

EncodedSet = tuple[Encoder | None, TrainingSet]


class ComponentFit:
    """One model for each pair of a trial and a training set.

    Fold models are not stored, so a resumed study fits some again, with identical results.
    """

    def __init__(
        self, finalists: TopTrials, get_sets: Callable[[InputForm], Sequence[EncodedSet]]
    ) -> None:
        self.family, self.trainable = finalists.family, finalists.trainable
        self._trials = finalists.trials
        self._forms = [self.trainable.get_input_form(trial.config) for trial in self._trials]
        self._sets = {form: get_sets(form) for form in self._forms}
        self.models: list[list[Scorer]] = []  # by trial, and then by set

    @property
    def missing(self) -> list[Member[Config]]:
        return [
            Member(trial.config, data)
            for trial, form in zip(self._trials, self._forms, strict=True)
            if trial.models is None
            for _, data in self._sets[form]
        ]

    def complete(self, fitted: Iterator[Scorer]) -> None:
        """Take the models of the `missing` members from `fitted`, in that order."""
        set_count = len(self._sets[self._forms[0]])
        self.models = [
            cloudpickle.loads(trial.models) if trial.models else list(islice(fitted, set_count))
            for trial in self._trials
        ]

    def iterate_averages(self) -> Iterator[EncodedAverage]:
        """Yield the mean of each set's models. They share an encoder if they take one form."""
        for index, models in enumerate(zip(*self.models, strict=True)):
            encoders = [self._sets[form][index][0] for form in self._forms]
            if len(self._sets) == 1:
                yield EncodedAverage(encoders[0], list(models))
            else:
                pairs = zip(encoders, models, strict=True)
                yield EncodedAverage(None, [EncodedAverage(one, [model]) for one, model in pairs])


def fit_components(fits: Sequence[ComponentFit], device: str) -> None:
    """Fit the missing members, with one call for each family."""
    by_family = defaultdict(list)
    for fit in fits:
        by_family[fit.family].append(fit)
    for family_fits in by_family.values():
        members = [member for fit in family_fits for member in fit.missing]
        fitted = iter(_fit(family_fits[0].trainable, members, device) if members else [])
        for fit in family_fits:
            fit.complete(fitted)


def _fit(family: Trainable, members: list[Member[Config]], device: str) -> list[Scorer]:
    models: list[Scorer] = []
    retry_in_halves(members, lambda some: models.extend(family.fit(some, device)), _fail)
    return models


def _fail(member: Member[Config], error: Exception) -> None:
    raise error
