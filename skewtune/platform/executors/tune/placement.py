"""The nodes on which CPU and GPU workers may run, and how many of each."""

from dataclasses import dataclass

from skewtune.platform.executors.tune.cluster import Cluster, WorkerResources, count_workers_on_node

NODE_ID_LABEL = "ray.io/node-id"


@dataclass(frozen=True)
class Placement:
    """A type of worker, and a constraint on its node."""

    gpu: bool
    name: str  # Workers of one name count against one quota.
    quota: int | None  # None leaves the limit to the autoscaler
    required_nodes: tuple[str, ...] = ()  # It runs on one of these, if there are any.
    excluded_nodes: tuple[str, ...] = ()

    def build_label_selector(self) -> dict[str, str]:
        if self.required_nodes:
            return {NODE_ID_LABEL: f"in({','.join(self.required_nodes)})"}
        if self.excluded_nodes:
            return {NODE_ID_LABEL: f"!in({','.join(self.excluded_nodes)})"}
        return {}


def list_placements(resources: WorkerResources, cluster: Cluster) -> list[Placement]:
    """In order of preference. If none is for CPU workers, GPU workers run the CPU tasks."""
    if not resources.gpus:
        unconstrained = _place_anywhere(False, resources, cluster)
        return _list_cpu_placements(resources, cluster) or [unconstrained]
    return [_place_anywhere(True, resources, cluster), *_list_cpu_placements(resources, cluster)]


def _place_anywhere(gpu: bool, resources: WorkerResources, cluster: Cluster) -> Placement:
    request = resources.build_request(gpu)
    can_grow = any(count_workers_on_node(request, one.resources) for one in cluster.launchable)
    return Placement(gpu, "any", None if can_grow else max(1, cluster.count_capacity(request)))


def _list_cpu_placements(resources: WorkerResources, cluster: Cluster) -> list[Placement]:
    """Ray puts a request for CPUs on any node, and its autoscaler launches any type for one."""
    gpu_nodes = {node_id: node for node_id, node in cluster.nodes.items() if node.get("GPU")}
    can_launch_gpus = any(node_type.resources.get("GPU") for node_type in cluster.launchable)
    if not (gpu_nodes or can_launch_gpus):
        return [_place_anywhere(False, resources, cluster)]
    placements = _list_cpu_node_placements(resources, cluster, tuple(gpu_nodes))
    if can_launch_gpus and not resources.gpus:
        return placements  # A worker on a GPU node would keep the autoscaler from removing it.
    for node_id, node in gpu_nodes.items():
        spare_count = count_workers_on_node(resources.build_request(gpu=False), node)
        if resources.gpus:
            spare_count -= count_workers_on_node(resources.build_request(gpu=True), node)
        if spare_count:
            placements.append(Placement(False, node_id, spare_count, (node_id,)))
    return placements


def _list_cpu_node_placements(
    resources: WorkerResources, cluster: Cluster, gpu_node_ids: tuple[str, ...]
) -> list[Placement]:
    """No more workers are requested than the nodes without a GPU can ever run."""
    request = resources.build_request(gpu=False)
    capacities = {
        node_id: count_workers_on_node(request, node)
        for node_id, node in cluster.nodes.items()
        if node_id not in gpu_node_ids
    }
    live_capacity = sum(capacities.values())
    max_capacity = capacities.get(cluster.head_id, 0) + sum(
        node_type.max_count * count_workers_on_node(request, node_type.resources)
        for node_type in cluster.launchable
        if not node_type.resources.get("GPU")
    )
    if max_capacity > live_capacity:
        return [Placement(False, "cpu", max_capacity, excluded_nodes=gpu_node_ids)]
    return [Placement(False, "cpu", live_capacity, tuple(capacities))] if live_capacity else []
