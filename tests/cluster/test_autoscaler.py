"""Requests that no node can meet yet, under the autoscaler that `ray up` and KubeRay run.

Ray's fake provider stands in for the cloud: the nodes that it launches are local processes.
"""

import pytest
from hosts import ROOT, Host
from launching import copy_checkout
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

from skewtune.storage.directory import StudyDirectory

pytestmark = pytest.mark.cluster

CONFIG = f"""
cluster_name: pretend
max_workers: 2
provider:
  type: external  # `fake_multinode` needs a file that Ray's wheel lacks
  module: ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider
  head_node_id: {FAKE_HEAD_NODE_ID}
  launch_multiple: true
  disable_node_updaters: true
  disable_launch_config_check: true
auth: {{}}
file_mounts: {{}}
cluster_synced_files: []
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands: []
worker_start_ray_commands: []
head_node_type: ray.head.default
available_node_types:
  ray.head.default: {{max_workers: 0, resources: {{CPU: 0}}, node_config: {{}}}}
  cpu:
    min_workers: 0
    max_workers: 1
    resources: {{CPU: 1, object_store_memory: 200000000}}
    node_config: {{}}
  gpu:
    min_workers: 0
    max_workers: 1
    resources: {{CPU: 2, GPU: 1, object_store_memory: 200000000}}
    node_config: {{}}
"""
START = f"""
export RAY_FAKE_CLUSTER=1 RAY_enable_autoscaler_v2=1 AUTOSCALER_UPDATE_INTERVAL_S=1
export RAY_CLOUD_INSTANCE_ID={FAKE_HEAD_NODE_ID}
export RAY_OVERRIDE_NODE_ID_FOR_TESTING={FAKE_HEAD_NODE_ID}
ray get-auth-token --generate
ray start --head --num-cpus=0 --num-gpus=0 --include-dashboard=false \\
  --object-store-memory=200000000 --autoscaling-config=ray_bootstrap_config.yaml
"""
STUDY = """
datasets: [glass0]
searchers: [random]
protocol: holdout
deliver: false
models: ["plugins:stacked_toy"]
trials: 2
baseline: false
resources: {address: auto, workers: 1}
"""


@pytest.fixture(scope="module")
def head():
    with Host("head") as head:
        copy_checkout(head)
        head.write("ray_bootstrap_config.yaml", CONFIG)
        head.write("study.yaml", STUDY)
        head.write("plugins.py", (ROOT / "tests/support/plugins.py").read_text())
        head.run(START)
        yield head


def test_a_request_that_no_node_type_can_meet_is_rejected(head):
    output = head.run("skewtune run study.yaml --cpus-per-trial 3 --out refused", status=2)
    assert "asks for 3 CPU, which no node has or can get (at most 2 CPU)" in output


def test_a_study_without_gpus_launches_no_gpu_node(head):
    head.write("large.yaml", STUDY.replace("workers: 1", "workers: 3") + "seeds: 8\n")
    head.run("skewtune run large.yaml --trials 16 --out large")
    status = head.run("ray status")
    assert "1 cpu" in status and "gpu" not in status.lower(), status


def test_a_request_that_only_the_autoscaler_can_meet_waits_and_reports_it(head, tmp_path):
    # The node's GPU is only a logical one, which is enough for this model.
    output = head.run("skewtune run study.yaml --gpus-per-trial 0.5 --out waited")
    assert "waiting for the autoscaler to add a node with 1 CPU and 0.5 GPU" in output
    (tmp_path / "ledger.db").write_bytes(head.path("waited/ledger.db").read_bytes())
    with StudyDirectory(tmp_path).read() as database:
        assert database.count_trials() == {"ok": 2}
        assert {
            execution.gpus for execution in database.iterate_executions() if execution.n_trials
        } == {0.5}
