"""What bundle.sh pins, and which interpreter install.sh accepts."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "clusters", checkout / "clusters")
    for name in ("pyproject.toml", "README.md", ".python-version"):
        shutil.copy(ROOT / name, checkout)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [checkout / "clusters/bundle.sh", "--no-build-isolation"]
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True)
    return checkout / "dist/cluster"


def test_every_dependency_is_pinned_but_not_the_cuda_libraries(bundle):
    lines = (bundle / "versions.txt").read_text().splitlines()
    pins = {canonicalize_name(name): version for name, version in (x.split("==") for x in lines)}
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for name in [*(Requirement(text).name for text in dependencies), "python-dateutil"]:
        assert pins[canonicalize_name(name)] == importlib.metadata.version(name).partition("+")[0]
    assert not [name for name in pins if name.startswith(("skewtune", "nvidia", "cuda", "triton"))]


def test_an_environment_of_another_python_version_is_rejected(bundle, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(sys.executable)
    other_bundle = shutil.copytree(bundle, tmp_path / "bundle")
    (other_bundle / "python-version.txt").write_text("3.99\n")
    command = ["bash", other_bundle / "install.sh", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"{tmp_path} is not a Python 3.99 environment" in result.stderr
