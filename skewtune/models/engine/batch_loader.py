"""Device-side batch loading: gathers and augments each step's rows."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from skewtune.models.engine.batches import N_OFFSETS, NOISE_OFFSETS
from skewtune.models.engine.network_spec import NetworkSpec


def build_augmentation(
    specs: Sequence[NetworkSpec], width: int, n_rows: int
) -> dict[str, np.ndarray]:
    """Return the arrays that `BatchLoader` needs to augment batches of up to `n_rows` rows."""
    scalers = [data.scaler(scaling) for data, scaling in (spec.source for spec in specs)]
    widths = np.array([scaler.width for scaler in scalers]).reshape(-1, 1)
    is_padded = (widths < width).any()
    arrays = {}
    if any(noise := [spec.noise for spec in specs]):
        arrays["noise"] = _to_member_array(noise)
        if is_padded:
            arrays["noise"] = arrays["noise"] * (np.arange(width) < widths)[:, None]
    if any(shares := [spec.corruption for spec in specs]):
        arrays["corruption_threshold"] = _to_member_array(
            [NormalDist().inv_cdf(s) if s else -math.inf for s in shares]
        )
        arrays["origins"] = np.zeros((len(specs), 1, width), np.int64)
        for origins, scaler in zip(arrays["origins"], scalers, strict=True):
            origins[0, : scaler.width] = scaler.origins
    if arrays and is_padded:
        arrays["row_offsets"] = widths * np.arange(n_rows)
    return arrays


class BatchLoader:
    """Loads one batch per member, from the lines of the block's table that `lines` indexes.

    A share `corruption` of the batch's cells is replaced with cells from other rows of the batch.
    Gaussian noise with standard deviation `noise` is then added.
    """

    def __init__(self, tensors: Mapping[str, Tensor], lines: Tensor) -> None:
        self._lines = lines
        self._x, self._labels = tensors["x"], tensors.get("labels")
        self._noise, self._corruption_threshold = (
            tensors.get("noise"),
            tensors.get("corruption_threshold"),
        )
        self._origins, self._row_offsets = tensors.get("origins"), tensors.get("row_offsets")
        self._offsets, self._rows = tensors["block"].tensor_split([N_OFFSETS], dim=1)
        self._is_augmented = self._noise is not None or self._corruption_threshold is not None
        if self._is_augmented:
            n_cells = self._rows.shape[1] * self._x.shape[1]
            self._pool = _get_normal_pool(n_cells.bit_length(), self._x.device)

    def load_batch(self, n_rows: int) -> tuple[Tensor, Tensor | None]:
        """Return inputs of shape (n_members, n_rows, d), and their one-hot labels."""
        table = self._rows if n_rows == self._rows.shape[1] else self._rows[:, :n_rows]
        rows = table.index_select(0, self._lines)
        x = torch.embedding(self._x, rows)
        labels = None if self._labels is None else torch.embedding(self._labels, rows)
        if not self._is_augmented:
            return x, labels
        noise_offsets, column_offsets, donor_offsets = self._offsets.index_select(
            0, self._lines
        ).unbind(1)
        if self._corruption_threshold is not None and self._origins is not None:
            # All bins of a column are replaced together, or the encoding would be inconsistent.
            keep = self._read_normals_like(x, column_offsets).gather(2, self._origins.expand_as(x))
            keep.gt_(self._corruption_threshold)
            # The low-order digits of a normal variate are approximately uniform.
            donors = self._read_normals(n_rows, donor_offsets).mul_(1e4).long().remainder_(n_rows)
            x = torch.embedding(self._x, rows.gather(1, donors)).lerp_(x, keep)
        if self._noise is not None:
            x.add_(self._read_normals_like(x, noise_offsets).mul_(self._noise))
        return x, labels

    def _read_normals_like(self, x: Tensor, offsets: Tensor) -> Tensor:
        _, n_rows, width = x.shape
        if self._row_offsets is None:
            return self._read_normals(n_rows * width, offsets).view(x.shape)
        # Each row starts at its unpadded offset, so that padding does not change the noise.
        starts = self._row_offsets[:, :n_rows] + offsets[:, None]
        return self._read_normals(width, starts.flatten()).view(x.shape)

    def _read_normals(self, length: int, offsets: Tensor) -> Tensor:
        """Return `length` pooled normal variates per offset. Sampling would be much slower."""
        return self._pool.unfold(0, length, 1).index_select(0, offsets)


def _to_member_array(values: Sequence[float]) -> np.ndarray:
    return np.array(values, np.float32).reshape(-1, 1, 1)


@cache
def _get_normal_pool(bits: int, device: torch.device) -> Tensor:
    """Return a fixed pool of standard normal variates. A smaller pool is a prefix of a larger."""
    pool = np.random.default_rng(0).standard_normal(NOISE_OFFSETS + 2**bits, dtype=np.float32)
    return torch.as_tensor(pool, device=device)
