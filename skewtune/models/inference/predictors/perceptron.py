"""A multilayer perceptron. Logistic regression is one with no hidden layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from skewtune.models.inference.checks import require, require_layers
from skewtune.models.inference.predictors.base import Predictor, convert_log_odds
from skewtune.models.members import apply_in_blocks

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda x: x,
    "logistic": lambda x: (1 + np.tanh(x / 2)) / 2,  # in this form it cannot overflow
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


@dataclass(frozen=True)
class Perceptron(Predictor):
    weights: list[np.ndarray]  # each (d_in, d_out)
    biases: list[np.ndarray]  # each (1, d_out)
    activation: Literal["identity", "logistic", "tanh", "relu"]

    @classmethod
    def from_mlp(cls, mlp: Any) -> Self:
        biases = [bias[None] for bias in mlp.intercepts_]
        return cls(mlp.classes_, list(mlp.coefs_), biases, mlp.activation)

    @classmethod
    def from_logistic(cls, logistic: Any) -> Self:
        # Without an intercept, liblinear's `intercept_` is the scalar 0.0.
        bias = np.zeros((1, len(logistic.coef_))) + logistic.intercept_
        return cls(logistic.classes_, [logistic.coef_.T], [bias], "identity")

    def check(self) -> None:
        require_layers(self.weights, self.biases)
        require(self.weights[-1].shape[1] == self.n_margins, "the outputs must match the classes")

    def decision_function(self, x: np.ndarray) -> np.ndarray:
        return apply_in_blocks(self._forward, x)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return convert_log_odds(self.decision_function(x))

    def _forward(self, x: np.ndarray) -> np.ndarray:
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = ACTIVATIONS[self.activation](x @ weight + bias)
        return x @ self.weights[-1] + self.biases[-1]
