"""Sizes a searcher for its budget, so that its model chooses at least half of the trials.

A searcher samples at random until it has enough results, and every trial that is in flight by then
was sampled at random too.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from skewtune.searchers.registry import find_startup_option

if TYPE_CHECKING:
    from skewtune.platform.planning.searches import SearchPlan

# A model that is fitted to fewer results is no better than random sampling.
MIN_STARTUP_TRIALS = 3
# The genetic search breeds generations of the first size, if its budget has four of them.
POPULATION, SMALL_POPULATION = 15, 8


def size_searcher(plan: "SearchPlan", may_reduce_in_flight: bool) -> "SearchPlan":
    """The plan with default options for its budget. The user's own options override them."""
    name, budget = plan.searcher.algorithm, plan.trials
    if name == "ga":
        small_population = min(SMALL_POPULATION, max(2, plan.size // 2))
        population = POPULATION if plan.size >= 4 * POPULATION else small_population
        return replace(plan, options={"population": population})
    if plan.searcher.given_as_object:
        return plan
    if name.removesuffix("Sampler").lower().endswith("cmaes"):
        return _size_cma_es(plan, may_reduce_in_flight)
    startup_option = find_startup_option(name)
    if startup_option is None or startup_option[0] in plan.searcher.options:
        return plan
    option, library_default = startup_option
    # An evolutionary sampler also draws a child at random whenever every parameter mutates.
    random_budget = budget // 3 if option == "population_size" else budget // 2
    max_unmodelled = max(random_budget, len(plan.portfolio.configs), MIN_STARTUP_TRIALS)
    startup_count = _count_startup_trials(plan, max_unmodelled)
    may_reduce_in_flight &= budget >= 2 * MIN_STARTUP_TRIALS
    while startup_count < MIN_STARTUP_TRIALS and may_reduce_in_flight:
        pack_size = plan.pack_size - (plan.in_flight == plan.pack_size)
        plan = replace(plan, in_flight=pack_size, pack_size=pack_size)
        startup_count = _count_startup_trials(plan, max_unmodelled)
    startup_count = min(library_default, max(startup_count, MIN_STARTUP_TRIALS))
    return replace(plan, options={option: startup_count})


def _size_cma_es(plan: "SearchPlan", may_reduce_in_flight: bool) -> "SearchPlan":
    """It waits for one result to learn the space, and then for its first generation's."""
    population = min(SMALL_POPULATION, max(MIN_STARTUP_TRIALS, plan.trials // 2 - 1))
    if may_reduce_in_flight and 2 * plan.in_flight + population > plan.trials // 2:
        plan = replace(plan, in_flight=1, pack_size=1)
    return replace(plan, options={"popsize": population})


def _count_startup_trials(plan: "SearchPlan", max_unmodelled: int) -> int:
    """The most results to wait for, while at most `max_unmodelled` trials are asked for before."""
    pack_sizes: list[int] = []
    asked_count = 0
    while asked_count + (pack_size := plan.next_pack_size(asked_count)) <= max_unmodelled:
        pack_sizes.append(pack_size)
        asked_count += pack_size
    # The batches after the last one that is waited for are in flight.
    awaited_count = len(pack_sizes) - (plan.in_flight // plan.pack_size - 1)
    return sum(pack_sizes[: max(0, awaited_count)])
