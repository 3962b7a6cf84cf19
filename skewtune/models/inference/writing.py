"""Serializes a model to `model.json` and the files it references. See docs/model-file.md."""

import io
import json
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any

import numpy as np

from skewtune.models.inference import node_types
from skewtune.models.inference.storable import Storable


@dataclass(frozen=True)
class SkopsArchive:
    """An object that is already serialized by skops."""

    content: bytes


class ModelWriter:
    """Serializes one model into `files`."""

    def __init__(self, model: Any) -> None:
        self.files: dict[str, bytes] = {}
        # The user's objects, keyed by the class name or file name under which each is stored.
        self.originals: dict[str, Any] = {}
        self.files["model.json"] = json.dumps(self._encode(model)).encode()

    def _encode(self, value: Any, plain: bool = False) -> Any:
        """Convert `value` to JSON data. With `plain`, raise `TypeError` instead of using skops."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if isinstance(value, list):
            return [self._encode(item, plain) for item in value]
        if type(value) is tuple or (plain and isinstance(value, tuple)):
            return {"kind": "tuple", "items": [self._encode(item, plain) for item in value]}
        if type(value) is dict or (plain and isinstance(value, dict)):
            return self._encode_dict(value, plain)
        if type(value) in node_types.BY_TYPE:
            return self._encode_dataclass(value)
        if isinstance(value, Storable):
            return self._encode_storable(value)
        if plain:
            raise TypeError(f"to_arrays must give NumPy arrays and plain data, not {type(value)}")
        return self._encode_with_skops(value)

    def _encode_array(self, array: np.ndarray) -> dict[str, Any]:
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        return {"kind": "array", "file": self._add_file(buffer.getvalue(), "npy")}

    def _encode_dict(self, mapping: dict[Any, Any], plain: bool) -> dict[str, Any]:
        for key in mapping:
            if not isinstance(key, str):
                raise TypeError(f"a stored dict's keys must be text, not {key!r}")
        items = {key: self._encode(item, plain) for key, item in mapping.items()}
        return {"kind": "dict", "items": items}

    def _encode_dataclass(self, instance: Any) -> dict[str, Any]:
        nodes = {
            field.name: self._encode(getattr(instance, field.name)) for field in fields(instance)
        }
        return {"kind": node_types.BY_TYPE[type(instance)].name, "fields": nodes}

    def _encode_storable(self, model: Storable) -> dict[str, Any]:
        cls = type(model)
        self.originals[f"{cls.__module__}.{cls.__qualname__}"] = model
        return {
            "kind": "storable",
            "module": cls.__module__,
            "class": cls.__qualname__,
            "packages": _list_imported_packages(cls),
            "stored": self._encode(model.to_arrays(), plain=True),
        }

    def _encode_with_skops(self, value: Any) -> dict[str, Any]:
        if isinstance(value, SkopsArchive):
            content = value.content
        else:
            import skops.io

            content = skops.io.dumps(value)
        name = self._add_file(content, "skops")
        self.originals[name] = value
        return {"kind": "skops", "file": name}

    def _add_file(self, content: bytes, extension: str) -> str:
        name = f"parts/{len(self.files)}.{extension}"
        self.files[name] = content
        return name


def _list_imported_packages(cls: type[Storable]) -> list[str]:
    """Return the packages of `cls`'s base classes and of its module's top-level imports."""
    imported = getattr(cls.from_arrays, "__globals__", {}).values()
    modules = [value.__name__ for value in imported if isinstance(value, ModuleType)]
    classes = [*cls.__mro__, *(value for value in imported if isinstance(value, type))]
    modules += [base.__module__ for base in classes]
    return sorted({module.partition(".")[0] for module in modules})
