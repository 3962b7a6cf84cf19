"""The protocol through which a user-defined model is serialized."""

from typing import Any, Protocol, Self, runtime_checkable

import numpy as np


@runtime_checkable
class Storable(Protocol):
    """A fitted model that converts itself to arrays and plain data, and back.

    Any class with these methods is saved through them; it need not inherit from this one. The file
    names the class as `module.Class`, and `load_model` imports it only if `trusted` has that name.

    Examples
    --------
    >>> class Linear:
    ...     def __init__(self, weights):
    ...         self.weights = weights
    ...     def predict_proba(self, x):
    ...         odds = np.exp(x @ self.weights)
    ...         return odds / odds.sum(axis=1, keepdims=True)
    ...     def to_arrays(self):
    ...         return {"weights": self.weights}
    ...     @classmethod
    ...     def from_arrays(cls, stored):
    ...         return cls(stored["weights"])
    >>> isinstance(Linear(np.eye(2)), Storable)
    True
    """

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_classes) scores that sum to 1 per row."""

    def to_arrays(self) -> dict[str, Any]:
        """Return arrays, numbers, strings and None, nested in lists, tuples and str-keyed dicts."""

    @classmethod
    def from_arrays(cls, stored: dict[str, Any]) -> Self:
        """Rebuild the model from the result of `to_arrays`."""
