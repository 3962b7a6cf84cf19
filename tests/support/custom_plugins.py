"""Families and a searcher as a user would write them, named as `custom_plugins:NAME`."""

import numpy as np
import torch
from plugins import Toy
from ray.tune.search import Searcher

from skewtune import Trainable


class Sampling(Searcher):
    def __init__(self, seed=None):
        super().__init__()
        self.rng = np.random.default_rng(seed)

    def set_search_properties(self, metric, mode, config, **spec):
        self.space = config
        return True

    def suggest(self, trial_id):
        return {name: domain.sample(random_state=self.rng) for name, domain in self.space.items()}

    def on_trial_complete(self, trial_id, result=None, error=False):
        keys = {"score", "fold_scores", "seconds", "member_steps", "stopped", "config"}
        assert result is None or result.keys() == keys | {"training_iteration"}


class BareModule(torch.nn.Linear):
    def predict_proba(self, x):
        return self(torch.as_tensor(x, dtype=torch.float32)).softmax(1).detach().numpy()


class Unsaveable(Toy):
    def fit(self, members, device):
        super().fit(members, device)
        return [BareModule(member.data.x.shape[1], 2) for member in members]


class TargetEncodedModel:
    """The share of positives in each category of one column."""

    def __init__(self, column, rates):
        self.column, self.rates = column, rates

    def predict_proba(self, x):
        positive = self.rates[x[:, self.column].astype(int)]
        return np.column_stack([1 - positive, positive])


class ByPlan(Trainable):
    takes = "columns"

    def space(self, preset, dataset):
        return {}

    def fit(self, members, device):
        return [self._fit(member.data) for member in members]

    def _fit(self, data):
        assert np.isnan(data.x).any()
        (column,) = np.flatnonzero(data.categorical).tolist()
        codes = data.x[:, column].astype(int)
        return TargetEncodedModel(column, np.bincount(codes, data.y) / np.bincount(codes))


unsaveable, by_plan = Unsaveable(), ByPlan()
