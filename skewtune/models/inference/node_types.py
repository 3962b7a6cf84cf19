"""The node types of a model file. To add one, write a dataclass and list it in `NODE_TYPES`.

Files store a node type's name and its field names, so changing either needs a new format. A new
field needs a default, which older files then get. Classes and modules may be renamed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skewtune.data.derived.features import Arithmetic, CellStatistics, Partition
from skewtune.data.derived.word_scores import WordScores
from skewtune.data.encoding import Encoder
from skewtune.data.preprocessing import Scaler
from skewtune.models.dfsvm.model import DFSVMModel
from skewtune.models.fitted import FittedEstimator
from skewtune.models.inference.checks import (
    require,
    require_array,
    require_indices,
    require_layers,
    require_numbers,
)
from skewtune.models.inference.decision import Calibrator, Decision
from skewtune.models.inference.ensemble import EncodedAverage, TunedModel, WeightedComponent
from skewtune.models.inference.predictors.base import Predictor
from skewtune.models.inference.predictors.boosting import BoostedTrees
from skewtune.models.inference.predictors.forest import Forest
from skewtune.models.inference.predictors.neighbours import Neighbours
from skewtune.models.inference.predictors.perceptron import Perceptron
from skewtune.models.inference.predictors.svm import OneVsRestSVM, PairwiseSVM, PlattSVM
from skewtune.models.inference.predictors.trees import Trees
from skewtune.models.network import Network
from skewtune.models.scl.model import SCLModel

# Far above any real class count. It prevents a corrupt count from exhausting memory.
MAX_CLASSES = 100_000
_DERIVED_TYPES = (Arithmetic, CellStatistics, WordScores)


@dataclass(frozen=True)
class NodeType:
    """Describes a frozen dataclass whose fields are arrays, plain data and other nodes."""

    name: str
    type: type
    # Raises ValueError if the fields are inconsistent. Types are checked from the annotations.
    check: Callable[[Any], None] | None = None
    # By `package.Class`: converts a fitted estimator to this type, or returns None if it cannot.
    converters: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()  # distributions other than NumPy


def _check_encoder(encoder: Encoder) -> None:
    n_columns = encoder.n_columns
    require_indices("numeric", encoder.numeric, (None,), below=n_columns)
    require_numbers("medians", encoder.medians, encoder.numeric.shape)
    require_indices("marked", encoder.marked, (None,), below=n_columns)
    require_indices("level_columns", encoder.level_columns, (None,), below=n_columns)
    require_array("level_codes", encoder.level_codes, encoder.level_columns.shape, "i")
    categorical = set(range(n_columns)) - set(encoder.numeric.tolist())
    require({column for column, _ in encoder.rated} <= categorical, "rated must be categorical")
    for column, log_counts in encoder.counted:
        require(column in categorical, "counted must be categorical")
        require_numbers("counted", log_counts, (None,))
    for _, rates in encoder.rated:
        require_numbers("rated", rates, (None, None))
    for feature in encoder.derived:
        require(type(feature) in _DERIVED_TYPES, "derived has the wrong type")
        require_indices("derived", feature.columns, (None,), below=n_columns)


def _check_partition(partition: Partition) -> None:
    require_numbers("keys", partition.keys, (None,))
    require(len(partition.keys) > 0, "keys must not be empty")


def _check_table(feature: CellStatistics | WordScores) -> None:
    require_numbers("table", feature.table, (None, None))
    require(feature.table.size > 0 < len(feature.columns), "table and columns must not be empty")


def _check_arithmetic(feature: Arithmetic) -> None:
    require_numbers("smallest_divisors", feature.smallest_divisors, (None,))
    (pair_count,) = feature.smallest_divisors.shape
    require_array("operands", feature.operands, (2, pair_count), "i")
    require_numbers("medians", feature.medians, (2, pair_count))
    require((feature.smallest_divisors > 0).all(), "smallest_divisors must be above 0")


def _check_scaler(scaler: Scaler) -> None:
    require_numbers("centre", scaler.centre, (None,))
    require_numbers("spread", scaler.spread, scaler.centre.shape)
    require_indices("bin_columns", scaler.bin_columns, (None,), below=len(scaler.centre))
    require_numbers("bin_starts", scaler.bin_starts, scaler.bin_columns.shape)
    require_numbers("bin_widths", scaler.bin_widths, scaler.bin_columns.shape)
    require((scaler.spread > 0).all() and (scaler.bin_widths > 0).all(), "widths must be above 0")


def _check_network(network: Network) -> None:
    require_layers(network.weights, network.biases)


def _check_calibrator(calibrator: Calibrator) -> None:
    require(np.isfinite(calibrator.slope), "the slope must be finite")
    require_numbers("offsets", calibrator.offsets, (None,))


def _check_decision(decision: Decision) -> None:
    if decision.weights is not None:
        require_numbers("weights", decision.weights, (None,))
        require(
            (decision.positive or 0) in range(len(decision.weights)),
            "positive is not a class index",
        )
    if decision.threshold is not None:
        is_complete = decision.positive is not None and decision.weights is not None
        require(is_complete, "threshold requires positive and weights")


def _check_blend(component: WeightedComponent) -> None:
    require(0 <= component.weight < np.inf, "weight must be finite and non-negative")
    require(len(component.members) > 0, "members must not be empty")


def _check_averaged(averaged: EncodedAverage) -> None:
    require(len(averaged.models) > 0, "models must not be empty")


def _check_fitted(fitted: FittedEstimator) -> None:
    require(0 < fitted.n_classes <= MAX_CLASSES, "the number of classes is out of range")
    if isinstance(fitted.estimator, Predictor):
        require_indices("classes", fitted.estimator.classes, (None,), below=fitted.n_classes)
    if fitted.thinned_by is not None:
        require_numbers("thinned_by", fitted.thinned_by, (fitted.n_classes,))
    if fitted.margin_scale is not None:
        require_numbers("margin_scale", fitted.margin_scale, (2, None))


NODE_TYPES = [
    NodeType("model", TunedModel),
    NodeType("encoder", Encoder, _check_encoder),
    NodeType("arithmetic", Arithmetic, _check_arithmetic),
    NodeType("partition", Partition, _check_partition),
    NodeType("cell-statistics", CellStatistics, _check_table),
    NodeType("word-scores", WordScores, _check_table),
    NodeType("blend", WeightedComponent, _check_blend),
    NodeType("averaged", EncodedAverage, _check_averaged),
    NodeType("calibrator", Calibrator, _check_calibrator),
    NodeType("decision", Decision, _check_decision),
    NodeType("scaler", Scaler, _check_scaler),
    NodeType("network", Network, _check_network),
    NodeType("scl", SCLModel),
    NodeType("dfsvm", DFSVMModel),
    NodeType("classifier", FittedEstimator, _check_fitted),
    NodeType("trees", Trees, Trees.check),
    NodeType(
        "forest",
        Forest,
        Forest.check,
        converters={
            "sklearn.DecisionTreeClassifier": Forest.from_tree,
            "sklearn.RandomForestClassifier": Forest.from_forest,
            "sklearn.ExtraTreesClassifier": Forest.from_forest,
            "imblearn.BalancedRandomForestClassifier": Forest.from_forest,
        },
    ),
    NodeType(
        "boosted-trees",
        BoostedTrees,
        BoostedTrees.check,
        converters={
            "sklearn.HistGradientBoostingClassifier": BoostedTrees.from_estimator,
            "skewtune.BoostingRounds": BoostedTrees.from_lightgbm,
        },
    ),
    NodeType(
        "perceptron",
        Perceptron,
        Perceptron.check,
        converters={
            "sklearn.MLPClassifier": Perceptron.from_mlp,
            "sklearn.LogisticRegression": Perceptron.from_logistic,
        },
    ),
    NodeType(
        "one-vs-rest-svm",
        OneVsRestSVM,
        OneVsRestSVM.check,
        converters={"skewtune.FuzzySVMClassifier": OneVsRestSVM.from_estimator},
    ),
    NodeType(
        "pairwise-svm", PairwiseSVM, PairwiseSVM.check, {"sklearn.SVC": PairwiseSVM.from_estimator}
    ),
    NodeType("platt-svm", PlattSVM, PlattSVM.check),
    NodeType(
        "neighbours",
        Neighbours,
        Neighbours.check,
        converters={"sklearn.KNeighborsClassifier": Neighbours.from_estimator},
        requirements=("scikit-learn",),
    ),
]
BY_NAME = {node_type.name: node_type for node_type in NODE_TYPES}
BY_TYPE = {node_type.type: node_type for node_type in NODE_TYPES}


def convert_estimator(estimator: Any, module: str, class_name: str) -> Any | None:
    """Convert a fitted estimator of exactly this class to a predictor, or return None."""
    package = module.partition(".")[0]
    for node_type in NODE_TYPES:
        if convert := node_type.converters.get(f"{package}.{class_name}"):
            return convert(estimator)
    return None
