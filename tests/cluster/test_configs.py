"""Static checks of the cluster configs, which need no cluster and no network."""

import shlex
import subprocess
import warnings
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler._private.util import prepare_config, validate_config

from skewtune import Study

CLUSTERS = Path(__file__).parents[2] / "clusters"
LAUNCHER_CONFIGS = ["ssh.yaml", "aws.yaml"]


def load_launcher_config(name):
    return prepare_config(yaml.safe_load((CLUSTERS / name).read_text()))


def parse_start_options(arguments):
    """Parse with `ray start`'s own parser, so that a misspelt option fails."""
    with warnings.catch_warnings(action="ignore"):  # Ray Serve's, on import
        from ray.scripts.scripts import start

    return start.make_context("start", arguments).params


@pytest.fixture
def ray_job():
    _, job = yaml.safe_load_all((CLUSTERS / "rayjob.yaml").read_text())
    return job["spec"]


@pytest.mark.parametrize("name", LAUNCHER_CONFIGS)
def test_a_launcher_config_fits_rays_schema(name):
    validate_config(load_launcher_config(name))


@pytest.mark.parametrize("name", LAUNCHER_CONFIGS)
def test_a_launcher_config_keeps_the_cluster_private(name):
    config = load_launcher_config(name)
    assert config["auth_mode"] == "token"
    for role in ("head", "worker"):
        _, command = config[f"{role}_start_ray_commands"]
        arguments = shlex.split(command.split("ray start")[1].split("--node-ip-address=$(")[0])
        options = parse_start_options(arguments)
        assert options["disable_usage_stats"]
        assert role == "worker" or options["dashboard_host"] == "127.0.0.1"


def test_aws_names_its_own_security_group_and_only_workers_are_spot():
    node_types = load_launcher_config("aws.yaml")["available_node_types"]
    machines = {name: node_type["node_config"] for name, node_type in node_types.items()}
    assert all(machine["SecurityGroupIds"] for machine in machines.values())
    spot = {name for name, machine in machines.items() if "InstanceMarketOptions" in machine}
    assert spot == {"cpu-spot", "gpu-spot"}


def test_rays_autoscaler_reads_the_ray_jobs_cluster(ray_job):
    cluster = {"metadata": {"name": "a", "namespace": "b"}, "spec": ray_job["rayClusterSpec"]}
    node_types = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    capacities = {
        name: (
            node_type["max_workers"],
            node_type["resources"]["CPU"],
            node_type["resources"].get("GPU", 0),
        )
        for name, node_type in node_types.items()
    }
    assert capacities == {"headgroup": (0, 0, 0), "cpu": (8, 8, 0), "gpu": (2, 4, 1)}


def test_the_ray_job_keeps_the_cluster_private(ray_job):
    cluster = ray_job["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    parameters = cluster["headGroupSpec"]["rayStartParams"]
    arguments = [
        f"--{name}" if value == "true" else f"--{name}={value}"
        for name, value in parameters.items()
    ]
    assert parse_start_options(arguments)["disable_usage_stats"]


@pytest.mark.parametrize("name", ["bundle.sh", "install.sh", "slurm.sbatch"])
def test_a_shell_script_parses(name):
    subprocess.run(["bash", "-n", CLUSTERS / name], check=True)


def test_the_example_study_is_valid():
    study = Study.from_file(CLUSTERS / "study.yaml")
    study.check()
    assert set(study.inputs.data) == {"glass0", "yeast6", "vehicle3"}
