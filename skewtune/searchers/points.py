"""`points_to_evaluate` for a searcher that does not take them itself."""

from typing import Any

from ray.tune.search import Searcher


class PointsFirst(Searcher):
    """Suggests `points` first. Their results are not reported to the wrapped searcher."""

    def __init__(self, searcher: Searcher, points: list[dict[str, Any]]) -> None:
        super().__init__()
        self._searcher, self._points = searcher, list(points)
        self._point_trial_ids: set[str] = set()

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        return self._searcher.set_search_properties(metric, mode, config, **spec)

    def suggest(self, trial_id: str) -> Any:
        if not self._points:
            return self._searcher.suggest(trial_id)
        self._point_trial_ids.add(trial_id)
        return self._points.pop(0)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if trial_id not in self._point_trial_ids:
            self._searcher.on_trial_complete(trial_id, result, error=error)
