"""The papers' comparison methods, and standard scikit-learn classifiers."""

from dataclasses import replace
from functools import partial

from skewtune.data.dataset import Dataset
from skewtune.space import Space
from skewtune.trainables.dfsvm import PAPER_C, PAPER_SIGMA
from skewtune.trainables.estimator import EstimatorTrainable
from skewtune.trainables.scl import DEFAULT_SHAPE, PAPER_SHAPES

FUZZY_SVM = "skewtune.models.svm.fuzzy:FuzzySVMClassifier"
KERNEL = {"C": "log(0.1, 100)", "sigma": "log(0.7, 10)", "recentre": True}
TREES = {"max_features": "uniform(0.2, 0.8)", "min_samples_leaf": "logint(1, 4)"}


def _get_library_defaults(dataset: Dataset) -> Space:
    return {"scaling": "minmax"}


def _get_scl_layer_sizes(dataset: Dataset) -> Space:
    *widths, _ = PAPER_SHAPES.get(dataset.name, DEFAULT_SHAPE)
    return {"scaling": "minmax", "hidden_layer_sizes": widths}


def _get_paper_grid(membership: str, dataset: Dataset) -> Space:
    return {"membership": membership, "C": PAPER_C, "sigma": PAPER_SIGMA}


def _make_fuzzy_svm(membership: str) -> EstimatorTrainable:
    parameters = {"membership": membership, **KERNEL}
    paper = partial(_get_paper_grid, membership)
    return EstimatorTrainable(FUZZY_SVM, parameters, paper=paper, weighs_classes=True)


def _make_forest(estimator: str, parameters: Space) -> EstimatorTrainable:
    # Trees need no scaling, but the samplers before them measure distances.
    return EstimatorTrainable(estimator, parameters, n_trials=8, max_rows=50_000, slowness=8)


COMPARISON_METHODS = {
    "mlp": EstimatorTrainable(
        "sklearn.neural_network:MLPClassifier",
        {
            "hidden_layer_sizes": "logint(16, 128)",
            "alpha": "log(1e-4, 3)",
            "learning_rate_init": "log(1e-3, 3e-2)",
        },
        n_trials=8,
        slowness=10,
        paper=_get_scl_layer_sizes,
        max_rows=50_000,
    ),
    "svm": EstimatorTrainable(
        "sklearn.svm:SVC",
        {"C": "log(0.1, 100)", "gamma": "log(0.005, 1)", "recentre": True},
        paper=_get_library_defaults,
        max_rows=10_000,
        quadratic=True,
    ),
    "knn": EstimatorTrainable(
        "sklearn.neighbors:KNeighborsClassifier",
        {"n_neighbors": "logint(1, 30)", "weights": ["uniform", "distance"]},
        paper=_get_library_defaults,
        max_rows=25_000,
        quadratic=True,
    ),
    "tree": EstimatorTrainable(
        "sklearn.tree:DecisionTreeClassifier",
        {"max_depth": "int(2, 16)", "min_samples_leaf": "logint(1, 30)"},
        paper=_get_library_defaults,
    ),
    "forest": replace(
        _make_forest("sklearn.ensemble:RandomForestClassifier", TREES), paper=_get_library_defaults
    ),
    "fsvm-cen": _make_fuzzy_svm("centre"),
    "fsvm-hyp": _make_fuzzy_svm("hyperplane"),
    "fsvm-wd": _make_fuzzy_svm("within-density"),
    "fsvm-bd": _make_fuzzy_svm("between-density"),
    "acfsvm": _make_fuzzy_svm("affinity"),
    "balanced-forest": replace(
        _make_forest("imblearn.ensemble:BalancedRandomForestClassifier", TREES), weighs_classes=True
    ),
    "extra-trees": _make_forest("sklearn.ensemble:ExtraTreesClassifier", TREES),
    "boosted-trees": EstimatorTrainable(
        "sklearn.ensemble:HistGradientBoostingClassifier",
        {
            "learning_rate": "log(0.03, 0.3)",
            "max_leaf_nodes": "logint(4, 48)",
            "min_samples_leaf": "logint(4, 40)",
            "l2_regularization": "log(0.1, 10)",
            "max_features": "uniform(0.3, 1)",
            "class_weight": [None, "balanced"],
            "early_stopping": False,
        },
        slowness=4,
        takes="trees",
        n_trials=8,
    ),
    "weighted-svm": EstimatorTrainable(
        FUZZY_SVM, {"membership": "class", **KERNEL}, weighs_classes=True
    ),
    "logistic": EstimatorTrainable(
        "sklearn.linear_model:LogisticRegression",
        {"C": "log(0.001, 100)", "class_weight": "balanced", "max_iter": 500},
        n_trials=8,
    ),
}
