"""The initial configs that a search tries before its searcher chooses any."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from skewtune.space import Config, Dimension
from skewtune.storage.records import ChosenBy


@dataclass(frozen=True)
class Portfolio:
    """The initial configs of a search. A trial's number is its index in `configs`."""

    given: list[Config] = field(default_factory=list)  # by the user, or by a refit's source study
    known: list[Config] = field(default_factory=list)  # configs that score well on many datasets

    @property
    def configs(self) -> list[Config]:
        return self.given + self.known

    def get_source(self, trial_number: int) -> ChosenBy | None:
        """None for a trial that the searcher chooses."""
        if trial_number < len(self.given):
            return "given"
        return "portfolio" if trial_number < len(self.configs) else None


def fill_dimensions(configs: list[Config], dimensions: dict[str, Dimension]) -> list[Config]:
    """Return `configs` with a Latin hypercube over those `dimensions` that none of them sets.

    A searcher would use the midpoint, so a search within the portfolio would never vary them.
    """
    filled = [dict(config) for config in configs]
    for name, dimension in dimensions.items():
        if not any(name in config for config in configs):
            ranks = np.random.default_rng(zlib.crc32(name.encode())).permutation(len(configs))
            for config, rank in zip(filled, ranks.tolist(), strict=True):
                config[name] = dimension.at((rank + 0.5) / len(configs))
    return filled
