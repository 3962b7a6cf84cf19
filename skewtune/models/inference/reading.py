"""Deserializes a model from `model.json`, validating each node as it is built."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from skewtune.models.inference import node_types
from skewtune.models.inference.checks import require
from skewtune.models.inference.files import ZipReader
from skewtune.models.members import Scorer

Node = dict[str, Any]


class ModelReader:
    """A stored model, which can be inspected before anything is built or imported."""

    def __init__(self, files: ZipReader) -> None:
        self.files = files
        self._root = json.loads(files.read("model.json"))

    def find_nodes(self, *kind_names: str) -> list[Node]:
        """Return the nodes of the given kinds, at any depth."""
        return [node for node in iterate_dicts(self._root) if node.get("kind") in kind_names]

    def build(
        self, load_storable: Callable[[Node, Any], Any], load_skops: Callable[[Node], Any]
    ) -> Any:
        """Build the model. Only the two callbacks can run code from outside skewtune."""

        def build_node(node: Any) -> Any:
            if isinstance(node, list):
                return [build_node(item) for item in node]
            if not isinstance(node, dict):
                return node
            match node["kind"]:
                case "array":
                    return self.files.read_array(node["file"])
                case "tuple":
                    return tuple(build_node(item) for item in node["items"])
                case "dict":
                    return {key: build_node(item) for key, item in node["items"].items()}
                case "storable":
                    return load_storable(node, build_node(node["stored"]))
                case "skops":
                    return load_skops(node)
                case name:
                    return _build_dataclass(
                        name, {key: build_node(item) for key, item in node["fields"].items()}
                    )

        return build_node(self._root)


def iterate_dicts(value: Any) -> Iterator[Node]:
    """Yield every dict in parsed JSON, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from iterate_dicts(item)


def _build_dataclass(name: str, fields: dict[str, Any]) -> Any:
    require(
        name in node_types.BY_NAME, f"its kind {name!r} is unknown; a later skewtune may know it"
    )
    node_type = node_types.BY_NAME[name]
    annotations = _get_annotations(node_type.type)
    try:
        for key, value in fields.items():
            require(key in annotations, f"{key} is unknown; a later skewtune may know it")
            require(
                _matches_annotation(value, annotations[key]), f"{key} has the wrong type or value"
            )
        instance = node_type.type(**fields)
        if node_type.check:
            node_type.check(instance)
    except ValueError as error:
        raise ValueError(f"in its {name}, {error}") from error
    return instance


_get_annotations = cache(get_type_hints)


def _matches_annotation(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return True
    if annotation is Scorer:
        return hasattr(value, "predict_proba")
    if annotation is float:
        return isinstance(value, int | float) and not np.isnan(value)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin in (Union, UnionType):
        return any(_matches_annotation(value, argument) for argument in arguments)
    if origin is list:
        return isinstance(value, list) and all(
            _matches_annotation(item, arguments[0]) for item in value
        )
    if origin is tuple:
        same_length = isinstance(value, tuple) and len(value) == len(arguments)
        return same_length and all(map(_matches_annotation, value, arguments))
    return isinstance(value, origin or annotation)
