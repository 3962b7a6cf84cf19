"""The views that a study stores in MLflow.

A view is the state of MLflow's runs page, as its "Save view" would store it in a tag of the
experiment. MLflow does not document that state, so browser tests check it on the real page.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from skewtune.metrics import is_minimized
from skewtune.platform.tracking.addresses import CURVES, IMBALANCE, PARAMETER, TABLE_VIEW
from skewtune.platform.tracking.layout import RunHierarchy
from skewtune.platform.tracking.run_builder import ORDER_TAG, TRIALS_PREFIX, get_score_prefix
from skewtune.platform.tracking.runs import sanitize_name
from skewtune.storage.records import BASELINES

VIEW_TAG = "mlflow.sharedViewState."
# Each has two views. Every page of the experiment loads them all.
MAX_DATASETS = 10
SUMMARIES = "tags.level = 'summary'"
TUNED_SUMMARIES = " and ".join([SUMMARIES, *(f"tags.model != '{name}'" for name in BASELINES)])

Chart = dict[str, Any]


@dataclass(frozen=True)
class View:
    key: str
    title: str
    state: dict[str, Any]
    dataset: str | None = None

    def to_tag(self, created: int) -> tuple[str, str]:
        name = f"{self.title} on {self.dataset}" if self.dataset else self.title
        saved = {"name": name, "createdAt": created}
        return VIEW_TAG + self.key, json.dumps(saved | {"state": json.dumps(self.state)})


class Views:
    """A study's views."""

    def __init__(self, hierarchy: RunHierarchy) -> None:
        self._hierarchy, self._spec = hierarchy, hierarchy.spec
        self._datasets = list(hierarchy.by_dataset)
        self._symbol = "τ" if hierarchy.parameter == "tau" else hierarchy.parameter
        self._chosen = sanitize_name(f"chosen.{hierarchy.parameter}")

    def list_views(self) -> list[View]:
        views = [self._build_table_view()]
        if self._hierarchy.lowest_level == "trial":
            views.append(self._build_trial_table_view())
        if self._hierarchy.parameter and len(self._datasets) > 1:
            views.append(self._build_imbalance_view())
        for dataset in self._datasets[:MAX_DATASETS]:
            views.append(self._build_curves_view(dataset))
            if self._hierarchy.parameter:
                views.append(self._build_parameter_view(dataset))
        return views

    def _build_table_view(self) -> View:
        return View(TABLE_VIEW, "Methods", self._build_summary_state(SUMMARIES))

    def _build_trial_table_view(self) -> View:
        widths = {"attributes.`Run Name`": 190, "runDateAndNestInfo": 130, "metrics.`score`": 100}
        if parameter := self._hierarchy.parameter:
            widths[f"params.`{sanitize_name(parameter)}`"] = 180
        widths |= {f"tags.`{name}`": 95 for name in ("dataset", "searcher", "seed", "fold")}
        state = {
            "searchFilter": "tags.level = 'trial'",
            "orderByKey": "metrics.`score`",
            "orderByAsc": is_minimized(self._spec.objective),
        }
        return View("best-trials", "Trials", state | _build_columns(widths | {"duration": 80}))

    def _build_curves_view(self, dataset: str) -> View:
        charts = [
            _build_line_chart("best_score"),
            _build_line_chart("best_score_by_ms", x_metric="seconds"),
        ]
        return self._build_dataset_view(CURVES, "Curves", dataset, charts)

    def _build_parameter_view(self, dataset: str) -> View:
        x_metric = sanitize_name(f"{TRIALS_PREFIX}.{self._hierarchy.parameter}")
        chart = _build_line_chart(f"{TRIALS_PREFIX}.score", x_metric) | {
            "xAxisScaleType": "log" if self._hierarchy.is_log_scale else "linear",
            "displayPoints": True,
        }
        return self._build_dataset_view(
            PARAMETER, f"{self._symbol} against score", dataset, [chart]
        )

    def _build_imbalance_view(self) -> View:
        charts = _build_chart_layout([_build_scatter_chart("imbalance", self._chosen)])
        state = self._build_summary_state(TUNED_SUMMARIES) | charts
        return View(IMBALANCE, f"Chosen {self._symbol} against imbalance", state)

    def _build_dataset_view(self, kind: str, title: str, dataset: str, charts: list[Chart]) -> View:
        query = f"{TUNED_SUMMARIES} and {_build_dataset_filter(dataset)}"
        state = self._build_summary_state(query) | _build_chart_layout(charts)
        return View(_build_view_key(kind, dataset), title, state, dataset)

    def _build_summary_state(self, query: str) -> dict[str, Any]:
        """A chart's view has the columns too, for its page's tab with the table."""
        on_test = sorted({method.on_test for method in self._hierarchy.methods})
        scores = [
            sanitize_name(f"{get_score_prefix(kind)}.{self._spec.objective}") for kind in on_test
        ]
        metrics = [*scores, "compute_seconds", "trials_to_target", self._chosen]
        names = [" · ".join(method[:3]) for method in self._hierarchy.methods]
        longest_name = max(map(len, names), default=0)
        # The scores come first, as MLflow opens a side panel on a first visit.
        widths = {
            "attributes.`Run Name`": min(420, 70 + 6 * longest_name),
            "runDateAndNestInfo": 130,
            **{f"metrics.`{name}`": 35 + 6 * len(name) for name in metrics},
            "tags.`dataset`": 100,
            "tags.`searcher`": 85,
            "duration": 80,
        }
        order = {"orderByKey": f"tags.`{ORDER_TAG}`", "orderByAsc": True}
        return {"searchFilter": query} | order | _build_columns(widths)


def _build_columns(widths: dict[str, int]) -> dict[str, Any]:
    """`widths` are in pixels."""
    return {"selectedColumns": list(widths), "columnOrder": list(widths), "columnWidths": widths}


def _build_chart_layout(charts: list[Chart]) -> dict[str, Any]:
    section = {"uuid": "study", "name": "Study", "display": True, "isReordered": True}
    # MLflow adds a chart for every metric, in this section.
    others = {"uuid": "others", "name": "Model metrics", "display": False, "isReordered": False}
    placement = {"metricSectionId": "study", "isGenerated": False, "deleted": False}
    return {
        "compareRunCharts": [
            chart | placement | {"uuid": f"c{n}"} for n, chart in enumerate(charts)
        ],
        "compareRunSections": [section | {"columns": len(charts), "cardHeight": 440}, others],
        "isAccordionReordered": True,
        "runsHiddenMode": "SHOW_ALL",
    }


def _build_line_chart(metric: str, x_metric: str = "") -> Chart:
    return {
        "type": "LINE",
        "metricKey": metric,
        "xAxisKey": "metric" if x_metric else "step",
        "selectedXAxisMetricKey": x_metric,
        "useGlobalXaxisKey": False,
        "xAxisScaleType": "linear",
        "scaleType": "linear",
        "lineSmoothness": 0,
    }


def _build_scatter_chart(x: str, y: str) -> Chart:
    return {
        "type": "SCATTER",
        "xaxis": {"key": x, "type": "METRIC"},
        "yaxis": {"key": y, "type": "METRIC"},
    }


def _build_dataset_filter(dataset: str) -> str:
    """MLflow's filters cannot escape a quote, so a wildcard replaces it."""
    if re.search(r"['\"\\]", dataset):
        pattern = re.sub(r"['\"\\%]", "_", dataset)
        return f"tags.dataset LIKE '{pattern}'"
    return f"tags.dataset = '{dataset}'"


def _build_view_key(kind: str, dataset: str) -> str:
    """Hash `dataset`, which may have characters that a tag key or a URL cannot."""
    return f"{kind}-{hashlib.sha256(dataset.encode()).hexdigest()[:8]}"
