"""Starts and inspects the processes of a test."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def start_module(module, *arguments, **options):
    """Start `python -m module arguments`, and kill its process tree when the block ends."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job passes on an ignored SIGINT, which Python would go on ignoring.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen(command, **{"preexec_fn": restore_sigint} | pipes | options) as process:
        try:
            yield process
        finally:
            for member in list_process_tree(process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def list_process_tree(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def list_addresses(process):
    """The addresses that a process and its children listen on, or have connections to."""
    ip_addresses = set()
    for member in list_process_tree(process):
        with suppress(psutil.Error):
            for connection in member.net_connections("tcp"):
                ip_addresses.add((connection.raddr or connection.laddr).ip.removeprefix("::ffff:"))
    return ip_addresses
