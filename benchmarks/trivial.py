"""A trainable that costs nothing, so that only the platform is measured."""

from collections.abc import Sequence

import numpy as np

from skewtune import Trainable
from skewtune.space import Range


class Trivial(Trainable):
    trains_together = True

    def __init__(self, weight: float = 0.0) -> None:
        self.weight = weight

    def space(self, preset: str, dataset: object) -> dict:
        return {"weight": Range(0.0, 1.0)}

    def fit(self, members: Sequence, device: str) -> list["Trivial"]:
        return [Trivial(member.settings["weight"]) for member in members]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        positive = (x[:, 0] + self.weight * x[:, 1]) % 1
        return np.column_stack([1 - positive, positive])


trivial = Trivial()
