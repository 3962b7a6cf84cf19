"""Hyper-parameter bounds as type annotations.

pydantic enforces them, but this module does not import it, so the engine needs only torch, NumPy
and scikit-learn.
"""

from collections.abc import Callable
from typing import Annotated, Any


class Bounds:
    def __init__(self, **limits: float) -> None:
        """Accept any of pydantic's constraints `gt`, `ge`, `lt` and `le`."""
        self._limits = limits

    def __get_pydantic_core_schema__(self, source: type, handler: Callable[[type], Any]) -> Any:
        finite = {"allow_inf_nan": False} if source is float else {}
        return handler(source) | self._limits | finite


Count = Annotated[int, Bounds(gt=0)]
LayerCount = Annotated[int, Bounds(ge=1, le=16)]
Positive = Annotated[float, Bounds(gt=0)]
NonNegative = Annotated[float, Bounds(ge=0)]
Share = Annotated[float, Bounds(ge=0, le=1)]
