"""Text formatting shared by the terminal, the answer and the report."""

import math
from collections.abc import Sequence
from typing import Any

from skewtune.storage.records import BASELINE, BOOSTED_BASELINE

ON_TEST, HELD_OUT = "selected on test", "held out"
# The test rows were not trained on, but may have chosen the configs in an earlier study.
CROSS_VALIDATED = "cross-validated"
BASELINE_NAMES = {BASELINE: "untuned balanced forest", BOOSTED_BASELINE: "early-stopped LightGBM"}
REPLAYED = "Replayed from recorded scores, with no training."

_METRICS = {
    "roc_auc": "ROC AUC",
    "g_mean": "G-mean",
    "f1": "F1",
    "mcc": "MCC",
    "brier": "Brier score",
    "flagged": "share flagged",
    "paper_scl_auc": "AUC from labels",
    "paper_scl_g_mean": "G-mean",
    "paper_scl_f_measure": "weighted F1",
    "paper_scl_accuracy": "accuracy",
    "paper_dfsvm_g_mean": "G-mean",
    "paper_dfsvm_f_measure": "F1",
    "paper_dfsvm_auc": "ROC AUC",
}


def format_metric_name(key: str) -> str:
    return _METRICS.get(key, key.replace("_", " "))


def format_parameter_name(name: str) -> str:
    return "τ" if name == "tau" else name


def format_count(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith(("ch", "s")) else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def format_percent(share: float) -> str:
    """Use extra digits where a whole percentage would round to 0% or 100%."""
    if share < 0.1:
        return f"{100 * share:.2g}%" if share >= 1e-4 or not share else "under 0.01%"
    return f"{math.floor(1000 * share) / 10:g}%" if 0.99 < share < 1 else f"{share:.0%}"


def format_list(names: Sequence[str], max_count: int = 4) -> str:
    if len(names) > max_count:
        names = [*names[: max_count - 1], f"{len(names) - max_count + 1} others"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{format_significant(seconds * 1000)} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.1f} min" if seconds < 600 else f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def format_significant(number: float) -> str:
    """Three significant digits, or the whole integer part if that is longer."""
    return f"{number:.3g}" if abs(number) < 100 else f"{number:,.0f}"


def format_value(value: Any) -> str:
    """A parameter's value."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


def format_config(config: dict[str, Any]) -> str:
    return ", ".join(f"{name}={format_value(value)}" for name, value in config.items())


def format_speed_up(ratio: float, interval: Sequence[float] | None) -> str:
    if interval is None:
        return f"{ratio:.2f}×"
    return f"{ratio:.2f}× (95%: {interval[0]:.2f} to {interval[1]:.2f})"


def compute_imbalance(description: dict[str, Any]) -> float:
    """The largest class's row count over the smallest's. Empty classes are ignored."""
    counts = [count for count in description["classes"].values() if count]
    return max(counts) / min(counts)


def name_test_kind(selected_on_test: bool, refit_files: Sequence[str] = ()) -> str:
    """The label of a result's test metrics."""
    if selected_on_test:
        return ON_TEST
    return CROSS_VALIDATED if refit_files else HELD_OUT
