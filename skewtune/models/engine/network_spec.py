"""The engine's inputs and outputs. All are NumPy arrays in host memory."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skewtune.data.preprocessing import Scaling
from skewtune.models.loss_settings import LossParameters
from skewtune.models.members import TrainingSet
from skewtune.models.network import Network

Source = tuple[TrainingSet, Scaling]


@dataclass(frozen=True)
class TrainingState:
    """A network and its optimizer state."""

    network: Network
    # For each of `parameters`: Adam's two moments, then the running average if there is one.
    moments: list[np.ndarray]  # each (2 or 3, d_in, d_out)
    n_steps: int
    scales: np.ndarray | None = None  # (d_in, 1): a learned factor for each input

    @classmethod
    def from_network(cls, network: Network, scaled: bool = False, averaged: bool = False) -> Self:
        scales = np.ones((get_widths(network)[0], 1), np.float32) if scaled else None
        untrained = cls(network, [], 0, scales)
        n_moments = 3 if averaged else 2
        moments = [
            np.zeros((n_moments, *parameter.shape), np.float32)
            for parameter in untrained.parameters
        ]
        return replace(untrained, moments=moments)

    @property
    def parameters(self) -> list[np.ndarray]:
        """The trainable arrays: the weights, the biases and any input scales."""
        layers = list_parameters(self.network)
        return layers if self.scales is None else [*layers, self.scales]

    @property
    def is_averaged(self) -> bool:
        return len(self.moments[0]) == 3

    def with_parameters(
        self, parameters: list[np.ndarray], moments: list[np.ndarray], n_steps: int
    ) -> Self:
        scales = None
        if self.scales is not None:
            *parameters, scales = parameters
        network = replace_parameters(self.network, parameters)
        return replace(self, network=network, moments=moments, n_steps=n_steps, scales=scales)

    def to_network(self) -> Network:
        """Return the network for prediction: averaged if enabled, with input scales folded in."""
        parameters = (
            [moments[-1].copy() for moments in self.moments]
            if self.is_averaged
            else self.parameters
        )
        if self.scales is not None:
            first, *others, scales = parameters
            parameters = [first * scales, *others]
        return replace_parameters(self.network, parameters)


@dataclass(frozen=True)
class FrozenEncoder:
    """A fixed encoder. Its output is (normalized embedding - centre) / spread."""

    network: Network
    centre: np.ndarray | None = None  # (1, d)
    spread: float = 1.0


@dataclass(frozen=True)
class NetworkSpec:
    """One network to train, with the settings that may differ within a stack."""

    state: TrainingState
    source: Source
    n_steps: int  # the total, including completed steps
    learning_rate: float
    noise: float = 0.0
    corruption: float = 0.0
    loss_parameter: float = 0.0  # τ, or the margin
    encoder: FrozenEncoder | None = None  # if set, the network classifies its output
    custom_parameters: LossParameters = None  # a custom loss's own
    schedule_steps: int = 1  # a custom loss's `progress` reaches 1 after this many steps


def list_parameters(network: Network) -> list[np.ndarray]:
    return [*network.weights, *network.biases]


def replace_parameters(network: Network, parameters: list[np.ndarray]) -> Network:
    n_layers = len(network.weights)
    return replace(network, weights=parameters[:n_layers], biases=parameters[n_layers:])


def get_widths(network: Network) -> tuple[int, ...]:
    return len(network.weights[0]), *(weight.shape[1] for weight in network.weights)
