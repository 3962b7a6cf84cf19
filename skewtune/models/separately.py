"""Pausable training for members that train sequentially, not as a stack."""

from collections.abc import Collection, Iterable
from typing import Protocol

from skewtune.models.members import Scorer


class MemberTraining(Protocol):
    def advance(self, share: float) -> Scorer:
        """Train to `share` of the full length. Earlier pauses do not affect the model."""


class SeparateTraining:
    def __init__(self, runs: Iterable[MemberTraining]) -> None:
        self._runs = dict(enumerate(runs))

    def advance(self, share: float = 1.0) -> dict[int, Scorer]:
        return {index: run.advance(share) for index, run in self._runs.items()}

    def keep(self, members: Collection[int]) -> None:
        self._runs = {index: run for index, run in self._runs.items() if index in members}

    def state(self) -> list[int]:
        """Return only the members' indices. After `restore`, each retrains from its start."""
        return list(self._runs)

    def restore(self, state: list[int]) -> None:
        self.keep(state)
