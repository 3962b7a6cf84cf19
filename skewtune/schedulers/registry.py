"""The schedulers by name. Their modules are imported lazily."""

from typing import Any

from skewtune.errors import InputError, make_unknown_name_error
from skewtune.plugins import load_object
from skewtune.schedulers.base import Scheduler

NONE, HALVING, RACING = "none", "halving", "racing"
SCHEDULERS = {
    NONE: "skewtune.schedulers.base:NullScheduler",
    HALVING: "skewtune.schedulers.halving:Halving",
    "asha": "skewtune.schedulers.tune_adapter:make_asha",
    "hyperband": "skewtune.schedulers.tune_adapter:make_hyperband",
    "median": "skewtune.schedulers.tune_adapter:make_median_stopping",
    RACING: "skewtune.schedulers.racing:Racing",
}


def make_scheduler(name: str, options: dict[str, Any]) -> Scheduler:
    """`name` is a built-in scheduler, or `module:Class` for ours or for Tune's base class."""
    if name not in SCHEDULERS and ":" not in name:
        raise make_unknown_name_error("scheduler", name, SCHEDULERS)
    try:
        scheduler = load_object(SCHEDULERS.get(name, name))(**options)
    except InputError:
        raise
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"cannot make the scheduler {name}: {error}") from error
    if isinstance(scheduler, Scheduler):
        return scheduler
    if not hasattr(scheduler, "on_trial_result"):
        raise InputError(
            f"the scheduler {name} must subclass skewtune.Scheduler or Tune's TrialScheduler; "
            f"got {type(scheduler).__name__}"
        )
    return load_object("skewtune.schedulers.tune_adapter:TuneScheduler")(scheduler)
