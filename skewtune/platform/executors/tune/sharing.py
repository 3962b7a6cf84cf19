"""Fair sharing of a cluster. Ray does not preempt, so a study must release workers itself."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import ray

from skewtune.platform.executors.tune import private

WAITING_STATES = "PENDING", "RESCHEDULING"


def count_cpus_to_release(n_cpus: float) -> float:
    """The number of the cluster's CPUs to leave to other jobs. 0 if none is waiting."""
    groups = ray.util.placement_group_table()
    return compute_cpus_to_release(groups, ray.get_runtime_context().get_job_id(), n_cpus)


def compute_cpus_to_release(groups: Mapping[str, Any], job_id: str, n_cpus: float) -> float:
    """Each other job gets the CPUs that it holds or requests, up to an equal share."""
    requested_cpus: Counter[str] = Counter()
    is_any_job_waiting = False
    for group_id, group in groups.items():
        job = private.get_job_id(group_id)
        if job != job_id and group["state"] != "REMOVED":
            requested_cpus[job] += sum(bundle.get("CPU", 0) for bundle in group["bundles"].values())
            is_any_job_waiting |= group["state"] in WAITING_STATES
    if not is_any_job_waiting:
        return 0.0
    equal_share = n_cpus / (len(requested_cpus) + 1)
    return sum(min(cpus, equal_share) for cpus in requested_cpus.values())
