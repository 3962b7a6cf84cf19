"""Conversion between skewtune's search spaces and Ray Tune's domains."""

from typing import Any

from ray import tune
from ray.tune.search.sample import Categorical, Domain

from skewtune.space import Choice, Dimension, Range, parse_dimension

KeyPath = tuple[str, ...]


class SteppedDomain(Categorical):
    """A range with a step. Tune's quantized domains hold only multiples of their step."""

    def __init__(self, stepped_range: Range) -> None:
        count = int(stepped_range.n_points)
        super().__init__([stepped_range.at((index + 0.5) / count) for index in range(count)])
        self.range = stepped_range


def to_tune(space: dict[str, Any]) -> dict[str, Any]:
    """The space as a Tuner's `param_space`."""
    return {name: _make_domain(value) for name, value in space.items()}


def _make_domain(value: Any) -> Any:
    if isinstance(value, Choice):
        return tune.choice(list(value.options))
    if not isinstance(value, Range):
        return value
    if value.step:
        return SteppedDomain(value).uniform()
    if value.integer:  # Tune's upper bound is exclusive
        return (tune.lograndint if value.log else tune.randint)(int(value.low), int(value.high) + 1)
    return (tune.loguniform if value.log else tune.uniform)(value.low, value.high)


def from_tune(param_space: dict[str, Any], prefix: KeyPath = ()) -> dict[KeyPath, Dimension]:
    """The searched parts of a `param_space`, by their path in it."""
    dimensions = {}
    for name, value in param_space.items():
        if name == "grid_search":
            raise ValueError("a searcher cannot take tune.grid_search; use tune.choice")
        if isinstance(value, Domain):
            dimensions[*prefix, name] = parse_dimension(value)
        elif isinstance(value, dict):
            dimensions |= from_tune(value, (*prefix, name))
    return dimensions
