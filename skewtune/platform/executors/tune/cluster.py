"""The resources that each worker requests from Ray, and how many workers a cluster can run."""

import re
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import ray
import yaml

from skewtune.errors import InputError
from skewtune.platform.executors.tune import private
from skewtune.storage.spec import Resources

Node = dict[str, float]

HEAD_NODE_RESOURCE = "node:__internal_head__"
AUTOSCALER_START_SECONDS = 30
_NOT_NVIDIA = re.compile(r"AMD|Intel|Apple|M[0-9]\b", re.IGNORECASE)
# The config ends at a blank line, followed by the next log entry or the end of the file.
_LOGGED_CONFIG = re.compile(r"Using Autoscaling Config: *\n(.*?)\n\n(?:\d{4}-|\Z)", re.DOTALL)


class NodeType(NamedTuple):
    resources: Node
    max_count: int


@dataclass(frozen=True)
class Cluster:
    nodes: dict[str, Node]  # alive now, by id
    launchable: list[NodeType]  # those that an autoscaler may add

    @classmethod
    def from_ray(cls) -> "Cluster":
        launchable = _read_autoscaler_node_types(get_logs_directory() / "monitor.log")
        nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        return cls(nodes, launchable)

    @property
    def head_id(self) -> str:
        return next((id_ for id_, node in self.nodes.items() if HEAD_NODE_RESOURCE in node), "")

    @property
    def possible_nodes(self) -> list[Node]:
        return [*self.nodes.values(), *(node_type.resources for node_type in self.launchable)]

    def sum_resource(self, resource: str) -> float:
        return sum(node.get(resource, 0) for node in self.nodes.values())

    def has_cuda(self) -> bool:
        """Ray's "GPU" resource includes Apple, AMD and Intel devices, so check the model name."""
        names = [name for node in self.nodes.values() for name in node]
        models = [name.partition(":")[2] for name in names if name.startswith("accelerator_type:")]
        return self.sum_resource("GPU") > 0 and any(
            not _NOT_NVIDIA.match(model) for model in models
        )

    def count_capacity(self, request: Node) -> int:
        return sum(count_workers_on_node(request, node) for node in self.nodes.values())

    def can_schedule(self, request: Node) -> bool:
        return any(count_workers_on_node(request, node) for node in self.possible_nodes)


def get_session_directory() -> Path:
    """Ray's directory on this node."""
    context = ray.get_runtime_context()
    return Path(context.get_temp_dir(), context.get_session_name())


def get_logs_directory() -> Path:
    return get_session_directory() / "logs"


@cache
def _read_autoscaler_node_types(log_file: Path) -> list[NodeType]:
    """The resources of each node type, from the config that the autoscaler logs on the head.

    Ray's GCS has a field for them, but neither `ray up` nor KubeRay sets it.
    """
    node_id = ray.get_runtime_context().get_node_id()
    head_ids = [node["NodeID"] for node in ray.nodes() if HEAD_NODE_RESOURCE in node["Resources"]]
    if node_id not in head_ids or not private.is_autoscaler_v2():
        return []
    deadline = time.monotonic() + AUTOSCALER_START_SECONDS
    while not (match := _LOGGED_CONFIG.search(_read_log_start(log_file))):
        if time.monotonic() > deadline:
            return []
        time.sleep(0.5)
    config = yaml.safe_load(match[1])
    if config["provider"]["type"] == "readonly":  # The nodes were started manually.
        return []
    node_types = config["available_node_types"].values()
    return [
        NodeType(node_type.get("resources", {}), node_type["max_workers"])
        for node_type in node_types
        if node_type.get("max_workers")
    ]


def _read_log_start(log_file: Path) -> str:
    try:
        with log_file.open(errors="replace") as file:
            return file.read(2**20)
    except OSError:
        return ""


def count_workers_on_node(request: Node, node: Node) -> int:
    def count_for_resource(name: str, amount: float) -> int:
        if name == "GPU":  # A fractional request cannot span two GPUs.
            return int(node.get(name, 0)) * int(1 / amount + 1e-6)
        return int(node.get(name, 0) / amount + 1e-6)

    return min(count_for_resource(name, amount) for name, amount in request.items())


@dataclass(frozen=True)
class WorkerResources:
    """There are only CPU and GPU workers, since Ray cannot reuse an actor with other resources."""

    cpus: float
    gpus: float  # 0 if there are no GPU workers
    max_workers: int | None

    @classmethod
    def choose(cls, resources: Resources, cluster: Cluster, can_use_gpu: bool) -> "WorkerResources":
        gpus = (resources.gpus_per_trial or 0) if can_use_gpu else 0
        worker_resources = cls(resources.cpus_per_trial, gpus, resources.workers)
        if not cluster.can_schedule(request := worker_resources.build_request(gpu=gpus > 0)):
            nodes = cluster.possible_nodes
            limits = {name: max(node.get(name, 0) for node in nodes) for name in request}
            raise InputError(
                f"a trial asks for {format_resources(request)}, which no node has or can get "
                f"(at most {format_resources(limits)}); change --cpus-per-trial or --gpus-per-trial"
            )
        return worker_resources

    def build_request(self, gpu: bool) -> Node:
        return {"CPU": self.cpus, "GPU": self.gpus} if gpu else {"CPU": self.cpus}

    def count_available(self, gpu: bool, cluster: Cluster) -> int:
        """The number of GPU or CPU workers that the live nodes can run."""
        gpu_worker_count = cluster.count_capacity(self.build_request(gpu=True)) if self.gpus else 0
        # Reserve the cores that the GPU workers need.
        return (
            gpu_worker_count
            if gpu
            else cluster.count_capacity(self.build_request(gpu=False)) - gpu_worker_count
        )


def format_resources(resources: Node) -> str:
    return " and ".join(f"{amount:g} {name}" for name, amount in resources.items())
