"""The searchers by name. Their modules are imported lazily."""

import inspect
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from skewtune import space as spaces
from skewtune.errors import InputError, make_unknown_name_error
from skewtune.plugins import load_object
from skewtune.space import Dimension
from skewtune.storage.records import COSTS, PORTFOLIO

SEARCHERS = {
    PORTFOLIO: "skewtune.searchers.bayesian:TPESearch",  # after its family's initial configs
    "tpe": "skewtune.searchers.bayesian:TPESearch",
    "transfer": "skewtune.searchers.transfer:TransferSearch",
    "gp": "skewtune.searchers.bayesian:GPSearch",
    "grid": "skewtune.searchers.grid:GridSearch",
    "random": "skewtune.searchers.random:RandomSearch",
    "ga": "skewtune.searchers.genetic:GeneticSearch",
}
TRANSFER = "transfer"
DESIGN = "design"  # a fixed design, which users do not select as a searcher
SCORE = "score"
POINTS = "points_to_evaluate"
# What Tune's own searchers call their seed.
SEED_NAMES = ("seed", "random_state_seed", "random_state", "random_seed")
# What searchers call the number of results that they need before they stop sampling at random.
STARTUP_NAMES = ("n_startup_trials", "n_initial_points", "population_size")
OPTUNA_STARTUP_TRIALS = 10
# An unscrambled Sobol sequence ignores its seed.
SAMPLER_DEFAULTS = {"QMCSampler": {"scramble": True}}


def check_searcher_name(name: str) -> None:
    if name not in (*SEARCHERS, DESIGN) and ":" not in name:
        _get_optuna_sampler(name)


def find_startup_option(name: str) -> tuple[str, int] | None:
    """The option that counts a model-based searcher's random trials, and its library's default."""
    if name in (PORTFOLIO, "tpe", "gp"):
        return STARTUP_NAMES[0], OPTUNA_STARTUP_TRIALS
    if name in (*SEARCHERS, DESIGN):
        return None
    parameters = _list_parameters(load_searcher_type(name))
    defaults = {key: parameters[key].default for key in STARTUP_NAMES if key in parameters}
    return next(((key, value) for key, value in defaults.items() if isinstance(value, int)), None)


def make_searcher(
    name: str,
    dimensions: dict[str, Dimension],
    seed: int,
    options: dict[str, Any],
    sampler: Any = None,
    objectives: Sequence[str] = (),
) -> Any:
    """Create a `Searcher` that maximizes `SCORE`, and optimizes `objectives` too if it can.

    `name` is a built-in searcher, an Optuna sampler, or `module:Class`. If `sampler` is given,
    `name` is only a label.
    """
    from skewtune.searchers.domains import to_tune

    options = dict(options)
    if POINTS in options:  # Most searchers accept only complete configs.
        options[POINTS] = [spaces.get_midpoint(dimensions) | point for point in options[POINTS]]
    try:
        if sampler is None:
            searcher = _construct_searcher(name, seed, options)
        else:
            from skewtune.searchers.bayesian import SamplerSearch, reseed_sampler

            searcher = SamplerSearch(reseed_sampler(sampler, seed), **options)
    except InputError:
        raise
    except (TypeError, ValueError, AssertionError, ImportError) as error:
        raise InputError(f"cannot make the searcher {name}: {error}") from error
    metric: Any = SCORE
    mode: Any = "max"
    if objectives and getattr(searcher, "takes_several_objectives", False):
        metric = [SCORE, *objectives]
        mode = ["min" if name in COSTS else "max" for name in metric]
    # Optuna warns of choices that its storage cannot persist. No storage is used here.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        searcher.set_search_properties(metric, mode, to_tune(dimensions))
    return searcher


def load_searcher_type(name: str) -> Any:
    """A subclass of Tune's `Searcher`, or one of Optuna's sampler classes."""
    from ray.tune.search import Searcher

    path = (SEARCHERS | {DESIGN: "skewtune.searchers.design:DesignSearch"}).get(name, name)
    searcher_type = load_object(path) if ":" in path else _get_optuna_sampler(name)
    if not _is_sampler(searcher_type) and Searcher not in getattr(searcher_type, "__mro__", ()):
        raise InputError(f"{name} is not a subclass of ray.tune.search.Searcher")
    return searcher_type


def _is_sampler(searcher_type: Any) -> bool:
    return inspect.isclass(searcher_type) and hasattr(searcher_type, "sample_independent")


@cache
def _list_parameters(searcher_type: Any) -> dict[str, inspect.Parameter]:
    signatures = [inspect.signature(base.__init__) for base in reversed(searcher_type.__mro__)]
    return {
        name: parameter
        for signature in signatures
        for name, parameter in signature.parameters.items()
    }


def _construct_searcher(name: str, seed: int, options: dict[str, Any]) -> Any:
    from skewtune.searchers.points import PointsFirst

    searcher_type = load_searcher_type(name)
    accepted = _list_parameters(searcher_type)
    options = SAMPLER_DEFAULTS.get(searcher_type.__name__, {}) | options
    if seed_name := next((key for key in SEED_NAMES if key in accepted), None):
        options = {seed_name: seed} | options
    if POINTS in accepted:
        return searcher_type(**options)
    points = options.pop(POINTS, None)
    if _is_sampler(searcher_type):
        from skewtune.searchers.bayesian import SamplerSearch, create_sampler

        return SamplerSearch(create_sampler(searcher_type, **options), points_to_evaluate=points)
    return PointsFirst(searcher_type(**options), points) if points else searcher_type(**options)


def _get_optuna_sampler(name: str) -> type:
    """Look up a sampler by its class name, `QMCSampler`, or its short name, `qmc`."""
    from optuna import samplers

    classes = [name for name in samplers.__all__ if name.endswith("Sampler") and "Base" not in name]
    by_short_name = {name.removesuffix("Sampler").lower(): name for name in classes}
    short_name = name.removeprefix("optuna.").removesuffix("Sampler").lower()
    if short_name not in by_short_name:
        raise make_unknown_name_error("searcher", name, dict.fromkeys([*SEARCHERS, *by_short_name]))
    return getattr(samplers, by_short_name[short_name])


def list_default_options(name: str) -> dict[str, Any]:
    """The defaults of a searcher's options, and of those that it passes to an Optuna sampler."""
    searcher_type = load_searcher_type(name)
    sampler_type = getattr(searcher_type, "sampler_type", object)
    parameters = _list_parameters(sampler_type) | _list_parameters(searcher_type)
    supplied_by_study = {"space", "metric", "mode", "experience", POINTS, *SEED_NAMES}
    return {
        option: parameter.default
        for option, parameter in parameters.items()
        if parameter.default is not parameter.empty and option not in supplied_by_study
    } | SAMPLER_DEFAULTS.get(searcher_type.__name__, {})
