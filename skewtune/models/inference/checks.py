"""Validates stored arrays. Each function raises a `ValueError` that names the array."""

import numpy as np

Shape = tuple[int | None, ...]  # None matches any length


def require(condition: bool | np.bool_, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_array(name: str, array: np.ndarray, shape: Shape, dtype_kinds: str) -> None:
    """Check `shape` and dtype. `dtype_kinds` lists NumPy's kind codes, such as "f" for floats."""
    require(array.dtype.kind in dtype_kinds, f"{name} cannot be of type {array.dtype}")
    require(array.ndim == len(shape), f"{name} cannot have the shape {array.shape}")
    for length, expected in zip(array.shape, shape, strict=True):
        require(expected in (None, length), f"{name} cannot have the shape {array.shape}")


def require_numbers(name: str, array: np.ndarray, shape: Shape) -> None:
    require_array(name, array, shape, "fi")
    require(np.isfinite(array).all(), f"{name} must be finite")


def require_indices(name: str, array: np.ndarray, shape: Shape, below: int) -> None:
    require_array(name, array, shape, "i")
    require(((array >= 0) & (array < below)).all(), f"{name} must be in the range 0 to {below - 1}")


def require_layers(weights: list[np.ndarray], biases: list[np.ndarray]) -> None:
    """Check that each dense layer's input width is the previous layer's output width."""
    require(0 < len(weights) == len(biases), "each layer needs weights and biases")
    width = None
    for weight, bias in zip(weights, biases, strict=True):
        require_numbers("weights", weight, (width, None))
        width = weight.shape[1]
        require_numbers("biases", bias, (1, width))
