"""The placement of workers on mixed clusters, and the replacement of one whose GPU has failed."""

import os

import pytest
import ray
from gpu_stand_ins import NodeRecordingToy, StickyErrorToy
from ray.cluster_utils import Cluster as LocalCluster

from skewtune import InputError, Study
from skewtune.platform.executors.tune import private
from skewtune.platform.executors.tune.cluster import (
    HEAD_NODE_RESOURCE,
    Cluster,
    NodeType,
    WorkerResources,
)
from skewtune.platform.executors.tune.placement import list_placements
from skewtune.trainables.registry import TRAINABLES

FIELDS = {"datasets": "haberman", "searchers": "random", "protocol": "holdout"}
FIELDS |= {"baseline": False, "deliver": False}
HEAD, CPU_NODE, GPU_NODE = {HEAD_NODE_RESOURCE: 1}, {"CPU": 16}, {"CPU": 8, "GPU": 1}
NODE_TYPES = [NodeType(CPU_NODE, 2), NodeType(GPU_NODE, 4)]


@pytest.mark.parametrize(
    ("gpus", "nodes", "launchable", "expected"),
    [
        (0, {"a": CPU_NODE}, [], [(16, None)]),
        (0, {"a": CPU_NODE, "g": GPU_NODE}, [], [(16, "in(a)"), (8, "in(g)")]),
        (0.25, {"a": CPU_NODE, "g": GPU_NODE}, [], [(16, "in(a)"), (4, "in(g)")]),
        (0.125, {"g": GPU_NODE}, [], []),
        (0, {"h": HEAD}, NODE_TYPES[:1], [(None, None)]),
        (0, {"h": HEAD}, NODE_TYPES[1:], [(None, None)]),
        (0, {"h": HEAD, "g": GPU_NODE}, NODE_TYPES, [(32, "!in(g)")]),
        (0, {"h": HEAD, "a": CPU_NODE, "b": CPU_NODE}, NODE_TYPES, [(32, "in(h,a,b)")]),
        (0.5, {"h": HEAD, "g": GPU_NODE}, NODE_TYPES, [(32, "!in(g)"), (6, "in(g)")]),
    ],
)
def test_the_quotas_and_nodes_of_cpu_workers(gpus, nodes, launchable, expected):
    placements = list_placements(WorkerResources(1, gpus, None), Cluster(nodes, launchable))
    assert expected == [
        (placement.quota, placement.build_label_selector().get("ray.io/node-id"))
        for placement in placements
        if not placement.gpu
    ]


def test_a_gpu_failure_in_this_process_stops_the_study_and_fails_no_trial(tmp_path, monkeypatch):
    monkeypatch.setitem(TRAINABLES, "sticky", StickyErrorToy(tmp_path / "marker"))
    study = Study(**FIELDS, models="sticky", workers=0, resources={"gpus_per_trial": 1})
    with pytest.raises(InputError, match=r"illegal memory access.*resume"):
        study.run(tmp_path / "study", record=False)
    assert not (tmp_path / "study").exists()


@pytest.fixture(scope="module")
def mixed_cluster():
    """A head with two cores and a logical GPU, and a node with one core."""
    with private.skip_dashboard_processes():
        cluster = LocalCluster(shutdown_at_exit=False)
        try:
            cluster.add_node(num_cpus=2, num_gpus=1, labels={"type": "gpu"})
            cluster.add_node(num_cpus=1, num_gpus=0, labels={"type": "cpu"})
            with ray.init(cluster.address, log_to_driver=False):
                yield
        finally:
            cluster.shutdown()


@pytest.mark.slow
@pytest.mark.usefixtures("mixed_cluster")
def test_cpu_workers_leave_a_gpu_node_its_cores_and_see_no_gpu(tmp_path, monkeypatch):
    for name, uses_gpu in {"cpu_toy": False, "gpu_toy": True}.items():
        monkeypatch.setitem(TRAINABLES, name, NodeRecordingToy(tmp_path, uses_gpu))
    # No fit ends until three workers have started, which takes every core of the cluster.
    settings = {"meet": str(tmp_path), "n_meeting": 3}
    fields = {"models": ["cpu_toy", "gpu_toy"], "set": settings, "trials": 4}
    study = Study(**FIELDS, **fields, resources={"gpus_per_trial": 0.5})
    assert study.run(tmp_path / "study", record=False)["ok"]
    workers = sorted(file.read_text() for file in tmp_path.glob("*.txt"))
    assert workers == ["cpu on cpu: ''", "cuda on gpu: '0'", "cuda on gpu: '0'"]


@pytest.mark.slow
@pytest.mark.usefixtures("mixed_cluster")
def test_a_worker_with_a_fatal_cuda_error_is_replaced_and_no_trial_fails(tmp_path, monkeypatch):
    monkeypatch.setitem(TRAINABLES, "sticky", StickyErrorToy(tmp_path / "marker"))
    study = Study(**FIELDS, models="sticky", trials=8, workers=1, resources={"gpus_per_trial": 1})
    summary = study.run(tmp_path / "study", record=False)
    assert (summary["trials"], summary["failures"]) == ({"ok": 8}, [])
    assert int((tmp_path / "marker").read_text()) != os.getpid()
