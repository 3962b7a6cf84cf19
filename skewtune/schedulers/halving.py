"""Successive halving within one trial batch."""

import math
from collections.abc import Collection, Mapping

from skewtune.schedulers.base import Scheduler
from skewtune.storage.records import Report


class Halving(Scheduler):
    """Stops the worse half of a batch at each stage."""

    keeps_stopped_trials = True

    def __init__(self, adds_stages: bool = True) -> None:
        self.adds_stages = adds_stages

    def select_survivors(self, reports: Mapping[int, Report]) -> Collection[int]:
        ranked = sorted(reports, key=lambda number: reports[number].score, reverse=True)
        return ranked[: math.ceil(len(ranked) / 2)]
