"""A model that predicts in ONNX Runtime, which it imports at its first prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from skewtune.models.inference import node_types
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.predictors.neighbours import Neighbours
from skewtune.models.inference.predictors.svm import PairwiseSVM

if TYPE_CHECKING:
    from skewtune.models.inference.graph.session import ScoreSession

# NumPy predicts about this many rows in the time that compiling takes.
MIN_COMPILED_ROWS = 5000
# Compiling needs about ten times the memory of the model's arrays.
MAX_COMPILED_BYTES = 2**28
# Their graphs can break ties differently, so only an exported file has them.
_EXPORT_ONLY_TYPES = (Neighbours, PairwiseSVM)
_DATA_TYPES = (np.ndarray, np.generic, bool, int, float, str, dict, type(None))


@dataclass(frozen=True)
class CompiledModel(TunedModel):
    def predict_scores(self, x: np.ndarray) -> np.ndarray:
        return self._session.predict_scores(x)

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled."""
        return CompiledModel, (self.encoder, self.blends, self.decision)

    @cached_property
    def _session(self) -> "ScoreSession":
        from skewtune.models.inference.graph.session import ScoreSession

        return ScoreSession(self)


def compile_model(model: TunedModel) -> TunedModel:
    """Return a `CompiledModel`, or `model` itself if it must run in NumPy."""
    if (
        list_custom_types(model)
        or any(isinstance(part, _EXPORT_ONLY_TYPES) for part in iterate_parts(model))
        or count_array_bytes(model) > MAX_COMPILED_BYTES
    ):
        return model
    return CompiledModel(model.encoder, model.blends, model.decision)


def select_runtime(model: TunedModel, row_count: int) -> TunedModel:
    """Return the faster form of `model` for a process that predicts `row_count` rows only once."""
    return compile_model(model) if row_count >= MIN_COMPILED_ROWS else model


def prepare_model(model: TunedModel) -> None:
    """Do now the work that a compiled model would do at its first prediction."""
    if isinstance(model, CompiledModel):
        model.predict_scores(np.empty((0, model.encoder.n_columns)))


def list_custom_types(model: TunedModel) -> list[str]:
    """Return the names of the classes in `model` whose code cannot be traced."""
    types = {type(part) for part in iterate_parts(model) if not isinstance(part, _DATA_TYPES)}
    return sorted(f"{cls.__module__}.{cls.__qualname__}" for cls in types - set(node_types.BY_TYPE))


def count_array_bytes(model: TunedModel) -> int:
    return sum(part.nbytes for part in iterate_parts(model) if isinstance(part, np.ndarray))


def iterate_parts(value: Any) -> Iterator[Any]:
    """Yield `value`, and the fields of the nodes in it at any depth. Lists are flattened."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from iterate_parts(item)
        return
    yield value
    if type(value) in node_types.BY_TYPE:
        for field in fields(value):
            yield from iterate_parts(getattr(value, field.name))
