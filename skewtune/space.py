"""Search spaces as plain data, for specs, searchers and trainables alike."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import yaml

from skewtune.errors import InputError

Config = dict[str, Any]
Condition = tuple[str, tuple[Any, ...]]  # another parameter, and its values that activate this one


@dataclass(frozen=True)
class Range:
    """A numeric parameter to search.

    Parameters
    ----------
    low, high : float
        Both are included.
    log : bool
        Search on a log scale.
    integer : bool
        Whole numbers only.
    step : float or None
        Only `low`, `low + step` and so on.
    when : tuple, optional
        A condition, as `("scaling", ("bins", "fine-bins"))`. The parameter exists only in configs
        whose other parameter has one of those values.

    Examples
    --------
    >>> Range(0.01, 1, log=True).at(0.5)
    0.1
    """

    low: float
    high: float
    log: bool = False
    integer: bool = False
    step: float | None = None
    when: Condition | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not math.isfinite(self.high - self.low) or self.low > self.high:
            raise InputError(
                f"a range needs finite low <= high; got low={self.low}, high={self.high}"
            )
        if self.log and self.low <= 0:
            raise InputError(f"a log range needs low > 0; got low={self.low}")
        if self.step is not None and (self.step <= 0 or self.log):
            raise InputError(
                f"step must be positive, and needs a linear range; got step={self.step}"
            )
        if self.integer and any(
            value != int(value) for value in (self.low, self.high, self.step or 1)
        ):
            raise InputError(
                "an int range needs integer bounds and step; "
                f"got low={self.low}, high={self.high}, step={self.step}"
            )

    @property
    def n_points(self) -> float:
        """The count of values: infinite unless the range has a step or is of integers."""
        step = self.step or (1 if self.integer else 0)
        if step:
            return math.floor((self.high - self.low) / step + 1e-9) + 1
        return 1 if self.low == self.high else math.inf

    def at(self, position: float) -> float:
        """The value at a position from 0 to 1. Uniform positions give the range's distribution."""
        if self.log:
            # Each integer covers the half unit on either side of it.
            low, high = self.low - self.integer / 2, self.high + self.integer / 2
            value = min(max(low * (high / low) ** position, self.low), self.high)
        elif math.isinf(self.n_points):
            value = min(self.low + position * (self.high - self.low), self.high)
        else:
            index = min(int(position * self.n_points), self.n_points - 1)
            value = round(self.low + index * (self.step or 1), 12)
        return round(value) if self.integer else float(value)

    def position_of(self, value: float) -> float:
        """The inverse of `at`."""
        if self.n_points == 1:
            return 0.5
        if self.log:
            low, high = self.low - self.integer / 2, self.high + self.integer / 2
            return math.log(value / low) / math.log(high / low)
        if math.isinf(self.n_points):
            return (value - self.low) / (self.high - self.low)
        return ((value - self.low) / (self.step or 1) + 0.5) / self.n_points

    def holds(self, value: Any) -> bool:
        if not isinstance(value, int | float) or not self.low <= value <= self.high:
            return False
        return math.isclose(self.at(self.position_of(value)), value, abs_tol=1e-12)

    def examples(self) -> list[Any]:
        """Both ends, and a value between them that is not round."""
        return [self.at(0), self.at(1), self.at(1 / math.pi)]


@dataclass(frozen=True)
class Choice:
    """A parameter to search among listed values.

    Parameters
    ----------
    options : tuple
        Numbers, text, lists or dicts.
    when : tuple, optional
        As for `Range`.

    Examples
    --------
    >>> Choice(("relu", "gumbel")).n_points
    2
    """

    options: tuple[Any, ...]
    when: Condition | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.options:
            raise InputError("a choice needs at least one option")

    @property
    def n_points(self) -> float:
        return len(self.options)

    @property
    def is_numeric(self) -> bool:
        return all(type(option) in (int, float) for option in self.options)

    def at(self, position: float) -> Any:
        return self.options[min(int(position * len(self.options)), len(self.options) - 1)]

    def position_of(self, value: Any) -> float:
        return (self.options.index(value) + 0.5) / len(self.options)

    def holds(self, value: Any) -> bool:
        return value in self.options

    def examples(self) -> list[Any]:
        return list(self.options)


Dimension = Range | Choice
Space = dict[str, Any]  # a Dimension is searched, and anything else is fixed

# By whether a range is on a log scale, and whether it is of integers.
_RANGE_KINDS = {
    (False, False): "uniform",
    (True, False): "log",
    (False, True): "int",
    (True, True): "logint",
}
_RANGE_SYNTAX = (
    "uniform(LOW, HIGH[, STEP]), log(LOW, HIGH), int(LOW, HIGH[, STEP]), logint(LOW, HIGH)"
)


def get_searched(space: Space) -> dict[str, Dimension]:
    return {name: value for name, value in space.items() if isinstance(value, Dimension)}


def get_fixed(space: Space) -> Config:
    return {name: value for name, value in space.items() if not isinstance(value, Dimension)}


def get_midpoint(space: Space) -> Config:
    return space | {name: dimension.at(0.5) for name, dimension in get_searched(space).items()}


def build_config(space: Space, values: Config) -> Config:
    """Return the fixed parameters and `values`, without those whose condition does not hold."""
    return select_active(space, space | values)


def select_active(space: Space, values: Config) -> Config:
    """Return those of `values` whose condition holds."""

    def is_active(name: str) -> bool:
        if not (condition := getattr(space.get(name), "when", None)):
            return True
        parent, allowed = condition
        return is_active(parent) and values.get(parent, space[parent]) in allowed

    return {name: value for name, value in values.items() if is_active(name)}


def get_typical_config(space: Space, values: Config | None = None) -> Config:
    """Return a config at the midpoint, except for `values` and what their conditions require."""
    config = get_midpoint(space) | (values or {})
    for name in values or {}:
        while condition := getattr(space[name], "when", None):
            name, allowed = condition
            if isinstance(space[name], Dimension):
                config[name] = next(value for value in allowed if space[name].holds(value))
    return build_config(space, config)


def check_conditions(space: Space) -> None:
    """Raise `InputError` for a condition on an unknown parameter or value, or a circular one."""
    for name in get_searched(space):
        chain = [name]
        while condition := getattr(space[chain[-1]], "when", None):
            parent, allowed = condition
            if parent not in space or parent in chain:
                raise InputError(
                    f"the condition of {chain[-1]} must name another parameter of the space, "
                    f"without a cycle; got {parent}"
                )
            dimension = space[parent]
            if isinstance(dimension, Dimension) and not all(map(dimension.holds, allowed)):
                raise InputError(
                    f"the condition of {chain[-1]} has values that {parent} cannot take; got "
                    f"{list(allowed)}, outside {serialize_dimension(dimension)}"
                )
            chain.append(parent)


def compute_coordinates(dimensions: dict[str, Dimension], configs: Sequence[Config]) -> np.ndarray:
    """Return (n_configs, n_axes) coordinates, in which each dimension spans about 1."""
    axes = []
    for name, dimension in dimensions.items():
        values = [config[name] for config in configs]
        if isinstance(dimension, Range):
            axes.append([dimension.position_of(value) for value in values])
        elif dimension.is_numeric:
            options = sorted(dimension.options)
            axes.append(np.interp(values, options, np.linspace(0, 1, len(options))).tolist())
        else:
            for option in dimension.options:
                axes.append([math.sqrt(0.5) * (value == option) for value in values])
    return np.array(axes, dtype=float).reshape(-1, len(configs)).T


def parse_dimension(value: Any) -> Any:
    """Return a dimension or a fixed value, from `log(0.01, 1)`, a list, a Tune domain or `200`."""
    if hasattr(value, "get_sampler"):
        return _convert_tune_domain(value)
    if isinstance(value, dict) and value.keys() == {"grid_search"}:
        value = value["grid_search"]
    if isinstance(value, list | tuple):
        return Choice(tuple(_parse_scalar(option) for option in value))
    if not isinstance(value, str):
        return value
    text = value.strip()
    if conditional := re.fullmatch(r"(.+?)\s+if\s+([\w.]+)\s*=\s*(.+)", text):
        return _parse_conditional(*conditional.groups())
    if re.match(r"\[?\s*\{", text):
        return parse_dimension(_parse_mappings(text))
    if list_match := re.fullmatch(r"choice\s*\((.*)\)|\[(.*)\]|([^(]*,[^(]*)", text):
        options = next(group for group in list_match.groups() if group is not None)
        return parse_dimension([option for option in options.split(",") if option.strip()])
    if not (call := re.fullmatch(r"(\w+)\s*\((.*)\)", text)):
        return _parse_scalar(text)
    bounds = [_parse_scalar(bound) for bound in call[2].split(",")]
    are_numeric = all(isinstance(bound, int | float) for bound in bounds)
    if call[1] not in _RANGE_KINDS.values() or len(bounds) not in (2, 3) or not are_numeric:
        raise InputError(
            f"cannot read the range {text!r}; write {_RANGE_SYNTAX} or choice(A, B, ...)"
        )
    low, high, step = bounds[0], bounds[1], bounds[2] if len(bounds) == 3 else None
    return Range(low, high, log="log" in call[1], integer="int" in call[1], step=step)


def serialize_dimension(value: Any) -> Any:
    """Return a JSON-compatible form that `parse_dimension` converts back."""
    if isinstance(value, Dimension) and value.when:
        plain, (parent, allowed) = serialize_dimension(replace(value, when=None)), value.when
        text = plain if isinstance(plain, str) else f"choice({_join_scalars(plain, ', ')})"
        return f"{text} if {parent}={_join_scalars(allowed, '|')}"
    if isinstance(value, Choice):
        return list(value.options)
    if isinstance(value, Range):
        bounds = [value.low, value.high, value.step] if value.step else [value.low, value.high]
        return f"{_RANGE_KINDS[value.log, value.integer]}({', '.join(map(str, bounds))})"
    return value


def _parse_conditional(text: str, parent: str, allowed: str) -> Dimension:
    """A fixed value becomes a choice of one, which can carry the condition."""
    value = parse_dimension(text)
    dimension = value if isinstance(value, Dimension) else Choice((value,))
    return replace(dimension, when=(parent, tuple(map(_parse_scalar, allowed.split("|")))))


def _join_scalars(values: Sequence[Any], separator: str) -> str:
    return separator.join("null" if value is None else str(value) for value in values)


def _parse_mappings(text: str) -> Any:
    """Parse a mapping such as `{0: 1, 1: 10}`, or a list of mappings."""
    try:
        return yaml.safe_load(re.sub(r":(?=\S)", ": ", text))
    except yaml.YAMLError:
        raise InputError(f"cannot read {text!r}; write a mapping as {{0: 1, 1: 10}}") from None


def _convert_tune_domain(domain: Any) -> Dimension:
    from ray.tune.search import sample

    if isinstance(domain, sample.Categorical):
        return Choice(tuple(domain.categories))
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        step, sampler = sampler.q, sampler.sampler
    is_range = isinstance(domain, sample.Float | sample.Integer)
    if not is_range or not isinstance(sampler, sample.Uniform | sample.LogUniform):
        raise InputError(f"a searcher takes uniform, log and categorical ranges; got {domain}")
    integer, high = isinstance(domain, sample.Integer), domain.upper
    if integer and step is None:
        high -= 1  # Tune's upper bound is exclusive
    return Range(domain.lower, high, isinstance(sampler, sample.LogUniform), integer, step)


def _parse_scalar(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    for number_type in (int, float):
        try:
            return number_type(value)
        except ValueError:
            continue
    text = value.strip()
    return yaml.safe_load(text.lower()) if text.lower() in ("true", "false", "null") else text
