"""A generational genetic algorithm on DEAP's operators."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from deap import tools

from skewtune.searchers.base import Position, PositionSearcher

TOURNAMENT_SIZE = 3
CROSSOVER_RATE = 0.9
# DEAP's crowding degrees: a higher value keeps a child closer to its parents.
CROSSOVER_ETA, MUTATION_ETA = 5.0, 10.0
MAX_MUTATION_ATTEMPTS = 100


@dataclass
class _Individual:
    genes: list[float]
    fitness: float


class GeneticSearch(PositionSearcher):
    """Breeds each generation from the best `population` trials so far.

    Tournament selection, simulated binary crossover and polynomial mutation. It suggests nothing
    while the last trials of a generation are still running.

    Parameters
    ----------
    space, metric, mode, seed, points_to_evaluate
        As for `RandomSearch`.
    population : int
        Trials in a generation.
    allow_duplicates : bool
        Keep a child that equals an earlier config. By default it is mutated until it is new.

    Examples
    --------
    >>> from ray import tune
    >>> config = tune.TuneConfig(search_alg=GeneticSearch(population=8), metric="score", mode="max")
    """

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        *,
        population: int = 15,
        allow_duplicates: bool = False,
    ) -> None:
        if population < 2:
            raise ValueError(f"population must be at least 2; got {population}")
        super().__init__(space, metric, mode, seed, points_to_evaluate)
        self._population, self._allow_duplicates = population, allow_duplicates
        self._seen: set[str] = set()
        self._parents: list[_Individual] = []
        self._pending_genes: list[list[float]] = []
        self._running: dict[str, _Individual] = {}
        self._generation: list[_Individual] = []

    def _propose(self, trial_id: str) -> Position | None:
        if not self._pending_genes:
            if self._running:
                return None
            self._pending_genes = self._breed_generation()
        genes = self._pending_genes.pop()
        if not self._allow_duplicates:
            genes = self._mutate_until_new(genes)
        self.last_chosen_by = "evolution" if self._parents else "random"
        self._register_trial(trial_id, genes)
        return genes

    def _register_point(self, trial_id: str, position: Position) -> None:
        """The point replaces a random member of the first generation."""
        if not self._generation:
            self._pending_genes = self._breed_generation()
        del self._pending_genes[-1:]
        self._register_trial(trial_id, list(position))

    def _mutate_until_new(self, genes: list[float]) -> list[float]:
        """Each attempt moves further, since a discrete space may be exhausted near the parent."""
        for attempt in range(MAX_MUTATION_ATTEMPTS):
            if repr(self._decode_position(genes)) not in self._seen:
                break
            with _seed_global_random(int(self._rng.integers(2**63))):
                tools.mutPolynomialBounded(genes, MUTATION_ETA / (1 + attempt), 0.0, 1.0, 1.0)
        return genes

    def _register_trial(self, trial_id: str, genes: list[float]) -> None:
        self._seen.add(repr(self._decode_position(genes)))
        self._running[trial_id] = _Individual(genes, 0.0)
        self._generation.append(self._running[trial_id])

    def _observe(self, trial_id: str, fitness: float) -> None:
        if individual := self._running.pop(trial_id, None):
            individual.fitness = fitness

    def _breed_generation(self) -> list[list[float]]:
        n_genes = len(self._dimensions)
        if not self._generation or not n_genes:
            return self._rng.random((self._population, n_genes)).tolist()
        self._parents = tools.selBest(self._parents + self._generation, self._population)
        self._generation = []
        children: list[list[float]] = []
        with _seed_global_random(int(self._rng.integers(2**63))):
            while len(children) < self._population:
                pair = [
                    list(parent.genes)
                    for parent in tools.selTournament(self._parents, 2, TOURNAMENT_SIZE)
                ]
                if random.random() < CROSSOVER_RATE:
                    tools.cxSimulatedBinaryBounded(*pair, CROSSOVER_ETA, 0.0, 1.0)
                for genes in pair:
                    tools.mutPolynomialBounded(genes, MUTATION_ETA, 0.0, 1.0, 1 / n_genes)
                children += pair
        return children[: self._population]


@contextmanager
def _seed_global_random(seed: int) -> Iterator[None]:
    """DEAP draws from the `random` module, whose state belongs to the caller."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
