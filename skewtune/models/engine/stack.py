"""Networks of one shape, stacked along a leading axis, with their backward pass and Adam.

Gradients are hand-written, because at this size autograd's overhead exceeds the arithmetic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from skewtune.models.engine.activations import STACK_ACTIVATIONS
from skewtune.models.engine.network_spec import TrainingState
from skewtune.models.engine.products import multiply_matrices
from skewtune.models.network import Activation

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
# The rows of a stack's state, which has one column per parameter of every network.
VALUE, GRADIENT, RATE, MEAN, SQUARE, AVERAGE = range(6)
MOMENTS = slice(MEAN, None)
# The learning rate multiplier of input scales, so that uninformative inputs decay early.
SCALE_RATE_MULTIPLIER = 6.0
# The running average covers about this last share of the steps. It has the effect of learning rate
# decay, but a short run remains a prefix of a long one.
AVERAGED_SHARE = 0.25
# The bias of a padding class. Its probability and its gradient are then 0.
PADDING_CLASS_BIAS = -1e30


@dataclass(frozen=True)
class StackLayout:
    """The layout of all networks' parameters in one buffer, so that Adam needs few operations.

    A network with fewer inputs or classes than `widths` specifies is padded.
    """

    n_members: int
    widths: tuple[int, ...]
    activation: Activation
    activates_output: bool
    is_scaled: bool = False

    def split[Array: (np.ndarray, Tensor)](self, state: Array) -> list[Array]:
        """Return a view per `TrainingState.parameters`: (len(state), n_members, d_in, d_out)."""
        views, start = [], 0
        for shape in self._list_shapes():
            end = start + math.prod(shape)
            views.append(state[:, start:end].reshape(len(state), *shape))
            start = end
        return views

    def pack_parameters(self, networks: Sequence[list[np.ndarray]], n_rows: int = 1) -> np.ndarray:
        """Return a buffer with the networks' parameters in row 0, and zeros in other rows."""
        state = np.zeros((n_rows, sum(map(math.prod, self._list_shapes()))), np.float32)
        stacked_parameters = self.split(state)
        last_biases = stacked_parameters[2 * (len(self.widths) - 1) - 1]
        last_biases[VALUE] = PADDING_CLASS_BIAS
        for member, parameters in enumerate(networks):
            for stacked, parameter in zip(stacked_parameters, parameters, strict=True):
                stacked[VALUE, member, : parameter.shape[0], : parameter.shape[1]] = parameter
        return state

    def pack_states(
        self, states: Sequence[TrainingState], learning_rates: Sequence[float]
    ) -> np.ndarray:
        n_rows = MEAN + len(states[0].moments[0])
        state = self.pack_parameters([member_state.parameters for member_state in states], n_rows)
        for index, stacked in enumerate(self.split(state)):
            stacked[RATE] = np.reshape(learning_rates, (-1, 1, 1))
            for member, member_state in enumerate(states):
                moments = member_state.moments[index]
                stacked[MOMENTS, member, : moments.shape[1], : moments.shape[2]] = moments
        if self.is_scaled:
            self.split(state)[-1][RATE] *= SCALE_RATE_MULTIPLIER
        return state

    def _list_shapes(self) -> list[tuple[int, int, int]]:
        weights = [(self.n_members, d_in, d_out) for d_in, d_out in pairwise(self.widths)]
        biases = [(self.n_members, 1, d_out) for d_out in self.widths[1:]]
        scales = [(self.n_members, self.widths[0], 1)] if self.is_scaled else []
        return weights + biases + scales


def extract_training_state(
    parameters: list[np.ndarray], member: int, template: TrainingState, n_steps: int
) -> TrainingState:
    """Copy one member's state from the views that `StackLayout.split` returns, without padding."""
    unpadded = [
        stacked[:, member, : parameter.shape[0], : parameter.shape[1]]
        for stacked, parameter in zip(parameters, template.parameters, strict=True)
    ]
    values = [parameter[VALUE].copy() for parameter in unpadded]
    return template.with_parameters(
        values, [parameter[MOMENTS].copy() for parameter in unpadded], n_steps
    )


def compute_adam_corrections(start_step: int, n_steps: int) -> np.ndarray:
    """Return, per step after `start_step`: Adam's epsilon and scale, and the averaging rate."""
    corrections = []
    for step in range(start_step + 1, n_steps + 1):
        bias_correction = math.sqrt(1 - BETA2**step)
        averaging_rate = min(1.0, 1 / (AVERAGED_SHARE * step))
        corrections.append(
            (EPSILON * bias_correction, bias_correction / (1 - BETA1**step), averaging_rate)
        )
    return np.array(corrections, np.float32)


class Stack:
    """Updates `state` in place. `forward` needs only the `VALUE` row."""

    def __init__(self, layout: StackLayout, state: Tensor) -> None:
        self._activation = STACK_ACTIVATIONS[layout.activation]
        self._n_layers = len(layout.widths) - 1
        self._n_activated = self._n_layers if layout.activates_output else self._n_layers - 1
        self._state = state.unbind()
        self._values = [parameter[0] for parameter in layout.split(state[VALUE, None])]
        if len(state) > GRADIENT:
            self._gradients = [parameter[0] for parameter in layout.split(state[GRADIENT, None])]
        self._is_scaled = layout.is_scaled
        self._activations: list[Tensor] = []

    def forward(self, x: Tensor) -> Tensor:
        """Map (n_members, n_rows, d_in) to (n_members, n_rows, d_out)."""
        self._activations = [x]
        for layer in range(self._n_layers):
            weights = self._values[layer]
            if self._is_scaled and layer == 0:
                weights = weights * self._values[-1]
            x = multiply_matrices(x, weights).add_(self._values[self._n_layers + layer])
            if layer < self._n_activated:
                self._activation.apply_in_place(x)
            self._activations.append(x)
        return x

    def backward(self, gradient: Tensor) -> None:
        """Compute parameter gradients from the gradient of the last `forward` call's output."""
        for layer in reversed(range(self._n_layers)):
            if layer < self._n_activated:
                gradient = self._activation.backpropagate(gradient, self._activations[layer + 1])
            multiply_matrices(self._activations[layer].mT, gradient, out=self._gradients[layer])
            torch.sum(gradient, 1, keepdim=True, out=self._gradients[self._n_layers + layer])
            if layer:
                gradient = multiply_matrices(gradient, self._values[layer].mT)
        if self._is_scaled:  # layer 0's gradient is with respect to the scaled weights
            torch.sum(self._gradients[0] * self._values[0], 2, True, out=self._gradients[-1])
            self._gradients[0].mul_(self._values[-1])

    def update(self, epsilon: Tensor, scale: Tensor, averaging_rate: Tensor) -> None:
        """Apply one Adam step, given that step's row of `compute_adam_corrections`."""
        values, gradients, learning_rates, mean, square = self._state[:AVERAGE]
        mean.lerp_(gradients, 1 - BETA1)
        # The gradients are now scratch space, which is in the cache as a new tensor would not be.
        square.lerp_(gradients.mul_(gradients), 1 - BETA2)
        root = torch.sqrt(square, out=gradients).add_(epsilon)
        step = torch.div(mean, root, out=gradients).mul_(learning_rates)
        # Not fused: a fused operation's rounding may depend on the element's buffer offset.
        values.sub_(step.mul_(scale))
        if len(self._state) > AVERAGE:
            average = self._state[AVERAGE]
            average.add_(torch.sub(values, average, out=step).mul_(averaging_rate))
