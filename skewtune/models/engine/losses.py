"""Closed-form gradients of the losses with respect to a stack's outputs.

Outputs are (n_members, n_rows, d); labels are one-hot, (n_members, n_rows, n_classes). A loss is
the mean over a member's rows. The tests compare each gradient with autograd's.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor

from skewtune.models.engine.network_spec import NetworkSpec
from skewtune.models.engine.products import multiply_matrices

# Takes outputs and labels. The labels are None unless the loss has `needs_labels`.
Gradient = Callable[[Tensor, Any], Tensor]

EPSILON = 1e-30
# exp(75) summed over any batch fits in float32.
MAX_EXPONENT = 75.0
# On a CPU, narrower bands need less arithmetic, but small matrix products are less efficient.
CPU_BAND_ROWS = 100


class Loss(Hashable, Protocol):
    """Equal losses run the same operations. Per-member values are passed in `constants`."""

    needs_labels: ClassVar[bool]
    pair_matrix_count: ClassVar[int]  # how many values it stores for each pair of rows

    def compute_constants(self, specs: Sequence[NetworkSpec]) -> np.ndarray:
        """Return the array that `bind_gradient` takes, for these members."""

    def bind_gradient(self, constants: Tensor, step_index: Tensor) -> Gradient:
        """Return the gradient function. It rereads both tensors, which may be overwritten.

        `step_index` counts the steps since the members' `state`.
        """


def compute_inverse_norms(outputs: Tensor) -> Tensor:
    return torch.linalg.vector_norm(outputs, dim=2, keepdim=True).clamp_(min=1e-12).reciprocal_()


def normalize_rows(outputs: Tensor) -> Tensor:
    return outputs * compute_inverse_norms(outputs)


@dataclass(frozen=True)
class Contrastive:
    """SupCon over two views of each row: all the first views, then all the second.

    With unit rows Z, and A the row softmax of ZZᵀ/τ without its diagonal, the gradient in Z is
    ((A + Aᵀ)Z - 2 · mean of each row's positives) / (τN).
    """

    supervised: bool = True
    needs_labels: ClassVar[bool] = True
    pair_matrix_count: ClassVar[int] = 1

    def compute_constants(self, specs: Sequence[NetworkSpec]) -> np.ndarray:
        parameters = [spec.loss_parameter for spec in specs]
        tau = torch.tensor(parameters, dtype=torch.float32, device="cpu").view(-1, 1, 1)
        # Dot products of rows of this norm are ZZᵀ/τ in base 2, and exp2 is twice as fast as exp.
        length = (math.log2(math.e) / tau).sqrt()
        constants = [length, length**-2, 1 / (tau * length**2)]
        if min(parameters) < 1 / MAX_EXPONENT:
            # One shift for all of a member's rows keeps the exponentials symmetric.
            constants.append((1 / tau - MAX_EXPONENT).clamp(min=0) * math.log2(math.e))
        return torch.stack(constants).numpy()

    def bind_gradient(self, constants: Tensor, step_index: Tensor) -> Gradient:
        return _ContrastiveGradient(self.supervised, *constants.unbind())


class _ContrastiveGradient:
    def __init__(
        self,
        supervised: bool,
        length: Tensor,
        inverse_square: Tensor,
        output_scale: Tensor,
        shift: Tensor | None = None,
    ) -> None:
        self._supervised, self._shift = supervised, shift
        self._length, self._inverse_square, self._output_scale = (
            length,
            inverse_square,
            output_scale,
        )
        self._bands: dict[int, list[_Band]] = {}

    def __call__(self, outputs: Tensor, labels: Tensor) -> Tensor:
        n_views = outputs.shape[1]
        row_scale = compute_inverse_norms(outputs).mul_(self._length)
        z = outputs * row_scale
        if self._supervised:
            # Class sums include the row itself, but that term lies along z and is projected out.
            n_positives = labels.sum(1, keepdim=True).sub_(1).clamp_(min=1)
            attraction = multiply_matrices(labels.mT, z).div_(n_positives.mul_(-0.5).mT)
            gradient = multiply_matrices(labels, attraction)
        else:
            gradient = z.roll(n_views // 2, 1).mul_(-2)
        self._add_repulsion(gradient, z)
        radial = (gradient * z).sum(2, keepdim=True).mul_(self._inverse_square)
        return gradient.addcmul_(z, radial, value=-1).mul_(
            row_scale.mul_(self._output_scale / n_views)
        )

    def _add_repulsion(self, gradient: Tensor, z: Tensor) -> None:
        """(A + Aᵀ)Z: with E the exponentials and r their inverse row sums, (E ∘ (r + rᵀ))Z."""
        n_views = z.shape[1]
        if n_views not in self._bands:
            self._bands[n_views] = _Band.partition(z)
        bands = self._bands[n_views]
        sums, columns = bands[0].sums_from_diagonal.zero_(), z.mT.contiguous()
        for band in bands:
            multiply_matrices(z[:, band.rows], columns[:, :, band.from_diagonal], out=band.pairs)
            if self._shift is not None:
                band.pairs.sub_(self._shift)
            band.padded.exp2_()
            band.diagonal.zero_()
            band.sums_rows.add_(band.pairs.sum(2, keepdim=True))
            if band is not bands[-1]:
                band.sums_after_band.add_(band.mirrored.sum(2, keepdim=True))
        sums.clamp_(min=1e-37).reciprocal_()
        for band in bands:
            band.pairs.mul_(torch.add(band.sums_rows, band.sums_from_diagonal.mT, out=band.weights))
            gradient[:, band.rows].add_(multiply_matrices(band.pairs, z[:, band.from_diagonal]))
            if band is not bands[-1]:
                gradient[:, band.after_band].add_(multiply_matrices(band.mirrored, z[:, band.rows]))


class _Band:
    """A band of rows of the symmetric matrix E, from the diagonal rightwards.

    Bands are reused between steps, because newly allocated memory causes page faults.
    """

    def __init__(self, start: int, end: int, sums: Tensor, scratch: Tensor) -> None:
        self.rows, self.from_diagonal, self.after_band = (
            slice(start, end),
            slice(start, None),
            slice(end, None),
        )
        shape = len(sums), end - start, sums.shape[1] - start
        # exp2 rounds differently after the last full SIMD vector. Without padding, a member's
        # result would depend on its index in the stack.
        self.padded = sums.new_zeros(-(-math.prod(shape) // 64) * 64)
        self.pairs = self.padded[: math.prod(shape)].view(shape)
        self.diagonal = self.pairs.diagonal(dim1=1, dim2=2)
        self.mirrored = self.pairs[:, :, end - start :].mT
        self.weights = scratch[: self.pairs.numel()].view_as(self.pairs)
        self.sums_rows, self.sums_after_band = sums[:, self.rows], sums[:, self.after_band]
        self.sums_from_diagonal = sums[:, self.from_diagonal]

    @classmethod
    def partition(cls, z: Tensor) -> list["_Band"]:
        n_members, n_views, _ = z.shape
        n_bands = max(1, n_views // CPU_BAND_ROWS) if z.is_cpu else 1
        edges = [n_views * band // n_bands for band in range(n_bands + 1)]
        sums = z.new_empty(n_members, n_views, 1)
        scratch = z.new_empty(n_members * (n_views // n_bands + 1) * n_views)
        return [cls(start, end, sums, scratch) for start, end in pairwise(edges)]


@dataclass(frozen=True)
class CrossEntropy:
    needs_labels: ClassVar[bool] = True
    pair_matrix_count: ClassVar[int] = 0

    def compute_constants(self, specs: Sequence[NetworkSpec]) -> np.ndarray:
        return np.empty(0, np.float32)

    def bind_gradient(self, constants: Tensor, step_index: Tensor) -> Gradient:
        return _compute_cross_entropy_gradient


def _compute_cross_entropy_gradient(logits: Tensor, labels: Tensor) -> Tensor:
    # With the classes innermost, torch's softmax would loop over rows of two numbers.
    probabilities = logits.mT.contiguous().softmax(1).mT
    return (probabilities - labels).div_(logits.shape[1]).contiguous()


@dataclass(frozen=True)
class Triplet:
    """max(0, D(a, p) - D(a, n) + margin), over rows laid out as anchors, positives, negatives."""

    squared: bool = True
    needs_labels: ClassVar[bool] = False
    pair_matrix_count: ClassVar[int] = 0

    def compute_constants(self, specs: Sequence[NetworkSpec]) -> np.ndarray:
        return np.array([spec.loss_parameter for spec in specs], np.float32).reshape(-1, 1, 1)

    def bind_gradient(self, constants: Tensor, step_index: Tensor) -> Gradient:
        return partial(self._compute_gradient, constants)

    def _compute_gradient(self, margins: Tensor, outputs: Tensor, labels: None) -> Tensor:
        triplets = outputs.unflatten(1, (3, -1))
        offsets = triplets[:, 1:] - triplets[:, :1]  # (n_members, 2, n_triplets, d)
        distances = (offsets * offsets).sum(3, keepdim=True)
        slopes = offsets.mul_(2) if self.squared else offsets.div_(distances.add_(EPSILON).sqrt_())
        active = distances[:, 0] - distances[:, 1] + margins > 0
        to_positive, to_negative = slopes.mul_((active / triplets.shape[2])[:, None]).unbind(1)
        return torch.cat([to_negative - to_positive, to_positive, -to_negative], 1)
