"""Test hosts made of Linux namespaces, on an isolated network.

Each has its own processes, network, home and /tmp. It sees the real machine's system files and this
Python environment, and its writes are discarded when it ends.
"""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

Result = TypeVar("Found")

ROOT = Path(__file__).resolve().parents[2]
USER, HOME = "ubuntu", "/run/home"
TIMEOUT_SECONDS = 400  # reached only by a failing test
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NAMESPACES = ["--net", "--pid", "--mount", "--uts", "--ipc"]

# A host's init process. Its arguments are the checkout and the directories to keep visible. It
# exits at EOF on stdin, and the kernel then kills the rest, so nothing outlives a killed pytest.
INIT_SCRIPT = f"""
set -e
checkout=$1; shift
handles=()
for folder; do exec {{handle}}<"$folder"; handles+=("$handle"); done
for folder in /run /tmp /var/tmp /dev/shm "$checkout"; do
  mkdir -p "$folder" && mount -n -t tmpfs tmpfs "$folder"
done
for handle in "${{handles[@]}}"; do
  mkdir -p "$1" && mount -n --no-canonicalize --bind "/proc/self/fd/$handle" "$1"
  mount -n -o remount,bind,ro "$1"; shift
done
mkdir -p {HOME}/.ssh /run/sshd /run/etc
printf '%s\\n' {USER}:x:0:0::{HOME}:/bin/bash sshd:x:99:99::/run/sshd:/bin/false >/run/etc/passwd
echo '{USER}:*:::::::' >/run/etc/shadow
echo "127.0.0.1 localhost $NAME" >/run/etc/hosts
for file in passwd shadow hosts; do mount -n --bind /run/etc/$file /etc/$file; done
echo "$NAME" >/proc/sys/kernel/hostname || hostname "$NAME"
ip link set lo up
echo ready
cat >/dev/null
exit
"""


class Host:
    def __init__(self, name: str) -> None:
        self.name, self.address = name, "127.0.0.1"
        self._started: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        visible_directories = sorted({sys.prefix, sys.base_prefix} - {"/usr", "/usr/local"})
        self._unshare = subprocess.Popen(
            [
                *("unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"),
                *("bash", "-c", INIT_SCRIPT, "boot", ROOT, *visible_directories),
            ],
            env={"PATH": SYSTEM_PATH, "NAME": self.name},
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (line := self._unshare.stdout.readline()) != "ready\n":
            raise RuntimeError(f"cannot make a host: {line}{self._unshare.communicate()[0]}")
        pid = self._unshare.pid
        self.init = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        """Simulate a power failure: SIGKILL to the init process kills all the host's processes."""
        if self._unshare.poll() is None:
            os.kill(self.init, signal.SIGKILL)
            self._unshare.communicate()
        for process in self._started:
            process.wait()

    def path(self, name: str) -> Path:
        """One of the host's files, as the test sees it. A relative name is in its home."""
        return Path(f"/proc/{self.init}/root{Path(HOME, name)}")

    def read(self, name: str) -> str:
        return self.path(name).read_text(errors="replace") if self.path(name).exists() else ""

    def write(self, name: str, text: str, mode: int = 0o600) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)
        self.path(name).chmod(mode)

    def start(self, script: str, log: str) -> subprocess.Popen[bytes]:
        """Run a shell script in the host's home, with this Python environment on its path."""
        path = f"{Path(sys.executable).parent}:{SYSTEM_PATH}"
        script = f"cd; set -e -o pipefail; {script}"
        # A host's copy of this checkout, if it has one, and the modules in its home.
        paths = {"HOME": HOME, "PATH": path, "PYTHONPATH": f"{ROOT}:{HOME}"}
        with self.path(log).open("w") as output:
            process = subprocess.Popen(
                ["nsenter", f"--target={self.init}", *NAMESPACES, "bash", "-c", script],
                env={"USER": USER, **paths, **OFFLINE_ENVIRONMENT},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self._started.append(process)
        return process

    def run(self, script: str, status: int = 0) -> str:
        """Run `script`, assert that it exits with `status`, and return its output."""
        log = f"/run/output-{len(self._started)}"
        process = self.start(script, log)
        with suppress(subprocess.TimeoutExpired):
            process.wait(TIMEOUT_SECONDS)
        exit_status = process.returncode
        assert exit_status == status, (
            f"{self.name}: {script} gave {exit_status}:\n{self.read(log)[-6000:]}"
        )
        return self.read(log)

    def serve_ssh(self, public_key: str) -> None:
        self.write(".ssh/authorized_keys", public_key)
        self.write(
            ".bashrc",
            "".join(
                f"export {name}={shlex.quote(value)}\n"
                for name, value in OFFLINE_ENVIRONMENT.items()
            ),
        )
        self.run(
            "ssh-keygen -q -t ed25519 -N '' -f /run/host_key;"
            "$(command -v sshd) -f /dev/null -h /run/host_key -E /run/sshd.log"
            f" -o ListenAddress={self.address} -o PasswordAuthentication=no"
        )


OFFLINE_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "RAY_worker_niceness": "0",  # Otherwise workers are starved on a busy machine.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PIP_NO_INDEX": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def connect_hosts(hub: Host, hub_address: str, others: dict[str, Host]) -> None:
    """Put hosts, given by their addresses, on a bridge inside `hub`. None gets a default route."""
    hub.address = hub_address
    hub.run(f"ip link add lan up type bridge; ip address add {hub_address}/24 dev lan")
    for address, host in others.items():
        link_arguments = [
            "name",
            host.name,
            "up",
            "master",
            "lan",
            "type",
            "veth",
            "peer",
            "name",
            "eth0",
        ]
        # Only the hub's network namespace is entered, so that `host.init` is still a valid pid.
        nsenter = ["nsenter", f"--target={hub.init}", "--net"]
        command = [*nsenter, "ip", "link", "add", *link_arguments, "netns", str(host.init)]
        subprocess.run(command, env={"PATH": SYSTEM_PATH}, check=True)
        host.address = address
        host.run(f"ip address add {address}/24 dev eth0; ip link set eth0 up")


def wait_until[Result](
    condition: Callable[[], Result], get_diagnostics: Callable[[], str]
) -> Result:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, get_diagnostics()[-6000:]
        time.sleep(0.2)
    return result
