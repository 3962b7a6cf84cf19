"""Migrates model files of format 1. No other module knows that format's names and fields.

In format 1, the whole model was one skops archive. Its JSON and arrays are read here without skops,
so that built-in models load under any scikit-learn. Only users' types are left to skops.
"""

import json
from types import SimpleNamespace
from typing import Any

from skewtune.data.columns.schema import Schema
from skewtune.data.encoding import Encoder
from skewtune.models.inference import node_types
from skewtune.models.inference.files import ZipReader, build_zip
from skewtune.models.inference.reading import Node, iterate_dicts
from skewtune.models.inference.writing import ModelWriter, SkopsArchive

# Maps class names to node types. The fields are those that the node type had in format 2.
NODE_TYPE_NAMES = {
    "skewtune.data.preprocessing.Encoder": "encoder",
    "skewtune.data.preprocessing.Scaler": "scaler",
    "skewtune.models.decision.Calibrator": "calibrator",
    "skewtune.models.decision.Decision": "decision",
    "skewtune.models.dfsvm.model.DFSVMModel": "dfsvm",
    "skewtune.models.ensemble.Blend": "blend",
    "skewtune.models.ensemble.TunedModel": "model",
    "skewtune.models.fitted.FittedEstimator": "classifier",
    "skewtune.models.network.Network": "network",
    "skewtune.models.scl.model.SCLModel": "scl",
}
FUZZY_SVM = "skewtune.models.fuzzy_svm.FuzzySVMClassifier"
# skops stored an estimator's instance attributes, not the public properties that return them.
STORED_ATTRIBUTES = {"n_support_": "_n_support"}


def migrate_archive(files: ZipReader) -> ZipReader:
    """Return the format-2 files of the same model."""
    archive = _SkopsReader(ZipReader(files.read("model.skops"), files.budget))
    return ZipReader(
        build_zip(ModelWriter(archive.convert_node(archive.root)).files, compressed=False)
    )


def migrate_schema(schema: Schema, encoder: Encoder) -> Schema:
    """Add the column statistics that a format-1 schema lacks, as far as `encoder` has them."""
    if schema.labels is not None:  # every later format records them
        return schema
    medians = dict(zip(encoder.numeric.tolist(), encoder.medians.tolist(), strict=True))
    inputs, feature_index = [], 0
    for column in schema.inputs:
        statistics: dict[str, float] = {}
        if feature_index in medians:
            statistics["median"] = medians[feature_index]
            if feature_index not in encoder.marked:
                statistics["gap_share"] = 0.0
        inputs.append(column.model_copy(update=statistics))
        feature_index += len(column.feature_names)
    return schema.model_copy(update={"inputs": tuple(inputs)})


class _SkopsReader:
    def __init__(self, files: ZipReader) -> None:
        self._files = files
        self.root = json.loads(files.read("schema.json"))

    def convert_node(self, node: Node) -> Any:
        """Convert `node` to current types. External objects become `SkopsArchive`s."""
        if node["__loader__"] == "ListNode":
            return [self.convert_node(item) for item in node["content"]]
        if _get_type_name(node) not in NODE_TYPE_NAMES:
            value = self.read_value(node)
            return self._extract_archive(node) if isinstance(value, _StoredObject) else value
        node_type = node_types.BY_NAME[NODE_TYPE_NAMES[_get_type_name(node)]]
        fields = {
            name: self._convert_estimator(field)
            if name == "estimator"
            else self.convert_node(field)
            for name, field in node["content"]["content"].items()
        }
        return node_type.type(**fields)

    def read_value(self, node: Node) -> Any:
        """Convert `node` to arrays and plain data, with a `_StoredObject` for any object."""
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "ListNode":
                return [self.read_value(item) for item in node["content"]]
            case "TupleNode" if node["__module__"] == "builtins":
                return tuple(self.read_value(item) for item in node["content"])
            case "DictNode" if node["__module__"] == "builtins":
                return {key: self.read_value(item) for key, item in node["content"].items()}
            case "NdArrayNode" if node["type"] == "numpy":
                return self._files.read_array(node["file"])[()]  # a scalar was stored as an array
            case "TreeNode":
                return _convert_tree(_StoredObject(self, node))
            case _:
                return _StoredObject(self, node)

    def _convert_estimator(self, node: Node) -> Any:
        predictor = node_types.convert_estimator(
            _StoredObject(self, node), node["__module__"], node["__class__"]
        )
        return predictor or self._extract_archive(node)

    def _extract_archive(self, node: Node) -> SkopsArchive:
        """Return a skops archive of `node` alone, with skewtune's types renamed."""
        contents = {}
        for inner in iterate_dicts(node):
            if "__loader__" not in inner:
                continue
            if "file" in inner:
                contents[inner["file"]] = self._files.read(inner["file"])
            if cls := _find_current_class(_get_type_name(inner)):
                inner.update(__module__=cls.__module__, __class__=cls.__name__)
        header = {key: self.root[key] for key in ("protocol", "_skops_version")}
        contents["schema.json"] = json.dumps(node | header).encode()
        return SkopsArchive(build_zip(contents, compressed=False))


class _StoredObject:
    """A proxy for a stored object, which reads each attribute on access.

    The attributes are scikit-learn 1.9's, which the converters in `predictors` also read. If a
    converter changes for a later scikit-learn, translate the old attribute here.
    """

    def __init__(self, archive: _SkopsReader, node: Node) -> None:
        self.__archive, self.__node = archive, node

    def __getattr__(self, name: str) -> Any:
        fields, name = self.__node["content"]["content"], STORED_ATTRIBUTES.get(name, name)
        if name not in fields:
            raise AttributeError(name)
        return self.__archive.read_value(fields[name])


def _convert_tree(stored: _StoredObject) -> SimpleNamespace:
    nodes = stored.nodes
    return SimpleNamespace(
        children_left=nodes["left_child"],
        children_right=nodes["right_child"],
        feature=nodes["feature"],
        threshold=nodes["threshold"],
        missing_go_to_left=nodes["missing_go_to_left"],
        value=stored.values,
    )


def _get_type_name(node: Node) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def _find_current_class(old_name: str) -> type | None:
    if old_name == FUZZY_SVM:
        from skewtune.models.svm.fuzzy import FuzzySVMClassifier

        return FuzzySVMClassifier
    return (
        node_types.BY_NAME[NODE_TYPE_NAMES[old_name]].type if old_name in NODE_TYPE_NAMES else None
    )
