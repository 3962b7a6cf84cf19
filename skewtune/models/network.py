"""A small dense network as NumPy arrays: the engine's input and output.

Prediction does not need torch, and the network is serialized as plain arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

Activation = Literal["relu", "gumbel", "tanh"]
# With "config", some settings seed the initial weights too, so that two configs are not paired.
Seeding = Literal["fold", "config"]

# exp(-x) overflows float32 below -88, and the Gumbel CDF is already 0 here.
GUMBEL_FLOOR = -10.0
# The `gain` of the initial weights. The Gumbel CDF's slope is at most 1/e, so at gain 1 three
# layers would shrink all distances to nearly zero.
GAINS: dict[Activation, float] = {"relu": 1.0, "gumbel": 4.0, "tanh": 1.0}


@dataclass(frozen=True)
class Network:
    weights: list[np.ndarray]  # each (d_in, d_out)
    biases: list[np.ndarray]  # each (1, d_out)
    activation: Activation = "relu"
    activates_output: bool = False

    @classmethod
    def initialize(
        cls,
        widths: list[int],
        rng: np.random.Generator,
        activation: Activation = "relu",
        activates_output: bool = False,
        gain: float = 1.0,
    ) -> "Network":
        """Sample weights uniformly from ±gain/√d_in. With `gain=1`, this is torch's default."""

        def sample_uniform(n_rows: int, d_in: int, d_out: int) -> np.ndarray:
            return (rng.uniform(-1, 1, (n_rows, d_out)) / np.sqrt(d_in)).astype(np.float32)

        weights = [gain * sample_uniform(d_in, d_in, d_out) for d_in, d_out in pairwise(widths)]
        biases = [sample_uniform(1, d_in, d_out) for d_in, d_out in pairwise(widths)]
        return cls(weights, biases, activation, activates_output)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        last = len(self.weights) - 1
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = x @ weight + bias
            if layer < last or self.activates_output:
                x = ACTIVATIONS[self.activation](x)
        return x


def compute_gumbel_cdf(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.exp(-np.maximum(x, GUMBEL_FLOOR)))


ACTIVATIONS: dict[Activation, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "gumbel": compute_gumbel_cdf,
    "tanh": np.tanh,
}


def softmax(logits: np.ndarray) -> np.ndarray:
    # float64, because confident rows would tie at 1 in float32 and lose their ranking.
    exponentials = np.exp(logits - logits.max(-1, keepdims=True), dtype=np.float64)
    return exponentials / exponentials.sum(-1, keepdims=True)
