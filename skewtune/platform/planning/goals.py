"""Resolves a study's metric and threshold options into a `Goal` for one dataset."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from skewtune.errors import InputError, make_unknown_name_error
from skewtune.metrics import OBJECTIVES
from skewtune.models.inference.goal import Goal
from skewtune.plugins import load_object
from skewtune.storage.spec import GOALS, OBJECT, StudySpec

if TYPE_CHECKING:
    from skewtune.trainables.custom_metric import CustomMetric


def resolve_goal(spec: StudySpec, description: Mapping[str, Any]) -> Goal:
    """`description` is the dataset's, as stored. A user's metric is imported here."""
    name, classes, positive = description["name"], list(description["classes"]), None
    if len(classes) > 2 and description["positive"] is not None:
        positive = classes.index(description["positive"])
    goal = Goal(
        spec.objective,
        spec.min_recall,
        spec.min_precision,
        spec.cost_ratio,
        _top_share(spec.top, description),
        positive,
        _custom_metric(spec, description),
    )
    if len(classes) > 2 and positive is None and goal.constraint:
        option = "--" + next(iter(goal.constraint)).replace("_", "-")
        raise InputError(
            f"{option} needs two classes, or --positive to name the one to find; "
            f"{name} has {len(classes)}"
        )
    return goal


def with_metric_mode(spec: StudySpec, description: Mapping[str, Any]) -> StudySpec:
    """The spec with the measured direction of a user's metric, unless it has one already."""
    if spec.metric_mode or (custom := _custom_metric(spec, description)) is None:
        return spec
    return spec.model_copy(update={"metric_mode": custom.mode})


def have_equal_scoring(one: StudySpec, other: StudySpec) -> bool:
    """Whether a trial would get the same score in both studies."""
    is_same_goal = all(getattr(one, key) == getattr(other, key) for key in ("metric", *GOALS))
    return is_same_goal and one.objective == other.objective and one.metric_object is None


def _top_share(top: float | None, description: Mapping[str, Any]) -> float | None:
    """A count stands for its share of the training table, since new rows come in any number."""
    if top is None or top < 1:
        return top
    n_rows = description.get("total_weight") or description["rows"] - description.get("n_test", 0)
    if top >= n_rows:
        raise InputError(
            f"--top {top} would flag all of {description['name']}, which has {n_rows:,g} rows; "
            "write a share as 5%"
        )
    return top / n_rows


def _custom_metric(spec: StudySpec, description: Mapping[str, Any]) -> "CustomMetric | None":
    if spec.metric is None or spec.metric in OBJECTIVES:
        return None
    from skewtune.trainables.custom_metric import CustomMetric

    labels = description.get("label_values") or list(description["classes"])
    function = spec.metric_object or _load_metric(spec.metric)
    return CustomMetric.from_function(
        spec.objective, function, labels, bool(description.get("total_weight"))
    )


def _load_metric(metric: str) -> Any:
    from sklearn.metrics import get_scorer, get_scorer_names

    if metric.startswith(OBJECT):
        raise InputError(
            f"the metric {metric.removeprefix(OBJECT)} was given as an object, which is not "
            "stored; give it again from Python, as in `Study.open(folder).resume(metric=scorer)`"
        )
    if ":" in metric:
        return load_object(metric)
    if metric not in get_scorer_names():
        raise make_unknown_name_error("metric", metric, [*OBJECTIVES, *get_scorer_names()])
    return get_scorer(metric)
