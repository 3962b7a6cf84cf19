"""Users weigh classes by their labels. Models know them by index, with the positive one last."""

from collections.abc import Sequence
from typing import Any

from skewtune.data.columns.cells import normalize_category
from skewtune.errors import InputError
from skewtune.space import Config


def index_class_weights(config: Config, classes: Sequence[str]) -> Config:
    return {
        name: _index_weights(value, classes)
        if _is_class_weights(name, value) and classes
        else value
        for name, value in config.items()
    }


def _is_class_weights(name: str, value: Any) -> bool:
    return name.endswith("class_weight") and isinstance(value, dict)


def _index_weights(weights: dict[Any, float], classes: Sequence[str]) -> dict[int, float]:
    """Keys that are not the labels may be the indices."""
    by_key = {normalize_category(str(key)): weight for key, weight in weights.items()}
    for names in (map(normalize_category, classes), map(str, range(len(classes)))):
        index = {name: position for position, name in enumerate(names)}
        if by_key.keys() <= index.keys():
            return {index[key]: weight for key, weight in by_key.items()}
    raise InputError(f"class_weight is {weights}, but the classes are {', '.join(classes)}")
