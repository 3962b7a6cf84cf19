"""The activation functions of a stack, with their derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from skewtune.models.network import GUMBEL_FLOOR, Activation


class StackActivation(NamedTuple):
    apply_in_place: Callable[[Tensor], Tensor]
    # Maps the output's gradient, and the output, to the input's gradient.
    backpropagate: Callable[[Tensor, Tensor], Tensor]


STACK_ACTIVATIONS: dict[Activation, StackActivation] = {
    "relu": StackActivation(
        Tensor.relu_,
        lambda gradient, output: torch.ops.aten.threshold_backward(gradient, output, 0),
    ),
    # g = exp(-exp(-x)) has the slope -g log g.
    "gumbel": StackActivation(
        lambda x: x.clamp_(min=GUMBEL_FLOOR).neg_().exp_().neg_().exp_(),
        lambda gradient, output: output.clamp(min=1e-30).log_().mul_(output).mul_(gradient).neg_(),
    ),
    "tanh": StackActivation(
        Tensor.tanh_, lambda gradient, output: (output * output).neg_().add_(1).mul_(gradient)
    ),
}
