"""The RBF kernel, k(a, b) = exp(-gamma |a - b|^2). It needs only NumPy."""

from collections.abc import Iterator

import numpy as np

_BLOCK_CELLS = 2**17  # a block of the kernel that stays in the processor's cache
_MIN_EXPONENT = -60.0  # exp() is many times slower where it underflows


def compute_kernel_product(
    x: np.ndarray, basis: np.ndarray, coef: np.ndarray, gamma: float
) -> np.ndarray:
    """Return k(x, basis) @ coef, without materializing the whole kernel matrix."""
    product = np.empty_like(x, dtype=float, shape=(len(x), *coef.shape[1:]), order="C")
    for rows, kernel in iterate_kernel_blocks(x, basis, gamma):
        product[rows] = kernel @ coef
    return product


def compute_kernel_matrix(x: np.ndarray, gamma: float) -> np.ndarray:
    """Return k(x, x)."""
    kernel = np.empty((len(x), len(x)))
    for rows, block in iterate_kernel_blocks(x, x, gamma):
        kernel[rows] = block
    return kernel


def iterate_kernel_blocks(
    x: np.ndarray, basis: np.ndarray, gamma: float
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield k(x, basis) in blocks of rows."""
    # Far from the origin, |a|^2 + |b|^2 - 2ab would suffer catastrophic cancellation.
    origin = basis.mean(axis=0)
    basis = basis - origin
    # Two more columns put both squared norms inside the one matrix product.
    right = gamma * np.column_stack([2 * basis, -np.ones(len(basis)), -(basis**2).sum(axis=1)])
    n_block = max(16, _BLOCK_CELLS // len(basis))
    for start in range(0, len(x), n_block):
        rows = slice(start, start + n_block)
        block = x[rows] - origin
        exponent = np.column_stack([block, (block**2).sum(axis=1), np.ones(len(block))]) @ right.T
        yield rows, np.exp(exponent.clip(_MIN_EXPONENT, 0, out=exponent), out=exponent)
