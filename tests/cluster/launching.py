"""A laptop, a head and a worker, for testing clusters/ssh.yaml."""

import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from hosts import HOME, ROOT, Host, connect_hosts

CONFIG = "clusters/ssh.yaml"
# Shortens Ray's timeout for an unresponsive node from one minute to 20 seconds.
NODE_SETTINGS = """
export RAY_health_check_period_ms=500 RAY_health_check_timeout_ms=4000
export SKEWTUNE_RAY_OPTIONS='--num-cpus=1 --num-gpus=0 --object-store-memory=200000000'
"""
SITE_PACKAGES = f"skewtune-env/lib/python{sysconfig.get_python_version()}/site-packages"
# A .pth line that makes the worker's Python report another patch version than the head's.
OTHER_PATCH_VERSION = (
    "import collections, sys; sys.version_info = collections.namedtuple("
    "'version_info', 'major minor micro releaselevel serial')"
    "(*sys.version_info[:2], 99, 'final', 0)"
)


@dataclass(frozen=True)
class Site:
    laptop: Host
    head: Host
    worker: Host

    @property
    def nodes(self) -> tuple[Host, Host]:
        return self.head, self.worker

    def run_ray(self, command: str, arguments: str = "", status: int = 0) -> str:
        return self.laptop.run(build_launcher_command(command, arguments), status)


def build_launcher_command(command: str, arguments: str) -> str:
    return f"cd checkout; ray {command} {CONFIG} {arguments}"


@contextmanager
def create_site() -> Iterator[Site]:
    """Create the hosts at the config's addresses, so that it is tested unmodified."""
    provider = yaml.safe_load((ROOT / CONFIG).read_text())["provider"]
    with Host("laptop") as laptop, Host("head") as head, Host("worker") as worker:
        connect_hosts(
            laptop, "192.0.2.1", {provider["head_ip"]: head, provider["worker_ips"][0]: worker}
        )
        copy_checkout(laptop)
        laptop.run("ssh-keygen -q -t ed25519 -N '' -f .ssh/skewtune")
        for node in (head, worker):
            node.serve_ssh(laptop.read(".ssh/skewtune.pub"))
            node.write(".bashrc", node.read(".bashrc") + NODE_SETTINGS)
            _link_dependencies(node)
        worker.write(f"{SITE_PACKAGES}/patch_version.pth", OTHER_PATCH_VERSION)
        yield Site(laptop, head, worker)


def copy_checkout(host: Host) -> None:
    """To ~/checkout, from where the host's Python then imports skewtune."""
    for directory in ("skewtune", "clusters"):
        target = host.path(f"checkout/{directory}")
        shutil.copytree(ROOT / directory, target, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".python-version"):
        shutil.copy(ROOT / file, host.path("checkout"))
    host.run(f"ln -s {HOME}/checkout/skewtune '{ROOT}/skewtune'")


def _link_dependencies(node: Host) -> None:
    """With no network, pip must find them installed. skewtune comes from the bundle's wheel."""
    node.run("python -m venv --without-pip skewtune-env")
    node.write(f"{SITE_PACKAGES}/dependencies.pth", sysconfig.get_path("purelib"))
    node.write(f"{SITE_PACKAGES}/gated.py", Path(__file__).with_name("gated.py").read_text())
    node.write(
        f"{SITE_PACKAGES}/custom_losses.py", (ROOT / "tests/support/custom_losses.py").read_text()
    )
    script = f"#!{HOME}/skewtune-env/bin/python\nfrom ray.scripts.scripts import main\nmain()\n"
    node.write("skewtune-env/bin/ray", script, mode=0o700)
