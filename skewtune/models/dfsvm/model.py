"""A fitted DFSVM model."""

from dataclasses import dataclass

import numpy as np

from skewtune.data.preprocessing import Scaler
from skewtune.models.members import Scorer, apply_in_blocks
from skewtune.models.network import Network


@dataclass(frozen=True)
class DFSVMModel:
    scaler: Scaler
    network: Network
    svm: Scorer

    def embed(self, x: np.ndarray) -> np.ndarray:
        return apply_in_blocks(lambda block: self.network(self.scaler(block)), x)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self.svm.predict_proba(self.embed(x))
