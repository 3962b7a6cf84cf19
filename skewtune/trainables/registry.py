"""Models by name."""

from dataclasses import replace

from skewtune.errors import InputError, make_unknown_name_error
from skewtune.models.samplers.registry import SAMPLER_NAMES
from skewtune.plugins import load_object
from skewtune.storage.records import BASELINES
from skewtune.trainables import auto
from skewtune.trainables.base import Trainable
from skewtune.trainables.comparison import COMPARISON_METHODS
from skewtune.trainables.dfsvm import DFSVM
from skewtune.trainables.estimator import EstimatorTrainable
from skewtune.trainables.incremental import Additive, LightGBM
from skewtune.trainables.scl import SCL

_BUILT_IN: dict[str, Trainable] = {
    "scl": SCL(),
    "dfsvm": DFSVM(),
    "lightgbm": LightGBM(),
    "additive": Additive(),
    **COMPARISON_METHODS,
}
TRAINABLES = dict(_BUILT_IN)

AUTO = "auto"


def register(name: str, trainable: Trainable) -> None:
    """Let this process's studies use a family of your own by name.

    Parameters
    ----------
    name : str
        What `models=` and `SkewTuneClassifier` will call it.
    trainable : Trainable
        Workers receive it by cloudpickle.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skewtune import EstimatorTrainable, register
    >>> register("bayes", EstimatorTrainable(GaussianNB(), {"var_smoothing": "log(1e-9, 0.1)"}))
    """
    if name in (AUTO, *BASELINES) or "+" in name or ":" in name:
        raise InputError(f"{name!r} cannot be a model's name")
    TRAINABLES[name] = trainable


def is_built_in(family: str) -> bool:
    classifier = family.rpartition("+")[2]
    return classifier in _BUILT_IN and TRAINABLES[classifier] is _BUILT_IN[classifier]


def is_registered(model: str) -> bool:
    """Whether only this process knows the model, through `register`."""
    return model.rpartition("+")[2] in TRAINABLES and not is_built_in(model)


def get_families(model: str) -> dict[str, Trainable]:
    """What a model may search: itself, or for `auto` several families."""
    return {name: find_trainable(name) for name in (auto.FAMILIES if model == AUTO else [model])}


def find_trainable(name: str) -> Trainable:
    """A registered name or `module:attribute`, after `SAMPLER+` if it is to be resampled."""
    sampler, plus, classifier = name.rpartition("+")
    if ":" in classifier:
        trainable = load_object(classifier)
    elif (trainable := TRAINABLES.get(classifier)) is None:
        raise make_unknown_name_error("model", classifier, [AUTO, *TRAINABLES])
    if not isinstance(trainable, Trainable):
        raise InputError(f"{classifier} is not a Trainable; wrap it in EstimatorTrainable")
    if not plus or sampler == "none":
        return trainable
    if sampler not in SAMPLER_NAMES:
        raise make_unknown_name_error("sampler", sampler, ["none", *SAMPLER_NAMES])
    if not isinstance(trainable, EstimatorTrainable):
        raise InputError(f"{classifier} takes no sampler before it")
    return replace(trainable, sampler=sampler, takes="numbers")
