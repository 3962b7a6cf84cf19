"""A fitted SCL model."""

from dataclasses import dataclass

import numpy as np

from skewtune.data.preprocessing import Scaler
from skewtune.models.members import apply_in_blocks
from skewtune.models.network import Network, softmax


@dataclass(frozen=True)
class SCLModel:
    scaler: Scaler
    encoder: Network
    head: Network

    def embed(self, x: np.ndarray) -> np.ndarray:
        return normalize_embedding(
            apply_in_blocks(lambda block: self.encoder(self.scaler(block)), x)
        )

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return softmax(self.head(self.embed(x)))


def normalize_embedding(outputs: np.ndarray) -> np.ndarray:
    return outputs / np.linalg.norm(outputs, axis=1, keepdims=True).clip(min=1e-12)
