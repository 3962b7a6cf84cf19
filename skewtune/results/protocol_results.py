"""Method results grouped by evaluation protocol, within which they can be ranked."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from skewtune.metrics import apply_sign
from skewtune.results.comparison import Comparison
from skewtune.results.formatting import HELD_OUT, name_test_kind
from skewtune.results.method_results import MethodResult
from skewtune.results.power import PowerAnalysis
from skewtune.results.units import DATASET, Unit, choose_rank_unit, has_shared_folds
from skewtune.storage.records import SelectionKey
from skewtune.storage.spec import StudySpec


@dataclass
class ProtocolResults:
    """The results under one of the spec's protocols. Nothing is ranked across protocols."""

    protocol: str
    metric: str
    spec: StudySpec
    # By dataset and method name.
    by_method: dict[tuple[str, str], MethodResult] = field(default_factory=dict)

    @property
    def on_test(self) -> bool:
        return self.protocol.startswith("paper")

    @property
    def kind(self) -> str:
        if self.protocol == "none":
            return "not tested"
        return name_test_kind(self.on_test, self.spec.refit.files if self.spec.refit else ())

    @cached_property
    def title(self) -> str:
        protocols = dict.fromkeys(result.key.protocol for result in self.by_method.values())
        return f"{self.kind} ({', '.join(protocols)})"

    @cached_property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(dataset for dataset, _ in self.by_method))

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.by_method))

    @cached_property
    def metrics(self) -> list[str]:
        """The measured metrics, with the objective first."""
        names = dict.fromkeys(
            name for result in self.by_method.values() for name in result.test.means
        )
        return sorted(names, key=lambda name: name != self.metric)

    @property
    def n_seeds(self) -> int:
        return len(
            {key.seed for result in self.by_method.values() for _, key, _ in result.method.tested}
        )

    def list_ranked_results(self, dataset: str) -> list[MethodResult]:
        """The results on `dataset`, best first."""
        results = [result for (name, _), result in self.by_method.items() if name == dataset]
        return sorted(results, key=self._get_sort_score, reverse=True)

    def _get_sort_score(self, result: MethodResult) -> float:
        score = result.get_score(self.metric)
        return -math.inf if math.isnan(score) else apply_sign(self.metric, score)

    @property
    def unit(self) -> Unit:
        return choose_rank_unit(len(self.datasets), self.spec)

    @cached_property
    def comparison(self) -> Comparison | None:
        """The rank tests, on one value for each `unit` of the finished datasets."""
        by_unit: dict[Hashable, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for name, scores in self._split_scores.items():
            for key, score in scores.items():
                by_unit[self.unit.get_label(key)][name].append(score)
        values = [
            [fmean(scores[name]) if name in scores else math.nan for name in self.names]
            for scores in by_unit.values()
        ]
        # Seeds may cover the recorded folds unevenly, and a dataset's mean is over its searches.
        search_counts = [max(map(len, scores.values())) for scores in by_unit.values()]
        weights = None if self.unit is DATASET else search_counts
        return Comparison.from_scores(self.names, values, self.unit.name, self.metric, weights)

    def analyze_power(self, comparison: Comparison, other: str) -> PowerAnalysis:
        """The power of the test between the leader of `comparison` and the method `other`."""
        first, second = self._split_scores[comparison.names[0]], self._split_scores[other]
        differences = {key: score - second[key] for key, score in first.items() if key in second}
        shared_folds = has_shared_folds(self.spec)
        return PowerAnalysis(differences, self.unit, shared_folds, comparison.compute_effect_size)

    @cached_property
    def _split_scores(self) -> dict[str, dict[SelectionKey, float]]:
        """By method. With several datasets, those with unfinished folds are excluded."""
        by_name: dict[str, dict[SelectionKey, float]] = defaultdict(dict)
        for method_results in map(self.list_ranked_results, self.datasets):
            if len(self.datasets) == 1 or not any(result.awaits_folds for result in method_results):
                for result in method_results:
                    by_name[result.name] |= result.get_split_scores(self.metric)
        return by_name


def group_by_protocol(methods: Iterable[MethodResult], spec: StudySpec) -> list[ProtocolResults]:
    """Protocols with held-out metrics come first, and those with no test metrics last."""
    groups: dict[str, ProtocolResults] = {}
    for result in methods:
        # `auto` may resolve to a different protocol on each dataset.
        protocol = result.key.protocol if result.key.protocol in spec.protocol else "auto"
        group = groups.setdefault(protocol, ProtocolResults(protocol, spec.objective, spec))
        group.by_method[result.key.dataset, result.name] = result
    return sorted(groups.values(), key=lambda group: (not group.metrics, group.kind != HELD_OUT))
