"""Prints the IP address at which the other nodes of a SLURM allocation can reach this one.

A node's name is only SLURM's label for it, and need not resolve. Even this node's own NodeAddr
may resolve to loopback here, as a Debian host's name does. So the result is the source address
of the route to another node's NodeAddr.
"""

import os
import socket
import subprocess
import sys

RAY_PORT = 6379


def run_scontrol(*arguments: str) -> list[str]:
    return subprocess.check_output(["scontrol", *arguments], text=True).split()


def get_node_addr(node_name: str) -> str:
    fields = run_scontrol("show", "node", node_name)
    return next(
        field.removeprefix("NodeAddr=") for field in fields if field.startswith("NodeAddr=")
    )


def get_head_address() -> str:
    node_names = run_scontrol("show", "hostnames", os.environ["SLURM_JOB_NODELIST"])
    worker_names = [name for name in node_names if name != os.environ["SLURMD_NODENAME"]]
    if not worker_names:
        return "127.0.0.1"
    node_addr = get_node_addr(worker_names[0])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((node_addr, RAY_PORT))  # Selects a route; a UDP connect sends no packet.
        except OSError as error:
            sys.exit(f"no IPv4 route to NodeAddr={node_addr} of node {worker_names[0]}: {error}")
        return probe.getsockname()[0]


if __name__ == "__main__":
    print(get_head_address())
