"""A user's loss for one network, mapped over a stack and differentiated by autograd."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from skewtune.errors import InputError, format_exception
from skewtune.models.engine.losses import Gradient, compute_inverse_norms
from skewtune.models.engine.network_spec import NetworkSpec
from skewtune.models.loss_settings import PARAMETER_PREFIX, LossParameters, LossSetting
from skewtune.plugins import load_object

VMAP_RULES = (
    "A loss runs under torch.func.vmap, so it cannot branch on a tensor's value, call .item(), "
    "index by a mask or draw random numbers; use torch.where and masked sums"
)


@dataclass(frozen=True)
class CustomLoss:
    """Calls `function(embeddings, labels, progress, τ or margin, **parameters)` for each member.

    Float parameters are tensors, so members that differ in them share a stack and a CUDA graph.
    """

    name: str
    function: Callable[..., Tensor]
    normalizes: bool  # whether the embeddings are the outputs scaled to unit rows
    float_names: tuple[str, ...]
    other_parameters: tuple[tuple[str, Any], ...]
    needs_labels: ClassVar[bool] = True
    pair_matrix_count: ClassVar[int] = 6  # an estimate of what autograd keeps

    @classmethod
    def from_settings(cls, loss: LossSetting, parameters: LossParameters, normalizes: bool) -> Self:
        name = loss if isinstance(loss, str) else getattr(loss, "__name__", repr(loss))
        function = load_object(loss) if isinstance(loss, str) else loss
        if not callable(function):
            raise InputError(f"loss should name a function; got {name}, which is {function!r}")
        items = sorted((parameters or {}).items())
        for key, value in items:
            if not isinstance(value, int | float | str | None):
                raise InputError(
                    f"{PARAMETER_PREFIX}{key} should be a number, a boolean or text; got {value!r}"
                )
        float_names = tuple(key for key, value in items if isinstance(value, float))
        others = tuple((key, value) for key, value in items if key not in float_names)
        return cls(name, function, normalizes, float_names, others)

    def compute_constants(self, specs: Sequence[NetworkSpec]) -> np.ndarray:
        """Return (n_constants, n_members)."""
        constants = [
            [
                spec.state.n_steps,
                spec.schedule_steps,
                spec.loss_parameter,
                *self._select_floats(spec.custom_parameters),
            ]
            for spec in specs
        ]
        return np.array(constants, np.float32).T.copy()

    def bind_gradient(self, constants: Tensor, step_index: Tensor) -> Gradient:
        return partial(self._compute_gradient, constants, step_index)

    def check(self, tau: float, parameters: LossParameters, shape: tuple[int, int]) -> None:
        """Raise `InputError` unless it has a finite gradient on random embeddings of `shape`."""
        _check_on_random_rows(self, (tau, *self._select_floats(parameters)), *shape)

    def _select_floats(self, parameters: LossParameters) -> list[float]:
        return [(parameters or {})[name] for name in self.float_names]

    def _compute_gradient(
        self, constants: Tensor, step_index: Tensor, outputs: Tensor, labels: Tensor
    ) -> Tensor:
        if not self.normalizes:
            return self._differentiate(constants, step_index, outputs, labels)
        inverse_norms = compute_inverse_norms(outputs)
        z = outputs * inverse_norms
        gradient = self._differentiate(constants, step_index, z, labels)
        radial = (gradient * z).sum(2, keepdim=True)
        return gradient.sub(z.mul_(radial)).mul_(inverse_norms)

    def _differentiate(
        self, constants: Tensor, step_index: Tensor, embeddings: Tensor, labels: Tensor
    ) -> Tensor:
        # On the calling thread, the backward pass is captured with the rest of a CUDA graph.
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autograd.set_multithreading_enabled(False),
        ):
            # Autograd cannot save tensors that were made in inference mode, so these are copies.
            embeddings = embeddings.clone().requires_grad_()
            start_step, schedule_steps, *values = constants.clone().unbind()
            progress = ((start_step + step_index) / schedule_steps).clamp_(max=1)
            with nullcontext() if embeddings.is_cpu else embeddings.device:  # the default device
                losses = torch.vmap(self._call)(embeddings, labels.argmax(2), progress, *values)
            if not losses.requires_grad:
                raise InputError("its result has no gradient with respect to the embeddings")
            return torch.autograd.grad(losses.sum(), embeddings)[0].contiguous()

    def _call(
        self, embeddings: Tensor, labels: Tensor, progress: Tensor, tau: Tensor, *floats: Tensor
    ) -> Tensor:
        parameters = dict(self.other_parameters) | dict(zip(self.float_names, floats, strict=True))
        loss = self.function(embeddings, labels, progress, tau, **parameters)
        if not isinstance(loss, Tensor) or loss.shape:
            actual = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(type(loss))
            raise InputError(f"it must return a scalar tensor, such as a mean; got {actual}")
        return loss


@lru_cache(maxsize=1024)
def _check_on_random_rows(
    loss: CustomLoss, constants: tuple[float, ...], n_rows: int, width: int
) -> None:
    generator = torch.Generator().manual_seed(0)
    outputs = torch.rand(2, n_rows, width, generator=generator)
    # Two equal halves, as SCL's views have.
    labels = torch.eye(2)[torch.arange(n_rows) % (n_rows // 2) % 2].expand(2, -1, -1)
    first_and_last = torch.tensor([[0, 1000, *constants], [999, 1000, *constants]]).T
    try:
        gradient = loss.bind_gradient(first_and_last, torch.zeros(1))(outputs, labels)
    except Exception as error:
        cause = format_exception(error)
        rules = f". {VMAP_RULES}" if "vmap" in cause else ""
        raise InputError(f"the loss {loss.name} cannot run: {cause.rstrip('.')}{rules}") from error
    if not gradient.isfinite().all():
        values = dict(zip(("tau or margin", *loss.float_names), constants, strict=True))
        described = ", ".join(f"{name}={value:.3g}" for name, value in values.items())
        raise InputError(
            f"the loss {loss.name} has a gradient that is not finite, with {described}; look for "
            "an overflow in exp, a division by 0, or the sqrt or log of 0"
        )
