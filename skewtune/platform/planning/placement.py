"""Decides whether a study can run without Ray."""

import os
import sys
from collections.abc import Sequence

from skewtune.platform.planning.selections import SelectionPlan
from skewtune.storage.records import BASELINES
from skewtune.storage.spec import Resources
from skewtune.trainables.registry import is_built_in


def can_fork(resources: Resources, plans: Sequence[SelectionPlan]) -> bool:
    """Whether forks of this process can replace Ray workers.

    Forking is safe on Linux, with one thread per worker, and for the built-in families and losses.
    """
    has_default_resources = (
        resources.workers is None and resources.cpus_per_trial == 1 and not resources.gpus_per_trial
    )
    families = {search.family for plan in plans for search in plan.searches} - {*BASELINES}
    has_custom_loss = any(search.list_custom_losses() for plan in plans for search in plan.searches)
    is_safe = sys.platform == "linux" and all(map(is_built_in, families)) and not has_custom_loss
    return has_default_resources and is_safe and not _is_ray_available(resources)


def _is_ray_available(resources: Resources) -> bool:
    ray = sys.modules.get("ray")
    is_connected = ray is not None and ray.is_initialized()
    return bool(is_connected or resources.address or os.environ.get("RAY_ADDRESS"))
