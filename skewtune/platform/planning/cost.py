"""Estimates a study's trial count and its CPU time."""

import math
from collections import Counter, defaultdict
from typing import Any

from skewtune import space as spaces
from skewtune.platform.planning.placement import can_fork
from skewtune.platform.planning.searches import UNLIMITED, SearchPlan
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.platform.planning.study_plan import StudyPlan
from skewtune.results.methods import MethodKey
from skewtune.startup import count_usable_cpus
from skewtune.storage.spec import StudySpec

START_SECONDS, RAY_START_SECONDS = 4, 6
# Ray would take over a tenth of a shorter study.
SHORT_SECONDS = 10 * RAY_START_SECONDS
REPLAYED_TRIAL_SECONDS = 0.001
# Of a selection, besides its fits: the ensemble, calibration and test metrics.
SELECTION_SECONDS, SELECTION_SECONDS_PER_ROW = 0.04, 4e-5
MODEL_FILE_SECONDS, EMBEDDING_SECONDS = 0.3, 0.8


def estimate_cost(spec: StudySpec, inputs: StudyPlan) -> dict[str, Any]:
    counts: dict[MethodKey, Counter[str]] = defaultdict(Counter)
    seconds = 0.0
    for plan in inputs.plans:
        about = inputs.about[plan.key.dataset].description
        n_rows, n_columns = about["rows"], len(about["features"])
        counted = counts[MethodKey.from_selection(plan.key)]
        seconds += 0 if spec.replay else _estimate_finalize_seconds(plan, n_rows)
        for search in plan.searches:
            trials = search.size if search.trials == UNLIMITED else search.trials
            fit = search.trainable.seconds(
                spaces.get_typical_config(search.space), int(0.7 * n_rows), n_columns
            )
            fit_count = _count_fits(plan, search, trials, spec.tabulate)
            seconds += trials * REPLAYED_TRIAL_SECONDS if spec.replay else fit_count * fit
            counted.update(searches=min(trials, 1), trials=trials)
            counted["in_flight"] = search.in_flight
    resources = spec.resources
    workers = resources.workers
    if workers is None:
        workers = int(count_usable_cpus() / resources.cpus_per_trial)
    workers = 1 if spec.replay else max(1, workers)
    working = spec.time_budget or seconds / workers
    is_forked = working < SHORT_SECONDS and can_fork(resources, inputs.plans)
    uses_ray = not (spec.replay or resources.workers == 0 or is_forked)
    starting = START_SECONDS + (RAY_START_SECONDS if uses_ray else 0)
    return {
        "methods": [key._asdict() | dict(counted) for key, counted in counts.items()],
        "errors": inputs.errors,
        "searches": sum(counted["searches"] for counted in counts.values()),
        "trials": sum(counted["trials"] for counted in counts.values()),
        "resources": f"each worker has {resources.cpus_per_trial:g} CPU and "
        f"{resources.gpus_per_trial or 0:g} GPU",
        "workers": workers,
        "core_seconds": seconds,
        "wall_seconds": spec.time_budget or starting + working,
        "uses_ray": uses_ray,
    }


def _count_fits(plan: SelectionPlan, search: SearchPlan, trials: int, is_tabulated: bool) -> int:
    if not trials:  # Its one config is fitted on each fold, for calibration, and then on all rows.
        return 1 if plan.goal.takes_raw_scores else plan.inner_fold_count + 1
    finalist_count = min(search.max_finalists, math.ceil(trials * search.finalist_share))
    refit_count = trials if is_tabulated else finalist_count
    return trials * plan.inner_fold_count + (0 if plan.splitter.protocol.bagged else refit_count)


def _estimate_finalize_seconds(plan: SelectionPlan, n_rows: int) -> float:
    seconds = SELECTION_SECONDS + SELECTION_SECONDS_PER_ROW * n_rows
    return (
        seconds
        + MODEL_FILE_SECONDS * bool(plan.schema)
        + EMBEDDING_SECONDS * plan.projects_embedding
    )


def should_use_forks(spec: StudySpec, inputs: StudyPlan) -> bool:
    """Whether to use forked processes instead of Ray workers."""
    return can_fork(spec.resources, inputs.plans) and not estimate_cost(spec, inputs)["uses_ray"]
