"""Plans the budget, the initial configs and the seed of each search."""

import math
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

from skewtune import space as spaces
from skewtune.errors import InputError
from skewtune.models.loss_settings import is_custom_loss
from skewtune.platform.pipeline.trace import NullTrace, Trace
from skewtune.platform.planning.schedulers import check_scheduler, resolve_scheduler
from skewtune.platform.planning.spaces import (
    allocate_family_budgets,
    check_owners,
    select_family_values,
)
from skewtune.platform.planning.startup_trials import size_searcher
from skewtune.schedulers.base import NullScheduler, Scheduler
from skewtune.searchers.experience import Experience, SearchArchive
from skewtune.searchers.portfolio import Portfolio, fill_dimensions
from skewtune.searchers.registry import POINTS, TRANSFER
from skewtune.space import Config, Space
from skewtune.storage.spec import ModelSpec, SearcherSpec, StudySpec
from skewtune.trainables import auto, registry
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import counts_steps

# The trial budget of a search that only a time budget limits.
UNLIMITED = 10_000
# The share of a search's trials that may become finalists.
FINALIST_SHARE = 1 / 3


@dataclass(frozen=True)
class SearchPlan:
    family: str
    trainable: Trainable
    space: Space
    searcher: SearcherSpec
    trials: int
    size: int  # the initial budget, which configures the searcher. An extension keeps it
    in_flight: int
    pack_size: int
    seed: int = 0  # the searcher's
    patience: int | None = None
    portfolio: Portfolio = field(default_factory=Portfolio)
    options: dict[str, Any] = field(default_factory=dict)  # the searcher's defaults for this budget
    # In `auto`, the search continues past this many trials only if its family is among the best.
    opening: int | None = None
    has_default_budget: bool = False
    evens_packs: bool = True  # equal batch sizes, so that a short last batch leaves no worker idle
    experience: Experience | None = None  # of other tables, for a searcher that learns from them
    max_finalists: int = 1
    keeps_portfolio: bool = False  # Its initial configs are finalists too.
    finalist_share: float = FINALIST_SHARE
    trace_type: type[Trace] = NullTrace
    scheduler: Scheduler = field(default_factory=NullScheduler)  # each search takes a copy
    objectives: tuple[str, ...] = ()  # those after the study's metric

    def with_experience(
        self, archive: SearchArchive, fingerprint: list[int], n_rows: int, n_rare: int
    ) -> "SearchPlan":
        if self.searcher.algorithm != TRANSFER:
            return self
        lessons = archive.find_searches(self.family, fingerprint)
        return replace(self, experience=Experience(lessons, n_rows, n_rare))

    def with_seed(self, seed: int, training_rows: int) -> "SearchPlan":
        """`training_rows` is their checksum.

        Tests that compare searchers need searches that are independent: between datasets, between
        folds, and between two labels of one searcher.
        """
        identity = seed, training_rows, self.searcher.title, self.family
        return replace(self, seed=zlib.crc32(repr(identity).encode()) >> 1)

    def list_custom_losses(self) -> list[str]:
        """Return each `module:function` that the space has as a loss."""
        loss = self.space.get("loss")
        options = loss.examples() if isinstance(loss, spaces.Dimension) else [loss]
        return [str(option) for option in options if is_custom_loss(option)]

    def next_pack_size(self, n_asked: int) -> int:
        n_left = self.size - n_asked
        if n_left <= 0 or not self.evens_packs:
            return self.pack_size
        return math.ceil(n_left / math.ceil(n_left / self.pack_size))

    def serialize(self) -> dict[str, Any]:
        return {
            "space": {
                name: spaces.serialize_dimension(value) for name, value in self.space.items()
            },
            # A fixed list, such as layer widths, must not come back as a choice.
            "searched": list(spaces.get_searched(self.space)),
            "trials": self.trials,
            "size": self.size,
            "in_flight": self.in_flight,
            "pack_size": self.pack_size,
            "seed": self.seed,
            "opening": self.opening,
            "evens_packs": self.evens_packs,
            "portfolio": self.portfolio.known,
            "options": self.options,
        }

    def with_stored_settings(self, stored: dict[str, Any]) -> "SearchPlan":
        """Return the plan with this trial budget and the stored values of all other settings."""
        names = "size", "in_flight", "pack_size", "seed", "opening", "evens_packs", "options"
        kept = {name: stored[name] for name in names}
        kept["portfolio"] = replace(self.portfolio, known=stored["portfolio"])
        if self.has_default_budget and self.trials not in (0, UNLIMITED):
            kept["trials"] = stored["size"]
        return replace(self, space=parse_stored_space(stored), **kept)


def parse_stored_space(stored: dict[str, Any]) -> Space:
    return {
        name: spaces.parse_dimension(value) if name in stored["searched"] else value
        for name, value in stored["space"].items()
    }


def plan_searches(
    spec: StudySpec,
    model: ModelSpec,
    searcher: SearcherSpec,
    family_spaces: dict[str, Space],
    inner_fold_count: int,
    shape: tuple[int, ...],
) -> list[SearchPlan]:
    families = registry.get_families(model.name)
    own_points = searcher.options.get(POINTS, [])
    if not isinstance(own_points, list) or not all(isinstance(one, dict) for one in own_points):
        raise InputError(f"points_to_evaluate should be a list of configs; got {own_points!r}")
    points = [*spec.points_to_evaluate, *own_points]
    check_owners([name for point in points for name in point], spec, model)
    requested = searcher.trials or model.trials or spec.trials
    shares = allocate_family_budgets(spec, model, searcher, shape)
    sizes = {family: share.trials for family, share in shares.items()}
    if len(shares) == 1:
        sizes = {family: requested or size for family, size in sizes.items()}
    elif requested:
        sizes = auto.divide_trials(requested, sizes)
    plans, scheduler = [], resolve_scheduler(spec, searcher)
    for family, space in family_spaces.items():
        trainable, size = families[family], sizes[family]
        if not size:
            continue
        trials = UNLIMITED if spec.time_budget and not requested else size
        if not spaces.get_searched(space):
            trials = size = 1
        in_flight, pack_size = resolve_concurrency(spec, searcher, trainable, inner_fold_count)
        given = [
            searched_part
            for point in points
            if (
                searched_part := _select_searched_values(
                    select_family_values(family, point), space, trainable
                )
            )
        ]
        plan = SearchPlan(family, trainable, space, searcher, trials, size, in_flight, pack_size)
        plan = replace(plan, patience=spec.patience, has_default_budget=not requested)
        plan = replace(plan, scheduler=scheduler, objectives=spec.objectives[1:])
        known = _restrict_configs(space, shares[family].configs) if searcher.uses_portfolio else []
        set_names = select_family_values(family, spec.set | model.set | searcher.set)
        added = {name: one for name, one in spaces.get_searched(space).items() if name in set_names}
        known = fill_dimensions(known[:size], added) + known[size:]
        plan = replace(plan, portfolio=Portfolio(given, known))
        plan = replace(plan, keeps_portfolio=shares[family].keeps_portfolio)
        if len(shares) > 1 and not (model.shares or spec.tabulate):
            plan = replace(plan, opening=len(given) + shares[family].opening)
        is_paper = (model.preset or spec.preset) == "paper"  # which keeps the libraries' defaults
        has_given_in_flight = searcher.in_flight or spec.in_flight or spec.pack_size
        plans.append(plan if is_paper else size_searcher(plan, not has_given_in_flight))
    trainables, batch_size = [plan.trainable for plan in plans], max(p.pack_size for p in plans)
    check_scheduler(spec, searcher, trainables, inner_fold_count, batch_size)
    if "member_steps" in spec.objectives and not all(map(counts_steps, trainables)):
        raise InputError(f"{model.name} counts no member_steps; use the objective seconds")
    return plans


def resolve_concurrency(
    spec: StudySpec, searcher: SearcherSpec, trainable: Trainable, inner_fold_count: int
) -> tuple[int, int]:
    """Return `in_flight` and `pack_size`. By default two batches are in flight, for two cores.

    Neither depends on the cluster's size, since results depend on them.
    """
    in_flight, pack_size = searcher.in_flight or spec.in_flight, spec.pack_size
    largest = 2
    if trainable.trains_together:
        largest = 8 if inner_fold_count == 1 else 4
    if in_flight is None:
        return 2 * (pack_size or largest), pack_size or largest
    if pack_size is None:
        sizes = range(1, max(1, min(largest, in_flight // 2)) + 1)
        pack_size = max(size for size in sizes if in_flight % size == 0)
    if in_flight % pack_size:
        raise InputError(f"in_flight ({in_flight}) must be a multiple of pack_size ({pack_size})")
    return in_flight, pack_size


def _select_searched_values(point: Config, space: Space, trainable: Trainable) -> Config:
    """`point` may also repeat fixed values, as the best config of an earlier study does."""
    dimensions = spaces.get_searched(space)
    as_recorded = [config for _, config in trainable.stages(spaces.get_typical_config(space))]
    for name, value in point.items():
        if name in dimensions and not dimensions[name].holds(value):
            allowed = spaces.serialize_dimension(dimensions[name])
            raise InputError(f"points_to_evaluate has {name}={value!r}, outside {allowed}")
        fixed_values = [config[name] for config in (space, *as_recorded) if name in config]
        if name not in dimensions and value not in fixed_values:
            raise InputError(f"points_to_evaluate has {name}, which is not searched")
    return {name: value for name, value in point.items() if name in dimensions}


def _restrict_configs(space: Space, configs: list[Config]) -> list[Config]:
    """Return the distinct parts of `configs` that lie within the searched dimensions."""
    dimensions = spaces.get_searched(space)
    left: list[Config] = []
    for config in configs:
        part = {k: v for k, v in config.items() if k in dimensions and dimensions[k].holds(v)}
        if part and part not in left:
            left.append(part)
    return left
